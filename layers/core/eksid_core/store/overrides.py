"""Revocations and temporary grants. They need no file, so they work when the files are broken."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from eksid_core.model.causes import Cause
from eksid_core.model.mappings import Overrides, TemporaryGrant
from eksid_core.model.revocations import Revocation
from eksid_core.store.table import Item, Partition, Table, UnreadableItem

_KEPT = timedelta(days=30)  # after it is over, for `grant --list` and to say who ended it


@dataclass(frozen=True)
class Override:
    """One item: a revocation, a temporary grant, or neither after `eksid reinstate`."""

    cause: Cause
    revocation: Revocation | None = None
    grant: TemporaryGrant | None = None


class OverrideStore:
    def __init__(self, table: Table, account: str) -> None:
        self.items = Partition(table, f"input#overrides#{account}#global", Override)

    def current(self) -> Overrides:
        items, skipped = self.items.read()
        now = datetime.now(UTC)
        grants = [each.grant for each in items.values() if each.grant]
        revocations = [each.revocation for each in items.values() if each.revocation]
        revocations += [_from_key(item) for item in skipped if item.sk.startswith("revocation/")]
        return Overrides(
            tuple(revocations),
            tuple(each for each in grants if not each.is_over(now)),
            frozenset(each.source for each in grants if each.is_over(now)),
            tuple((item.sk, item.reason) for item in skipped),
        )

    def revoke(self, revocation: Revocation, history: Sequence[Item]) -> None:
        self._put(
            f"revocation/{revocation.target}", Override(revocation.cause, revocation), history
        )

    def reinstate(self, revocation: Revocation, cause: Cause, history: Sequence[Item]) -> None:
        self._put(f"revocation/{revocation.target}", Override(cause), history, datetime.now(UTC))

    def put_grant(self, grant: TemporaryGrant, history: Sequence[Item]) -> None:
        override = Override(grant.ended_by or grant.cause, grant=grant)
        self._put(grant.source, override, history, grant.mapping.expires)

    def _put(
        self, sk: str, value: Override, history: Sequence[Item], over: datetime | None = None
    ) -> None:
        """The item and its history are one step."""
        self.items.table.write_together(
            [self.items.item(sk, value, over and over + _KEPT), *history]
        )


def _from_key(item: UnreadableItem) -> Revocation:
    """A revocation stays in force when its item is unreadable."""
    parts: list[Any] = [None if part == "*" else part for part in item.sk.split("/")]
    account, kind, name = (*parts, None, None)[1:4]
    return Revocation(name or "", kind, account, str(item.reason))
