"""Publishes eksid's events on EventBridge. Consumers rely on their shape in docs/runbook.md."""

import json
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from eksid_core.adapters.aws import Aws, AwsFailure, translated
from eksid_core.model.batches import chunked
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.planning.history import HistoryEntry

SOURCE = "eksid"
_LONGEST_REASON = 4000  # characters; a call's ten events share one size limit


@dataclass(frozen=True)
class Event:
    """An event to publish."""

    type: str
    detail: dict[str, Any]


def grant_changed(entry: HistoryEntry) -> Event:
    """Returns the `Grant Changed` event for a line of history."""
    cluster = ClusterId(entry.account, entry.region, entry.cluster)
    grant = {
        "action": entry.action,
        "kind": entry.kind,
        "principal": entry.principal,
        "subject": entry.subject,
        "source": entry.source,
        "requester": entry.requester,
        "state": entry.state,
        "rule": entry.rule,
        "code": entry.code,
        "reason": entry.detail[:_LONGEST_REASON],
    }
    return Event("Grant Changed", _about(cluster, entry.cause, entry.time) | grant)


def foreign_access(entry: HistoryEntry) -> Event:
    """Returns the `Foreign Access` event for a line of history."""
    return replace(grant_changed(entry), type="Foreign Access")


def cluster_settled(cluster: ClusterId, cause: Cause, time: datetime) -> Event:
    """Returns the event which says that a cluster has no work left."""
    return Event("Cluster Settled", _about(cluster, cause, time))


def _about(cluster: ClusterId, cause: Cause, time: datetime) -> dict[str, Any]:
    return {
        "time": time.isoformat(),
        "account": cluster.account,
        "region": cluster.region,
        "cluster": cluster.name,
        "cause": {"what": cause.what, "caller": cause.caller, "eventId": cause.event_id},
    }


class Bus:
    """The default bus in the stack's region."""

    def __init__(self, aws: Aws, stack_name: str, pool: Executor) -> None:
        self._aws = aws
        self._stack_name = stack_name
        self._pool = pool

    def publish(self, events: Sequence[Event]) -> list[str]:
        """Publishes events. Instead of raising, it returns the reason for each that was lost."""
        return [why for lost in self._pool.map(self._put, chunked(events, 10)) for why in lost]

    def _put(self, events: Sequence[Event]) -> list[str]:
        entries = [
            {
                "Source": SOURCE,
                "DetailType": event.type,
                "Detail": json.dumps({"version": 1, "stack": self._stack_name} | event.detail),
            }
            for event in events
        ]
        try:
            with translated():
                reply = self._aws.client("events").put_events(Entries=entries)
        except AwsFailure as error:
            return [str(error)] * len(events)
        return [entry["ErrorCode"] for entry in reply["Entries"] if entry.get("ErrorCode")]
