"""Decides when queued work runs: by itself, on request, or with its delays skipped."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from eksid.sandbox.aws import FakeAws

Work = Callable[[], None]
_POLL_SECONDS = 0.05


class Source(Protocol):
    """Something that queues work: a bus, a queue, a stream. The runner asks one at a time."""

    concurrency: int

    def take(self) -> Work | None:
        """Claims the next piece of work that is due."""

    def wait(self) -> float | None:
        """Returns the seconds until `take` has work, or None if nothing is queued."""

    def skip(self, seconds: float) -> None:
        """Shortens every delay by that many seconds."""


class UnsettledError(RuntimeError):
    """The stack was still busy when the limit of work or time was reached."""


class Runner:
    """Runs the sources' work, on the caller's thread or in the background."""

    def __init__(self, aws: FakeAws, *, background: bool) -> None:
        self.sources: Sequence[Source] = ()
        self.on_tick: Callable[[], None] = lambda: None
        self._aws = aws
        self._changed = threading.Condition()
        self._running: Counter[Source] = Counter()
        self._started = 0
        self._paused = False
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True) if background else None

    def start(self) -> None:
        if self._thread:
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        with self.paused():
            self.sources = ()
        if self._thread:
            self._thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Lets running work finish, and starts no more until the block ends."""
        with self._changed:
            self._paused = True
            self._changed.wait_for(lambda: not self._running.total())
            try:
                yield
            finally:
                self._paused = False

    def step(self) -> bool:
        """Runs one piece of due work on this thread. Returns False if there is none."""
        with self._changed:
            self._aws.tick()
            claimed = self._claim()
        if claimed:
            self._run(*claimed)
        return claimed is not None

    def drain(self, *, skip_delays: bool, limit: int, timeout: float) -> None:
        """Runs work until none is left or, without `skip_delays`, until none is due."""
        last, deadline = self._started + limit, time.monotonic() + timeout
        while self._started <= last and time.monotonic() < deadline:
            if not self._thread and self.step():
                continue
            with self._changed:
                self._aws.tick()
                if self._thread:
                    self._dispatch()
                if self._running.total() or self._paused:
                    self._changed.wait(_POLL_SECONDS)
                    continue
                wait = self._next_wait()
                if wait is None or (wait > 0 and not skip_delays):
                    return
                if wait > 0:
                    self.skip(wait)
        raise UnsettledError(
            f"The stack was still busy after {self._started - last + limit} pieces of work. "
            f"It is allowed {limit}, and {timeout:g} seconds. Its logs show what repeats."
        )

    def skip(self, seconds: float) -> None:
        with self._changed:
            for source in self.sources:
                source.skip(seconds)
            self._aws.skip(seconds)

    def _next_wait(self) -> float | None:
        # The fake comes first: a transition that it has just made may have queued an event.
        waits = [self._aws.next_transition(), *(source.wait() for source in self.sources)]
        return min((wait for wait in waits if wait is not None), default=None)

    def _claim(self) -> tuple[Source, Work] | None:
        for source in () if self._paused else self.sources:
            if self._running[source] < source.concurrency and (work := source.take()):
                self._running[source] += 1
                self._started += 1
                return source, work
        return None

    def _run(self, source: Source, work: Work) -> None:
        try:
            work()
        finally:
            with self._changed:
                self._running -= Counter([source])
                self._changed.notify_all()

    def _dispatch(self) -> None:
        while claimed := self._claim():
            threading.Thread(target=self._run, args=claimed, daemon=True).start()

    def _serve(self) -> None:
        while not self._stopped.is_set():
            with self._changed:
                self._aws.tick()
                self.on_tick()
                self._dispatch()
                self._changed.wait(_POLL_SECONDS)
