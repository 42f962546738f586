"""Only what is ours is changed, and unknown is not absent."""

import pytest

from tests.support.fleet import arn

GRANTED = ({"pay/api": "api"}, {"api": {"View"}})


@pytest.fixture(autouse=True)
def api(fleet):
    fleet.cluster("prod", env="prod")
    fleet.role("api", clusters="env=prod", pod_identity="pay/api", access="view")
    fleet.allow_everything()
    fleet.writes()


def state(fleet, cluster="prod"):
    return fleet.associations(cluster), fleet.entries(cluster)


def test_our_tag_without_a_record_is_not_ours(fleet):
    ours = fleet.entry("prod", arn("api"))["tags"]
    role = fleet.role("copy")
    fleet.eks().create_access_entry(clusterName="prod", principalArn=role, tags=ours)
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="pay", serviceAccount="copy", roleArn=role, tags=ours
    )
    fleet.tag("copy", clusters="all", pod_identity="pay/copy", access="view")
    fleet.settle()
    assert {(row["state"], row["code"]) for row in fleet.rows(principal=role)} == {
        ("conflict", "orphan")
    }
    fleet.untag("copy", "clusters", "pod_identity", "access")
    fleet.sweep(deep=True)
    assert fleet.writes() == {}


def test_access_ends_even_if_its_owner_tag_was_taken_off_unseen(fleet):
    with fleet.events_lost():
        for resource in (
            fleet.entry("prod", arn("api"))["accessEntryArn"],
            fleet.association_details("prod")["pay/api"]["associationArn"],
        ):
            fleet.eks().untag_resource(resourceArn=resource, tagKeys=["eksid/owner"])
    fleet.untag("api", "clusters", "pod_identity", "access")
    fleet.settle()
    assert (state(fleet), fleet.rows()) == (({}, {}), [])


def test_a_failed_read_removes_nothing(fleet):
    for action in (
        "iam:GetAccountAuthorizationDetails",
        "eks:ListClusters",
        "eks:DescribeCluster",
        "eks:ListAssociatedAccessPolicies",
        "eks:DescribePodIdentityAssociation",
    ):
        with fleet.failing(action):
            fleet.sandbox.fire("DeepSweep")
            fleet.sandbox.run_ready()
        fleet.sweep()
        assert fleet.writes() == {}, action
        assert {row["state"] for row in fleet.rows()} == {"active"}, action


def test_a_listing_that_leaves_roles_out_removes_nothing(fleet):
    def without_roles(call, proceed):
        if call.action == "iam:GetAccountAuthorizationDetails":
            call.params["Filter"] = ["User"]
        return proceed()

    fleet.sandbox.aws.middleware.append(without_roles)
    assert fleet.run("sync", "--json").json["principals_to_read"] == 1
    fleet.settle()
    assert fleet.writes() == {}


def test_one_not_found_is_not_a_deletion(fleet):
    codes = {"iam:GetRole": "NoSuchEntity", "eks:DescribeCluster": "ResourceNotFoundException"}
    for action, code in codes.items():
        with fleet.failing(action, code, 404):
            fleet.tag("api", access="view")
            fleet.retag("prod", env="prod")
            fleet.sandbox.run_ready()
        fleet.settle()
        assert fleet.writes() == {}, action
        assert {row["state"] for row in fleet.rows()} == {"active"}, action


def test_a_typo_in_a_tag_takes_nothing_away_and_gains_nothing(fleet):
    fleet.tag("api", groups="new", clusters="env=")
    fleet.cluster("new", env="prod")
    fleet.sweep()
    assert (state(fleet), state(fleet, "new")) == (GRANTED, ({}, {}))
    assert {row["state"] for row in fleet.rows()} == {"invalid"}
