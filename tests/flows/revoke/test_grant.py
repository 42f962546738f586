"""`grant`, and the runbook's procedures."""

import re
import shlex

import pytest
import time_machine

from tests.flows.organization.support import PAY, Organization
from tests.flows.revoke.support import break_files, published, revoke
from tests.support.fleet import in_minutes, mapping
from tests.support.paths import ROOT
from tests.unit.api.access.test_who import by_hand, refusing

RUNBOOK = ROOT / "docs/runbook.md"
SSO = "aws-reserved/sso.amazonaws.com/AWSReservedSSO_OnCall_0123456789abcdef"


def grant(fleet, *arguments):
    common = ("--clusters", "env=prod", "--for", "2h", "--reason", "Outage", "--yes", "--json")
    return fleet.run("grant", *arguments, *common)


def test_a_grant_says_why_and_ends_on_time_with_broken_files(prod):
    prod.role("ops")
    id = grant(prod, "--role", "ops", "--access", "view", "edit@pay").json["id"]
    prod.settle()
    assert prod.entries("prod")["ops"] == {"View", "Edit@pay"}
    assert {row["state"] for row in prod.rows(source=f"grant/{id}")} == {"active"}
    assert "Outage" in published(prod)[-1]["reason"]
    for command in (("history", "--role", "ops"), ("explain", "ops"), ("grant", "--list")):
        assert "Outage" in prod.run(*command).out
    assert f"grant/{id}" in prod.run("who").out
    assert prod.run("plan").code == 0
    break_files(prod)
    with time_machine.travel(in_minutes(120.1)):
        prod.sandbox.fire("ExpirySweep")
        prod.settle()
        assert prod.entries("prod") == {"api": {"View"}}
        assert prod.run("grant", "--list", "--json").json["grants"] == []


def test_a_grant_of_a_custom_policy_comes_and_goes_in_a_member_account(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.pay.cluster("prod", env="prod")
    org.pay.role("ops")
    org.hub.store(accounts="all", accessPolicies={"istio": {"clusterRole": "istio-admin"}})
    assert grant(org.hub, "--role", "ops", "--access", "istio@pay").json["accounts"] == [PAY]
    org.hub.settle()
    assert org.pay.entries("prod") == {"ops": {"group:eksid:istio:pay"}}
    with time_machine.travel(in_minutes(120.1)):
        org.sandbox.fire("ExpirySweep")
        org.hub.settle()
        assert org.pay.entries("prod") == {}


def test_a_grant_takes_a_service_account_from_a_tag_until_it_ends_but_not_from_a_file(prod):
    prod.role("debug")
    prod.role("filed")
    prod.store("pods", mappings=[mapping("filed", podIdentity="pay/db")])
    prod.settle()
    asked = ("--role", "debug", "--pod-identity", "pay/api", "pay/db")
    (warning,) = grant(prod, *asked, "--dry-run").json["warnings"]
    assert "takes pay/api from role/api on prod" in warning
    ran = grant(prod, *asked, "--wait")
    assert (ran.code, ran.json["pod_identity"]) == (3, ["pay/api", "pay/db"])
    (lost,) = ran.json["obstacles"]
    assert (lost["subject"], lost["code"]) == ("pay/db", "outranked")
    assert "a file beats an administrator's grant" in lost["reason"]
    assert prod.associations("prod") == {"pay/api": "debug", "pay/db": "filed"}
    with time_machine.travel(in_minutes(121)):
        prod.sandbox.fire("ExpirySweep")
        prod.settle()
        assert prod.associations("prod") == {"pay/api": "api", "pay/db": "filed"}


def test_a_revoked_or_missing_principal_is_refused(prod):
    revoke(prod)
    for role, said in (("API", "was revoked"), ("nobody", "has the role")):
        ran = grant(prod, "--role", role, "--access", "view")
        assert (ran.code, said in ran.err) == (2, True)


def beside_a_hand_made_entry(fleet):
    by_hand(fleet, fleet.arn("ops"), "View")


def frozen(fleet):
    fleet.retag("prod", **{"eksid/ignore": "true"})


def in_report_mode(fleet):
    fleet.sandbox.update_stack({"Mode": "report"})


def without_access_entries(fleet):
    fleet.cluster("old", mode="CONFIG_MAP", env="prod")


@pytest.mark.parametrize("options", [(), ("--wait",)])
@pytest.mark.parametrize(
    "obstacle", [beside_a_hand_made_entry, frozen, in_report_mode, without_access_entries]
)
def test_a_grant_that_cannot_be_given_says_what_status_will(prod, obstacle, options):
    prod.role("ops")
    obstacle(prod)
    prod.settle()
    ran = grant(prod, "--role", "ops", "--access", "cluster-admin", *options)
    prod.settle()
    (said,), row = ran.json["obstacles"], ("cluster", "state", "code", "source")
    assert (ran.code, ran.json["granted"]) == (3, False)
    assert prod.rows(**{field: said[field] for field in row})


@pytest.mark.parametrize("options", [(), ("--wait",)])
def test_a_held_grant_says_so_and_comes_with_the_approval(prod, options):
    prod.role("ops")
    prod.restore([])
    prod.sweep()
    ran = grant(prod, "--role", "ops", "--access", "cluster-admin", *options)
    prod.settle()
    (said,) = ran.json["obstacles"]
    assert (ran.code, ran.json["granted"], said["state"]) == (3, False, "held")
    assert "ops" not in prod.entries("prod")
    assert prod.run("approve", said["hold"]).code == 0
    prod.settle()
    assert prod.entries("prod")["ops"] == {"ClusterAdmin"}


def test_the_preview_of_a_conflict_has_a_fix_that_gives_the_access(prod):
    by_hand(prod, prod.role("ops"), "View")
    order = ("--clusters", "prod", "--access", "cluster-admin", "--for", "1h", "--reason", "Down")
    preview = prod.run("grant", "--role", "ops", *order, "--dry-run")
    ran = prod.run("grant", "--role", "ops", *order, "--yes")
    assert (ran.code, "Granted" in ran.out, "Not in place on prod" in ran.out) == (3, False, True)
    prod.settle()
    prod.run_printed(" ".join(preview.out.split()), "--yes")
    assert prod.entries("prod")["ops"] == {"ClusterAdmin"}


def test_granted_is_said_only_of_access_that_was_seen(prod):
    prod.role(SSO)
    asked = grant(prod, "--role", "api", "--access", "edit@pay")
    assert (asked.code, asked.json["granted"], asked.json["obstacles"]) == (0, False, [])
    order = ("--clusters", "prod", "--access", "view", "--for", "1h", "--reason", "Down")
    ran = prod.run("grant", "--permission-set", "OnCall", *order, "--yes", "--wait")
    assert (ran.code, "Granted" in ran.out, prod.entries("prod")[SSO]) == (0, True, {"View"})
    assert "Everyone who has the permission set OnCall" in ran.out + ran.err


def test_a_preview_that_cannot_read_a_cluster_does_not_stop_the_grant(prod):
    prod.role("ops")
    with refusing(prod, "eks:DescribeCluster"):
        order = ("--clusters", "prod", "--access", "view", "--for", "1h", "--reason", "Down")
        ran = prod.run("grant", "--role", "ops", *order, "--yes")
    prod.settle()
    assert ("Could not read" in ran.out + ran.err, prod.entries("prod")["ops"]) == (True, {"View"})


def follow(fleet, heading):
    """Runs each command under one of the runbook's headings, and yields its first two words."""
    section = RUNBOOK.read_text().partition(f"\n### {heading}\n")[2].partition("\n#")[0]
    id = ""
    for line in re.findall(r"(?m)^eksid (.+)$", section.replace("\\\n", " ")):
        words = shlex.split(line.replace("$id", id), comments=True)
        asks = words[0] in ("revoke", "reinstate", "grant") and "--list" not in words
        ran = fleet.run(*words, *["--yes"] * asks)
        assert ran.code == 0, (line, ran.out, ran.err)
        id = "".join(re.findall(r"--end (\w+)", ran.out)) or id
        fleet.settle()
        yield " ".join(words[:2])


def test_the_runbook_contains_a_leaked_role(prod):
    has = {step: bool(prod.entries("prod")) for step in follow(prod, "A leaked role")}
    assert (has["revoke role/api"], has["reinstate role/api"]) == (False, True)


def test_the_runbook_sees_a_leaver_out(prod):
    leaver = prod.iam.create_user(UserName="leaver")["User"]["Arn"]
    prod.eks().create_access_entry(clusterName="prod", principalArn=leaver)
    prod.settle()
    assert list(follow(prod, "A leaver"))
    assert prod.entries("prod") == {"api": {"View"}}


def test_the_runbook_gives_break_glass_access(prod):
    prod.role(SSO)
    prod.settle()
    has = {step: prod.entries("prod").get(SSO) for step in follow(prod, "Break-glass access")}
    assert (has["grant --permission-set"], has["grant --end"]) == ({"ClusterAdmin"}, None)
