"""Lost, repeated, reordered and malformed events change only how soon the fleet is right."""

import json

import pytest

from eksid.sandbox import ACCOUNT


@pytest.fixture(autouse=True)
def guardrail(fleet):
    fleet.allow_everything()


def busy_morning(fleet):
    """Returns its events, none of which was delivered."""
    start = len(fleet.sandbox.events)
    with fleet.events_lost():
        fleet.cluster("prod", env="dev")
        fleet.role("api", clusters="env=prod", pod_identity="pay/old", access="edit@pay")
        fleet.role("gone", clusters="all", access="view")
        fleet.retag("prod", env="prod")
        fleet.tag("api", pod_identity="pay/api", access="view")
        fleet.iam.delete_role(RoleName="gone")
    return fleet.sandbox.events[start:]


def assert_right(fleet):
    assert fleet.associations("prod") == {"pay/api": "api"}
    assert fleet.entries("prod") == {"api": {"View"}}


def test_one_sweep_makes_up_for_every_lost_event(fleet):
    busy_morning(fleet)
    fleet.sweep()
    assert_right(fleet)


def test_events_in_reverse_and_then_repeated_end_the_same(fleet):
    events = busy_morning(fleet)
    for event in reversed(events):
        fleet.sandbox.deliver(event)
        fleet.sandbox.run_ready()
    fleet.settle()
    assert_right(fleet)
    fleet.writes()
    for event in events:
        fleet.sandbox.deliver(event)
    fleet.settle()
    assert fleet.writes() == {}


def test_a_cluster_retagged_unseen_is_read_before_anything_is_granted(fleet):
    fleet.cluster("prod", env="prod")
    fleet.settle()
    with fleet.events_lost():
        fleet.retag("prod", env="dev")
    fleet.role("api", clusters="env=prod", access="view")
    fleet.settle()
    assert fleet.writes() == {}


def test_malformed_events_are_logged_and_dropped(fleet):
    envelope = {"detail-type": "x", "account": ACCOUNT, "region": "us-east-1"}
    bad = [
        None,
        [],
        {},
        envelope | {"detail": "text"},
        envelope | {"detail": {"eventName": "TagRole", "requestParameters": None}},
        envelope | {"detail": {"requestParameters": {"roleName": 7, "name": "a/b"}}},
    ]
    functions = ("OnIamEvent", "OnClusterEvent", "Sweep")
    for function in functions:
        for event in bad:
            fleet.sandbox.invoke(function, event)
    dropped = [line["message"] for line in fleet.errors()]
    assert dropped == ["Dropped a malformed event"] * len(bad) * len(functions)


def test_malformed_jobs_are_dropped_and_the_rest_of_their_batch_is_done(fleet):
    look = {"job": "principal", "account": ACCOUNT, "principal": "role/a", "cause": {"what": "x"}}
    bad = [
        "{",
        json.dumps({"job": "unknown"}),
        json.dumps(look | {"account": "444455556666"}),
        json.dumps(look | {"principal": "nonsense"}),
    ]
    for body in bad:
        fleet.sandbox.client("sqs").send_message(
            QueueUrl=fleet.sandbox.outputs["QueueUrl"], MessageBody=body
        )
    fleet.cluster("prod")
    fleet.role("api", clusters="all", pod_identity="pay/api", access="view")
    fleet.settle()
    assert_right(fleet)
    assert [line["message"] for line in fleet.errors()] == ["Dropped a malformed job"] * (
        len(bad) - 1
    )
    assert "Dropped a job for another account" in [
        line.get("message") for line in fleet.sandbox.logs
    ]
