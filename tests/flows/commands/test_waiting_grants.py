"""Grants that rest on another of eksid's writes, or that AWS or a freeze holds up."""

import pytest

from tests.support.fleet import trusting
from tests.support.keys import key, public
from tests.support.waiting import while_waiting

MAPPING = {"name": "api", "role": "api", "clusters": "all"}
FIRST_TRUST_AND_MODE = {
    "mappings": [MAPPING | {"podIdentity": ["pay/api"], "access": ["view"]}],
    "clusterSettings": [{"clusters": "all", "enableAccessEntries": True}],
}


def unready(fleet, **parameters):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true", **parameters})
    fleet.cluster("old", mode="CONFIG_MAP")
    fleet.role("api", trusting("ec2.amazonaws.com", ["sts:AssumeRole"]))
    fleet.settle()


def wait(fleet, monkeypatch, *arguments):
    """The stack works meanwhile, but no time passes, so a retry would never come."""
    while_waiting(monkeypatch, fleet.sandbox, skip_delays=False)
    return fleet.run("wait", *arguments, "--json", "--timeout", 60)


@pytest.mark.parametrize("mode", ["enforce", "report"])
def test_a_plan_lists_the_access_that_follows_a_trust_statement_or_a_change_of_mode(fleet, mode):
    unready(fleet, Mode=mode)
    plan = fleet.run("plan", fleet.file(**FIRST_TRUST_AND_MODE), "--json").json
    kinds = [each["resource"].partition("#")[0] for each in plan["changes"]]
    assert kinds == ["authentication", "trust", "association", "entry", "entry"]
    assert "aws-auth is also in force on old" in plan["warnings"][0]
    assert plan["failures"] == []


def test_in_report_mode_nothing_is_left_pending(fleet, monkeypatch):
    unready(fleet, Mode="report", SelfManagedClusters="true")
    lab = {"name": "lab", "publicKeys": [public(key())]}
    fleet.store(**FIRST_TRUST_AND_MODE, selfManagedClusters=[lab])
    assert len(fleet.rows()) == len(fleet.rows(state="blocked")) == 6
    assert all("Mode is report" in row["reason"] for row in fleet.rows())
    assert wait(fleet, monkeypatch, "--role", "api").code == 3
    for answer in fleet.run("explain", "api", "--json").json["answers"]:
        assert (answer["state"], answer["fix"]) == ("blocked", "Set Mode=enforce.")


def test_a_policy_that_eks_does_not_have_is_blocked_at_once(fleet, monkeypatch):
    fleet.cluster("prod")
    fleet.role("api")
    fleet.settle()
    fleet.run(
        "apply", fleet.file(mappings=[MAPPING | {"access": ["AmazonEKSVeiwPolicy"]}]), "--yes"
    )
    ran = wait(fleet, monkeypatch, "--cluster", "prod")
    assert ran.code == 3
    assert "EKS has no access policy AmazonEKSVeiwPolicy" in ran.json["grants"][0]["reason"]


@pytest.mark.parametrize("named", [("--cluster", "prod"), ("--role", "api")])
def test_a_refusal_that_was_waited_out_is_not_waited_out_again(fleet, monkeypatch, named):
    fleet.cluster("prod")
    fleet.role("api")
    with fleet.failing("eks:CreateAccessEntry", "InvalidRequestException", 400):
        fleet.store(mappings=[MAPPING | {"access": ["view"]}])
        ran = wait(fleet, monkeypatch, *named)
        assert (ran.code, ran.json["grants"][0]["state"]) == (3, "blocked")
    assert wait(fleet, monkeypatch, *named).code == 0


def test_a_frozen_cluster_does_not_pass_off_a_dead_entry_as_active(fleet):
    fleet.allow_everything()
    fleet.cluster("prod")
    fleet.role("api", clusters="all", access="view")
    fleet.settle()
    fleet.retag("prod", **{"eksid/ignore": "true"})
    fleet.settle()
    fleet.iam.delete_role(RoleName="api")
    fleet.settle()
    assert "or its principal has" in fleet.row()["reason"]
    fleet.role("api", clusters="all", access="view")
    fleet.settle()
    assert {row["state"] for row in fleet.rows()} == {"blocked"}
    assert any("principal that has been deleted" in row["reason"] for row in fleet.rows())
    fleet.retag("prod", **{"eksid/ignore": "false"})
    fleet.settle()
    assert fleet.row()["state"] == "active"
    assert fleet.entry_works("prod", fleet.arn("api"))
