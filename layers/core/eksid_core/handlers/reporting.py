"""Reports what reconciling did: in logs, in metrics and as events."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from eksid_core.adapters.bus import Bus, Event, cluster_settled, foreign_access, grant_changed
from eksid_core.handlers.runtime import Runtime
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.reasons import NOT_REVOKED
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.revocations import REVOKED


class Reporter:
    """Logs, counts and publishes the results of passes."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._bus = Bus(runtime.stack.home, runtime.environment["EKSID_STACK"], runtime.stack.pool)

    def happened(self, entries: Sequence[HistoryEntry]) -> None:
        """Reports new lines of history."""
        for each in entries:
            self._runtime.logger.info(each.action, happening=asdict(each))
        counts = {
            "Granted": sum(each.action == "granted" for each in entries),
            "Revoked": sum(each.action == "revoked" for each in entries),
            "Denied": sum(map(self._is_guardrails_refusal, entries)),
        }
        self.found(counts)
        # A sweep cannot know when the change that it found was made.
        delays = {
            each.cause: max((each.time - each.cause.time).total_seconds(), 0)
            for each in entries
            if each.action == "changed" and each.cause.time and not each.cause.by_sweep
        }
        self._runtime.seconds("EventToApplied", list(delays.values()))
        grants = [grant_changed(e) for e in entries if e.action not in ("changed", "foreign")]
        foreign = [e for e in entries if e.action == "foreign" and e.state not in ("quiet", "gone")]
        self._publish([*grants, *map(foreign_access, foreign)])

    def _is_guardrails_refusal(self, entry: HistoryEntry) -> bool:
        """Returns whether a guardrail denied the grant.

        The other refusals need no alarm: IAM's lag passes, and a revocation is known.
        """
        if (entry.action, entry.state) != ("refused", "denied") or entry.code == REVOKED:
            return False
        if entry.code != NOT_REVOKED:
            return True
        # Until its removal, a grant's code does not say what denied it.
        if entry.cause.kind == "revoke":
            return False
        overrides = self._runtime.stack.store.files.overrides.current()
        return not any(map(overrides.revocation_of, (entry.principal, entry.requester)))

    def found(self, counts: Mapping[str, int]) -> None:
        """Emits each count that is not zero as a metric."""
        self._runtime.count({name: count for name, count in counts.items() if count})

    def settled(self, cluster: ClusterId, cause: Cause) -> None:
        """Publishes that a cluster has no work left."""
        self._publish([cluster_settled(cluster, cause, datetime.now(UTC))])

    def _publish(self, events: Sequence[Event]) -> None:
        if lost := self._bus.publish(events):
            self._runtime.logger.warning("Could not publish", events=len(lost), reason=lost[0])
            self._runtime.count({"UnpublishedEvents": len(lost)})
