"""`grant` says that access is there, or gone, only when it is."""

import pytest

from eksid_core.controller import passes
from tests.flows.commands.test_teams import PREVIEWS, Caller
from tests.support.fleet import mapping
from tests.support.requests import request
from tests.support.waiting import age_associations, while_waiting

POD, ROLE = "pay-pr-1/api", "apps/pay/api"
ASK = ("--role", "api", "--clusters", "dev", "--pod-identity", POD, "--for", "1h", "--reason", "PR")


@pytest.fixture
def team(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    age_associations(monkeypatch)
    fleet.cluster("dev", env="dev")
    fleet.role(ROLE)
    fleet.role("ci/pay/other")
    fleet.store(guardrails=[PREVIEWS])
    return Caller(fleet, monkeypatch, fleet.sandbox.outputs["RequesterPolicyArn"])


@pytest.fixture(params=["team", "administrator"])
def either(request, fleet, team):
    return team if request.param == "team" else fleet


def given(fleet, caller):
    source = caller.run("grant", *ASK, "--yes", "--json").json["source"]
    fleet.settle()
    return source


def end(caller, source):
    ran = caller.run("grant", "--end", source, "--yes", "--wait", "--json")
    return ran.code, ran.json["gone"], [(r["source"], r["state"]) for r in ran.json["remaining"]]


def damage(fleet, sort_key):
    (item,) = [item for item in fleet.table() if item["sk"]["S"] == sort_key]
    table = fleet.sandbox.outputs["TableName"]
    fleet.sandbox.client("dynamodb").put_item(TableName=table, Item=item | {"body": {"S": "{"}})


def test_an_end_is_not_called_gone_while_anything_gives_the_access(fleet, team):
    other = request("other", "api", clusters="dev", pod_identity=[POD])
    assert end(team, given(fleet, team)) == (3, False, [(other, "active")])
    with fleet.failing("eks:DeletePodIdentityAssociation"):
        assert end(fleet, other) == (3, False, [(other, "blocked")])
    assert fleet.associations("dev") == {POD: ROLE}


def test_an_end_is_seen_through_though_the_stream_lags(fleet, either, monkeypatch):
    fleet.store("db", mappings=[mapping("api", podIdentity=["pay-pr-1/db"])])
    source = given(fleet, either)
    monkeypatch.setattr("eksid_core.controller.routing.overridden", lambda *_: None)
    monkeypatch.setattr("eksid_core.controller.routing.Router.request_changed", lambda *_: None)
    assert end(either, source) == (0, True, [])
    assert fleet.associations("dev") == {"pay-pr-1/db": ROLE}


def test_an_end_is_not_called_gone_if_its_record_is_damaged(fleet, team):
    source = given(fleet, team)
    damage(fleet, f"association#{POD}")
    assert end(team, source) == (3, False, [("stack", "blocked")])


def test_a_stack_that_only_reports_neither_grants_nor_removes(fleet, team):
    source = given(fleet, team)
    fleet.sandbox.update_stack({"Mode": "report"})
    ran = team.ask("--yes", "--wait", "--json", namespace="pay-pr-2")
    assert (ran.code, ran.json["granted"]) == (3, False)
    assert (end(team, source)[:2], fleet.associations("dev")) == ((3, False), {POD: ROLE})


def test_a_team_is_told_that_someone_elses_association_outlasts_its_request(fleet, team):
    fleet.eks().create_pod_identity_association(
        clusterName="dev", namespace="pay-pr-1", serviceAccount="api", roleArn=fleet.arn(ROLE)
    )
    ran = team.ask("--yes", "--wait", "--json")
    assert (ran.code, "does not end with it" in ran.err) == (0, True)
    assert end(team, ran.json["id"]) == (3, False, [(ran.json["source"], "external")])


def test_one_that_cannot_be_read_is_not_said_to_be_absent(fleet, either, minutes_pass):
    source = given(fleet, either)
    damage(fleet, source)
    minutes_pass(6)
    for caller in {either, fleet}:
        for options in (["--list"], ["--end", source.partition("/")[2], "--yes"]):
            ran = caller.run("grant", *options)
            assert (ran.code, ran.out, "is damaged" in ran.err) == (1, "", True), ran


def test_a_deleted_callers_request_is_not_in_force_and_stops_no_deployment(fleet, team):
    request("other", "api", clusters="dev", pod_identity=["pay-pr-2/api"])
    source = given(fleet, team)
    fleet.iam.delete_role(RoleName="other")
    fleet.settle()
    listed = fleet.run("grant", "--list", "--json").json["grants"]
    assert ([each["source"] for each in listed], fleet.associations("dev")) == (
        [source],
        {POD: ROLE},
    )
    assert (fleet.run("status").code, fleet.run("wait", "--role", "api").code) == (0, 0)


def test_an_end_is_not_called_gone_while_a_pass_is_about_to_give_it(fleet, either, monkeypatch):
    fleet.store("db", mappings=[mapping("api", clusters="env=prod", podIdentity=["pay/db"])])
    source, ran = either.run("grant", *ASK, "--yes", "--json").json["source"], []
    record_plan = passes.record_plan

    def end_first(context, plan):
        if not ran and source in str(plan):
            ran.append(either.run("grant", "--end", source, "--yes", "--wait", "--timeout", "1"))
        return record_plan(context, plan)

    monkeypatch.setattr(passes, "record_plan", end_first)
    fleet.settle()
    assert (ran[0].code, "was not seen to go" in ran[0].err) == (1, True), ran
    assert fleet.associations("dev") == {}
