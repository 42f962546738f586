"""Confirms who principals are, for all the clusters and passes of one invocation.

In a burst, each pass would otherwise list the same roles again.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from threading import Lock

from eksid_core.adapters.iam import Iam

_STAYS_FRESH = timedelta(seconds=10)  # about what IAM's own reads may lag by


@dataclass
class _Listed:
    ids: dict[str, str] = field(default_factory=dict)
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    lock: Lock = field(default_factory=Lock)


class Roster:
    """A short-lived cache of principals' ids, by account."""

    def __init__(self) -> None:
        self._accounts: dict[str, _Listed] = {}

    def changed(self, iam: Iam, account: str, expected: Mapping[str, str]) -> set[str]:
        """Returns the principals that no longer have the expected ids.

        A listing can confirm an id, but only a direct read can show that one has changed.
        """
        listed = self._accounts.setdefault(account, _Listed())
        with listed.lock:
            if not listed.ids or datetime.now(UTC) - listed.time > _STAYS_FRESH:
                listed.ids, listed.time = {}, datetime.now(UTC)
            unlisted = expected.keys() - listed.ids.keys()
            listed.ids |= {key: each.id for key, each in iam.listing(unlisted).items()}
            doubtful = {key for key, id in expected.items() if listed.ids.get(key) != id}
        read = iam.each(doubtful)
        return {key for key in doubtful if key not in read or read[key].id != expected[key]}
