"""Once `revoke` has returned, nothing grants the principal again."""

import json
import threading
from dataclasses import replace

import pytest

from eksid.api import Failed, Installation
from eksid.api.connection import connect
from eksid.api.revoke import revocations
from eksid_core.model.revocations import parse_target
from eksid_core.planning.trust.statements import irsa_statement
from tests.flows.organization.support import PAY, WEB, Organization
from tests.flows.revoke.support import break_files, left, published, revoke
from tests.support.fleet import ACCOUNT, mapping
from tests.support.waiting import while_waiting


def nothing_on(fleet, cluster="prod"):
    return (fleet.entries(cluster), fleet.associations(cluster)) == ({}, {})


def test_every_report_knows_a_revocation_until_it_is_lifted(prod, monkeypatch):
    policy = prod.sandbox.outputs["AdministratorPolicyArn"]
    for name, value in prod.sandbox.credentials(policy).items():
        monkeypatch.setenv(name, value)
    ran = revoke(prod)
    assert (ran.code, left(ran), nothing_on(prod)) == (0, {"prod": {"pods"}}, True)
    assert {each["subject"] for each in ran.json["clusters"][0]["gone"]} == {"view", "pay/api"}
    assert "AWSRevokeOlderSessions" in ran.json["sessions"][0]["command"]
    assert {(row["state"], row["code"]) for row in prod.rows()} == {("denied", "revoked")}
    assert {a["code"] for a in prod.run("explain", "api", "--json").json["answers"]} == {"revoked"}
    assert "Leaked" in prod.run("plan").out
    lines = prod.run("history", "--role", prod.arn("api"), "--json").json["history"]
    assert {e["action"] for e in lines if "Leaked" in e["detail"]} >= {"ordered", "revoked"}
    assert "Leaked" in published(prod)[-1]["reason"]
    assert prod.metric("Denied") == []
    assert "Leaked" in prod.run("revoke", "--list").out

    assert prod.run("reinstate", "role/api", "--yes").code == 2
    assert prod.run_printed(prod.rows()[0]["reason"], "--yes").code == 0
    assert prod.entries("prod") == {"api": {"View"}}
    assert prod.run("revoke", "--list", "--json").json == {"revocations": [], "failures": []}


def test_it_does_not_return_while_an_earlier_pass_is_still_granting(prod, monkeypatch):
    creating, go_on = threading.Event(), threading.Event()

    def stall(call, proceed):
        if call.action == "eks:CreatePodIdentityAssociation":
            creating.set()
            go_on.wait(30)
        return proceed()

    prod.role("late", clusters="all", pod_identity="pay/late")
    prod.sandbox.aws.middleware.append(stall)
    stack = threading.Thread(target=prod.settle)
    stack.start()
    assert creating.wait(30)

    def sleep(_):
        go_on.set()
        stack.join(30)

    monkeypatch.setattr("eksid_core.adapters.retries.sleep", sleep)
    ran = revoke(prod, "late")
    assert (ran.code, go_on.is_set()) == (0, True)
    assert prod.associations("prod") == {"pay/api": "api"}
    assert [each["subject"] for each in ran.json["clusters"][0]["gone"]] == ["pay/late"]


def test_no_late_read_new_cluster_group_apply_or_rollback_grants_it(prod):
    prod.iam.create_user(UserName="api")
    prod.iam.create_group(GroupName="devs")
    devs = {"name": "devs", "iamGroup": "devs", "clusters": "all", "access": ["view"]}
    prod.store(mappings=[devs, mapping("api", groups=["ops"])])
    with prod.events_lost():  # so the table's reading of the role is stale
        prod.tag("api", access="view edit@pay")
    assert len(revoke(prod).json["matches"]) == 2
    prod.writes()
    prod.cluster("new")
    prod.iam.add_user_to_group(GroupName="devs", UserName="api")
    prod.apply(mappings=[devs, mapping("api", access=["cluster-admin"])])
    assert prod.run("rollback", "--yes").code == 0
    prod.sweep()
    assert (prod.writes(), nothing_on(prod), nothing_on(prod, "new")) == ({}, True, True)


def test_broken_files_and_a_freeze_do_not_stop_it(prod):
    prod.retag("prod", **{"eksid/ignore": "true"})
    prod.settle()
    break_files(prod)
    assert (revoke(prod).code, nothing_on(prod)) == (0, True)


def test_it_is_stored_even_if_no_read_answers(prod, monkeypatch):
    answer = threading.Event()
    monkeypatch.setattr("eksid.api.revoke.matches.LONGEST_LOOK", 0.1)
    monkeypatch.setattr("eksid.api.revoke.matches._in_table", lambda *_: answer.wait(30))
    ran = revoke(prod)
    answer.set()
    assert ("more matches" in ran.json["warnings"][0], nothing_on(prod)) == (True, True)


def test_it_warns_of_the_last_administrator_and_lists_what_is_left(prod):
    prod.cluster("old", mode="API_AND_CONFIG_MAP")
    provider = f"arn:aws:iam::{prod.account}:oidc-provider/{prod.issuer('old')[8:]}"
    trust = json.dumps({"Statement": [irsa_statement(provider, ["ci/job"])]})
    ops = prod.role("ops", trust, clusters="prod", access="cluster-admin")
    prod.eks().create_access_entry(clusterName="old", principalArn=ops)
    prod.settle()
    preview = prod.run("revoke", "ops", "--reason", "Leaked", "--dry-run").out
    assert "is the last administrator" in preview
    assert "aws eks create-access-entry" in preview
    assert "ops" in prod.entries("prod")

    ran = revoke(prod, "ops")
    assert (ran.code, "ops" in prod.entries("prod")) == (3, False)
    assert left(ran) == {"prod": set(), "old": {"foreign", "aws-auth", "irsa-trust"}}
    assert prod.run("who", "--role", "ops", "--json").json["access"][0]["code"] == "revoked"

    ran = revoke(prod, "ops", "--foreign")
    assert (left(ran), "ops" in prod.entries("old")) == ({"old": {"aws-auth", "irsa-trust"}}, False)
    assert [each["subject"] for each in ran.json["clusters"][0]["gone"]] == [ops]


def test_its_trust_statements_go(prod):
    prod.sandbox.update_stack({"ManageTrustPolicies": "true"})
    prod.store(mappings=[mapping("api", irsa=["pay/job"])])

    def trusted():
        return "pay:job" in str(prod.iam.get_role(RoleName="api")["Role"])

    assert trusted()
    assert (revoke(prod).code, trusted()) == (0, False)


def test_stale_reads_of_iam_neither_hide_its_trust_statements_nor_bring_them_back(prod):
    prod.sandbox.update_stack({"ManageTrustPolicies": "true"})
    prod.cluster("other")
    prod.store(mappings=[mapping("api", irsa=["pay/job"])])
    prod.sandbox.aws.iam_lag_seconds = 8  # every read misses the writes before it
    prod.run("apply", prod.file(mappings=[mapping("api", irsa=["pay/job", "pay/new"])]), "--yes")
    prod.writes()
    prod.sandbox.run_ready()
    assert "iam:UpdateAssumeRolePolicy" in prod.writes()
    ran = revoke(prod)
    prod.writes()
    prod.settle(), prod.sweep()
    assert (ran.code, prod.writes()) == (0, {})
    assert "pay:" not in str(prod.iam.get_role(RoleName="api")["Role"])


def test_a_removal_that_aws_refuses_fails_the_command(prod):
    with prod.failing("eks:DeleteAccessEntry"):
        ran = revoke(prod)
    assert (ran.code, left(ran)) == (1, {"prod": {"pods", "not-removed"}})


def test_an_unreachable_account_is_listed_and_dealt_with_when_it_returns(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.populate(org.pay, org.web)
    assert not nothing_on(org.web), (org.hub.rows(), org.sandbox.logs)
    while_waiting(monkeypatch, org.sandbox)
    for region in org.regions:
        org.sandbox.delete_spoke(WEB, region)
    ran = revoke(org.hub)
    unreached = [c["account"] for c in ran.json["clusters"] if c["still_works"]]
    assert (ran.code, unreached) == (1, [WEB])
    assert [each["principal"].split(":")[4] for each in ran.json["matches"]] == [PAY, WEB]
    assert (nothing_on(org.pay), nothing_on(org.web)) == (True, False)
    org.sandbox.denied.clear()
    org.deploy(WEB)
    org.hub.sweep()
    assert nothing_on(org.web)


def test_bad_input_changes_nothing(fleet):
    before = fleet.table()
    give = "grant --role api --clusters all --access view --reason x"
    for command, said in {
        "revoke * --reason x": "pattern",
        "revoke api": "--reason",
        "revoke api --reason \t": "--reason",
        "revoke api --list": "--list",
        "revoke": "Name a principal",
        "reinstate api": "not revoked",
        f"{give} --for 2": "unit",
        f"{give} --for 169h": "at most 7 days",
        f"{give} --for 2h --user x": "one of",
        f"{give} --for 2h --role *": "is not a role. Name one, with no *",
        f"{give} --for 2h --reason \t": "--reason",
        f"{give} --for 2h": "No EKS cluster",
        "grant --end 123": "No grant",
    }.items():
        ran = fleet.run(*command.split(" "), "--yes")
        assert (ran.code, said in ran.err) == (2, True), command
    assert fleet.table() == before


def test_a_stack_that_would_ignore_it_is_refused(fleet):
    connection = connect("eksid")
    with pytest.raises(Failed, match="Upgrade the stack"):
        revocations.plan(replace(connection, outputs={}), parse_target("api"))
    assert Installation().revocations().revocations == []


def test_each_command_names_its_cluster_and_they_come_in_the_order_to_run_them(prod):
    prod.cluster("old", mode="API_AND_CONFIG_MAP")
    prod.settle()
    out = prod.run("revoke", "api", "--reason", "Leaked", "--yes").out
    sessions, *rest = [line.split()[1:] for line in out.splitlines() if line.split()[:1] == ["$"]]
    old = prod.describe("old")["arn"]
    assert sessions[:3] == ["aws", "iam", "put-role-policy"]
    edit, *restarts = rest
    assert (edit[1], edit[2], edit[5]) == ("--context", old, "edit")
    assert [(words[1:3], words[words.index("--cluster") + 1]) for words in restarts] == [
        (["pods", "--restart"], f"{ACCOUNT}/us-east-1/{name}") for name in ("old", "prod")
    ]
