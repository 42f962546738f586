import pytest

from tests.flows.organization.support import PAY
from tests.support.fleet import Fleet, mapping
from tests.support.waiting import while_waiting


@pytest.fixture
def fleet(fleet, monkeypatch):
    """The stack settles whenever anything waits for it."""
    while_waiting(monkeypatch, fleet.sandbox)
    return fleet


@pytest.fixture
def prod(fleet):
    """A cluster on which tags may ask for anything in the namespace pay."""
    fleet.cluster("prod")
    rule = {"name": "pay", "roles": ["*"], "clusters": "all", "namespaces": ["pay"]}
    fleet.apply(guardrails=[rule | {"podIdentity": True, "access": ["view"]}])
    return fleet


@pytest.fixture
def pay(fleet):
    """A listed member, where the role api may view the cluster prod. `spoke` has the outputs."""
    fleet.sandbox.update_stack({"Accounts": PAY})
    member = Fleet(fleet.sandbox, fleet.folder, fleet.capsys, PAY)
    member.spoke = fleet.sandbox.deploy_spoke(PAY, "us-east-1")
    member.cluster("prod")
    member.role("api")
    fleet.apply(accounts="all", mappings=[mapping("api", access=["view"])])
    return member
