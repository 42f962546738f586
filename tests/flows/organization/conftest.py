import pytest

from tests.flows.organization.support import Organization


@pytest.fixture
def org(fleet, monkeypatch):
    """The hub and two members, each with a spoke in two regions."""
    return Organization(fleet, monkeypatch)
