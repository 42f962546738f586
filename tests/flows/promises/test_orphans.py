"""Whatever the table loses, the access that eksid gave can be found and taken back."""

import json

import pytest
import time_machine

from eksid.api.connection import connect
from eksid.sandbox.aws import AwsError
from tests.flows.promises.test_digests import intercepting
from tests.support.fleet import OPEN_GUARDRAIL, in_minutes, trusting


@pytest.fixture
def backup(fleet):
    fleet.iam.create_user(UserName="sandbox-admin")  # so that the creator counts as an admin
    fleet.cluster("prod", creator=True)
    fleet.allow_everything()
    return fleet.table()


def problems(fleet, status="problem"):
    findings = fleet.run("doctor", "--json").json["findings"]
    return [each for each in findings if (each["check"], each["status"]) == ("orphans", status)]


def test_an_orphan_is_named_and_expires_once_it_is_taken_back(fleet, backup):
    fleet.role("oncall", clusters="all", access="cluster-admin", expires=in_minutes(60))
    fleet.settle()
    fleet.restore(backup)
    (finding,) = problems(fleet)
    assert "role/oncall" in finding["message"]

    fleet.sweep(deep=True)
    row = fleet.row(state="conflict")
    assert fleet.run("status").code == 3
    counted = len(fleet.metric("Orphans"))
    fleet.sweep()
    assert fleet.metric("Orphans")[counted:] == [1]

    assert fleet.run_printed(row["reason"], "--yes").code == 0
    assert (fleet.row()["state"], problems(fleet)) == ("active", [])
    with time_machine.travel(in_minutes(61)):
        fleet.sandbox.fire("ExpirySweep")
        fleet.settle()
    assert "oncall" not in fleet.entries("prod")


def test_orphans_that_nothing_asks_for_go_and_others_resources_stay(fleet, backup):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    before = fleet.entries("prod")
    fleet.role("api", own := trusting("ec2.amazonaws.com"))
    asks = {"access": "cluster-admin", "podIdentity": "pay/api", "irsa": "pay/api"}
    fleet.apply(mappings=[{"name": "api", "role": "api", "clusters": "all", **asks}])
    fleet.restore(backup)
    fleet.sweep(deep=True)
    rows = fleet.rows(source="orphan")
    assert {"entry", "association", "provider", "trust"} == {row["kind"] for row in rows}
    assert fleet.writes().keys().isdisjoint({"eks:DeleteAccessEntry"})

    assert fleet.run_printed(problems(fleet)[0]["fix"], "--yes").code == 0
    assert (fleet.entries("prod"), fleet.associations("prod")) == (before, {})
    assert (fleet.providers(), fleet.rows(), problems(fleet)) == (set(), [], [])
    trust = fleet.iam.get_role(RoleName="api")["Role"]["AssumeRolePolicyDocument"]
    assert trust == json.loads(own)


def test_an_orphan_that_is_taken_back_while_frozen_is_not_made_again(fleet, backup):
    fleet.role("api", clusters="all", access="view", pod_identity="pay/api")
    fleet.settle()
    fleet.restore(backup)
    fleet.retag("prod", **{"eksid/ignore": "true"})
    fleet.sweep(deep=True)
    assert fleet.run("adopt", "--orphans", "--yes").code == 0
    fleet.settle()
    fleet.writes()
    fleet.retag("prod", **{"eksid/ignore": "false"})
    fleet.settle()
    assert (fleet.writes(), {row["state"] for row in fleet.rows(source="tags")}) == ({}, {"active"})


def test_more_orphans_than_fit_in_one_round_are_all_found(fleet, backup, monkeypatch):
    monkeypatch.setattr("eksid_core.controller.passes.PASS_SIZE", 2)
    fleet.role("api")
    accounts = [f"pay/api-{number}" for number in range(5)]
    fleet.apply(mappings=[{"name": "a", "role": "api", "clusters": "all", "podIdentity": accounts}])
    fleet.restore(backup)
    fleet.sweep(deep=True)
    assert sorted(row["subject"] for row in fleet.rows(source="orphan")) == accounts


def test_an_orphan_that_is_deleted_by_hand_is_forgotten(fleet, backup):
    role = fleet.role("ops")
    fleet.apply(mappings=[{"name": "ops", "role": "ops", "clusters": "all", "access": "view"}])
    fleet.restore(backup)
    fleet.sweep(deep=True)
    assert fleet.row(source="orphan")["principal"] == role
    fleet.eks().delete_access_entry(clusterName="prod", principalArn=role)
    fleet.settle()
    assert fleet.rows() == []


def test_the_resources_of_a_table_that_is_wholly_lost_can_be_taken_back(fleet, backup):
    fleet.role("kept", clusters="all", access="view")
    fleet.role("ended", clusters="all", access="view")
    fleet.settle()
    fleet.restore([])
    # As a new stack would find it: nothing remembers the installation's id.
    queue = {"QueueUrl": fleet.sandbox.outputs["QueueUrl"]}
    fleet.sandbox.client("sqs").untag_queue(**queue, TagKeys=["eksid/installation"])
    fleet.sandbox.update_stack({})
    fleet.untag("ended", "access")
    fleet.apply("guardrails", guardrails=[OPEN_GUARDRAIL])
    fleet.sweep(deep=True)

    (finding,) = problems(fleet, "warning")
    assert fleet.run_printed(finding["fix"], "--yes").code == 0
    assert fleet.row()["state"] == "active"
    assert {"kept", "ended"} & {*fleet.entries("prod")} == {"kept"}


@pytest.mark.parametrize(("orphan", "code"), [(True, "orphan"), (False, "already-satisfied")])
def test_a_create_that_meets_an_unheard_of_association_takes_nothing_over(
    fleet, minutes_pass, orphan, code
):
    fleet.cluster("prod")
    fleet.allow_everything()
    role, tags = fleet.role("api"), {"eksid/owner": connect("eksid").stack.store.installation()}
    with fleet.events_lost():
        fleet.eks().create_pod_identity_association(
            clusterName="prod",
            namespace="pay",
            serviceAccount="api",
            roleArn=role,
            tags=tags if orphan else {"team": "pay"},
        )
    minutes_pass(1)
    fleet.tag("api", clusters="all", pod_identity="pay/api")
    fleet.settle()
    assert fleet.writes() == {"eks:CreatePodIdentityAssociation": 1}
    assert fleet.row(kind="pod-identity")["code"] == code
    fleet.untag("api", "clusters", "pod_identity")
    fleet.settle()
    assert fleet.associations("prod") == {"pay/api": "api"}
    history = connect("eksid").stack.store.history(fleet.account).values()
    assert not {line.action for line in history} & {"changed", "granted", "revoked"}


def test_a_create_whose_reply_is_lost_stays_ours_if_ekss_clock_is_behind(fleet, minutes_pass):
    fleet.cluster("prod")
    fleet.allow_everything()

    def lose_the_reply(call, proceed):
        if call.operation != "CreatePodIdentityAssociation":
            return proceed()
        minutes_pass(-2 / 60)
        proceed()
        minutes_pass(2 / 60)
        raise AwsError("ResourceInUseException", "The SDK's retry met the first try.", 409)

    fleet.role("api")
    fleet.settle()
    with intercepting(fleet, lose_the_reply):
        fleet.tag("api", clusters="all", pod_identity="pay/api")
        fleet.settle()
    assert fleet.associations("prod") == {"pay/api": "api"}
    fleet.untag("api", "clusters", "pod_identity")
    fleet.settle()
    assert fleet.associations("prod") == {}
