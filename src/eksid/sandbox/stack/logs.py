"""Collects what the functions write, and leaves other threads' output alone."""

import json
import logging
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO


class Logs:
    """A stream whose lines become dicts. A line that is not JSON becomes `{"message": line}`."""

    def __init__(self, copy_to: TextIO | None = None) -> None:
        self.lines: list[dict[str, Any]] = []
        self._copy_to = copy_to
        # Shared by all threads, as in a process, so lines written in pieces can run together.
        self._unfinished = ""
        self._writing = threading.Lock()

    def write(self, text: str) -> int:
        with self._writing:
            *lines, self._unfinished = (self._unfinished + text).split("\n")
            for line in filter(None, lines):
                self.lines.append(parsed := _parse(line))
                if self._copy_to:
                    # In ASCII, since users' text must not reach a terminal raw.
                    self._copy_to.write(json.dumps(parsed, separators=(",", ":")) + "\n")
                    self._copy_to.flush()
        return len(text)

    def flush(self) -> None:
        pass

    @contextmanager
    def capture(self) -> Iterator[None]:
        """Collects this thread's standard output while the block runs."""
        previous = getattr(_capturing, "logs", None)
        _capturing.logs = self
        try:
            with _routed_stdout(self):
                yield
        finally:
            _capturing.logs = previous

    def adopt(self, logger_name: str) -> None:
        """Collects a logger's lines, whichever thread writes them."""
        for handler in logging.getLogger(logger_name).handlers:
            if isinstance(handler, logging.StreamHandler):
                handler.stream = self


def _parse(line: str) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"message": line}


_capturing = threading.local()
_swapping = threading.Lock()


class _Router:
    def __init__(self, original: TextIO) -> None:
        self.original = original
        self.users = 0
        self.latest: Logs | None = None

    def write(self, text: str) -> int:
        logs: Logs | None = getattr(_capturing, "logs", None)
        # A handler's own threads are not marked, so their metrics are known by who prints them.
        writer = sys._getframe(1).f_globals.get("__name__", "")
        if logs is None and writer.startswith("aws_lambda_powertools."):
            logs = self.latest
        return (logs or self.original).write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


# print() borrows sys.stdout without owning it, so a router must outlive its last use.
_routers: deque[_Router] = deque(maxlen=8)


@contextmanager
def _routed_stdout(logs: Logs) -> Iterator[None]:
    # Only for as long as a function runs, since test runners swap sys.stdout too.
    with _swapping:
        stdout: Any = sys.stdout
        if not isinstance(stdout, _Router):
            if not _routers or _routers[-1].original is not stdout:
                _routers.append(_Router(stdout))
            stdout = sys.stdout = _routers[-1]
        router: _Router = stdout
        router.users += 1
        router.latest = logs
    try:
        yield
    finally:
        with _swapping:
            router.users -= 1
            stdout = sys.stdout
            if not router.users and stdout is router:
                sys.stdout = router.original
