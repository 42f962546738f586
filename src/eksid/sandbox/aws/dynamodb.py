"""Makes moto's DynamoDB fast on large tables, and adds the real service's batch limits.

moto sorts the whole table for each Query and copies it, stream included, for each transaction.
"""

from __future__ import annotations

import base64
import copy
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from uuid import uuid4

import moto.dynamodb.models
from moto.core.common_types import TYPE_RESPONSE
from moto.core.request import Request
from moto.core.responses import ActionResult
from moto.dynamodb.exceptions import MockValidationException
from moto.dynamodb.models.dynamo_type import DynamoType, Item
from moto.dynamodb.models.table import RESULT_SIZE_LIMIT, RestoredPITTable, RestoredTable, Table
from moto.dynamodb.models.utilities import dynamo_to_dict
from moto.dynamodb.parsing.expressions import UpdateExpressionParser  # type: ignore[attr-defined]
from moto.dynamodb.responses import DynamoHandler, validate_put_has_empty_keys
from sortedcontainers import SortedDict
from werkzeug import Response

from eksid.sandbox.aws import moto_services
from eksid.sandbox.aws.call import Call, Json

_BATCH_WRITE_LIMIT = 25
_PLAIN_REPLIES = (
    "Query",
    "Scan",
    "GetItem",
    "BatchGetItem",
    "PutItem",
    "UpdateItem",
    "BatchWriteItem",
)
_PLAIN_UPDATE = {"TableName", "Key", "UpdateExpression", "ConditionExpression", "ReturnValues"}
_PLAIN_UPDATE |= {"ExpressionAttributeNames", "ExpressionAttributeValues"}
_ASSIGNMENT = re.compile(r"(#?\w+) = (?:(:\w+)|if_not_exists\((#?\w+), (:\w+)\))")
_PLAIN_SET = re.compile(rf"SET {_ASSIGNMENT.pattern}(, {_ASSIGNMENT.pattern})*")
# moto copies the tree before it changes it.
_parsed_update = lru_cache(UpdateExpressionParser.make)


def install() -> None:
    """Gives moto our table classes, and a cache of parsed update expressions.

    moto has no hook for either.
    """
    vars(moto.dynamodb.models).update(
        Table=_SortedTable, RestoredTable=_FromBackup, RestoredPITTable=_FromPointInTime
    )
    UpdateExpressionParser.make = _parsed_update


def handle(call: Call, request: Request) -> Response:
    """Answers a DynamoDB call."""
    # moto keeps every item it has ever made, for its dashboard.
    vars(Item)["instances_tracked"].clear()
    return moto_services.dispatch(_Handler(call), request, call.params)


class _SortedTable(Table):
    in_transaction = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        partition: Any = SortedDict  # a dict, which its stubs do not say
        self.items = defaultdict(partition, self.items)
        self.table_id = str(uuid4())
        self.accepted_updates: set[str] = set()

    def describe(self, base_key: str = "TableDescription") -> dict[str, Any]:
        description = super().describe(base_key)
        description[base_key]["TableId"] = self.table_id
        return description

    def __deepcopy__(self, memo: dict[int, Any]) -> _SortedTable:
        if self.in_transaction:
            return self  # the handler undoes a failed transaction item by item
        clone = memo[id(self)] = copy.copy(self)
        vars(clone).update(copy.deepcopy(vars(self), memo))
        return clone

    def query(self, *args: Any, **kwargs: Any) -> tuple[list[Item], int, Json | None]:
        hash_key, comparison, bounds, limit, start, forward, projection, index, _, condition = args
        legacy_filters = kwargs.keys() - {"hash_key_conditions", "range_key_conditions"}
        partition = self.items.get(hash_key)
        if index or legacy_filters or not self.range_key_attr:
            return super().query(*args, **kwargs)
        if not partition:
            return [], 0, None
        after = DynamoType(start[self.range_key_attr]) if start else None
        read, size, last_key = [], 0, None
        for key in _keys(_sorted(partition), comparison, bounds, after, forward):
            item = partition[key]
            read.append(item)
            size += item.size()
            if len(read) == limit or size >= RESULT_SIZE_LIMIT:
                # Like DynamoDB, this does not look ahead: the next page may be empty.
                last_key = {self.hash_key_attr: item.hash_key, self.range_key_attr: item.range_key}
                break
        found = [item for item in read if condition is None or condition.expr(item)]
        if projection:
            found = [copy.deepcopy(item).project(projection) for item in found]
        return found, len(read), last_key

    def key_of(self, attributes: Json) -> tuple[DynamoType, DynamoType | None]:
        try:
            sort_key = DynamoType(attributes[self.range_key_attr]) if self.range_key_attr else None
            return DynamoType(attributes[self.hash_key_attr]), sort_key
        except KeyError:
            message = "The provided key element does not match the schema"
            raise MockValidationException(message) from None

    def restore(self, key: tuple[DynamoType, DynamoType | None], item: Item | None) -> None:
        holder: Any = self.items if key[1] is None else self.items[key[0]]
        slot = key[0] if key[1] is None else key[1]
        if item is None:
            holder.pop(slot, None)
        else:
            holder[slot] = item


class _FromBackup(_SortedTable, RestoredTable):
    pass


class _FromPointInTime(_SortedTable, RestoredPITTable):
    pass


def _sorted(partition: Any) -> SortedDict[DynamoType, Item]:
    return partition if isinstance(partition, SortedDict) else SortedDict(partition)


def _keys(
    partition: SortedDict[DynamoType, Item],
    comparison: str | None,
    bounds: list[DynamoType],
    after: DynamoType | None,
    forward: bool,
) -> Iterator[DynamoType]:
    """Yields the sort keys that meet the key condition, found by bisection."""
    if any(bound.type != partition.peekitem(0)[0].type for bound in bounds):
        raise MockValidationException(
            "One or more parameter values were invalid: "
            "Condition parameter type does not match schema type"
        )
    low = bounds[0] if comparison in ("EQ", "=", "GE", ">=", "GT", ">", "BETWEEN") else None
    high = bounds[-1] if comparison in ("EQ", "=", "LE", "<=", "LT", "<", "BETWEEN") else None
    if comparison == "BEGINS_WITH":
        low = bounds[0]
        if low.type == "S":
            high = DynamoType({"S": low.value + "\U0010ffff"})
    if after is not None and forward:
        low = after if low is None else max(low, after)
    elif after is not None:
        high = after if high is None else min(high, after)
    for key in partition.irange(low, high, reverse=not forward):
        if (after is None or key != after) and (not comparison or key.compare(comparison, bounds)):
            yield key


class _Handler(DynamoHandler):
    def __init__(self, call: Call) -> None:
        super().__init__()
        self._operation = call.operation
        self.current_account, self.region, self.partition = (
            call.account,
            call.region,
            call.partition,
        )

    def setup_class(self, request: Request, *_: Any, **__: Any) -> None:
        """Skips moto's reading of the URL, form and headers, which takes longer than a Query."""
        self.normalized_request = request
        self.response_headers, self.uri_match = {}, {}

    def _get_action(self) -> str:
        return self._operation

    def serialized(self, action_result: ActionResult) -> TYPE_RESPONSE:
        result = action_result.result
        if self._operation not in _PLAIN_REPLIES or isinstance(result, Exception):
            return super().serialized(action_result)
        # The model-driven serialiser tries all ten attribute types on every value.
        fields: Any = result
        body = json.dumps({k: v for k, v in fields.items() if v is not None}, default=_plain)
        return 200, {"Content-Type": "application/x-amz-json-1.0"}, body

    def update_item(self) -> ActionResult:
        """Runs a plain SET as a put, once moto has accepted one of the same form on this table.

        Its checks of the expression take longer than the rest of the call.
        """
        body, table = self.body, self._table(self.body["TableName"])
        validate_put_has_empty_keys(body["Key"], table)
        if (form := _plain_form(body)) not in table.accepted_updates:
            result = super().update_item()
            if form and not table.indexes and not table.global_indexes:
                table.accepted_updates.add(form)
            return result
        names, values = body.get("ExpressionAttributeNames", {}), self._get_expr_attr_values()
        found = self.dynamodb_backend.get_item(table.name, body["Key"])
        old = dynamo_to_dict(found.attrs) if found else body["Key"]
        new = dict(old)
        for name, value, source, default in _ASSIGNMENT.findall(body["UpdateExpression"]):
            kept = old.get(names.get(source, source))
            new[names.get(name, name)] = kept or values[value or default]
        item = table.put_item(new, None, body.get("ConditionExpression"), names, values)
        return ActionResult({"Attributes": item.attrs})

    def batch_write_item(self) -> ActionResult:
        keys = [
            (name, self._table(name).key_of(write.get("Item") or write.get("Key", {})))
            for name, requests in self.body["RequestItems"].items()
            for request in requests
            for write in request.values()
        ]
        if not 1 <= len(keys) <= _BATCH_WRITE_LIMIT:
            raise MockValidationException(
                "1 validation error detected: Value at 'requestItems' failed to satisfy "
                f"constraint: Member must have length between 1 and {_BATCH_WRITE_LIMIT}"
            )
        if len(set(keys)) < len(keys):
            raise MockValidationException("Provided list of item keys contains duplicates")
        return super().batch_write_item()

    def transact_write_items(self) -> ActionResult:
        before = []
        for action in self.body["TransactItems"]:
            for write in action.values():
                table = self._table(write["TableName"])
                key = table.key_of(write.get("Item") or write.get("Key", {}))
                records = len(table.stream_shard.items) if table.stream_shard else 0
                before.append((table, key, copy.deepcopy(table.get_item(*key)), records))
        for table, *_ in before:
            table.in_transaction = True
        try:
            return super().transact_write_items()
        except Exception:
            for table, key, item, records in before:
                table.restore(key, item)
                if table.stream_shard:
                    del table.stream_shard.items[records:]
            raise
        finally:
            for table, *_ in before:
                table.in_transaction = False

    def _table(self, name: str) -> _SortedTable:
        table = self.dynamodb_backend.get_table(name)
        assert isinstance(table, _SortedTable)
        return table


def _plain_form(update: Json) -> str:
    """Returns an update without its values, or "" unless it only sets scalars and returns all."""
    types = {
        part: {name: [*value] for name, value in update.get(part, {}).items()}
        for part in ("Key", "ExpressionAttributeValues")
    }
    is_plain = (
        update.keys() <= _PLAIN_UPDATE
        and update.get("ReturnValues") == "ALL_NEW"
        and _PLAIN_SET.fullmatch(update.get("UpdateExpression", ""))
        and all(
            each in (["S"], ["N"], ["BOOL"]) for part in types.values() for each in part.values()
        )
    )
    return repr(update | types) if is_plain else ""


def _plain(value: Any) -> Any:
    if isinstance(value, DynamoType):
        return {value.type: value.value}
    return base64.b64encode(value).decode() if isinstance(value, bytes) else list(value)
