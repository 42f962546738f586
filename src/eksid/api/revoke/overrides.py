"""Writes the line of history for a revocation or a temporary grant."""

from datetime import UTC, datetime

from eksid_core.model.causes import Cause
from eksid_core.planning.history import HistoryEntry
from eksid_core.stack import Stack
from eksid_core.store.table import Item


def ordered(
    stack: Stack, cause: Cause, kind: str, whom: str, detail: str, source: str = ""
) -> list[Item]:
    """Returns the items of history for an order, to be written together with it."""
    now, home = datetime.now(UTC), stack.settings.account
    line = HistoryEntry(
        now, "ordered", cause, home, kind=kind, subject=whom, source=source, detail=detail
    )
    return stack.store.history_items([line])
