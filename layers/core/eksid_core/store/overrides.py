"""Stores revocations and temporary grants. They work even when the files are broken."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from eksid_core.model.causes import Cause
from eksid_core.model.mappings import Overrides, TemporaryGrant
from eksid_core.model.revocations import REVOCATION, Revocation
from eksid_core.store.table import Item, Partition, Table, UnreadableItem

_KEPT = timedelta(days=30)  # after it is over, for `grant --list` and to say who ended it


@dataclass(frozen=True)
class Override:
    """An item that holds a revocation, a temporary grant, or neither after `eksid reinstate`."""

    cause: Cause
    revocation: Revocation | None = None
    grant: TemporaryGrant | None = None


class OverrideStore:
    """Reads and writes revocations and temporary grants."""

    def __init__(self, table: Table, account: str) -> None:
        self.items = Partition(table, f"input#overrides#{account}#global", Override)

    def current(self) -> Overrides:
        """Returns the revocations and temporary grants as they stand now."""
        items, skipped = self.items.read()
        now = datetime.now(UTC)
        grants = [each.grant for each in items.values() if each.grant]
        revocations = [each.revocation for each in items.values() if each.revocation]
        revocations += [_from_key(item) for item in skipped if item.sk.startswith(REVOCATION)]
        return Overrides(
            tuple(revocations),
            tuple(each for each in grants if not each.is_over(now)),
            {each.source: each for each in grants if each.is_over(now)},
            tuple((item.sk, item.reason) for item in skipped),
        )

    def revoke(self, revocation: Revocation, history: Sequence[Item]) -> None:
        """Stores a revocation, with its history."""
        self._put(REVOCATION + revocation.target, Override(revocation.cause, revocation), history)

    def reinstate(self, revocation: Revocation, cause: Cause, history: Sequence[Item]) -> None:
        """Ends a revocation, with its history."""
        self._put(REVOCATION + revocation.target, Override(cause), history, datetime.now(UTC))

    def put_grant(self, grant: TemporaryGrant, history: Sequence[Item]) -> None:
        """Stores a new or ended temporary grant, with its history."""
        override = Override(grant.ended_by or grant.cause, grant=grant)
        self._put(grant.source, override, history, grant.mapping.expires)

    def _put(
        self, sk: str, value: Override, history: Sequence[Item], over: datetime | None = None
    ) -> None:
        """Writes the item and its history in one transaction."""
        self.items.table.write_together(
            [self.items.item(sk, value, over and over + _KEPT), *history]
        )


def _from_key(item: UnreadableItem) -> Revocation:
    """Returns the revocation that an unreadable item's key names, so that it stays in force."""
    return replace(Revocation.of_target(item.sk.removeprefix(REVOCATION)), reason=str(item.reason))
