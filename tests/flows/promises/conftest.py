import pytest

from eksid.api.connection import connect
from eksid.sandbox import ACCOUNT
from tests.support.fleet import OPEN_GUARDRAIL, mapping
from tests.support.waiting import while_waiting


@pytest.fixture(autouse=True)
def throttled_calls_do_not_wait(monkeypatch):
    monkeypatch.setattr("eksid_core.adapters.pacing.Pacer.wait", lambda *_, **__: None)


@pytest.fixture
def history(fleet):
    def lines(**only):
        every = connect("eksid").stack.store.history(ACCOUNT).values()
        return [line for line in every if only.items() <= vars(line).items()]

    return lines


@pytest.fixture
def prod(fleet, minutes_pass, monkeypatch):
    """A cluster on which tags may ask for anything."""
    while_waiting(monkeypatch, fleet.sandbox)
    fleet.cluster("prod", env="prod")
    fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True}])


@pytest.fixture
def boss(fleet, prod):
    """A role that is the cluster's only administrator."""
    fleet.role("boss")
    fleet.apply(mappings=[mapping("boss", access="cluster-admin")])
