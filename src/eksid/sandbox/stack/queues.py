"""Lambda's poller for SQS. It reads moto's queues directly, which is far faster than calling."""

import time
from collections import Counter
from copy import copy
from functools import partial
from typing import Any

from moto.sqs.models import Message, Queue, sqs_backends

from eksid.sandbox.aws import FakeAws
from eksid.sandbox.stack.functions import Function, FunctionError
from eksid.sandbox.stack.policies import Need
from eksid.sandbox.stack.runner import Work
from eksid.sandbox.stack.template import Resource


def find_queue(arn: str) -> Queue | None:
    """Returns moto's queue with that ARN, or None. Hold moto's lock."""
    *_, region, account, name = arn.split(":")
    queue: Queue | None = sqs_backends[account][region].queues.get(name)
    return queue


def messages_in(arn: str) -> list[Message]:
    """Returns a queue's messages, visible or not. Hold moto's lock."""
    queue = find_queue(arn)
    return list(queue._messages) if queue else []


def send(aws: FakeAws, arn: str, body: str, attributes: dict[str, str] | None = None) -> None:
    """Puts a message in the queue, if there is one with that ARN."""
    typed = {
        name: {"DataType": "String", "StringValue": value}
        for name, value in (attributes or {}).items()
    }
    with aws.lock:
        if queue := find_queue(arn):
            sqs_backends[queue.account_id][queue.region].send_message(queue.name, body, typed)


def failed_items(mapping: Resource, result: Any, known: list[str]) -> list[str]:
    """Returns the items that a partial batch response fails: all, if it names an unknown one."""
    if "ReportBatchItemFailures" not in mapping.properties.get("FunctionResponseTypes", []):
        return []
    try:
        failures = (result or {}).get("batchItemFailures") or []
        named = {failure["itemIdentifier"] for failure in failures}
    except (AttributeError, KeyError, TypeError):
        return known
    return [item for item in known if item in named] if named <= set(known) else known


class QueuePoller:
    """Hands a queue's messages to a function, in batches."""

    def __init__(self, mapping: Resource, function: Function, aws: FakeAws) -> None:
        properties = mapping.properties
        self.concurrency = int(properties.get("ScalingConfig", {}).get("MaximumConcurrency", 10))
        self._arn = properties["EventSourceArn"]
        self.needs = [
            Need(f"sqs:{action}", self._arn)
            for action in ("ReceiveMessage", "DeleteMessage", "GetQueueAttributes")
        ]
        self._batch_size = int(properties.get("BatchSize", 10))
        self._mapping = mapping
        self._function = function
        self._aws = aws

    def take(self) -> Work | None:
        batch: list[Message] = []
        with self._aws.lock:
            if (queue := find_queue(self._arn)) is None:
                return None
            for message in _fairly(messages_in(self._arn)):
                if _redrive(queue, message):
                    continue
                message.mark_received(visibility_timeout=vars(queue)["visibility_timeout"])
                if batch:  # one receive hides all its messages until the same moment
                    message.visible_at = batch[0].visible_at
                batch.append(copy(message))
                if len(batch) == self._batch_size:
                    break
        return partial(self._deliver, batch) if batch else None

    def wait(self) -> float | None:
        with self._aws.lock:
            first = min(map(_visible_from, messages_in(self._arn)), default=None)
        return None if first is None else first - time.time()

    def skip(self, seconds: float) -> None:
        # One more millisecond, as moto shows a message only after its time.
        millis = seconds * 1000 + 1
        with self._aws.lock:
            for message in messages_in(self._arn):
                message.visible_at -= millis
                message.delayed_until -= millis
                # The message ages too, so a wait that is bounded by age does end.
                for stamp in ("sent_timestamp", "approximate_first_receive_timestamp"):
                    if then := getattr(message, stamp):
                        setattr(message, stamp, then - int(millis))

    def _deliver(self, batch: list[Message]) -> None:
        for need in self.needs:
            self._function.role.use(need)
        try:
            result = self._function.invoke({"Records": [self._record(each) for each in batch]})
        except FunctionError:
            return
        received = [message.id for message in batch]
        done = set(received) - set(failed_items(self._mapping, result, received))
        with self._aws.lock:
            if queue := find_queue(self._arn):
                queue._messages = [each for each in queue._messages if each.id not in done]

    def _record(self, message: Message) -> dict[str, Any]:
        group = {"MessageGroupId": message.group_id} if message.group_id else {}
        return {
            "messageId": message.id,
            "receiptHandle": message.receipt_handle,
            "body": message.body,
            "attributes": {
                "ApproximateReceiveCount": str(message.approximate_receive_count),
                "SentTimestamp": str(message.sent_timestamp),
                "SenderId": message.sender_id,
                "ApproximateFirstReceiveTimestamp": str(
                    message.approximate_first_receive_timestamp
                ),
                **group,
            },
            "messageAttributes": {
                name: {"dataType": value["DataType"], "stringValue": value.get("StringValue")}
                for name, value in message.message_attributes.items()
            },
            "md5OfBody": message.body_md5,
            "eventSource": "aws:sqs",
            "eventSourceARN": self._arn,
            "awsRegion": self._arn.split(":")[3],
        }


def _visible_from(message: Message) -> float:
    return max(message.visible_at, message.delayed_until) / 1000


def _fairly(messages: list[Message]) -> list[Message]:
    """Returns the visible messages, with groups taking turns. One in no group waits for none."""
    ahead: Counter[str] = Counter()

    def turn(message: Message) -> int:
        group = message.group_id or message.id
        ahead[group] += 1
        return ahead[group]

    now = time.time()
    return sorted((each for each in messages if _visible_from(each) <= now), key=turn)


def _redrive(queue: Queue, message: Message) -> bool:
    """Moves a message that has had all its receives to the dead-letter queue."""
    if queue.dead_letter_queue is None or not queue.redrive_policy:
        return False
    if message.approximate_receive_count < queue.redrive_policy["maxReceiveCount"]:
        return False
    queue._messages.remove(message)
    queue.dead_letter_queue.add_message(message)
    return True
