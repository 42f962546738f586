"""`eksid review` in the sandbox."""

import csv
import io
import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws.iam.directory import backend
from eksid_core.planning.trust.statements import irsa_statement
from tests.support.fleet import arn, mapping
from tests.unit.api.access.test_who import by_hand, refusing

SHELL = {"shell": {"rules": [{"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["create"]}]}}


@pytest.fixture
def prod(fleet):
    fleet.cluster("prod")
    fleet.cluster("old", mode="API_AND_CONFIG_MAP")
    fleet.role("api")
    fleet.role("dev")
    asks = [mapping("api", podIdentity=["pay/api"]), mapping("dev", access=["shell@pay"])]
    fleet.store(accessPolicies=SHELL, mappings=asks)
    return fleet


def found(ran):
    return {each["code"]: each for each in ran.json["findings"]}


def test_a_review_reads_no_more_of_eks_than_who_and_lists_iam_once(prod):
    by_hand(prod, prod.role("legacy"), "ClusterAdmin")
    legacy = next(r for r in backend(ACCOUNT, "aws").roles.values() if r.name == "legacy")
    legacy.create_date = legacy.last_used = datetime.now(UTC) - timedelta(days=100)
    calls = Counter()

    def count(call, proceed):
        calls[call.action] += 1
        return proceed()

    prod.sandbox.aws.middleware.append(count)
    prod.run("who")
    for_who = Counter(calls)
    calls.clear()
    ran = prod.run("review", "--json")
    prod.sandbox.aws.middleware.remove(count)

    assert {a: n for a, n in calls.items() if a.startswith(("eks", "iam"))} == {
        "iam:GetAccountAuthorizationDetails": 1,
        **{a: n for a, n in for_who.items() if a.startswith("eks")},
    }
    assert (ran.code, ran.err) == (0, "")
    assert [(f["code"], f["severity"], f["principals"]) for f in ran.json["findings"]] == [
        ("administrator", "high", [arn("legacy")]),
        ("aws-auth", "medium", []),
        ("indirect-path", "medium", [arn("dev")]),
        ("indirect-path", "low", [arn("legacy")]),
        ("pod-trust-too-wide", "low", [arn("api")]),
        ("unused-role", "low", [arn("legacy")]),
    ]
    ran = prod.run("review", "--json", "--unused-days", 101)
    assert (ran.json["unused_days"], "unused-role" in found(ran)) == (101, False)


def test_fail_on_sets_the_exit_code_and_the_text_draws_the_path(prod):
    assert [prod.run("review", "--fail-on", each).code for each in ("high", "MEDIUM")] == [0, 3]
    out = prod.run("review", "--role", "api").out
    assert f"path  shell@pay on old, prod -> pay/api -> {arn('api')}" in out
    assert out.endswith("3 findings on 2 clusters: 2 medium, 1 low.\n")


@pytest.mark.parametrize(
    "action", ["eks:ListClusters", "eks:ListAccessEntries", "iam:GetAccountAuthorizationDetails"]
)
def test_what_cannot_be_read_is_the_first_finding_and_fails_the_review(prod, action):
    with refusing(prod, action):
        ran = prod.run("review", "--json", "--fail-on", "high", "--role", "api")
    first = ran.json["findings"][0]
    assert (ran.code, first["code"], first["severity"]) == (1, "not-read", "high")
    assert "Injected by the test." in first["evidence"][0]
    assert "Could not read" in ran.err


def test_a_revoked_roles_own_irsa_trust_fails_the_check_and_a_group_can_be_named(prod):
    provider = arn(prod.issuer("prod").removeprefix("https://"), "oidc-provider")
    prod.role("plain", json.dumps({"Statement": [irsa_statement(provider, ["x/y"])]}))
    prod.run("revoke", "plain", "--yes", "--reason", "Leaked", "--timeout", 0)
    prod.iam.create_group(GroupName="admins")
    prod.iam.create_user(UserName="ann")
    prod.iam.add_user_to_group(GroupName="admins", UserName="ann")
    ask = {"name": "m", "iamGroup": "admins", "clusters": "all", "access": ["cluster-admin"]}
    prod.store("people", mappings=[ask])
    ran = prod.run("review", "--json", "--fail-on", "high")
    assert (ran.code, found(ran)["revoked-access"]["principals"]) == (3, [arn("plain")])
    ran = prod.run("review", "--json", "--principal", "admins")
    assert found(ran)["administrator"]["principals"] == [arn("ann", "user")]


def test_users_text_stays_text_in_csv(prod):
    by_hand(prod, prod.role("odd"), kubernetesGroups=['=cmd|"x",y'])
    rows = list(csv.DictReader(io.StringIO(prod.run("review", "--csv", "--role", "odd").out)))
    (row,) = [each for each in rows if each["code"] == "rbac-decides"]
    assert (row["principals"], row["reaches"], row["certain"]) == (arn("odd"), arn("api"), "False")
    assert row["path"].startswith('group =cmd|"x",y on ')
    assert not [cell for each in rows for cell in each.values() if cell.startswith("=")]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ("--unused-days 0", "Give 1 to 400"),
        ("--unused-days 401", "Give 1 to 400"),
        ("--csv --json", "Choose one"),
        ("--cluster x", "knows no cluster x"),
        ("--principal x", "Nothing matches"),
    ],
)
def test_wrong_input_prints_no_review(fleet, wrong, said):
    ran = fleet.run("review", *wrong.split())
    assert (ran.code, ran.out) == (2, "")
    assert said in ran.err


def test_aws_policies_that_reach_a_service_account_have_a_path(prod):
    expected = {  # whether the path is certain, if there is one
        "AmazonEKSLoadBalancingClusterPolicy": True,
        "AWSBackupFullAccessPolicyForRestore": True,
        "AWSBackupFullAccessPolicyForBackup": False,
        "AmazonEKSSecretAdminPolicy": False,
        "AmazonEKSArgoCDPolicy": False,
        "AmazonEKSACKPolicy": False,
        "AmazonEKSKROPolicy": False,
        "AmazonEKSArgoCDClusterPolicy": None,
        "AmazonEKSSecretReaderPolicy": None,
    }
    for name in expected:
        entry = {"clusterName": "prod", "principalArn": prod.role(name)}
        prod.eks().create_access_entry(**entry)
        policy = f"arn:aws:eks::aws:cluster-access-policy/{name}"
        prod.eks().associate_access_policy(
            **entry, policyArn=policy, accessScope={"type": "cluster"}
        )
    ran = prod.run("review", "--json")
    paths = [each for each in ran.json["findings"] if each["code"] == "indirect-path"]
    certain = {who: each["certain"] for each in paths for who in each["principals"]}
    assert {name: certain.get(arn(name)) for name in expected} == expected
    assert "does not know" not in ran.out
