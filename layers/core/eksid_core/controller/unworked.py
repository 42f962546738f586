"""Finds, from the table alone, access that has lost its reason where no pass has said so.

A pass keeps the records true. It cannot if its worker keeps failing, if it cannot get into the
account or the cluster, or if the account has left.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, partial

from eksid_core.controller.aftermath import alarming
from eksid_core.controller.reading import readable_files, world_of
from eksid_core.controller.sweep import WHOLE_ACCOUNT
from eksid_core.kinds import RULES
from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import NOT_REVOKED, Reason
from eksid_core.planning.endings import with_unrecorded_endings
from eksid_core.planning.resources import Record
from eksid_core.planning.work import Work
from eksid_core.planning.world import Unreadable
from eksid_core.stack import Stack
from eksid_core.store.table import UnreadableItem

_STUCK_AFTER = timedelta(minutes=5)
_STUCK = Reason(
    NOT_REVOKED, "The stack has not got through its work on the cluster.", "Run `eksid doctor`."
)


def account_left(account: str) -> Reason:
    """Returns the reason for grants in an account that the stack no longer manages."""
    return Reason(
        "account-left",
        f"The stack no longer manages the account {account}, so nothing there changes.",
        "Let it in again, or give up what eksid made there with "
        f"`eksid release --cluster '{account}/*/*'`.",
    )


def current_records(
    stack: Stack, cluster: Cluster, *, left: bool = False, namespace: str | None = None
) -> list[Record]:
    """Returns the cluster's records, with any endings that the stack has failed to record."""
    notes = _stuck_notes(stack, cluster)
    store, account = stack.store, cluster.id.account
    records = store.records_reaching(cluster.id, namespace)
    if not (records and (left or notes or _is_shut(stack, account))):
        return records
    applied, no_files = readable_files(stack, account)
    known, skipped = store.principals(account).read()
    principals = {key: stored.principal for key, stored in known.items() if stored.principal}
    unreadable = Unreadable(no_files, {item.sk: item.reason for item in skipped})
    world = world_of(stack, cluster, applied, principals, unreadable)
    # With no note to go by, the last sweep that got in is the earliest that it can be.
    reports = [report for report in store.account_reports(account).values() if not report.failure]
    earliest = max((report.finished for report in reports), default=cluster.created)

    def since(key: ResourceKey) -> datetime:
        covering = [(time, note) for time, note in notes if note.covers(key) or note.revoking]
        caused = [time for time, note in covering if not note.cause.by_sweep]
        return min(caused or [time for time, _ in covering or notes] or [earliest])

    readable = (record for record in records if RULES.knows(record.key))
    return with_unrecorded_endings(
        readable, world, account_left(account) if left else _STUCK, since
    )


def _is_shut(stack: Stack, account: str) -> bool:
    """Whether the last sweep failed in a member account, and so may have noted no work there."""
    if account == stack.settings.account:
        return False
    reports = stack.store.account_reports(account).items((WHOLE_ACCOUNT, WHOLE_ACCOUNT))
    return any(report.failure for _, report in reports)


def _stuck_notes(stack: Stack, cluster: Cluster) -> list[tuple[datetime, Work]]:
    """Returns all the cluster's notes, if any has waited for too long."""
    notes, limit = stack.store.noted(cluster.id), datetime.now(UTC) - _STUCK_AFTER
    return notes if any(time < limit for time, _ in notes) else []


def alarming_where_unworked(stack: Stack) -> list[dict[str, int]]:
    """Counts what alarms watch on each cluster that no pass gets through, and the table's hold."""
    former, is_shut = stack.former_accounts(), cache(partial(_is_shut, stack))

    def count(cluster: Cluster) -> dict[str, int]:
        left = cluster.id.account in former
        if not (left or is_shut(cluster.id.account) or _stuck_notes(stack, cluster)):
            return {}
        counts = alarming(current_records(stack, cluster, left=left), datetime.now(UTC))
        return {name: counts[name] for name in ("NotRevoked", "Held")}

    accounts = stack.pool.map(
        lambda id: stack.store.clusters(id).values(), stack.accounts() + former
    )
    counts = list(filter(None, stack.pool.map(count, [c for listed in accounts for c in listed])))
    with suppress(UnreadableItem):  # which has its own alarm
        counts += [{"Held": 1}] if stack.store.identity.hold() else []
    return counts
