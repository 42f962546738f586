"""eksid meets what recordings show real EKS and IAM to do. docs/testing.md has the source."""

import json

import pytest

from eksid.sandbox.aws import AwsError
from eksid_core.planning.evidence import others_in
from eksid_core.planning.trust.statements import POD_STATEMENT


@pytest.fixture
def api(fleet):
    fleet.allow_everything()
    fleet.role("api", clusters="env=prod", pod_identity="pay/api")


def test_the_entry_that_eks_gives_itself_is_shown_and_left_alone(fleet, api):
    fleet.sandbox.update_stack({"RemoveForeignAccess": "true"})
    fleet.store("watch", clusterSettings=[{"clusters": "all", "foreignAccess": "remove"}])
    own = fleet.iam.create_service_linked_role(AWSServiceName="eks.amazonaws.com")["Role"]["Arn"]
    fleet.cluster("prod", env="prod")
    fleet.sweep(deep=True)
    assert list(fleet.entries("prod").values()) == [{"Event"}]
    assert [(row["subject"], row["state"]) for row in fleet.rows()] == [("pay/api", "active")]
    shown = fleet.run("who", "--json").json["access"]
    assert {(way["owner"], way["dead"]) for way in shown if way["principal"] == own} == {
        ("aws", None)
    }


def test_a_cluster_that_announces_nothing_gets_its_access_within_two_minutes(fleet, api):
    fleet.settle()
    fleet.sandbox.aws.create_seconds = 370
    fleet.cluster("prod", env="prod")
    fleet.sandbox.run_ready()
    fleet.sandbox.drop_events = 1.0
    for _ in range((370 + 120) // 30):
        fleet.sandbox.skip(30)
        fleet.sandbox.run_ready()
    assert fleet.associations("prod") == {"pay/api": "api"}


def test_an_update_that_the_sdk_sends_twice_costs_no_association(fleet, api):
    """EKS ignores an update's token, so it may refuse the second try as changing nothing."""
    lost = []

    def lose_first_reply(call, proceed):
        reply = proceed()
        if call.operation == "UpdatePodIdentityAssociation" and not lost:
            lost.append(call)
            raise AwsError("ServerException", "Injected by the test.", 500)
        return reply

    fleet.cluster("prod", env="prod")
    fleet.role("next")
    fleet.untag("api", "clusters", "pod_identity")
    asks = {"name": "api", "clusters": "env=prod", "podIdentity": ["pay/api"]}
    fleet.store(mappings=[{"role": "api", **asks}])
    fleet.settle()
    before = fleet.association_details("prod")["pay/api"]["associationId"]
    fleet.sandbox.aws.middleware.append(lose_first_reply)
    fleet.store(mappings=[{"role": "next", **asks}])
    fleet.settle()
    assert lost
    assert fleet.associations("prod") == {"pay/api": "next"}
    assert fleet.association_details("prod")["pay/api"]["associationId"] == before
    assert [row["state"] for row in fleet.rows()] == ["active"]


@pytest.mark.parametrize(("sent", "read"), [(True, "true"), ([3600], "3600"), (["a", "a"], "a")])
def test_a_trust_policy_that_iam_respells_is_not_taken_for_another(sent, read):
    def fingerprint(value):
        statement = POD_STATEMENT | {"Condition": {"StringEquals": {"key": value}}}
        return others_in(json.dumps({"Statement": [statement]}), "12345678")

    assert fingerprint(sent) == fingerprint(read) != fingerprint("other")
