"""Finds what events missed. A sweep decides nothing: it only says what to look at."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from eksid_core.adapters.aws import AwsFailure, Unreachable, side_by_side
from eksid_core.model.batches import chunked
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Principal, is_foreign
from eksid_core.planning.digests import fingerprint
from eksid_core.planning.principals import Reading, observed
from eksid_core.planning.self_managed import declared_ids
from eksid_core.planning.turns import MOST_AT_ONCE, turn_has_come
from eksid_core.planning.work import Work, in_passes
from eksid_core.stack import Stack
from eksid_core.store.partitions import AccountReport, Cursor, SweepReport, Turns, sortable
from eksid_core.store.queue import ExpireGrants, RefreshPrincipal, SweepAccount, WakeCluster
from eksid_core.store.table import UnreadableItem

TICK = timedelta(minutes=1)  # how often the template runs the expiry sweep
# An expiry is asked for at every tick until it is done. After this long, sweeps have it in hand.
INSIST_FOR = timedelta(minutes=30)
# What a report can be about, besides a region: entering an account and listing its IAM, and
# listing the organization's accounts.
WHOLE_ACCOUNT, ORGANIZATION = "global", "organization"
_SPREAD_OVER = 840  # seconds, which is less than the time between routine sweeps

HasTime = Callable[[], bool]
# A principal's key, what the table says of it, and what IAM says now.
Compared = tuple[str, Principal | None, Principal | None]


def sweep(
    stack: Stack, cause: Cause, has_time: HasTime, *, deep: bool, may_spread: bool
) -> SweepReport:
    """Queues a job for each of the other accounts, and sweeps the stack's own.

    A deep sweep finds out whether the fleet is large. If so, the sweeps of the next day check its
    clusters in turns, and with `may_spread` this one does no more than they.
    """
    failures: list[str] = []
    if stack.settings.organization and (failure := _update_members(stack)):
        failures.append(f"The organization's accounts, which stay as they were: {failure}")
    home, *members = stack.accounts()
    if deep:
        in_turns = _is_large(stack)
    else:
        in_turns = any(last.in_turns for _, last in stack.store.sweeps.items(("deep", "deep")))
    job = SweepAccount(home, cause, deep and not (in_turns and may_spread), in_turns=in_turns)
    for index, some in enumerate(chunked(members, 10)):  # about one a second, not all at once
        scans = [replace(job, account=account) for account in some]
        stack.queue.send(scans, delay=10 * index % _SPREAD_OVER, routine=True)
    clusters, known = clusters_of(stack, home, failures), stack.store.known_principals(home)
    _wake(stack, replace(job, principals=fingerprint(known)), clusters)
    looks, unfinished = 0, False
    try:
        looks, unfinished = _refresh_changed_principals(stack, home, known, cause, has_time)
    except AwsFailure as error:
        failures.append(f"IAM in {home}: {error}")
    depth, now = "deep" if deep else "routine", datetime.now(UTC)
    report = SweepReport(
        depth, now, tuple(clusters), looks, tuple(failures), len(members), unfinished, in_turns
    )
    stack.store.sweeps.put(depth, report)
    return report


def scan(stack: Stack, job: SweepAccount, has_time: HasTime) -> str:
    """Sweeps a member account's IAM, or one of its regions. Returns what failed, if anything."""
    account, failure, unfinished = job.account, "", False
    known = set(stack.store.cluster_ids(account))
    try:
        with stack.members.rechecking(account):
            stack.aws(account)  # if it cannot be entered, there is nothing to queue
            if job.region is None:
                regions = sorted({*stack.settings.regions, *(cluster.region for cluster in known)})
                principals = stack.store.known_principals(account)
                part = replace(job, principals=fingerprint(principals))
                stack.queue.send([replace(part, region=region) for region in regions], routine=True)
                _, unfinished = _refresh_changed_principals(
                    stack, account, principals, job.cause, has_time
                )
            elif job.region in stack.settings.regions:
                known |= _listed(stack, account, job.region)
    except Unreachable:
        raise  # whichever job finds this out reports it for the whole account
    except AwsFailure as error:
        failure = str(error)
    here = sorted(cluster for cluster in known if cluster.region == job.region)
    _wake(stack, job, here)
    report = AccountReport(datetime.now(UTC), failure, unfinished=unfinished)
    stack.store.account_reports(account).put(job.region or WHOLE_ACCOUNT, report)
    return failure


def _is_large(stack: Stack) -> bool:
    counts = accumulate(len(stack.store.cluster_ids(account)) for account in stack.accounts())
    return any(count > MOST_AT_ONCE for count in counts)


def _wake(stack: Stack, job: SweepAccount, ids: list[ClusterId]) -> None:
    turns, place, now = (
        stack.store.turns(job.account),
        job.region or WHOLE_ACCOUNT,
        datetime.now(UTC),
    )
    deep = set(ids if job.deep else ())
    if ids and job.in_turns and not job.deep:
        since = next((turn.given_until for _, turn in turns.items((place, place))), None)
        deep = {id for id in ids if turn_has_come(id, since, now)}
    # One that cannot be read still has its earlier notes, and more would only pile up.
    known = stack.store.clusters(job.account).values() if {*ids} - deep else ()
    stuck = {cluster.id for cluster in known if cluster.read_failure} - deep
    describing = Work(
        replace(job.cause, what="deep sweep", kind="deep-sweep"), whole=True, depth="describe"
    )
    listing = Work(job.cause, whole=True, depth="list", swept_principals=job.principals)
    work = [(id, describing if id in deep else listing) for id in ids if id not in stuck]
    stack.request(work, routine=True)
    stack.queue.send([WakeCluster(id, job.cause) for id in ids if id in stuck], routine=True)
    if deep and job.in_turns:  # after the notes, so that a crash repeats a turn and loses none
        turns.put(place, Turns(now))


def _refresh_changed_principals(
    stack: Stack, account: str, known: Mapping[str, Principal], cause: Cause, has_time: HasTime
) -> tuple[int, bool]:
    """Queues a read of each principal that differs between IAM and the table.

    Returns how many did, and whether the next sweep must carry the listing on.
    """
    cursors = stack.store.cursors(account)
    if cursor := dict(cursors.items()).get("iam"):
        cursors.delete("iam")  # first, so that a marker which IAM refuses is tried only once
    applied = stack.store.files.applied(account)
    readings, marker = stack.iam(account).read_from(cursor.marker if cursor else None, has_time)
    unseen = {*(cursor.unseen if cursor else (*known, *applied.named))} - readings.keys()
    # Only the end of the listing can suggest that a principal is gone.
    keys = readings.keys() if marker else readings.keys() | unseen
    compared = _compared(stack, applied, known, readings, keys)
    stale = [
        RefreshPrincipal(account, key, cause, number=1) for key, old, new in compared if old != new
    ]
    stack.queue.send(stale)
    if marker:
        cursors.put("iam", Cursor(marker, tuple(sorted(unseen))))
    return len(stale), marker is not None


def _update_members(stack: Stack) -> str:
    """Stores the organization's accounts. Returns what failed, if anything."""
    members, failure = stack.store.members, ""
    try:
        now, before = stack.members.in_organization(), members.sort_keys()
        stack.store.table.write(stack.store.ever_managed.item(id, id) for id in before - now)
        stack.store.table.write(
            puts=[members.item(account, account) for account in now - before],
            deletes=[members.key(account) for account in before - now],
        )
    except AwsFailure as error:
        failure = str(error)
    report = AccountReport(datetime.now(UTC), failure)
    stack.store.account_reports(stack.settings.account).put(ORGANIZATION, report)
    return failure


def _listed(stack: Stack, account: str, region: str) -> set[ClusterId]:
    return {ClusterId(account, region, name) for name in stack.eks(account, region).cluster_names()}


def clusters_of(
    stack: Stack, account: str, failures: list[str], applied: AppliedFiles | None = None
) -> list[ClusterId]:
    """Returns the account's clusters: those that EKS lists, and those that eksid knew of.

    A known cluster stays, because only its own pass may decide that it is gone.
    """
    clusters = set(stack.store.cluster_ids(account))
    with suppress(UnreadableItem):
        clusters |= declared_ids(applied or stack.store.files.applied(account), stack.settings)
    try:
        stack.aws(account)
    except AwsFailure as error:
        failures.append(f"{account}: {error}")
        return sorted(clusters)
    regions = stack.settings.regions
    with side_by_side() as threads:
        listings = [threads.submit(_listed, stack, account, region) for region in regions]
    for region, listing in zip(regions, listings, strict=True):
        try:
            clusters |= listing.result()
        except AwsFailure as error:
            failures.append(f"EKS in {account}/{region}: {error}")
    return sorted(clusters)


def read_principals(stack: Stack, applied: AppliedFiles) -> Iterator[Compared]:
    """Yields each principal's key, with what the table and IAM say of it."""
    known = stack.store.known_principals(applied.account)
    readings = stack.iam(applied.account).read_all()
    return _compared(stack, applied, known, readings, {*known, *readings, *applied.named})


def _compared(
    stack: Stack,
    applied: AppliedFiles,
    known: Mapping[str, Principal],
    readings: Mapping[str, Reading],
    keys: Iterable[str],
) -> Iterator[Compared]:
    node_roles = stack.store.node_roles(applied.account)
    for key in sorted(keys):
        if not is_foreign(key):
            old = known.get(key)
            yield key, old, observed(key, old, readings.get(key), applied, node_roles)


def expire(stack: Stack, *, look_ahead: bool) -> None:
    """Revokes what is due. What falls due before the next tick gets a job at its very time."""
    now = datetime.now(UTC)
    horizon = sortable(now + TICK if look_ahead else now)
    overdue: dict[ClusterId, list[ResourceKey]] = defaultdict(list)
    abandoned, delays = [], set()
    for sort_key, due in stack.store.expiries.items(("0", f"{horizon}~")):
        if due.time > now:
            delays.add(math.ceil((due.time - now).total_seconds()))
            continue
        overdue[due.cluster].append(due.key)
        if due.time < now - INSIST_FOR:
            abandoned.append(sort_key)
    work = Work(Cause("expiry", time=now, kind="expiry"), urgent=True)
    stack.request(
        (cluster, part) for cluster, keys in overdue.items() for part in in_passes(work, keys)
    )
    stack.store.expiries.delete(*abandoned)
    for delay in sorted(delays):
        stack.queue.send([ExpireGrants(work.cause)], delay)
