import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import boto3
import pytest

from eksid.api.connection import connect

EKSID = Path(sys.executable).with_name("eksid")
VIEW = {"name": "view", "role": "api", "clusters": "all", "access": ["view"]}


def test_the_starter_file_is_valid_applies_and_is_never_overwritten(fleet):
    path = fleet.folder / "eksid.yaml"
    assert fleet.run("init", path).code == 0
    assert fleet.run("validate", path).code == 0
    assert fleet.run("apply", path, "--yes").code == 0
    path.write_text("mine")
    assert fleet.run("init", path).code == 2
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("tags", "problem"),
    [
        (["eksid/clusters=all", "eksid/access=view"], None),
        (["eksid/clusters=all", "eksid/acess=view"], "eksid/access"),
        (["eksid/clusters=all", "eksid/groups=a,b"], "IAM refuses ','"),
        (["eksid/access=view"], "eksid/clusters is missing"),
        (["team=pay"], "no key that starts with eksid/"),
    ],
)
def test_tags_are_validated_offline(fleet, tags, problem):
    ran = fleet.run("validate", "--json", *(f"--tag={tag}" for tag in tags))
    assert ran.code == (2 if problem else 0)
    assert [problem in each["message"] for each in ran.json["problems"]] == [True] * bool(problem)


def test_plan_shows_what_apply_then_does_and_writes_nothing_itself(fleet):
    fleet.cluster("a")
    fleet.cluster("b")
    fleet.role("api")
    fleet.settle()
    file = fleet.file(mappings=[VIEW])
    planned = fleet.run("plan", file)
    assert planned.code == 3
    assert "On a, b:\n  + create access entry role/api\n  + give view to role/api\n" in planned.out
    fleet.settle()
    assert fleet.entries("a") == {}

    fleet.apply(mappings=[VIEW])
    again = fleet.run("plan", file, "--json")
    assert (again.code, again.json["changes"]) == (0, [])


def test_plan_sees_tags_and_clusters_whose_events_were_lost(fleet):
    fleet.allow_everything()
    with fleet.events_lost():
        fleet.cluster("a")
        fleet.role("api", clusters="all", pod_identity="pay/api")
    (change,) = fleet.run("plan", "--json").json["changes"]
    assert (change["cluster"], change["resource"]) == ("a", "association#pay/api")

    assert fleet.run("sync").code == 0
    fleet.settle()
    assert fleet.associations("a") == {"pay/api": "api"}


def test_apply_stores_nothing_without_a_yes(fleet, monkeypatch):
    with Path(os.devnull).open() as nothing:
        monkeypatch.setattr("sys.stdin", nothing)
        ran = fleet.run("apply", fleet.file(mappings=[VIEW]))
    assert ran.code == 1
    assert "--yes" in ran.err
    assert connect("eksid").stack.store.files.current() == {}


def test_a_file_replaces_only_what_its_name_declared(fleet):
    fleet.cluster("a")
    fleet.role("api")
    fleet.store("one", mappings=[VIEW])
    fleet.store("two", mappings=[VIEW | {"access": ["edit"]}])
    fleet.store("one")
    assert fleet.entries("a") == {"api": {"Edit"}}


def test_a_file_for_another_account_is_refused(fleet):
    ran = fleet.run("apply", fleet.file(accounts=["999988887777"], mappings=[VIEW]), "--yes")
    assert ran.code == 2
    assert "999988887777" in ran.err


def test_a_request_that_reaches_no_cluster_has_a_row_with_every_field(fleet):
    fleet.role("api", clusters="env=none", access="view")
    fleet.sweep()
    ran = fleet.run("status", "--json")
    assert ran.code == 0
    assert ran.json["grants"] == [
        {
            "account": "123456789012",
            "region": None,
            "cluster": None,
            "kind": "access",
            "principal": "arn:aws:iam::123456789012:role/api",
            "subject": "view",
            "source": "tags",
            "state": "pending",
            "reason": "No cluster matches env=none.",
            "code": "no-match",
            "rule": None,
            "expires": None,
            "hold": None,
            "annotation": None,
            "via": None,
            "overdue": False,
            "stale": None,
            "ending_since": None,
        }
    ]


def test_status_exits_with_three_when_a_grant_needs_attention(fleet):
    fleet.cluster("a")
    fleet.role("api", clusters="all", access="view")
    fleet.settle()
    ran = fleet.run("status")
    assert ran.code == 3
    assert "denied   role/api: access view on a (tags)\n         No guardrail covers" in ran.out


@pytest.mark.parametrize("arguments", [("--stack", "x", "status"), ("status", "--stack", "x")])
def test_a_missing_stack_is_one_line(fleet, arguments):
    ran = fleet.run(*arguments)
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    assert "no stack named x in us-east-1" in ran.err


def test_the_demo_tells_its_story():
    told = subprocess.run([EKSID, "demo"], capture_output=True, text=True, check=True).stdout
    first, *_, last = told.split("EKS and IAM now have:")[1:]
    assert all(kind in first for kind in ("association", "access entry", "OIDC provider"))
    assert "No guardrail allows namespace kube-system" in told
    assert "association" not in last


def test_the_sandbox_command_serves_the_stack_to_any_client():
    command = [EKSID, "sandbox", "--port", "0", "--parameter", "Mode=report"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stdout if "AWS_ENDPOINT_URL=" in line)
            url = line.strip().partition("=")[2]
            settle = urllib.request.Request(f"{url}/_sandbox/settle", method="POST")
            assert urllib.request.urlopen(settle).status == 200
            stacks = boto3.client("cloudformation", endpoint_url=url).describe_stacks(
                StackName="eksid"
            )
        finally:
            server.terminate()
    assert {"ParameterKey": "Mode", "ParameterValue": "report"} in stacks["Stacks"][0]["Parameters"]
    assert server.returncode == 0
