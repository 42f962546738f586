import pytest

from tests.flows.requests.support import MEMBER, Teams


@pytest.fixture
def teams(request, fleet, monkeypatch):
    """Teams in a member account, which is the longer way, unless the test names another."""
    return Teams(fleet, monkeypatch, getattr(request, "param", MEMBER))
