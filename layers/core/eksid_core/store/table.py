"""The DynamoDB table, as partitions of JSON values.

A partition's key is WHAT#ACCOUNT#REGION[#NAME], with `global` for what has no region. The template
grants each function its partitions by that first part, and streams those that start with `input#`.
"""

import hashlib
import json
import shlex
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from eksid_core.adapters.aws import Later, Refused
from eksid_core.adapters.retries import attempts
from eksid_core.model.batches import chunked
from eksid_core.model.reasons import UNREADABLE_ITEM, Reason
from eksid_core.model.revocations import REVOCATION, Revocation
from eksid_core.model.stored import adapter

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

FORMAT = 2  # the latest that this release reads. Only the files' head is written in it.
_COMPRESS_OVER = 16_000  # bytes; smaller values stay readable in the console
_UNPROCESSED = "DynamoDB kept leaving items unprocessed."

Item = dict[str, Any]
T = TypeVar("T")


class UnreadableItem(Refused):
    """An item is damaged, or was written by a later release."""

    def __init__(self, table: str, pk: str, sk: str, format: int) -> None:
        super().__init__(f"{pk} {sk}")
        self.pk, self.sk, self.is_later_format = pk, sk, format > FORMAT
        start = f"The table's item {pk} {sk}"
        if self.is_later_format:
            text = f"{start} has format {format}, and this eksid reads up to {FORMAT}."
            fix = "Upgrade the stack and the CLI."
        else:
            text, fix = f"{start} is damaged.", _repair(table, pk, sk)
        self.reason = Reason(UNREADABLE_ITEM, text, fix)

    def add_context(self, sentence: str) -> None:
        """Adds a sentence to the reason."""
        self.reason = replace(self.reason, text=f"{self.reason.text} {sentence}")

    def __str__(self) -> str:
        return str(self.reason)

    @property
    def gap(self) -> str:
        """The error as a line for a result's `failures`, in the form "what: why"."""
        return f"part of the table: {self}"


def _repair(table: str, pk: str, sk: str) -> str:
    if sk.startswith(("#head", "apply#")):
        return "Give every mappings file to one `eksid apply --repair`."
    if pk.startswith(("input#files#", "revisions#")):
        return "Apply its mappings file again, or delete it with `eksid files delete`."
    if sk.startswith(REVOCATION):  # deleting it would let the principal back in
        whom = shlex.quote(Revocation.of_target(sk.removeprefix(REVOCATION)).written)
        return f"Run `eksid revoke {whom} --reason Repair`, with --foreign if it had that."
    if pk.startswith("installation#"):  # a new id would disown every resource
        item = shlex.quote(json.dumps(raw_item(pk, sk, {"S": '"ID"'}) | {"etag": {"S": "0"}}))
        put = f"aws dynamodb put-item --table-name {table} --item {item}"
        return f"Run `{put}`, with the eksid/owner tag of one of eksid's resources as ID."
    item = shlex.quote(json.dumps(key(pk, sk)))
    delete = f"aws dynamodb delete-item --table-name {table} --key {item}"
    return f"Run `{delete}`, then `eksid sync --deep` and `eksid doctor`."


def decode(item: Item, shape: type[T]) -> T:
    """Returns the value in an item's body."""
    body = item["body"]
    text = body["S"] if "S" in body else zlib.decompress(body["B"])
    value: T = adapter(shape).validate_json(text)
    return value


def key(pk: str, sk: str) -> Item:
    """Returns an item's key in DynamoDB's form."""
    return {"pk": {"S": pk}, "sk": {"S": sk}}


def raw_item(pk: str, sk: str, body: Item) -> Item:
    """Returns an item with this body, in format 1."""
    return key(pk, sk) | {"format": {"N": "1"}, "body": body}


class Table:
    """Reads and writes items, and reports those that are unreadable."""

    def __init__(self, client: "DynamoDBClient", name: str) -> None:
        self.client = client
        self.name = name
        self.watchers: list[Callable[[UnreadableItem], None]] = []

    @contextmanager
    def reading(self, item: Item) -> Iterator[None]:
        """Turns any failure to parse the item into `UnreadableItem`, and tells watchers."""
        format = 0
        try:
            if (format := int(item["format"]["N"])) > FORMAT:
                raise ValueError(format)
            yield
        except (ValueError, KeyError, TypeError, zlib.error) as error:
            unreadable = UnreadableItem(self.name, item["pk"]["S"], item["sk"]["S"], format)
            for watcher in list(self.watchers):
                watcher(unreadable)
            raise unreadable from error

    @contextmanager
    def watching(self) -> Iterator[list[UnreadableItem]]:
        """Collects each unreadable item that any thread meets, whether it is skipped or raised."""
        found: list[UnreadableItem] = []

        def watcher(item: UnreadableItem) -> None:
            if all((each.pk, each.sk) != (item.pk, item.sk) for each in found):
                found.append(item)

        self.watchers.append(watcher)
        try:
            yield found
        finally:
            self.watchers.remove(watcher)

    @contextmanager
    def without_gaps(self) -> Iterator[None]:
        """Raises at the end if any item was skipped, for results that must be whole."""
        with self.watching() as found:
            yield
        if found:
            raise found[0]

    def write(self, puts: Iterable[Item] = (), deletes: Iterable[Item] = ()) -> None:
        """Puts and deletes items in batches, which are not atomic."""
        requests: list[Any] = [{"PutRequest": {"Item": item}} for item in puts]
        requests += [{"DeleteRequest": {"Key": item}} for item in deletes]
        for batch in chunked(requests, 25):
            left: Any = {self.name: batch}
            for _ in attempts(Later(_UNPROCESSED)):
                left = self.client.batch_write_item(RequestItems=left).get("UnprocessedItems")
                if not left:
                    break

    def write_together(self, items: Sequence[Item]) -> None:
        """Puts items in one transaction."""
        puts: Any = [{"Put": {"TableName": self.name, "Item": item}} for item in items]
        self.client.transact_write_items(TransactItems=puts)

    def replace(self, item: Item, version: str | None, together_with: Sequence[Item] = ()) -> bool:
        """Puts an item only if it is still at `version`, or absent if that is None.

        Returns whether it did. `together_with` are put in the same transaction.
        """
        # The SDK repeats a write whose reply was lost, and the repeat must not look like a rival.
        condition, values = "attribute_not_exists(etag) OR etag = :new", {":new": item["etag"]}
        if version:
            condition = "etag = :old OR etag = :new"
            values[":old"] = {"S": version}
        put: Any = {
            "TableName": self.name,
            "Item": item,
            "ConditionExpression": condition,
            "ExpressionAttributeValues": values,
        }
        others: Any = [{"Put": {"TableName": self.name, "Item": each}} for each in together_with]
        errors = self.client.exceptions
        try:
            if others:
                self.client.transact_write_items(TransactItems=[{"Put": put}, *others])
            else:
                self.client.put_item(**put)
        except (errors.ConditionalCheckFailedException, errors.TransactionCanceledException):
            return False
        return True

    def read(self, keys: Sequence[Item]) -> Iterator[Item]:
        """Yields the items with these keys that exist, in any order."""
        for batch in chunked(keys, 100):
            left: Any = {self.name: {"Keys": batch, "ConsistentRead": True}}
            for _ in attempts(Later(_UNPROCESSED)):
                reply = self.client.batch_get_item(RequestItems=left)
                yield from reply["Responses"].get(self.name, ())
                if not (left := reply.get("UnprocessedKeys")):
                    break

    def query(
        self,
        pk: str,
        between: tuple[str, str] | None = None,
        *,
        page: int = 1000,
        backwards: bool = False,
    ) -> Iterator[Item]:
        """Yields a partition's items, or those `between` two sort keys, in their order."""
        condition, values = "pk = :pk", {":pk": {"S": pk}}
        if between:
            condition += " AND sk BETWEEN :low AND :high"
            values |= {":low": {"S": between[0]}, ":high": {"S": between[1]}}
        for reply in self.client.get_paginator("query").paginate(
            TableName=self.name,
            KeyConditionExpression=condition,
            ExpressionAttributeValues=values,
            ConsistentRead=True,
            ScanIndexForward=not backwards,
            PaginationConfig={"PageSize": page},
        ):
            yield from reply["Items"]


class Partition(Generic[T]):
    """The values of one type under one partition key. Every read is consistent.

    Reads skip an unreadable item. `strict` makes them raise, where a gap would remove access.
    """

    def __init__(self, table: Table, pk: str, shape: type[T], *, strict: bool = False) -> None:
        self.strict = strict
        self.table = table
        self.pk = pk
        self.shape = shape

    def key(self, sk: str) -> Item:
        """Returns the key of the item with this sort key."""
        return key(self.pk, sk)

    def item(self, sk: str, value: T, keep_until: datetime | None = None) -> Item:
        """Returns the item that stores a value. DynamoDB deletes it after `keep_until`."""
        text = adapter(self.shape).dump_json(value)
        body = {"S": text.decode()} if len(text) <= _COMPRESS_OVER else {"B": zlib.compress(text)}
        item = raw_item(self.pk, sk, body) | {"etag": {"S": hashlib.sha256(text).hexdigest()[:16]}}
        if keep_until:
            item["ttl"] = {"N": str(int(keep_until.timestamp()))}
        return item

    def get(self, sk: str) -> T | None:
        """Returns a value, or None if it is absent or was skipped."""
        return dict(self._readable(self._fetch(sk), [])).get(sk)

    def get_versioned(self, sk: str) -> tuple[T | None, str | None]:
        """Returns a value and its version, for `replace`.

        It always raises if the item is unreadable, since the caller is about to write over it.
        """
        for item in self._fetch(sk):
            with self.table.reading(item):
                return decode(item, self.shape), item["etag"]["S"]
        return None, None

    def read(self, sks: Iterable[str] | None = None) -> tuple[dict[str, T], list[UnreadableItem]]:
        """Returns all values, or those with these sort keys, and the items that were skipped."""
        keys = [self.key(sk) for sk in sorted(set(sks or ()))]
        skipped: list[UnreadableItem] = []
        found = self.table.query(self.pk) if sks is None else self.table.read(keys)
        return dict(self._readable(found, skipped)), skipped

    def items(
        self, between: tuple[str, str] | None = None, *, page: int = 1000, backwards: bool = False
    ) -> Iterator[tuple[str, T]]:
        """Yields each sort key and its value, in order."""
        return self._readable(
            self.table.query(self.pk, between, page=page, backwards=backwards), []
        )

    def sort_keys(self, between: tuple[str, str] | None = None) -> set[str]:
        """Returns the sort key of every item, readable or not."""
        return {item["sk"]["S"] for item in self.table.query(self.pk, between)}

    def _fetch(self, sk: str) -> list[Item]:
        reply = self.table.client.get_item(
            TableName=self.table.name, Key=self.key(sk), ConsistentRead=True
        )
        return [reply["Item"]] if "Item" in reply else []

    def _readable(
        self, items: Iterable[Item], skipped: list[UnreadableItem]
    ) -> Iterator[tuple[str, T]]:
        for item in items:
            try:
                with self.table.reading(item):
                    value = decode(item, self.shape)
            except UnreadableItem as unreadable:
                if self.strict:
                    raise
                skipped.append(unreadable)
            else:
                yield item["sk"]["S"], value

    def values(self) -> list[T]:
        """Returns every readable value."""
        return [value for _, value in self.items()]

    def put(self, sk: str, value: T, keep_until: datetime | None = None) -> None:
        """Stores a value."""
        self.table.write([self.item(sk, value, keep_until)])

    def delete(self, *sks: str) -> None:
        """Deletes the items with these sort keys."""
        self.table.write(deletes=map(self.key, sks))

    def replace(
        self, sk: str, value: T, version: str | None, keep_until: datetime | None = None
    ) -> bool:
        """Stores a value only if its item is still at `version`. Returns whether it did."""
        return self.table.replace(self.item(sk, value, keep_until), version)
