"""Tells a run that is under way from one that was killed, without comparing anyone's clocks."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from threading import Event, Thread

from eksid.api.errors import READ_ERRORS
from eksid_core.adapters.retries import attempts
from eksid_core.stack import Stack
from eksid_core.store.table import Partition

EVERY, SILENT_FOR = 3.0, 20.0  # seconds


def _beats(stack: Stack) -> Partition[str]:
    return Partition(stack.store.table, f"selftests#{stack.settings.account}#global", str)


@contextmanager
def beating(stack: Stack, name: str) -> Iterator[None]:
    """Keeps writing a sign of life for the run, while the block lasts."""
    ended = Event()

    def beat() -> None:
        _beats(stack).put(name, uuid.uuid4().hex, datetime.now(UTC) + timedelta(days=1))

    def keep_beating() -> None:
        while not ended.wait(EVERY):
            with suppress(*READ_ERRORS):
                beat()

    beat()
    thread = Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        with suppress(*READ_ERRORS):
            _beats(stack).delete(name)


def stopped(stack: Stack, names: Collection[str]) -> set[str]:
    """Returns those of these runs that have ended, or that stay silent."""
    first, _ = _beats(stack).read(names)
    silent = set(first)
    with suppress(TimeoutError):
        for _look in attempts(TimeoutError(), seconds=SILENT_FOR, first_pause=1, longest_pause=2):
            silent = {name for name in silent if _beats(stack).get(name) == first[name]}
            if not silent:
                break
    return set(names) - (first.keys() - silent)
