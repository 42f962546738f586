"""Clusters share EKS's rate limit and the workers, so other work steps aside for a revocation."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from time import monotonic

from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.planning.work import Scope, Work
from eksid_core.store.partitions import Store

STEP_ASIDE = 20  # seconds, in which the worker takes up other clusters' revocations
_LOOK_EVERY = 5  # seconds, during a long pass
# A revocation that cannot finish must not stop all other work for long.
_LONGEST, _MOST_DELIVERIES = timedelta(minutes=10), 30


class Precedence:
    def __init__(self, store: Store, cluster: ClusterId, woken_by: Cause, delivery: int) -> None:
        self._store, self._cluster, self._delivery = store, cluster, delivery
        self._under_way = delivery == 1 and woken_by.kind == "revoke"
        self._may_wait = self._interrupted = False
        self._looked = monotonic()

    def defers(self, scope: Scope) -> bool:
        """Asked before each pass. A worker that has met a new revocation only takes access away."""
        self._under_way |= self._delivery == 1 and _is_untried(scope.notes)
        self._may_wait = not any(
            note.revoking or note.urgent or (note.whole and note.cause.kind == "revoke")
            for note in scope.notes
        )
        self._interrupted, self._looked = False, monotonic()
        return self._may_wait and (self._under_way or self._unfinished_nearby)

    @cached_property
    def _unfinished_nearby(self) -> bool:
        """For a job that has come back: whether a cluster with the same rate limit still waits."""
        if not 1 < self._delivery < _MOST_DELIVERIES:
            return False
        store, here, since = self._store, self._cluster, datetime.now(UTC) - _LONGEST
        times = (each.cause.time for each in store.files.overrides.current().revocations)
        if not (latest := max((time for time in times if time and time > since), default=None)):
            return False
        left = _not_seen_to_finish(store, here.account, here.region, latest, monotonic() // 60)
        for id in sorted(left):
            if id in left and _is_untried(
                store.revoking(id)
            ):  # other jobs shrink the set meanwhile
                return True
            left.discard(id)
        return False

    def interrupts(self) -> bool:
        """Whether the running pass should start nothing more, since a revocation has come."""
        if self._may_wait and not self._interrupted and monotonic() - self._looked > _LOOK_EVERY:
            self._looked = monotonic()
            self._interrupted = any(not n.keys for n in self._store.revoking(self._cluster))
        return self._interrupted


def _is_untried(notes: Iterable[Work]) -> bool:
    """Whether a revocation is waiting for its first try. One that AWS fails stops nothing else."""
    return any(note.revoking and not note.tried for note in notes)


@lru_cache(maxsize=64)
def _not_seen_to_finish(
    store: Store, account: str, region: str, revoked_at: datetime, minute: float
) -> set[ClusterId]:
    """One set for all of a worker's jobs, or each cluster's job would ask after every cluster.

    Each minute starts afresh, since a cluster seems finished until its note has been written.
    """
    clusters, _ = store.known_clusters(account)
    return {each.id for each in clusters if each.id.region == region and not each.read_failure}
