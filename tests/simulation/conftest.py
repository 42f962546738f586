import gc
import os
from pathlib import Path

import pytest

from tests.simulation.bench import single_threaded
from tests.simulation.progress import Progress

PROGRESS = Progress(Path(path)) if (path := os.environ.get("SIMULATION_PROGRESS")) else None


def pytest_collection_modifyitems(items):
    """A long run leaves out the seeds that have passed."""
    if PROGRESS:
        passed = PROGRESS.passed()
        items[:] = [each for each in items if each.callspec.params["seed"] not in passed]


def pytest_terminal_summary(terminalreporter):
    if PROGRESS:
        terminalreporter.write_line(PROGRESS.summary())


@pytest.fixture
def progress():
    return PROGRESS


@pytest.fixture
def bench(monkeypatch, sandbox):
    """The sandbox, on one thread."""
    single_threaded(monkeypatch)
    if not gc.get_freeze_count():
        gc.freeze()  # or every full collection walks all that is loaded; again would keep garbage
    return sandbox
