"""Starts a sweep, and approves held changes."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter

from eksid.api.connection import Connection
from eksid_core.adapters.progress import busy
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import command
from eksid_core.model.names import count
from eksid_core.model.text import Invalid
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.holds.hold import APPROVED_FOR_GOOD
from eksid_core.readiness.rows import Row, recorded_rows
from eksid_core.store.partitions import Approval


@dataclass(frozen=True)
class Sweep:
    """What a sweep found and queued."""

    depth: str
    finished: str
    clusters: list[ClusterId]
    principals_to_read: int
    failures: list[str]
    other_accounts: int  # queued
    unfinished: bool  # IAM's listing, which the next sweep carries on


@dataclass(frozen=True)
class Approved:
    """An approved hold, and the grants that it covered."""

    approved: str  # the hold
    grants: list[Row]


def sync(connection: Connection, deep: bool) -> Sweep:
    """Runs the stack's sweep function, and returns its report."""
    with busy("Sweeping"):
        order = {"sweep": "deep" if deep else "routine"}
        report = connection.stack.invoke(connection.outputs["SweepFunction"], order)
    return TypeAdapter(Sweep).validate_python(report)


def approve(connection: Connection, hold: str) -> Approved:
    """Stores an approval of what is now held under this id."""
    store = connection.stack.store
    held = [row for row in recorded_rows(connection.stack) if row.hold]
    rows = [row for row in held if row.hold == hold]
    if not rows:
        current = ", ".join(sorted({str(row.hold) for row in held})) or "none"
        raise Invalid(
            f"Nothing is held under {hold}. A hold gets a new id when it grows, so check "
            f"`{command('status')}` again. Current holds: {current}."
        )
    account, now = rows[0].account, datetime.now(UTC)
    cause = connection.cause(f"approve {hold}", hold)
    clusters = tuple(sorted({row.cluster_id for row in rows if row.cluster_id}))
    if rows[0].kind == "table":
        clusters = tuple(
            id for member in connection.stack.accounts() for id in store.cluster_ids(member)
        )
    detail = f"{count(len(rows), 'grant')}: {rows[0].reason}"
    store.remember([HistoryEntry(now, "approved", cause, account, subject=hold, detail=detail)])
    keep_until = None if hold.startswith(APPROVED_FOR_GOOD) else now + timedelta(days=30)
    store.approvals(account).put(hold, Approval(hold, clusters, cause), keep_until)
    return Approved(hold, rows)
