"""Brings principals from IAM into the table."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from eksid_core.adapters.aws import Later
from eksid_core.adapters.retries import attempts
from eksid_core.model.causes import Cause
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Identity, Principal
from eksid_core.model.tags import PREFIX, our_tags
from eksid_core.planning import evidence, groups
from eksid_core.planning.evidence import TRUST, Doubt, Facts, Log
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.principals import Reading, observed
from eksid_core.stack import Stack
from eksid_core.store.partitions import KnownPrincipal
from eksid_core.store.queue import RefreshPrincipal

# IAM's reads can be stale and carry no version, so each look is checked by later ones.
REFRESH_AGAIN_AFTER = (10, 60)  # seconds
LAST_ROUTINE = len(REFRESH_AGAIN_AFTER)  # a look with this number books another only if it has news
MOST_REFRESHES = 8
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Refreshed(NamedTuple):
    """What one read of a principal came to."""

    principal: Principal | None  # as the table has it now. It has only those that matter.
    found: bool  # whether IAM had it


def refresh_principal(
    stack: Stack, job: RefreshPrincipal, admin_grant: Grant | None = None
) -> Refreshed:
    """Reads one principal from IAM, records it if it has changed, and books the next read.

    If its item is lost, `admin_grant` stands in, so that a last administrator is still held.
    """
    stand_in = None
    if admin_grant:
        identity = Identity(admin_grant.arn, admin_grant.principal_id, _LONG_AGO)
        stand_in = Principal(job.account, job.principal, identity)
    known = stack.store.principals(job.account)
    for _ in attempts(Later(f"{job.principal} keeps being rewritten by other workers."), tries=4):
        stored, version = known.get_versioned(job.principal)
        before = stored or KnownPrincipal(stand_in, job.cause)
        tags = [*job.facts, *(before.principal.tags if before.principal else ())]
        tagged = any(name.startswith(PREFIX) for name in tags)
        reading = stack.iam(job.account).read(job.principal, likely_tagged=tagged)
        if stand_in and not (stored or reading):  # a later look would not know of the stand-in
            job, reading = replace(job, missed=True), stack.iam(job.account).read(job.principal)
        now = datetime.now(UTC)
        after, doubt = _weighed(stack, job, before, reading, now)
        old, new = before.principal, after.principal
        # A file may name any role the next moment, and then its trust policy is written.
        matters = stored or new or (job.facts.get(TRUST) and stack.settings.manage_trust)
        if not matters or (new, after.evidence) == (old, before.evidence):
            break
        stack.store.remember(_new_errors(old, new, after.cause, now))
        after = replace(after, evidence=evidence.pruned(after.evidence, now))
        if known.replace(job.principal, after, version, None if new else now + timedelta(days=1)):
            break

    unconfirmed = reading is None and bool(new and new.identity)
    doubt = doubt if matters else None
    unsettled = doubt or unconfirmed or new != old or job.number < LAST_ROUTINE
    if unsettled and job.number < MOST_REFRESHES:
        waited = doubt.looks - 1 if doubt else int(job.number == 1 and not unconfirmed)
        again = replace(job, number=job.number + 1, missed=reading is None, doubt=doubt)
        stack.queue.send([again], REFRESH_AGAIN_AFTER[min(waited, LAST_ROUTINE - 1)])
    return Refreshed(new, found=reading is not None)


def _weighed(
    stack: Stack,
    job: RefreshPrincipal,
    before: KnownPrincipal,
    reading: Reading | None,
    now: datetime,
) -> tuple[KnownPrincipal, Doubt | None]:
    """Returns what the table should say after this reading, and what a later one must confirm."""
    old, installation = before.principal, stack.store.installation()
    log = evidence.with_event(before.evidence, job.facts, job.cause, now)
    if reading is None and old and old.identity and not job.missed:
        return KnownPrincipal(old, before.cause, log), None

    doubted = evidence.doubts(log, old, reading, installation, now)
    doubt = evidence.doubt_after(job.doubt, log, doubted)
    confirmed: Facts = {}
    deleted = evidence.is_deleted(log, reading.identity if reading else None)
    if doubt and doubt.looks > len(REFRESH_AGAIN_AFTER) and not deleted:
        confirmed, doubt = doubted, None
    elif reading:
        reading = evidence.believed(old, reading, doubted.keys())

    tagged = reading is not None and bool(our_tags(reading.tags))
    node_roles = stack.store.node_roles(job.account) if tagged else set()
    # An apply has the stack read what it names, unless the account was not a member then.
    joined = job.cause.by_sweep and job.account != stack.settings.account
    applied = stack.store.files.applied(job.account)
    new = observed(job.principal, old, reading, applied, node_roles, unplanned=joined)
    if new and reading and new.has_id(reading.identity.id):
        suspects = groups.at_a_path(reading.groups, applied)
        pins = stack.store.group_pins(job.account).read(suspects)[0] if suspects else {}
        new = replace(new, late_groups=groups.late_groups(suspects, pins, applied))
    changed = evidence.changes(old, reading, installation) if new != old else {}
    lost = TRUST in confirmed and _record_lost_edit(stack, job, log, reading)
    log = evidence.with_read(log, changed | confirmed, installation, now)
    unannounced = Cause("recheck") if job.facts and job.number else job.cause
    # A principal that a file has just named is new to the table, whenever it was last changed.
    announced = evidence.cause_of(log, changed, now) if old or job.facts else None
    cause = before.cause if new == old else announced or unannounced
    return KnownPrincipal(new, cause, log, lost), doubt


def _record_lost_edit(
    stack: Stack, job: RefreshPrincipal, log: Log, reading: Reading | None
) -> bool:
    write = stack.store.trust_writes(job.account).get(job.principal)
    if not (write and reading):
        return False
    edit = evidence.lost_edit(log, write, reading.trust, stack.store.installation())
    if not (edit and edit.event):
        return False
    line = HistoryEntry(
        write.time,
        "changed",
        edit.event,
        job.account,
        principal=reading.identity.arn,
        kind="trust",
        state="lost",
        detail="eksid wrote this role's trust policy before it heard of this edit, and so undid "
        f"it. Make the edit again. The lost document: {edit.facts[TRUST]}",
    )
    stack.store.remember([line], once_for=f"{job.principal}#")
    return True


def refresh_members(stack: Stack, job: RefreshPrincipal) -> None:
    """Queues a read of each principal whose membership differs between IAM and the table."""
    applied = stack.store.files.applied(job.account)
    if job.principal.startswith("group/") and job.cause.kind != "call":
        _pin_group(stack, job, applied)
    if job.principal not in applied.collections:
        return
    members = stack.iam(job.account).members(job.principal)
    known = stack.store.known_principals(job.account)
    recorded = {key for key, principal in known.items() if job.principal in principal.member_of}
    moved = sorted(members ^ recorded)
    stack.queue.send(
        RefreshPrincipal(job.account, key, job.cause, number=LAST_ROUTINE) for key in moved
    )
    if job.number < LAST_ROUTINE:
        stack.queue.send([replace(job, number=job.number + 1)], REFRESH_AGAIN_AFTER[job.number])


def _pin_group(stack: Stack, job: RefreshPrincipal, applied: AppliedFiles) -> None:
    """Stores which group a newly mapped name means, or forgets that once nothing maps it."""
    key, pins = job.principal, stack.store.group_pins(job.account)
    if key not in applied.collections:
        pins.delete(key)
    elif not pins.read([key])[0]:
        pins.put(key, groups.pin_of(key, stack.iam(job.account).group(key), applied))


def _new_errors(
    old: Principal | None, new: Principal | None, cause: Cause, now: datetime
) -> Iterator[HistoryEntry]:
    if new is None or new.identity is None:
        return
    before = {(tag_set.suffix, tag_set.errors) for tag_set in old.tag_sets} if old else set()
    for tag_set in new.tag_sets:
        if tag_set.errors and (tag_set.suffix, tag_set.errors) not in before:
            yield HistoryEntry(
                now,
                "refused",
                cause,
                new.account,
                principal=new.identity.arn,
                kind="tags",
                source=tag_set.source,
                state="invalid",
                detail=" ".join(tag_set.errors),
            )
