"""Makes other work step aside for a revocation, since clusters share workers and rate limits."""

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
    """Decides when one job puts off its work so that a revocation can go first."""

    def __init__(self, store: Store, cluster: ClusterId, woken_by: Cause, delivery: int) -> None:
        self._store, self._cluster, self._delivery = store, cluster, delivery
        self._under_way = delivery == 1 and woken_by.kind == "revoke"
        self._may_wait = self._interrupted = False
        self._looked = monotonic()

    def defers(self, scope: Scope) -> bool:
        """Returns whether the job should put off this pass and come back later.

        A worker that has met a new revocation only takes access away.
        """
        self._under_way |= self._delivery == 1 and _is_untried(scope.notes)
        self._may_wait = not any(
            note.revoking or note.urgent or (note.whole and note.cause.kind == "revoke")
            for note in scope.notes
        )
        self._interrupted, self._looked = False, monotonic()
        return self._may_wait and (self._under_way or self._unfinished_nearby)

    @cached_property
    def _unfinished_nearby(self) -> bool:
        """Whether a cluster with the same rate limit still waits for a revocation.

        Only a job that has come back asks this.
        """
        if not 1 < self._delivery < _MOST_DELIVERIES:
            return False
        store, here, since = self._store, self._cluster, datetime.now(UTC) - _LONGEST
        times = (
            revocation.cause.time for revocation in store.files.overrides.current().revocations
        )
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
        """Returns whether a revocation has come, so that the pass must start nothing more."""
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
    """Returns the region's clusters that may not have tried the revocation yet.

    All of a worker's jobs share the set, or each would ask after every cluster. Each minute starts
    afresh, since a cluster seems finished until its note has been written.
    """
    clusters, _ = store.known_clusters(account)
    return {
        cluster.id
        for cluster in clusters
        if cluster.id.region == region and not cluster.read_failure
    }
