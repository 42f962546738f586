"""Finds whom a revocation would hit. No failure or delay here may keep it from being stored."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from eksid_core.adapters.aws import AwsFailure
from eksid_core.controller.reading import Principals, read
from eksid_core.kinds import RULES, driver_for
from eksid_core.model.asks import ADMIN
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.commands import command
from eksid_core.model.keys import ResourceKey
from eksid_core.model.policies import CLUSTER_ADMIN, policy_arn
from eksid_core.model.principals import principal_key
from eksid_core.model.revocations import Revocation
from eksid_core.planning.resources import Record
from eksid_core.planning.work import Scope
from eksid_core.stack import Stack

LONGEST_LOOK = 10  # seconds
_AT_ONCE = 16


@dataclass(frozen=True)
class Match:
    """A principal that the revocation covers."""

    principal: str
    clusters: list[ClusterId]  # where the table shows that it has something


@dataclass(frozen=True)
class MatchedRequest:
    """A request in force that the principal has made, or that is for it."""

    id: str
    caller: str
    role: str
    clusters: str  # its selector
    asks: list[str]  # each as its kind and subject
    expires: datetime


@dataclass
class Findings:
    """What the search has found so far. Threads add to it, so a slow one loses no other's work."""

    seen: list[tuple[str, ClusterId | None]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    requests: list[MatchedRequest] = field(default_factory=list)

    @property
    def matches(self) -> list[Match]:
        return [
            Match(arn, sorted({id for each, id in self.seen if id and each == arn}))
            for arn in sorted({arn for arn, _ in self.seen})
        ]


def find(stack: Stack, revocation: Revocation) -> Findings:
    """Searches the table and IAM for what the revocation covers, for a few seconds at most."""
    found, pool = Findings(), ThreadPoolExecutor(_AT_ONCE)
    late: list[str] = []

    def attempt(what: str, look: Callable[[], None]) -> None:
        late.append(what)
        try:
            look()
        except Exception as error:  # noqa: BLE001 (not even a fault of eksid's may stop it)
            found.unread.append(f"{what}: {error}")
        late.remove(what)

    def start() -> None:
        accounts = stack.accounts()
        places = {"The records": _in_table, "The IAM": _in_iam, "The requests": _in_requests}
        looks = {
            f"{where} of {account}": partial(look, stack, revocation, account, found)
            for where, look in places.items()
            for account in accounts
        }
        wait([pool.submit(attempt, *each) for each in looks.items()], LONGEST_LOOK)

    wait([pool.submit(attempt, "Some accounts", start)], LONGEST_LOOK)
    unread = [*found.unread, *(f"{what}: no answer in {LONGEST_LOOK} s." for what in list(late))]
    pool.shutdown(wait=False, cancel_futures=True)
    requests = sorted(found.requests, key=lambda each: (each.caller, each.role, each.asks))
    return Findings(list(found.seen), sorted(found.warnings), sorted(unread), requests)


def requests_under(
    stack: Stack, revocations: Sequence[Revocation], account: str
) -> list[MatchedRequest]:
    """Returns the account's requests in force that are by or for a revoked principal."""
    stored = stack.store.files.requests(account).current()
    return [
        MatchedRequest(
            request.id,
            request.caller.arn,
            request.role.arn,
            str(request.selector),
            [f"{ask.kind} {ask.subject}" for ask in request.asks],
            request.expires,
        )
        for request in stored.in_force(datetime.now(UTC)).in_force
        if request.is_under(revocations)
    ]


def _in_requests(stack: Stack, revocation: Revocation, account: str, found: Findings) -> None:
    found.requests += requests_under(stack, [revocation], account)


def _in_iam(stack: Stack, revocation: Revocation, account: str, found: Findings) -> None:
    kinds = [kind for kind in ("role", "user") if revocation.kind in (None, kind)]
    if kinds and revocation.account in (None, account):
        keys = [principal_key(kind, revocation.name) for kind in kinds]
        found.seen += [(each.arn, None) for each in stack.iam(account).each(keys).values()]


def _in_table(stack: Stack, revocation: Revocation, account: str, found: Findings) -> None:
    known = [each.identity for each in stack.store.known_principals(account).values()]
    found.seen += [(each.arn, None) for each in known if each and revocation.covers(each.arn)]
    clusters = stack.store.clusters(account).values()
    every = stack.pool.map(lambda cluster: stack.store.records(cluster.id).values(), clusters)
    losing = []
    for cluster, records in zip(clusters, every, strict=True):
        hit = [(r, arn) for r in records for arn in _principals(r) if revocation.covers(arn)]
        found.seen += [(arn, cluster.id) for _, arn in hit]
        if admins := frozenset(r.key for r, _ in hit if _loses_admin(r, revocation)):
            losing.append((cluster, admins))
    found.warnings += filter(None, stack.pool.map(lambda each: _lockout(stack, *each), losing))


def _principals(record: Record) -> Iterator[str]:
    for grant in record.grants:
        if grant.placed or grant.wanted:
            yield from RULES.serving(grant.ask).principals_of(grant)
    if record.foreign and record.seen:
        yield record.foreign.principal


def _loses_admin(record: Record, revocation: Revocation) -> bool:
    goes = record.claim is not None or revocation.foreign
    return bool(goes and record.seen and RULES.of(record.key).is_admin(record.seen.spec))


def _lockout(stack: Stack, cluster: Cluster, going: frozenset[ResourceKey]) -> str | None:
    """A warning, unless the cluster is known to keep a working administrator."""
    id, certainty = cluster.id, "may be"
    with suppress(AwsFailure):
        world = read(stack, cluster, Scope(()), lambda *_: Principals({})).world
        if driver_for(RULES.serving(ADMIN).name, stack, world).has_admin_besides(going):
            return None
        certainty = "is"
    selector = shlex.quote(f"account:{id.account} region:{id.region} name:{id.name}")
    entry = f"--region {id.region} --cluster-name {id.name} --principal-arn ARN"
    return (
        f"This {certainty} the last administrator of {id}. To get back in, run "
        f"`{command('grant')} --role ROLE --clusters {selector} --access cluster-admin "
        "--for 2h --reason TEXT`. Without "
        f"eksid, run `aws eks create-access-entry {entry}`, then `aws eks associate-access-policy "
        f"{entry} --policy-arn {policy_arn(CLUSTER_ADMIN, cluster.partition)} "
        "--access-scope type=cluster`."
    )
