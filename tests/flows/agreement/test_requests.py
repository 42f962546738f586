"""What each command says of one request, as it is allowed, denied, outranked and ended."""

import csv
import io
import json

import pytest

from tests.support.fleet import arn, mapping
from tests.support.requests import request, requester
from tests.support.waiting import while_waiting

PREVIEWS = {
    "name": "previews",
    "description": "One for each pull request.",
    "roles": ["apps/{team}/*"],
    "clusters": "all",
    "namespaces": ["{team}-pr-*"],
    "podIdentity": True,
    "maxDuration": "3d",
    "requesters": ["role/ci/{team}/*"],
}
AGENT = [{"clusters": "all", "podIdentityAgent": True}]
CALLER, ROLE, POD = arn("ci/pay/deploy"), arn("apps/pay/api"), "pay-pr-1/api"


@pytest.fixture
def source(fleet, monkeypatch):
    """The source of a request in force."""
    while_waiting(monkeypatch, fleet.sandbox)
    fleet.cluster("dev")
    for name in ("ci/pay/deploy", "apps/pay/api"):
        fleet.role(name)
    fleet.store("agent", clusterSettings=AGENT)
    fleet.store(guardrails=[PREVIEWS])
    source = request("deploy", "api", pod_identity=[POD])
    fleet.settle()
    return source


def explained(fleet, *about):
    answers = fleet.run("explain", *(about or ["api"]), "--json").json["answers"]
    return answers[-1]


def test_each_command_names_the_caller_the_guardrail_and_the_end(fleet, source):
    row = fleet.row(source=source)
    links = {link["name"]: link["text"] for link in explained(fleet)["links"]}
    assert links["request"] == f"Asked for by {source}. Requested by {CALLER}: PR 1"
    assert links["guardrail"] == "Allowed by platform/previews. One for each pull request."
    assert row["expires"] in links["expiry"]
    for options, description in (((), PREVIEWS["description"]), (("--at", "0m"), None)):
        (access,) = fleet.run("who", "--json", *options).json["access"]
        (origin,) = access["grants"]
        fields = ("source", "requester", "guardrail", "expires", "description")
        assert [origin[name] for name in fields] == [
            *(source, CALLER, "platform/previews", row["expires"], description)
        ]
    (line,) = csv.DictReader(io.StringIO(fleet.run("who", "--csv").out))
    assert list(line.items())[-2] == ("requester", CALLER)
    for name in ("deploy", "api"):
        lines = fleet.run("history", "--principal", name, "--json").json["history"]
        assert [(e["action"], e["requester"]) for e in lines if e["source"] == source] == [
            ("ordered", CALLER),
            ("granted", CALLER),
        ]
    assert "1 request in force" in explained(fleet, "deploy")["notes"][0]


def test_a_plan_shows_the_requests_that_end_and_the_callers_that_gain(fleet, source):
    def planned(**changes):
        return fleet.run("plan", fleet.file(guardrails=[PREVIEWS | changes]), "--json").json

    for tighter in ({"maxDuration": "1h"}, {"requesters": ["role/ci/{team}/release-*"]}):
        plan = planned(**tighter)
        caused = [(row["source"], row["state"]) for row in plan["grants"] if row["caused"]]
        assert (caused, plan["gains"]) == ([(source, "denied")], [])
        assert any(source in text and "for good" in text for text in plan["warnings"])
        assert [(step["action"], step["removes"]) for step in plan["changes"]] == [("delete", True)]
    wider = planned(requesters=["role/ci/*"])
    assert ([gain["name"] for gain in wider["gains"]], wider["changes"]) == (["previews"], [])
    fleet.store(guardrails=[{k: v for k, v in PREVIEWS.items() if k != "requesters"}])
    again = planned()
    assert [len(again[each]) for each in ("gains", "changes")] == [1, 1]


def test_explain_says_why_it_is_denied_outranked_or_over(fleet, source):
    tighter = PREVIEWS | {"maxDuration": "1h"}
    fleet.store(guardrails=[tighter])
    denied = explained(fleet)
    assert (denied["broken"], denied["code"]) == ("guardrail", "outside-guardrail")
    offered = json.loads(denied["fix"].partition("apply it: ")[2])
    fleet.store(guardrails=[tighter, offered])
    assert fleet.associations("dev") == {POD: "apps/pay/api"}

    fleet.role("owner")
    fleet.store(guardrails=[PREVIEWS], mappings=[mapping("owner", podIdentity=[POD])])
    assert (explained(fleet)["broken"], explained(fleet)["code"]) == ("conflict", "outranked")

    fleet.store(guardrails=[PREVIEWS])
    requester("deploy").end(source)
    fleet.settle()
    for about in (["api"], ["--cluster", "dev", "--service-account", POD]):
        note = explained(fleet, *about)["notes"][0]
        assert note.startswith(f"{source}, by role/ci/pay/deploy for role/apps/pay/api, was ended")


@pytest.mark.parametrize("whom", ["deploy", "api"])
def test_revoke_lists_requests_by_and_for_the_principal(fleet, source, whom):
    def run(command, *options):
        ran = fleet.run(command, whom, *options, "--json")
        (listed,) = ran.json["requests"]
        assert (f"request/{listed['id']}", listed["caller"], listed["role"]) == (
            source,
            CALLER,
            ROLE,
        )
        return ran

    run("revoke", "--reason", "Leaked", "--dry-run")
    with fleet.failing("eks:DeletePodIdentityAssociation"):
        ran = run("revoke", "--reason", "Leaked", "--yes", "--timeout", 1)
        (access,) = fleet.run("who", "--json").json["access"]
    left = [each["kind"] for each in ran.json["clusters"][0]["still_works"]]
    assert (ran.code, left.count("not-removed"), access["code"]) == (1, 1, "revoked")
    ran = run("revoke", "--reason", "Leaked", "--yes")
    assert (ran.code, fleet.associations("dev")) == (0, {})
    assert ran.json["clusters"][0]["gone"][0]["subject"] == POD
    run("reinstate", "--yes")


def test_doctor_warns_of_a_caller_that_is_nearly_full(fleet, source, monkeypatch):
    def found():
        findings = fleet.run("doctor", "--json").json["findings"]
        return [(each["status"], each["code"]) for each in findings if each["check"] == "requests"]

    assert [status for status, _ in found()] == ["ok"]
    monkeypatch.setattr("eksid.api.operate.doctor.fleet._NEARLY_FULL", 1)
    assert found() == [("warning", "too-many-requests")]
