"""eksid does not remove, unasked, what something else relies on."""

import json

import pytest

from eksid_core.planning.trust.statements import irsa_statement
from tests.support.fleet import OPEN_GUARDRAIL, arn, trusting

NODES = {"name": "nodes", "role": "workers", "clusters": "all", "type": "EC2_LINUX"}


@pytest.fixture(autouse=True)
def prod(fleet):
    fleet.cluster("prod")
    fleet.role("workers", trusting("ec2.amazonaws.com"))
    fleet.settle()


@pytest.fixture
def shared_provider(fleet):
    """Our provider, which role `api` has by a grant and role `Legacy` by its own trust."""
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.role("api", clusters="all", irsa="pay/api")
    fleet.store(guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])
    provider = arn(fleet.issuer("prod").removeprefix("https://"), "oidc-provider")
    statement = irsa_statement(provider, ["old/app"])
    fleet.role("Legacy", json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    fleet.untag("api", "irsa")
    fleet.settle()


@pytest.mark.usefixtures("shared_provider")
def test_a_provider_is_held_while_another_role_trusts_it(fleet):
    held = fleet.row(kind="oidc-provider", state="held")
    assert "used by role/Legacy." in held["reason"]
    fleet.sweep(deep=True)
    assert fleet.row(kind="oidc-provider") == held
    assert fleet.providers() == {fleet.issuer("prod")}

    fleet.tag("api", irsa="pay/api")
    fleet.settle()
    assert {row["state"] for row in fleet.rows()} == {"active"}
    fleet.untag("api", "irsa")
    fleet.settle()
    assert fleet.row(kind="oidc-provider")["state"] == "held"
    fleet.iam.delete_role(RoleName="Legacy")
    fleet.sweep()
    assert fleet.providers() == set()


def test_a_provider_is_held_while_iam_will_not_say_who_trusts_it(fleet):
    fleet.store(clusterSettings=[{"clusters": "all", "oidcProvider": True}])
    with fleet.failing("iam:ListRoles"):
        fleet.store()
    assert "would not say" in fleet.row(state="held")["reason"]
    fleet.sweep()
    assert fleet.providers() == set()


def test_an_entry_that_a_node_group_needs_is_held(fleet):
    fleet.apply(mappings=[NODES])
    with fleet.events_lost():
        fleet.node_group("prod", "main")
    assert "node group main" in fleet.apply(mappings=[]).out
    assert "used by node group main." in fleet.row(state="held")["reason"]
    assert fleet.entry("prod", arn("workers"))["type"] == "EC2_LINUX"

    fleet.eks().delete_nodegroup(clusterName="prod", nodegroupName="main")
    fleet.settle()
    assert (fleet.rows(), fleet.entries("prod")) == ([], {})


def test_an_entry_that_a_fargate_profile_needs_is_held(fleet):
    fleet.role("pods", trusting("eks-fargate-pods.amazonaws.com"))
    fleet.store(mappings=[NODES | {"role": "pods", "type": "FARGATE_LINUX"}])
    fleet.eks().create_fargate_profile(
        clusterName="prod",
        fargateProfileName="batch",
        podExecutionRoleArn=arn("pods"),
        selectors=[{"namespace": "batch"}],
    )
    fleet.store(mappings=[])
    held = fleet.row(state="held")
    assert "used by Fargate profile batch." in held["reason"]
    assert "pods" in fleet.entries("prod")
    fleet.run("approve", held["hold"])
    fleet.settle()
    assert fleet.entries("prod") == {}
