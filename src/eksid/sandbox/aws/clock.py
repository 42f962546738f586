"""Schedules the fake's later changes, such as a cluster that becomes active.

Timestamps in replies stay on the process clock, as moto's do.
"""

import heapq
import itertools
import time
from collections.abc import Callable


class Clock:
    """A queue of timed changes, whose time can be moved forward."""

    def __init__(self) -> None:
        self._skipped = 0.0
        self._order = itertools.count()
        self._timers: list[tuple[float, int, Callable[[], object]]] = []

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self._now() + seconds, next(self._order), action))

    def skip(self, seconds: float) -> None:
        self._skipped += seconds

    def run_due(self) -> None:
        while self.until_next() == 0:
            heapq.heappop(self._timers)[2]()

    def until_next(self) -> float | None:
        if not self._timers:
            return None
        wait = self._timers[0][0] - self._now()
        # Rounding must not leave a sliver after `skip(until_next())`.
        return wait if wait > 1e-5 else 0.0

    def _now(self) -> float:
        return time.time() + self._skipped
