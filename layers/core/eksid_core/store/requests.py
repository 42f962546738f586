"""Stores an account's requests, apart from all that only administrators may write."""

import uuid
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from threading import Lock

from eksid_core.adapters.aws import Later
from eksid_core.adapters.retries import attempts
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import AccessRequest, Requests
from eksid_core.store.table import Item, Partition, Table, UnreadableItem, decode

CHANGES = "#changes"  # sorts first, so no request that a query finds is older than this item
_CHANGES_LISTED = 100
_KEPT = timedelta(days=1)  # a request after its expiry, and a message's mark after its use
_READ_ALL_EVERY = timedelta(minutes=5)  # which finds an item that was damaged, or deleted


class TooManyRequests(Exception):
    """The caller has as many requests in force as it may."""


@dataclass(frozen=True)
class Changes:
    """The latest writes of requests, newest first: a random mark for each, and the source."""

    latest: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class StoredRequests:
    """An account's requests by source, with those that are lately over."""

    read_whole: datetime
    requests: Mapping[str, AccessRequest] = field(default_factory=dict)
    unreadable: Mapping[str, Reason] = field(default_factory=dict)
    changes: tuple[tuple[str, str], ...] = ()
    version: str | None = None  # of the list of changes

    def in_force(self, now: datetime) -> Requests:
        found = (self.requests[source] for source in sorted(self.requests))
        return Requests(tuple(request for request in found if not request.is_over(now)))

    def over(self, now: datetime) -> dict[str, AccessRequest]:
        """Returns those that have expired, or were ended, by source."""
        return {source: each for source, each in self.requests.items() if each.is_over(now)}


class RequestStore:
    """Reads and writes one account's requests.

    Every pass needs them all. So each write also adds to a list of changes, from which a warm
    function learns the few that it must read. That list also puts racing writers in order.
    """

    def __init__(self, table: Table, account: str) -> None:
        self._table = table
        self.items = Partition(table, f"input#requests#{account}#global", AccessRequest)
        self._changes = Partition(table, self.items.pk, Changes)
        self._taken = Partition(table, f"messages#{account}#global", str)
        self._lock = Lock()
        self._known: StoredRequests | None = None

    def current(self) -> StoredRequests:
        """Returns the requests as they stand now."""
        with self._lock:
            known, now = self._known, datetime.now(UTC)
            recent = known and abs(now - known.read_whole) < _READ_ALL_EVERY
            usable = known and recent and known.changes and not known.unreadable
            self._known = (self._updated(known) if known and usable else None) or self.read_all()
            return self._known

    def read_all(self) -> StoredRequests:
        """Returns the requests from a read of every item."""
        found = self._with(StoredRequests(datetime.now(UTC)), [*self._table.query(self.items.pk)])
        # A query may see only half of a transaction, and a read by key cannot.
        newest = [self.items.key(source) for _, source in found.changes[:1]]
        return self._with(found, [*self._table.read(newest)])

    def _updated(self, known: StoredRequests) -> StoredRequests | None:
        """Reads what has changed since. Returns None if the list does not reach back so far."""
        now = self._with(replace(known, changes=()), [*self._table.read([self.items.key(CHANGES)])])
        if known.changes[0] not in now.changes:
            return None
        sources = {source for _, source in now.changes[: now.changes.index(known.changes[0])]}
        return self._with(now, [*self._table.read([self.items.key(sk) for sk in sorted(sources)])])

    def _with(self, known: StoredRequests, items: Sequence[Item]) -> StoredRequests:
        requests, unreadable = dict(known.requests), dict(known.unreadable)
        for item in items:
            if (source := item["sk"]["S"]) == CHANGES:
                known = replace(known, version=item.get("etag", {}).get("S"))
                # Without it, readers read every item, until the next write replaces it.
                with suppress(UnreadableItem), self._table.reading(item):
                    known = replace(known, changes=decode(item, Changes).latest)
                continue
            requests.pop(source, None)
            try:
                with self._table.reading(item):
                    requests[source] = decode(item, AccessRequest)
            except UnreadableItem as error:
                unreadable[source] = error.reason
        return replace(known, requests=requests, unreadable=unreadable)

    def put(
        self,
        request: AccessRequest,
        history: Sequence[Item],
        *,
        void: Container[str] = (),
        only_over: AccessRequest | None = None,
    ) -> None:
        """Stores a request with its history, or raises `TooManyRequests`.

        The requests with `void` ids do not count. With `only_over`, it stores nothing if that
        request has since been renewed or ended.
        """
        item = self.items.item(request.source, request, request.expires + _KEPT)
        busy = Later("Too many requests are being written at once. Try again.")
        for _ in attempts(busy, tries=25, longest_pause=1):
            known = self.current()
            if only_over and known.requests.get(request.source) != only_over:
                return
            asks = not (request.ended_by or only_over)
            if asks and not known.in_force(datetime.now(UTC)).has_room_for(request, void):
                raise TooManyRequests
            latest = ((uuid.uuid4().hex[:12], request.source), *known.changes)
            changes = self._changes.item(CHANGES, Changes(latest[:_CHANGES_LISTED]))
            if self._table.replace(changes, known.version, [item, *history]):
                return

    def take_once(self, message: str) -> bool:
        """Marks the message with this digest as taken. Returns False if it had been already."""
        return self._taken.replace(message, uuid.uuid4().hex, None, datetime.now(UTC) + _KEPT)
