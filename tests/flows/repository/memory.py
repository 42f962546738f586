"""The store over a table in memory, since moto takes seconds for hundreds of files."""

from collections import defaultdict
from types import SimpleNamespace

from eksid.api.connection import connect
from eksid.sandbox import ACCOUNT
from eksid_core.model.batches import chunked
from eksid_core.store.files import Files
from eksid_core.store.table import Table


class Killed(BaseException):
    """No handler of the product's catches this."""


class MemoryTable(Table):
    """Makes the same writes as `Table`, each as large as DynamoDB allows."""

    def __init__(self, dies_after=None):
        super().__init__(None, "memory")
        self.partitions = defaultdict(dict)
        self.writes, self.revisions_written, self.dies_after = 0, 0, dies_after
        self.after_write = lambda: None

    def copy(self):
        table = MemoryTable()
        table.partitions.update({pk: dict(items) for pk, items in self.partitions.items()})
        return table

    def count(self, start):
        return sum(len(items) for pk, items in self.partitions.items() if pk.startswith(start))

    def _call(self, items):
        for item in items:
            partition, sk = self.partitions[item["pk"]["S"]], item["sk"]["S"]
            self.revisions_written += sk == "model#00000" and "body" in item
            if "body" in item:
                partition[sk] = item
            else:
                partition.pop(sk, None)
        self.writes += 1
        if self.writes == self.dies_after:
            raise Killed
        self.after_write()

    def write(self, puts=(), deletes=()):
        for batch in chunked([*puts, *deletes], 25):
            self._call(batch)

    def replace(self, item, version, together_with=()):
        assert len(together_with) < 100
        found = next(self.read([item]), None)
        if (found and found["etag"]["S"]) != version:
            return False
        self._call([item, *together_with])
        return True

    def read(self, keys):
        found = (self.partitions[each["pk"]["S"]].get(each["sk"]["S"]) for each in keys)
        return filter(None, found)

    def query(self, pk, between=None, **_):
        """Like a paged query, it skips an item that is deleted while it runs."""
        items = self.partitions[pk]
        for sk in sorted(items):
            if sk in items and (not between or between[0] <= sk <= between[1]):
                yield items[sk]


def files_in(table):
    return Files(table, SimpleNamespace(account=ACCOUNT), lambda _: iter(()))


def in_memory(table):
    """A connection to the sandbox's stack that keeps its files and history in this table."""
    connection = connect("eksid")
    connection.stack.store.files = files_in(table)
    connection.stack.store.table.watchers = table.watchers
    return connection
