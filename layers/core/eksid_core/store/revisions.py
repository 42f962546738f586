"""Stores immutable documents of any size: a file's model and text, and an apply's list."""

import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from eksid_core.store.table import Item, Partition, Table, key, raw_item

T = TypeVar("T")

_CHUNK = 200_000  # bytes; an item holds 400 KB
# A revision that nothing reaches may belong to an apply under way, or to a queued job.
_GRACE = timedelta(days=1)


class Revisions:
    """Reads and writes revisions. Each has named parts, which are compressed and chunked."""

    def __init__(self, table: Table, account: str) -> None:
        self._table = table
        self._prefix = f"revisions#{account}#global#"
        # When each was written, by id. Without this, only a scan could find one that is unused.
        self._index = Partition(table, f"{self._prefix}index", str)

    def write(self, revisions: Mapping[str, Mapping[str, bytes]], also: Iterable[str] = ()) -> None:
        """Stores each revision's parts. `also` are earlier revisions to add to the index."""
        now = datetime.now(UTC).isoformat()
        self._table.write(self._index.item(id, now) for id in {*revisions, *also})
        self._table.write(
            chunk
            for id, parts in revisions.items()
            for part, data in parts.items()
            for chunk in self._chunks(id, part, zlib.compress(data))
        )

    def read(self, ids: Collection[str], part: str, parse: Callable[[bytes], T]) -> dict[str, T]:
        """Returns one part of each revision, parsed. Raises `UnreadableItem` if one is lost."""
        keys = {id: key(self._prefix + id, f"{part}#00000") for id in ids}
        firsts = {item["pk"]["S"]: item for item in self._table.read(list(keys.values()))}
        found = {}
        for id, first_key in keys.items():
            first = firsts.get(self._prefix + id, first_key)
            with self._table.reading(first):
                stream = zlib.decompressobj()
                data = stream.decompress(first["body"]["B"])
                if not stream.eof:
                    rest = self._table.query(self._prefix + id, (f"{part}#00001", f"{part}#~"))
                    data += b"".join(stream.decompress(chunk["body"]["B"]) for chunk in rest)
                if not stream.eof:
                    raise ValueError("A chunk is missing.")
                found[id] = parse(data)
        return found

    def old_enough_to_go(self) -> set[str]:
        """Returns the ids of the revisions that are over a day old."""
        limit = (datetime.now(UTC) - _GRACE).isoformat()
        return {id for id, written in self._index.items() if written < limit}

    def delete(self, ids: Set[str]) -> None:
        """Deletes revisions, with all their parts."""
        for id in sorted(ids):
            chunks = self._table.query(self._prefix + id)
            self._table.write(deletes=[key(self._prefix + id, each["sk"]["S"]) for each in chunks])
        self._index.delete(*ids)

    def _chunks(self, id: str, part: str, packed: bytes) -> list[Item]:
        return [
            raw_item(self._prefix + id, f"{part}#{index:05}", {"B": packed[start : start + _CHUNK]})
            for index, start in enumerate(range(0, len(packed), _CHUNK))
        ]
