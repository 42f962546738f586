import pytest

from eksid.sandbox import ACCOUNT
from tests.flows.requests.support import Teams


@pytest.fixture
def teams(request, fleet, monkeypatch):
    """Teams in the hub's account, unless the test names another."""
    return Teams(fleet, monkeypatch, getattr(request, "param", ACCOUNT))
