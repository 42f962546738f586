"""Lets one worker at a time change a cluster, or a role that clusters share."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from eksid_core.adapters.aws import Later
from eksid_core.adapters.retries import attempts
from eksid_core.model.clusters import ClusterId
from eksid_core.model.stored import adapter
from eksid_core.planning.digests import Digest
from eksid_core.store.table import Item, Table, key

# Longer than the reconcile function may run, so that a holder is dead before its lease ends.
LEASE = timedelta(seconds=135)


@dataclass
class Lease:
    """A lock with a time limit, kept in the table."""

    table: Table
    on: ClusterId | str  # a cluster, or ACCOUNT/global/ROLE
    # The message that last stayed behind to wait. It alone need come back.
    waiter: str = ""
    # Something has changed since the cluster last settled, perhaps under an earlier holder.
    changed: bool = False
    # What the last holder left. One that died, or knows no digests, has left none.
    digest: Digest | None = None
    _holder: str = ""

    def take(self) -> bool:
        """Takes the lease, or returns False if another worker has it.

        That worker is then told to look for work again.
        """
        self._holder = uuid.uuid4().hex
        for _ in attempts(Later(f"The lease on {self.on} keeps changing hands.")):
            now = datetime.now(UTC)
            taken = self._update(
                "SET last_holder = if_not_exists(holder, :me), holder = :me, ends = :ends, "
                "woken = :no, #format = :format, #ttl = :ttl",
                "attribute_not_exists(ends) OR ends <= :now OR holder = :me",
                {
                    ":me": {"S": self._holder},
                    ":ends": _number(now + LEASE),
                    ":now": _number(now),
                    ":no": {"BOOL": False},
                    ":format": {"N": "1"},
                    ":ttl": _number(now + timedelta(days=7)),
                },
                ExpressionAttributeNames={"#format": "format", "#ttl": "ttl"},
            )
            values = {":yes": {"BOOL": True}, ":now": _number(now)}
            if taken or self._update("SET woken = :yes", "ends > :now", values):
                break
        if taken:
            self.waiter = taken.get("waiter", {}).get("S", "")
            self.changed = taken.get("changed", {}).get("BOOL", False)
            self.digest = _digest_in(taken)
        return bool(taken)

    @contextmanager
    def held(self, tries: Iterable[None]) -> Iterator[None]:
        """Holds the lease while the block runs. It waits for as long as these `attempts` allow."""
        for _ in tries:
            if self.take():
                break
        try:
            yield
        finally:
            self.release(self.waiter)

    def release(self, waiter: str, digest: Digest | None = None) -> bool:
        """Gives the lease up. Returns whether a wake-up was dropped while it was held."""
        released = self._update(
            "SET ends = :never, waiter = :waiter, changed = :changed, "
            "digest = :digest, digest_by = :me",
            "holder = :me",
            {
                ":never": {"N": "0"},
                ":waiter": {"S": waiter},
                ":me": {"S": self._holder},
                ":changed": {"BOOL": self.changed},
                ":digest": {"S": adapter(Digest).dump_json(digest).decode() if digest else ""},
            },
        )
        return released is not None and bool(released["woken"]["BOOL"])

    def _update(self, update: str, condition: str, values: Item, **more: Any) -> Item | None:
        try:
            return self.table.client.update_item(
                TableName=self.table.name,
                Key=key(f"leases#{str(self.on).replace('/', '#', 2)}", "lease"),
                UpdateExpression=update,
                ConditionExpression=condition,
                ExpressionAttributeValues=values,
                ReturnValues="ALL_NEW",
                **more,
            )["Attributes"]
        except self.table.client.exceptions.ConditionalCheckFailedException:
            return None


def _digest_in(lease: Item) -> Digest | None:
    with suppress(KeyError, ValueError):
        if lease["digest_by"] == lease["last_holder"]:
            digest: Digest = adapter(Digest).validate_json(lease["digest"]["S"])
            return digest
    return None


def _number(time: datetime) -> Item:
    return {"N": str(int(time.timestamp()))}
