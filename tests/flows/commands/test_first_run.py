"""`apply` and `files delete` start the work that their plans show, with no event and no sweep."""

import re
import shlex
from functools import partial

import yaml

from eksid.api.mappings import STARTER
from tests.external.deployed import readme
from tests.support.fleet import OPEN_GUARDRAIL

VIEW = {"name": "view", "role": "api", "clusters": "all", "access": ["view"]}


def test_the_readmes_first_run_grants_on_a_cluster_older_than_the_stack(fleet, monkeypatch):
    with fleet.events_lost():
        fleet.cluster("dev", env="dev")
        fleet.role("apps/example/api", clusters="env=dev", pod_identity="example/api")
    monkeypatch.chdir(fleet.folder)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: True)

    def follow(step, code=0):
        for line in step.splitlines():
            if mode := re.search(r"Mode=(\w+)", line):
                fleet.sandbox.update_stack({"Mode": mode[1]})
            elif line.startswith("eksid "):
                ran = fleet.run(*shlex.split(line)[1:])
                assert ran.code == code, (line, ran.out, ran.err)
                fleet.settle()

    _, deploy, apply, look, enforce, selftest = readme.steps()
    follow(deploy + apply)
    follow(look, code=3)
    assert [row["code"] for row in fleet.rows()] == ["report-mode"]
    assert fleet.associations("dev") == {}
    follow(enforce + selftest)
    assert fleet.associations("dev") == {"example/api": "apps/example/api"}
    assert "1 grant: 1 active." in fleet.run("status").out


def test_a_first_apply_is_the_cause_of_a_grant_on_a_cluster_older_than_the_stack(fleet):
    with fleet.events_lost():
        fleet.cluster("dev")
        fleet.role("api", clusters="all", pod_identity="example/api")
    fleet.apply(guardrails=[OPEN_GUARDRAIL])
    (granted,) = [h for h in fleet.run("history", "--json").json["history"] if h["rule"]]
    assert granted["cause"] == "apply platform"


def test_a_role_that_a_plan_showed_is_ready_for_its_first_cluster(fleet):
    with fleet.events_lost():
        fleet.role("api", clusters="all", access="view")
    fleet.apply(guardrails=[OPEN_GUARDRAIL])
    fleet.cluster("prod")
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"View"}}


def test_applying_an_unchanged_file_starts_what_its_plan_shows(fleet):
    fleet.cluster("prod")
    api = fleet.role("api", clusters="all", access="view")
    fleet.apply(guardrails=[OPEN_GUARDRAIL])
    changes = {
        "deleted entry": partial(
            fleet.eks().delete_access_entry, clusterName="prod", principalArn=api
        ),
        "tag": partial(fleet.tag, "api", access="edit@pay"),
        "cluster": partial(fleet.cluster, "new"),
        "untag": partial(fleet.untag, "api", "clusters", "access"),
    }
    for name, change in changes.items():
        with fleet.events_lost():
            change()
        assert fleet.run("plan", "--json").json["changes"], name
        assert "already applied" in fleet.apply(guardrails=[OPEN_GUARDRAIL]).out
        assert fleet.run("plan", "--json").json["changes"] == [], name


def test_deleting_a_file_starts_what_its_plan_shows(fleet):
    fleet.role("api")
    fleet.apply("kept", mappings=[VIEW])
    fleet.apply("spare")
    with fleet.events_lost():
        fleet.cluster("prod")
    assert "+ create access entry" in fleet.run("files", "delete", "spare", "--yes").out
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"View"}}


def test_status_says_that_no_cluster_matches_only_once_a_sweep_has_looked(fleet):
    assert "eksid sync" in fleet.run("status").err
    fleet.role("api", clusters="env=none", access="view")
    fleet.apply(clusterSettings=[{"clusters": "env=none", "oidcProvider": True}])
    assert ["eksid sync" in row["reason"] for row in fleet.rows()] == [True, True]
    fleet.sweep()
    assert [row["reason"] for row in fleet.rows()] == ["No cluster matches env=none."] * 2


def test_the_starter_serves_each_team_and_explains_a_path_that_is_none(fleet):
    fleet.cluster("dev", env="dev")
    fleet.role("apps/pay/api", clusters="all", pod_identity="pay/api web/api")
    fleet.role("apps/kube-system/spy", clusters="all", pod_identity="kube-system/aws-node")
    fleet.role("apps/*/star", clusters="all", pod_identity="web/star")
    fleet.store(**yaml.safe_load(STARTER))
    assert fleet.associations("dev") == {"pay/api": "apps/pay/api"}

    assert "reserved namespace" in fleet.run("explain", "spy").out
    assert "as a pattern" in fleet.run("explain", "star").out  # and offers no such guardrail
    tags = ("--tag", "eksid/clusters=all", "--tag", "eksid/pod-identity=web/site pay/site")
    planned = fleet.run("plan", "--role", "apps/web/site", *tags, "--json").json["grants"]
    denied = {row["subject"]: row["state"] == "denied" for row in planned}
    assert (denied["web/site"], denied["pay/site"]) == (False, True)
