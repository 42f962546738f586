import pytest

from tests.support.waiting import while_waiting


@pytest.fixture
def fleet(fleet, monkeypatch):
    """The stack settles whenever a command waits for it."""
    while_waiting(monkeypatch, fleet.sandbox)
    return fleet
