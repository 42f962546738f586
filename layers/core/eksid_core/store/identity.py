"""Keeps the installation's id, and detects a table that was restored or emptied."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from eksid_core.adapters.aws import AwsFailure
from eksid_core.planning.holds.hold import hold_id
from eksid_core.store.queue import Queue
from eksid_core.store.table import Partition, Table

_ID, _TABLE = "id", "table"
_DESCRIBE_EVERY = timedelta(minutes=1)  # no restore is that quick


class TableIdentity:
    """Reads and writes the owner tag's value, and DynamoDB's id of the table that holds it.

    A copy has another id. An emptied table has neither, so a tag on the queue remembers both.
    """

    def __init__(self, table: Table, account: str, approvals: Partition[Any]) -> None:
        self.items = Partition(table, f"installation#{account}#global", str, strict=True)
        self._table, self._approvals = table, approvals
        self._id = self._on_queue = ""
        self._described: tuple[datetime, str, bool] | None = None

    def installation(self) -> str:
        """Returns the owner tag's value, or nothing until a worker has made one."""
        return self._id or self._read().get(_ID, "")

    def hold(self) -> str:
        """Returns the id of the open hold, if the table is a restored copy or has been emptied."""
        return self._hold_on(self._read())

    def establish(self, queue: Queue) -> str:
        """Gives a new or emptied table its id, and accepts an approved one. Returns `hold()`."""
        stored = self._read()
        if _ID not in stored:
            earlier = queue.remembered().partition(" ")[0]
            # On a new stack, another worker may just have stored an id and then tagged the queue.
            if earlier and _ID not in self._read():
                self.items.put(_TABLE, f"emptied {uuid.uuid4().hex}")
            self.items.replace(_ID, earlier or uuid.uuid4().hex[:16], version=None)
            stored = self._read()
        hold, actual = self._hold_on(stored), self._describe()[0]
        mark = f"{self._id} {actual}"
        if not hold and (self._on_queue, stored.get(_TABLE)) != (mark, actual):
            with suppress(AwsFailure):  # the next job tries again, and no revocation waits for it
                last = queue.remembered()
                approved = stored.get(_TABLE, actual) != actual
                if last.startswith(self._id) and last != mark and not approved:
                    self.items.put(_TABLE, f"superseded {uuid.uuid4().hex}")
                    return self.hold()  # the stack has used another table since this one
                if last != mark:
                    queue.remember(mark)
                if stored.get(_TABLE) != actual:
                    self.items.put(_TABLE, actual)
                self._on_queue = mark
        return hold

    def _read(self) -> dict[str, str]:
        known = self._id  # first, since another thread may learn it during the read
        stored = dict(self.items.items())
        if known and _ID not in stored:
            stored[_TABLE] = "emptied"  # under a running function
        self._id = stored.get(_ID, self._id)
        return stored

    def _hold_on(self, stored: dict[str, str]) -> str:
        actual, is_copy = self._describe()
        # Releases before 0.3.0 stored no table id, so only DynamoDB can say that it is a copy.
        expected = stored.get(_TABLE, "" if is_copy else actual)
        hold = hold_id("table", expected, actual)
        return "" if expected == actual or self._approvals.sort_keys((hold, hold)) else hold

    def _describe(self) -> tuple[str, bool]:
        now = datetime.now(UTC)
        if self._described is None or abs(now - self._described[0]) > _DESCRIBE_EVERY:
            found = self._table.client.describe_table(TableName=self._table.name)["Table"]
            self._described = now, found.get("TableId", ""), "RestoreSummary" in found
        return self._described[1:]
