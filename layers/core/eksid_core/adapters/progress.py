"""Reports the progress of slow steps to a listener, such as the CLI's progress bar."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
# Called with the step's name, the parts done and the total. A step ends with done == total.
Progress = Callable[[str, int, int], None]

_listener: ContextVar[Progress] = ContextVar("listener", default=lambda *_: None)


@contextmanager
def reporting_to(listener: Progress | None) -> Iterator[None]:
    """Sends progress to this listener while the block runs."""
    token = _listener.set(listener or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def busy(what: str, total: int = 1) -> Iterator[None]:
    """Reports a step as under way while the block runs."""
    report = _listener.get()
    report(what, 0, total)
    try:
        yield
    finally:
        report(what, total, total)


def progress(items: Iterable[T], total: int, what: str) -> Iterator[T]:
    """Yields the items, and reports how many are done."""
    with busy(what, total):
        for done, item in enumerate(items):
            _listener.get()(what, done, total)
            yield item
