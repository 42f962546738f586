"""`history`, `files` and `wait`."""

import csv
import io

import pytest

from tests.support.fleet import OPEN_GUARDRAIL, trusting
from tests.support.waiting import while_waiting

VIEW = {"name": "view", "role": "api", "clusters": "all", "access": ["view"]}


def test_history_gives_each_step_its_caller_event_and_rule(fleet):
    fleet.cluster("prod")
    fleet.role("api")
    fleet.apply("guardrails", guardrails=[OPEN_GUARDRAIL])
    fleet.tag("api", clusters="all", access="view admin")
    tagged = fleet.sandbox.events[-1]["detail"]
    fleet.settle()
    fleet.untag("api", "access")
    fleet.settle()

    lines = fleet.run("history", "--json", "--role", "api", "--cluster", "prod").json["history"]
    told = [(line["action"], line["subject"], line["cause"]) for line in lines if line["source"]]
    assert told == [
        ("refused", "admin", "TagRole"),
        ("granted", "view", "TagRole"),
        ("revoked", "view", "UntagRole"),
    ]
    granted = next(line for line in lines if line["action"] == "granted")
    assert granted["rule"] == "guardrails/open"
    assert granted["event_id"] == tagged["eventID"]
    assert granted["caller"] == tagged["userIdentity"]["arn"]

    table = list(csv.DictReader(io.StringIO(fleet.run("history", "--csv").out.lstrip("\ufeff"))))
    assert (table[0]["action"], table[-1]["action"]) == ("applied", "revoked")
    latest = fleet.run("history", "--limit", "1")
    assert "revoked  role/api: access view on prod (tags, guardrail guardrails/open)" in latest.out
    assert "--since" in latest.err
    assert fleet.run("history", "--since", "2999-01-01T00:00Z", "--json").json == {
        "history": [],
        "failures": [],
    }
    assert fleet.run("history", "--since", "yesterday").code == 2


def test_files_are_listed_printed_as_written_and_deleted_with_their_grants(fleet):
    fleet.cluster("prod")
    fleet.role("api")
    path = fleet.file(mappings=[VIEW])
    path.write_text("# Kept, too.\n" + path.read_text())
    fleet.run("apply", path, "--yes")
    fleet.settle()
    assert [each["name"] for each in fleet.run("files", "--json").json["files"]] == ["platform"]
    assert fleet.run("files", "show", "platform").out == path.read_text()
    assert "Did you mean platform?" in fleet.run("files", "delete", "platfrom").err

    assert "- delete access entry role/api" in fleet.run("files", "delete", "platform", "-y").out
    fleet.settle()
    assert fleet.entries("prod") == {}
    assert fleet.run("files", "--json").json == {"files": []}


@pytest.mark.parametrize("what", [("--cluster", "prod"), ("--role", "api")])
def test_wait_gates_a_pipeline_whose_events_have_not_arrived(fleet, what):
    fleet.allow_everything()
    fleet.sandbox.drop_events = 1.0
    fleet.sandbox.aws.create_seconds = 300
    fleet.cluster("prod")
    fleet.role("api", clusters="all", pod_identity="pay/api")
    assert fleet.run("wait", *what).code == 0
    assert fleet.associations("prod") == {"pay/api": "api"}


def test_wait_fails_for_what_will_not_become_active(fleet):
    fleet.cluster("prod")
    fleet.role("api", trusting("ec2.amazonaws.com"), clusters="all", pod_identity="pay/api")
    fleet.role("untagged")
    fleet.allow_everything()
    blocked = fleet.run("wait", "--cluster", "prod")
    assert blocked.code == 3
    assert "trust policy" in blocked.out
    assert fleet.run("wait", "--role", "untagged").code == 3
    assert fleet.run("wait", "--cluster", "absent").code == 2


def test_wait_for_a_cluster_fails_until_its_permission_set_is_provisioned(fleet):
    fleet.cluster("prod")
    fleet.cluster("dev")
    fleet.role("api")
    oncall = {"name": "oncall", "permissionSet": "OnCall", "clusters": "prod", "access": ["view"]}
    fleet.apply(mappings=[VIEW, oncall])

    ran = fleet.run("wait", "--cluster", "prod", "--json")
    assert (ran.code, ran.json["ready"]) == (3, False)
    (behind,) = [row for row in ran.json["grants"] if row["state"] == "pending"]
    assert (behind["cluster"], "not provisioned" in behind["reason"]) == ("prod", True)
    assert behind in fleet.run("status", "--cluster", "prod", "--json").json["grants"]
    assert fleet.run("wait", "--cluster", "dev").code == 0
    assert fleet.run("wait", "--cluster", "prod", "--role", "api").code == 0

    fleet.sandbox.drop_events = 1.0
    role = "aws-reserved/sso.amazonaws.com/AWSReservedSSO_OnCall_0123456789abcdef"
    fleet.role(role)
    assert fleet.run("wait", "--cluster", "prod").code == 0
    assert fleet.entries("prod") == {"api": {"View"}, role: {"View"}}


def test_wait_for_a_cluster_fails_until_its_group_has_a_member(fleet):
    fleet.cluster("prod")
    fleet.iam.create_group(GroupName="devs")
    fleet.apply(mappings=[{"name": "m", "iamGroup": "devs", "clusters": "all", "access": ["view"]}])
    ran = fleet.run("wait", "--cluster", "prod")
    assert (ran.code, "has no members" in ran.out) == (3, True)

    fleet.iam.create_user(UserName="ann")
    fleet.iam.add_user_to_group(GroupName="devs", UserName="ann")
    assert fleet.run("wait", "--cluster", "prod").code == 0
    assert fleet.entries("prod") == {"ann": {"View"}}


def test_wait_gives_up_when_the_stack_does_not_answer(fleet):
    fleet.cluster("prod")
    ran = fleet.run("wait", "--cluster", "prod", "--timeout", "0.001", "--json")
    assert (ran.code, ran.json["ready"]) == (1, False)


def test_wait_for_a_role_ignores_clusters_that_it_does_not_select(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox, skip_delays=False)
    fleet.allow_everything()
    fleet.cluster("prod")
    fleet.role("api", clusters="prod", pod_identity="pay/api")
    fleet.settle()
    fleet.sandbox.aws.create_seconds = 3000
    fleet.cluster("dev")
    assert fleet.run("wait", "--role", "api", "--timeout", "20").code == 0
    assert fleet.describe("dev")["status"] == "CREATING"


def test_wait_for_a_role_follows_retags_whose_events_are_lost(fleet):
    fleet.allow_everything()
    fleet.cluster("blue", env="prod")
    fleet.cluster("green", env="next")
    fleet.role("api", clusters="env=prod", pod_identity="pay/api")
    fleet.settle()
    fleet.sandbox.drop_events = 1.0
    fleet.retag("blue", env="old")
    fleet.retag("green", env="prod")
    assert fleet.run("wait", "--role", "api").code == 0
    assert (fleet.associations("blue"), fleet.associations("green")) == ({}, {"pay/api": "api"})


def test_status_says_when_it_knows_no_such_cluster(fleet):
    assert "knows no cluster prdo" in fleet.run("status", "--cluster", "prdo").err
