"""Sets up what every function needs: the stack, a logger and metrics."""

import json
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import ValidationError

from eksid_core.adapters.aws import Aws
from eksid_core.adapters.events import Envelope
from eksid_core.model.batches import chunked
from eksid_core.model.causes import Cause
from eksid_core.model.settings import Settings
from eksid_core.stack import Stack
from eksid_core.store.table import UnreadableItem

_RESERVE_MS = 40_000  # for calls in flight to end and be recorded
# All that is emitted with Monitoring=alarms.
ALARM_METRICS = frozenset(
    {
        "Denied",
        "ForeignAccess",
        "Held",
        "NotRevoked",
        "Orphans",
        "SweepFailures",
        "Sweeps",
        "TrustEditsLost",
        "UnreadableItems",
    }
)


def has_time(context: LambdaContext) -> bool:
    """Returns whether the invocation has time to start more work."""
    return context.get_remaining_time_in_millis() > _RESERVE_MS


def _parameters(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the stack's parameters: PassableRoles from EKSID_PASSABLE_ROLES, and so on."""
    return {
        name.removeprefix("EKSID_").title().replace("_", ""): value
        for name, value in environment.items()
        if name.startswith("EKSID_")
    }


class Runtime:
    """One function's stack, logger and metrics, made from its environment when it starts."""

    def __init__(self, function: str, spoke_role: str = "writer") -> None:
        env = self.environment = dict(os.environ)
        settings = Settings.from_parameters(
            _parameters(env),
            partition=env["EKSID_PARTITION"],
            account=env["EKSID_ACCOUNT"],
            region=env["AWS_REGION"],
        )
        aws = Aws(boto3.Session(region_name=settings.region), env.get("AWS_ENDPOINT_URL") or None)
        self.stack = Stack(aws, settings, env["EKSID_TABLE"], env["EKSID_QUEUE_URL"], spoke_role)
        # Threads share standard output. A handler writes each line in one piece, under a lock.
        self._output = logging.StreamHandler(sys.stdout)
        self.logger = Logger(service=f"eksid.{function}", utc=True, logger_handler=self._output)
        self.stack.store.table.watchers.append(self._unreadable)

    @contextmanager
    def correlated(self, cause: Cause) -> Iterator[None]:
        """Adds the cause's id to this thread's log lines, to follow it across functions."""
        self.logger.thread_safe_append_keys(correlation_id=cause.event_id or cause.what)
        try:
            yield
        finally:
            self.logger.thread_safe_clear_keys()

    def ignores(self, event: Envelope) -> bool:
        """Returns whether an event is a failed call, eksid's own, or from a foreign account."""
        ours = (
            self.environment["EKSID_WRITER_ROLE"],
            self.stack.settings.spoke_role(event.account, "writer"),
        )
        if event.failed or event.calling_role in ours:
            return True
        admitted = self.stack.admits(event.account)
        if not admitted:
            self.logger.warning("Dropped an event from another account", account=event.account)
        return not admitted

    def count(self, counts: Mapping[str, int]) -> None:
        """Emits counts as metrics."""
        self._emit(MetricUnit.Count, list(counts.items()))

    def seconds(self, name: str, samples: Sequence[float]) -> None:
        """Emits durations as samples of one metric."""
        self._emit(MetricUnit.Seconds, [(name, sample) for sample in samples])

    def _emit(self, unit: MetricUnit, values: Sequence[tuple[str, float]]) -> None:
        """Writes metrics to the log. The stack is the only dimension, since each is billed."""
        if self.environment.get("EKSID_MONITORING") == "alarms":
            # A metric is billed for each hour in which it has data, and no alarm needs a zero.
            values = [(name, value) for name, value in values if value and name in ALARM_METRICS]
        for batch in chunked(values, 99):  # at 100, Powertools flushes by itself
            metrics = EphemeralMetrics(namespace="eksid")
            metrics.add_dimension("Stack", self.environment["EKSID_STACK"])
            for name, value in batch:
                metrics.add_metric(name, unit, value)
            # Not flush_metrics(): it prints a line and its end apart, and threads get between them.
            self._write(json.dumps(metrics.serialize_metric_set(), separators=(",", ":")))

    def _write(self, line: str) -> None:
        self._output.acquire()
        try:
            self._output.stream.write(f"{line}\n")
        finally:
            self._output.release()

    def _unreadable(self, item: UnreadableItem) -> None:
        self.logger.error("Cannot read an item", pk=item.pk, sk=item.sk, reason=str(item))
        self.count({"UnreadableItems": 1})

    def malformed(self, what: str, error: ValueError) -> None:
        """Logs and counts an event or job that is dropped as malformed.

        Trying again would not help, and the next sweep covers whatever it was about.
        """
        problems = [str(error)]
        if isinstance(error, ValidationError):
            problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        self.logger.error(f"Dropped a malformed {what}", problems=problems)
        self.count({"MalformedEvents": 1})
