import pytest

from tests.support.waiting import while_waiting


@pytest.fixture
def prod(fleet, monkeypatch):
    """A cluster, on which the role api has an entry and an association."""
    monkeypatch.setattr("eksid_core.adapters.pacing.Pacer.wait", lambda *_, **__: None)
    while_waiting(monkeypatch, fleet.sandbox)
    fleet.cluster("prod", env="prod")
    fleet.allow_everything()
    fleet.role("api", clusters="all", access="view", pod_identity="pay/api")
    fleet.settle()
    return fleet
