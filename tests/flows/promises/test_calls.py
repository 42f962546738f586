"""What the work costs, as the sandbox counts it."""

import pytest

from eksid.api.connection import connect
from tests.support.fleet import mapping


@pytest.fixture(autouse=True)
def busy_fleet(fleet):
    for name in ("a", "b"):
        fleet.cluster(name, env="prod")
    fleet.cluster("dev", env="dev")
    for index in range(10):
        services = " ".join(f"n{index}/s{each}" for each in range(2))
        fleet.role(f"r{index}", clusters="env=prod", pod_identity=services, access="view")
    fleet.allow_everything()
    fleet.calls()


def test_one_new_association_costs_two_calls_on_each_matching_cluster(fleet):
    fleet.role("filed")
    filed = mapping("filed", clusters="env=prod", podIdentity="pay/c")
    for ask in (
        lambda: fleet.role("new", clusters="env=prod", pod_identity="pay/a"),
        lambda: fleet.tag("r0", clusters__more="env=prod", pod_identity__more="pay/b"),
        lambda: fleet.apply(mappings=[filed]),
    ):
        ask()
        fleet.settle()
        assert fleet.calls() == {"eks:DescribeCluster": 2, "eks:CreatePodIdentityAssociation": 2}


def test_even_so_it_is_not_made_for_a_role_that_was_replaced_meanwhile(fleet):
    fleet.role("new", clusters="env=prod", pod_identity="pay/a")
    fleet.sandbox.step()
    assert "role/new" in connect("eksid").stack.store.known_principals(fleet.account)
    with fleet.events_lost():
        fleet.iam.delete_role(RoleName="new")
        fleet.role("new")
    assert fleet.writes() == {}


def test_a_new_cluster_costs_its_writes_plus_at_most_ten(fleet):
    fleet.sandbox.aws.create_seconds = 600
    fleet.cluster("new", env="prod")
    fleet.settle()
    writes = 20 + 10 + 10
    assert writes < sum(fleet.calls().values()) <= writes + 10
    assert len(fleet.associations("new")) == 20
    assert len(fleet.entries("new")) == 10


def test_a_sweep_of_a_settled_fleet_keeps_to_its_budget(fleet):
    fleet.sweep()
    fleet.calls()
    fleet.sweep()
    calls = fleet.sandbox.calls()
    assert {action: n for action, n in calls.items() if action.startswith(("eks", "iam"))} == {
        "iam:GetAccountAuthorizationDetails": 1,
        "eks:ListClusters": 2,  # one for each region
        "eks:DescribeCluster": 3,
        "eks:ListAccessEntries": 3,
        "eks:ListPodIdentityAssociations": 3,
    }
    reads = sum(calls.get(f"dynamodb:{each}", 0) for each in ("Query", "GetItem", "BatchGetItem"))
    assert reads <= 15 + 9 * 3


def test_sweeps_of_a_settled_fleet_write_nothing_and_our_own_events_cause_no_work(fleet):
    fleet.sweep()
    routine = fleet.calls()
    assert not [action for action in routine if "Describe" in action and "Cluster" not in action]
    fleet.sweep()
    fleet.sweep(deep=True)
    assert fleet.writes() == {}

    own = [e for e in fleet.sandbox.events if "Reconcile" in str(e["detail"].get("userIdentity"))]
    assert own
    for event in own[:20]:
        fleet.sandbox.deliver(event)
    fleet.settle()
    assert fleet.sandbox.calls() == {}
