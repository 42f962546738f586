"""Lambda's poller for a DynamoDB stream. There is one shard, so one batch runs at a time."""

import json
import re
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

from moto.dynamodb.models import dynamodb_backends
from moto.dynamodb.models.table import StreamRecord
from moto.dynamodb.models.utilities import dynamo_json_dump

from eksid.sandbox.aws import FakeAws
from eksid.sandbox.stack.functions import Function, FunctionError
from eksid.sandbox.stack.patterns import matches
from eksid.sandbox.stack.policies import Need
from eksid.sandbox.stack.queues import failed_items, send
from eksid.sandbox.stack.runner import Work
from eksid.sandbox.stack.template import Resource, text

_RETRY_SECONDS = 1


@dataclass
class Batch:
    """Stream records that are delivered and retried together."""

    records: list[dict[str, Any]]
    retries: int = 0
    due: float = 0


@dataclass
class Position:
    """How far a mapping has got. It survives a stack update."""

    read: int
    batches: deque[Batch] = field(default_factory=deque)


def stream_records(arn: str) -> list[StreamRecord] | None:
    """Returns a stream's records, or None if there is no such stream. Hold moto's lock."""
    parts = re.fullmatch(r"arn:[\w-]+:dynamodb:([\w-]+):(\d{12}):table/(.+)/stream/(.+)", arn)
    if parts is None:
        return None
    region, account, name, label = parts.groups()
    # Never kept: moto replaces the table with a copy when a transaction fails.
    table = dynamodb_backends[account][region].tables.get(name)
    if table is None or table.stream_shard is None or table.latest_stream_label != label:
        return None
    records: list[StreamRecord] = table.stream_shard.items
    return records


def _about_keys(pattern: dict[str, Any]) -> dict[str, Any]:
    keys = pattern.get("dynamodb", {}).get("Keys")
    return {"dynamodb": {"Keys": keys}} if keys else {}


class StreamPoller:
    """Hands a stream's records to a function, in order."""

    concurrency = 1

    def __init__(
        self, mapping: Resource, function: Function, aws: FakeAws, position: Position
    ) -> None:
        properties = mapping.properties
        self._arn = properties["EventSourceArn"]
        self.needs = [Need("dynamodb:ListStreams", "*")] + [
            Need(f"dynamodb:{action}", self._arn)
            for action in ("DescribeStream", "GetRecords", "GetShardIterator")
        ]
        filters = properties.get("FilterCriteria", {}).get("Filters", [])
        self._patterns = [json.loads(each["Pattern"]) for each in filters] or [{}]
        self._key_patterns = [_about_keys(each) for each in self._patterns]
        self._batch_size = int(properties.get("BatchSize", 100))
        self._retries = int(properties.get("MaximumRetryAttempts", -1))
        self._bisect = text(properties.get("BisectBatchOnFunctionError")) == "true"
        on_failure = properties.get("DestinationConfig", {}).get("OnFailure", {})
        self.dead_letter_arn: str | None = on_failure.get("Destination")
        self._mapping = mapping
        self._function = function
        self._aws = aws
        self._position = position
        self._batches = position.batches

    def take(self) -> Work | None:
        wait = self.wait()
        return self._deliver if wait is not None and wait <= 0 else None

    def wait(self) -> float | None:
        if not self._batches and (records := self._read()):
            self._batches.append(Batch(records))
        return self._batches[0].due - time.time() if self._batches else None

    def skip(self, seconds: float) -> None:
        for batch in list(self._batches):
            batch.due -= seconds + 0.001

    def _read(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        with self._aws.lock:
            for item in (stream_records(self._arn) or [])[self._position.read :]:
                self._position.read += 1
                raw = item.to_json()
                keys = {"dynamodb": {"Keys": raw["dynamodb"]["Keys"]}}
                # Most writes are filtered out by their keys, which is quick to see.
                if not any(matches(pattern, keys) for pattern in self._key_patterns):
                    continue
                record = self._record(raw)
                change = record["dynamodb"]
                # DynamoDB records no write that leaves the item as it was. moto does.
                if "OldImage" in change and change["OldImage"] == change.get("NewImage"):
                    continue
                if any(matches(pattern, record) for pattern in self._patterns):
                    found.append(record)
                if len(found) == self._batch_size:
                    break
        return found

    def _record(self, raw: dict[str, Any]) -> dict[str, Any]:
        created = raw["dynamodb"]["ApproximateCreationDateTime"].replace(tzinfo=UTC)
        change = raw["dynamodb"] | {"ApproximateCreationDateTime": int(created.timestamp())}
        record = raw | {"dynamodb": change, "eventSourceARN": self._arn}
        return dict(json.loads(dynamo_json_dump(record)))

    def _deliver(self) -> None:
        for need in self.needs:
            self._function.role.use(need)
        batch = self._batches[0]
        numbers = [record["dynamodb"]["SequenceNumber"] for record in batch.records]
        try:
            result = self._function.invoke({"Records": batch.records})
            failed = failed_items(self._mapping, result, numbers)
        except FunctionError:
            failed = numbers
        self._batches.popleft()
        if not failed:
            return
        # The checkpoint stops at the first failure, so everything after it comes again.
        left = batch.records[numbers.index(failed[0]) :]
        if self._bisect and len(left) > 1:
            half = len(left) // 2
            self._batches.extendleft(
                [Batch(left[half:], batch.retries), Batch(left[:half], batch.retries)]
            )
        elif batch.retries != self._retries:
            self._batches.appendleft(Batch(left, batch.retries + 1, time.time() + _RETRY_SECONDS))
        else:
            self._give_up(left, batch.retries + 1)

    def _give_up(self, records: list[dict[str, Any]], attempts: int) -> None:
        # As on AWS, the message says where the records are and does not hold them.
        report = {
            "requestContext": {
                "functionArn": self._function.arn,
                "condition": "RetryAttemptsExhausted",
                "approximateInvokeCount": attempts,
            },
            "version": "1.0",
            "DDBStreamBatchInfo": {
                "startSequenceNumber": records[0]["dynamodb"]["SequenceNumber"],
                "endSequenceNumber": records[-1]["dynamodb"]["SequenceNumber"],
                "batchSize": len(records),
                "streamArn": self._arn,
            },
        }
        arn = self.dead_letter_arn
        if arn and self._function.role.use(Need("sqs:SendMessage", arn)):
            send(self._aws, arn, json.dumps(report))
