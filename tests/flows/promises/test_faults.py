"""One bad grant or cluster stops no other, and work that is cut short is finished later."""

from contextlib import suppress
from itertools import count

import pytest

from eksid.sandbox.aws import AwsError
from eksid_core.controller.jobs import LAST_DELIVERY


@pytest.fixture(autouse=True)
def prod(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()


def api(fleet):
    fleet.role("api", clusters="all", pod_identity="pay/api", access="view")


def assert_granted_and_ours(fleet):
    assert fleet.associations("prod") == {"pay/api": "api"}
    assert fleet.entries("prod") == {"api": {"View"}}
    assert {row["state"] for row in fleet.rows(cluster="prod")} == {"active"}


def test_a_refused_grant_stops_no_other(fleet):
    with fleet.failing(
        "eks:CreatePodIdentityAssociation", when=lambda call: call.params["namespace"] == "bad"
    ):
        fleet.role("api", clusters="all", pod_identity="bad/api pay/api")
        fleet.settle()
    assert fleet.associations("prod") == {"pay/api": "api"}
    assert "AccessDenied" in fleet.row(state="blocked")["reason"]


def test_an_unreadable_cluster_stops_no_other_and_catches_up(fleet):
    fleet.cluster("bad")
    fleet.settle()
    with fleet.failing("eks:DescribeCluster", when=lambda call: call.params["name"] == "bad"):
        api(fleet)
        fleet.sandbox.run_ready()
    assert_granted_and_ours(fleet)
    fleet.settle()
    assert fleet.associations("bad") == {"pay/api": "api"}


@pytest.mark.parametrize(
    "action", ["iam:GetRole", "eks:CreatePodIdentityAssociation", "eks:AssociateAccessPolicy"]
)
def test_minutes_of_throttling_only_delay_a_grant(fleet, action):
    code = "Throttling" if action.startswith("iam") else "TooManyRequestsException"
    with fleet.failing(action, code, 429):
        api(fleet)
        for _ in range(4):
            fleet.sandbox.run_ready()
            fleet.sandbox.skip(120)
    fleet.settle()
    assert_granted_and_ours(fleet)


def test_a_job_that_keeps_failing_gives_up_before_the_queue_does_and_a_sweep_redoes_it(fleet):
    with fleet.failing("eks:CreateAccessEntry", "ServerException", 500, tries=LAST_DELIVERY):
        api(fleet)
        fleet.settle()
    assert fleet.calls()["eks:CreateAccessEntry"] >= LAST_DELIVERY
    assert (fleet.entries("prod"), fleet.sandbox.dead_letters()) == ({}, [])
    fleet.sweep()
    assert_granted_and_ours(fleet)


def test_a_write_whose_reply_is_lost_is_still_ours_and_on_record(fleet, history, minutes_pass):
    def lose_replies(call, proceed):
        if call.service == "eks" and call.operation.startswith(("Create", "Associate", "Delete")):
            try:
                proceed()
            finally:
                raise AwsError("ServerException", "Injected by the test.", 500)
        return proceed()

    fleet.sandbox.aws.middleware.append(lose_replies)
    api(fleet)
    fleet.settle()
    assert_granted_and_ours(fleet)
    fleet.untag("api", "pod_identity", "access")
    fleet.settle()
    # No deletion was confirmed, and a read this soon could be older than the creation.
    assert [row["code"] for row in fleet.rows()] == ["not-revoked"] * 2
    minutes_pass(5)
    fleet.sweep()
    assert (fleet.associations("prod"), fleet.entries("prod"), fleet.rows()) == ({}, {}, [])
    verbs = sorted(line.detail.split()[0] for line in history(action="changed"))
    assert verbs == ["create", "create", "delete", "delete", "give"]


def test_a_removal_that_the_sdk_repeats_is_on_record(fleet, history):
    def lose_the_first_reply(call, proceed):
        response = proceed()
        if call.operation == "DisassociateAccessPolicy" and response.status_code == 200:
            raise AwsError("ServerException", "Injected by the test.", 500)
        return response

    fleet.role("api", clusters="all", access="view edit@pay")
    fleet.settle()
    fleet.sandbox.aws.middleware.append(lose_the_first_reply)
    fleet.tag("api", access="view")
    fleet.settle()
    verbs = sorted(line.detail.split()[0] for line in history(action="changed"))
    assert verbs == ["create", "give", "give", "remove"]


def test_a_write_that_is_never_confirmed_is_on_record_after_its_cluster_has_gone(fleet, history):
    with fleet.failing("eks:AssociateAccessPolicy", "ServerException", 500):
        api(fleet)
        fleet.sandbox.run_ready()
        with fleet.events_lost():
            fleet.eks().delete_cluster(name="prod")
            fleet.cluster("prod", **{"eksid/ignore": "true"})
    (line,) = [each for each in history(action="changed") if each.detail.startswith("give")]
    assert line.detail.endswith("(outcome not known)")


@pytest.mark.parametrize("table_write", range(4))
def test_a_crash_at_any_write_to_the_table_orphans_nothing(fleet, table_write):
    writes = count()
    with fleet.failing(
        "dynamodb:BatchWriteItem",
        when=lambda call: "Reconcile" in call.caller and next(writes) == table_write,
    ):
        api(fleet)
        fleet.settle()
    assert next(writes) > table_write
    assert_granted_and_ours(fleet)


def test_an_association_that_moves_without_a_reply_is_not_made_again(fleet):
    def lose_replies(call, proceed):
        response = proceed()
        if call.operation == "UpdatePodIdentityAssociation":
            raise AwsError("ServerException", "Injected by the test.", 500)
        return response

    api(fleet)
    fleet.role("next")
    fleet.settle()
    before = fleet.association_details("prod")["pay/api"]["associationId"]
    fleet.sandbox.aws.middleware.append(lose_replies)
    mapping = {"name": "next", "role": "next", "clusters": "all", "podIdentity": ["pay/api"]}
    fleet.store(mappings=[mapping])
    fleet.sweep(deep=True)
    assert fleet.associations("prod") == {"pay/api": "next"}
    assert fleet.association_details("prod")["pay/api"]["associationId"] == before
    assert fleet.row(source="file/platform/next")["state"] == "active"


@pytest.mark.parametrize("obstacle", ["report mode", "a refusal"])
def test_a_removal_without_a_reply_is_on_record_though_it_cannot_be_repeated(fleet, obstacle):
    def lose_replies(call, proceed):
        if call.operation != "DeleteAccessEntry":
            return proceed()
        with suppress(AwsError):  # when the SDK repeats the call
            proceed()
        raise AwsError("ServerException", "Injected by the test.", 500)

    api(fleet)
    fleet.settle()
    fleet.sandbox.aws.middleware.append(lose_replies)
    fleet.untag("api", "access")
    fleet.sandbox.run_ready()
    fleet.sandbox.aws.middleware.remove(lose_replies)
    if obstacle == "report mode":
        fleet.sandbox.update_stack({"Mode": "report"})
    with fleet.failing("eks:DeleteAccessEntry"):
        fleet.settle()
    assert fleet.entries("prod") == {}
    line = f"delete access entry {fleet.arn('api')} (reply not seen)"
    assert fleet.run("history").out.count(line) == 1
