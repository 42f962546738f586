"""The steps of "Remove the access" in docs/deployment.md leave nothing that eksid gave."""

import re
import shlex

from tests.support.fleet import OPEN_GUARDRAIL, mapping
from tests.support.paths import ROOT
from tests.support.waiting import while_waiting

PAGE = ROOT / "docs/deployment.md"
IN_PLACE = {"active", "pending", "held", "blocked"}


def steps():
    """Returns the commands of each numbered step."""
    section = PAGE.read_text().partition("### Remove the access\n")[2].partition("\n#")[0]
    numbered = re.findall(r"(?m)^\d\. .*(?:\n +.*)*", section)
    return [re.findall(r"`((?:eksid|aws) [^`]+)`", step) for step in numbered]


def run(fleet, command):
    """Runs a command as a user would: once for each value of its placeholder, agreeing to all."""
    values = {
        "ID": lambda: [it["id"] for it in fleet.run("grant", "--list", "--json").json["grants"]],
        "NAME": lambda: [it["name"] for it in fleet.run("files", "--json").json["files"]],
        "HOLD": lambda: {row["hold"] for row in fleet.rows() if row["hold"]},
        "ARN": lambda: [
            fleet.describe(it["name"])["arn"] for it in fleet.run("status", "--json").json["frozen"]
        ],
    }
    placeholder = next((word for word in command.split() if word in values), None)
    for value in values[placeholder]() if placeholder else [None]:
        program, *words = (value if it == placeholder else it for it in shlex.split(command))
        if program == "aws":
            assert words[:2] == ["eks", "untag-resource"]
            fleet.eks().untag_resource(resourceArn=words[3], tagKeys=words[5:])
        else:
            ran = fleet.run(*words)
            assert ran.code in (0, 3), ran.err
        fleet.settle()


def test_the_documented_steps_remove_all_that_eksid_gave(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: True)
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    clusters = ("prod", "frozen")
    for name in clusters:
        fleet.cluster(name)
    for name in ("admin", "on-call", "legacy"):
        fleet.role(name)
    fleet.role("api", clusters="all", pod_identity="pay/api", access="view")
    fleet.apply("guardrails", guardrails=[OPEN_GUARDRAIL])
    mappings = [mapping("admin", access=["cluster-admin"]), mapping("legacy", irsa=["pay/old"])]
    fleet.apply(mappings=mappings)
    before = fleet.table()
    fleet.role("orphan", clusters="all", access="view")
    fleet.settle()
    fleet.restore(before)
    grant = "grant --role on-call --clusters all --access cluster-admin --for 2h --reason outage"
    run(fleet, f"eksid {grant}")
    fleet.retag("frozen", **{"eksid/ignore": "true"})
    fleet.settle()

    def given():
        trust = fleet.iam.get_role(RoleName="legacy")["Role"]["AssumeRolePolicyDocument"]
        statements = [it for it in trust["Statement"] if it.get("Sid", "").startswith("eksid")]
        on_clusters = [of(name) for name in clusters for of in (fleet.entries, fleet.associations)]
        return [*on_clusters, fleet.providers(), statements]

    assert all(given())
    assert set(fleet.entries("frozen")) == {"admin", "api", "on-call", "orphan"}
    *first, last = steps()
    for command in (command for step in first for command in step):
        run(fleet, command)
    for _ in range(5):
        for command in last:
            run(fleet, command)
    assert IN_PLACE & {row["state"] for row in fleet.rows()} == set()
    assert list(filter(None, given())) == []
