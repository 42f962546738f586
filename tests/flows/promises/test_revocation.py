"""No reason, no access."""

import pytest

from tests.support.fleet import OPEN_GUARDRAIL, in_minutes

ASKS = {"clusters": "env=prod", "pod_identity": "pay/api", "access": "cluster-admin"}
NOTHING = ({}, {})


@pytest.fixture(autouse=True)
def prod(fleet):
    fleet.cluster("prod", env="prod")
    fleet.allow_everything()


def state(fleet):
    return fleet.associations("prod"), fleet.entries("prod")


@pytest.mark.parametrize("lost", [False, True])
def test_access_goes_with_its_reason(fleet, lost):
    causes = {
        "untagged": lambda: fleet.untag("untagged", *ASKS),
        "unselected": lambda: fleet.untag("unselected", "clusters"),
        "reselected": lambda: fleet.tag("reselected", clusters="env=test"),
        "deleted": lambda: fleet.iam.delete_role(RoleName="deleted"),
        "denied": lambda: fleet.apply(
            "guardrails", guardrails=[OPEN_GUARDRAIL | {"roles": ["r*"]}]
        ),
        "retagged": lambda: fleet.retag("prod", env="dev"),
    }
    for role in causes:
        fleet.role(role, clusters="env=prod", pod_identity=f"pay/{role}", access="view")
    fleet.settle()
    fleet.sandbox.drop_events = float(lost)
    left = set(causes)
    for role, cause in causes.items():
        cause()
        fleet.sweep() if lost else fleet.settle()
        left.remove(role)
        assert set(fleet.associations("prod").values()) == set(fleet.entries("prod")) == left


def test_a_hold_does_not_hold_an_expiry_back(fleet, minutes_pass):
    many = " ".join(f"pay/s{index}" for index in range(10))
    fleet.role("api", **ASKS | {"pod_identity": many}, expires=in_minutes(5))
    fleet.settle()
    fleet.retag("prod", env="dev")
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"ClusterAdmin"}}
    minutes_pass(6)
    fleet.sandbox.fire("ExpirySweep")
    fleet.sandbox.run_ready()
    assert state(fleet) == NOTHING


def test_an_expiry_waits_for_no_read_but_that_of_its_own_resource(fleet, minutes_pass):
    fleet.role("api", **ASKS)
    for action in (
        "eks:DescribeCluster",
        "eks:ListNodegroups",
        "eks:ListAccessEntries",
        "iam:GetRole",
    ):
        fleet.tag("api", expires=in_minutes(5))
        fleet.settle()
        assert all(state(fleet))
        minutes_pass(6)
        with fleet.failing(action, "ServerException", 500):
            fleet.sandbox.fire("RoutineSweep")
            fleet.sandbox.fire("ExpirySweep")
            fleet.sandbox.run_ready()
        assert state(fleet) == NOTHING, action


def test_on_a_frozen_cluster_only_the_expired_part_of_an_entry_goes(fleet, minutes_pass):
    fleet.role("api", clusters="all", access="edit@a", access__b="edit@b", expires__b=in_minutes(5))
    fleet.settle()
    fleet.retag("prod", **{"eksid/ignore": "true"})
    fleet.tag("api", access="view")
    fleet.settle()
    minutes_pass(6)
    fleet.sandbox.fire("ExpirySweep")
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"Edit@a"}}
    assert "Expired" in fleet.row(state="invalid")["reason"]
