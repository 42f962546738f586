"""Limits how many executions of the ready function work at once, to leave room for Reconcile.

Reserved concurrency would do this, but an account whose quota is 10 cannot reserve any.
"""

import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from eksid_core.adapters.aws import AwsFailure, translated
from eksid_core.stack import Stack
from eksid_core.store.table import key, raw_item

_SMALLEST_QUOTA = 10  # a new account's
_TRIES = 3


class NoSlot(Exception):
    """The gates are using their whole share of Lambda's concurrency."""


class Slots:
    """The right to work as a gate, as items in the table: 30% of Lambda's quota in all."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self._table = stack, stack.store.table
        self._pk = f"gates#{stack.settings.account}#global"
        self._quota: int | None = None

    @contextmanager
    def held(self, seconds: float, *, briefly: bool) -> Iterator[None]:
        """Holds a slot, or raises NoSlot. If the function dies, the slot is free after `seconds`.

        The first slot is kept for brief calls, so that long ones cannot shut them out.
        """
        holder = {"S": uuid.uuid4().hex}
        with translated():
            slot = self._take(range(0 if briefly else 1, self._count()), holder, seconds)
        try:
            yield
        finally:
            with suppress(AwsFailure), translated():
                self._table.client.delete_item(
                    TableName=self._table.name,
                    Key=key(self._pk, slot),
                    ConditionExpression="holder = :me",
                    ExpressionAttributeValues={":me": holder},
                )

    def _count(self) -> int:
        if self._quota is None:
            with suppress(AwsFailure), translated():
                limits = self._stack.home.client("lambda").get_account_settings()["AccountLimit"]
                self._quota = limits["UnreservedConcurrentExecutions"]
        return max(self._quota or 0, _SMALLEST_QUOTA) * 3 // 10

    def _take(self, numbers: range, holder: dict[str, str], seconds: float) -> str:
        client, now = self._table.client, int(time.time())
        taken = {it["sk"]["S"] for it in self._table.query(self._pk) if int(it["ttl"]["N"]) >= now}
        free = [slot for slot in map(str, numbers) if slot not in taken]
        lease = {"holder": holder, "ttl": {"N": str(now + int(seconds) + 1)}}
        for slot in random.sample(free, min(len(free), _TRIES)):
            with suppress(client.exceptions.ConditionalCheckFailedException):
                client.put_item(
                    TableName=self._table.name,
                    Item=raw_item(self._pk, slot, {"S": "{}"}) | lease,
                    # The SDK repeats a write whose reply was lost.
                    ConditionExpression="attribute_not_exists(sk) OR #ttl < :now OR holder = :me",
                    ExpressionAttributeNames={"#ttl": "ttl"},
                    ExpressionAttributeValues={":now": {"N": str(now)}, ":me": holder},
                )
                return slot
        raise NoSlot(
            "Other gates are using all of Lambda's concurrency that eksid can spare. Try again "
            "with fewer at once (terraform apply -parallelism=2), or raise Lambda's quota of "
            "concurrent executions in the hub's account and region."
        )
