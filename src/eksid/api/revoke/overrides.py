"""What revocations and temporary grants share: a reason, and a line of history."""

from datetime import UTC, datetime

from eksid_core.model.causes import Cause
from eksid_core.model.text import Invalid
from eksid_core.planning.history import HistoryEntry
from eksid_core.stack import Stack
from eksid_core.store.table import Item

LONGEST_REASON = 500  # characters; every grant's record repeats it


def checked_reason(written: str | None) -> str:
    """Returns `--reason` on one line, or raises `Invalid`."""
    reason = " ".join((written or "").split())
    if not reason:
        raise Invalid("Say why, with --reason TEXT. The history keeps it.")
    if len(reason) > LONGEST_REASON or not reason.isprintable():
        raise Invalid(f"--reason takes up to {LONGEST_REASON} printable characters.")
    return reason


def ordered(
    stack: Stack, cause: Cause, kind: str, whom: str, detail: str, source: str = ""
) -> list[Item]:
    """Returns the items of history for an order, to be written together with it."""
    now, home = datetime.now(UTC), stack.settings.account
    line = HistoryEntry(
        now, "ordered", cause, home, kind=kind, subject=whom, source=source, detail=detail
    )
    return stack.store.history_items([line])
