"""IRSA, and the trust statements that eksid checks or writes."""

import json
from unittest.mock import patch

import pytest

from eksid.sandbox.aws import AwsError
from eksid_core.kinds.role_driver import RoleDriver
from tests.support.fleet import OPEN_GUARDRAIL, arn, trusting

THEIRS = trusting("ec2.amazonaws.com", ["sts:AssumeRole"])
EDITING = OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}


@pytest.fixture
def editing(fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true", "PassableRoles": arn("apps/*")})
    fleet.store(guardrails=[EDITING])


def statements(fleet, role="api"):
    return fleet.iam.get_role(RoleName=role)["Role"]["AssumeRolePolicyDocument"]["Statement"]


def set_trust(fleet, *listed):
    document = json.dumps({"Version": "2012-10-17", "Statement": listed})
    fleet.iam.update_assume_role_policy(RoleName="api", PolicyDocument=document)


def trusted(fleet, role="api"):
    """The subjects that each issuer's statement names."""
    found = {}
    for each in statements(fleet, role):
        if issuer := each["Principal"].get("Federated", "").partition("oidc-provider/")[2]:
            tests = each["Condition"]["StringEquals"]
            assert tests[f"{issuer}:aud"] == "sts.amazonaws.com"
            found[f"https://{issuer}"] = tests[f"{issuer}:sub"]
    return found


def test_irsa_is_not_active_until_its_provider_exists(fleet, editing):
    fleet.cluster("prod")
    with fleet.failing("iam:CreateOpenIDConnectProvider", "AccessDenied"):
        fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api")
        fleet.settle()
        row = fleet.row(kind="irsa")
    assert trusted(fleet) == {fleet.issuer("prod"): "system:serviceaccount:pay:api"}
    assert (row["state"], row["code"]) == ("blocked", "aws-refused")
    assert row["reason"].startswith("It needs the OIDC provider.")
    fleet.sweep(deep=True)
    assert fleet.row(kind="irsa")["state"] == "active"


def test_a_statement_that_was_removed_by_hand_leaves_no_orphan(fleet, editing, minutes_pass):
    fleet.cluster("prod")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api")
    fleet.settle()
    fleet.sandbox.update_stack({"ManageTrustPolicies": "false"})
    fleet.untag("api", "irsa")
    set_trust(fleet, *json.loads(THEIRS)["Statement"])
    minutes_pass(6)
    fleet.sweep()
    assert fleet.rows(kind="irsa") == []
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.tag("api", irsa="pay/api")
    fleet.settle()
    assert fleet.row(kind="irsa")["state"] == "active"
    assert trusted(fleet) == {fleet.issuer("prod"): "system:serviceaccount:pay:api"}


def test_by_default_trust_is_only_checked_and_the_provider_is_made(fleet):
    fleet.cluster("prod")
    role = fleet.role("api", THEIRS, clusters="all", irsa="pay/api")
    fleet.store(guardrails=[EDITING])
    row = fleet.row(kind="irsa")
    assert (row["state"], row["annotation"]) == ("blocked", {"eks.amazonaws.com/role-arn": role})
    assert fleet.providers() == {fleet.issuer("prod")}
    assert list(fleet.writes()) == ["iam:CreateOpenIDConnectProvider"]

    statement = json.loads(row["reason"].partition("statement: ")[2])
    set_trust(fleet, statement)
    fleet.settle()
    assert fleet.row(kind="irsa")["state"] == "active"

    fleet.tag("api", irsa="pay/api pay")  # a typo takes nothing away
    fleet.sweep()
    assert fleet.providers() == {fleet.issuer("prod")}
    fleet.untag("api", "irsa")
    fleet.settle()
    assert fleet.providers() == set()
    assert statements(fleet) == [statement]


@pytest.mark.usefixtures("editing")
def test_our_statements_come_are_repaired_and_go_and_no_other_changes(fleet):
    fleet.cluster("prod")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api pay/worker")
    fleet.settle()
    both = ["system:serviceaccount:pay:api", "system:serviceaccount:pay:worker"]
    assert trusted(fleet) == {fleet.issuer("prod"): both}
    assert {row["state"] for row in fleet.rows()} == {"active"}
    fleet.writes()
    fleet.sweep(deep=True)
    assert fleet.writes() == {}

    theirs, ours = statements(fleet)
    added = theirs | {"Sid": "Added", "Principal": {"Service": "lambda.amazonaws.com"}}
    set_trust(fleet, theirs, {key: ours[key] for key in ours if key != "Condition"}, added)
    fleet.settle()
    assert statements(fleet) == [theirs, added, ours]

    fleet.untag("api", "irsa")
    fleet.settle()
    assert (statements(fleet), fleet.providers()) == ([theirs, added], set())


@pytest.mark.usefixtures("editing")
def test_trust_is_edited_only_within_passable_roles_and_where_the_guardrail_says(fleet):
    fleet.cluster("prod")
    fleet.role("admin", THEIRS, clusters="all", irsa="pay/admin")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api")
    fleet.settle()
    assert (len(trusted(fleet)), trusted(fleet, "admin")) == (1, {})
    assert "PassableRoles" in fleet.row(subject="pay/admin")["reason"]

    fleet.store(guardrails=[EDITING | {"editTrust": False}])
    assert trusted(fleet) == {}
    assert "editTrust" in fleet.row(subject="pay/api", state="blocked")["reason"]


@pytest.mark.usefixtures("editing")
def test_one_role_moves_from_irsa_to_a_narrowed_pod_identity_statement(fleet):
    for name in ("a", "b"):
        fleet.cluster(name)
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api", pod_identity="pay/api")
    fleet.settle()
    assert len(trusted(fleet)) == 2
    assert fleet.associations("a") == fleet.associations("b") == {"pay/api": "apps/api"}

    fleet.untag("api", "irsa")
    fleet.settle()
    _, ours = statements(fleet)
    assert ours["Condition"]["StringEquals"] == {
        "aws:RequestTag/kubernetes-namespace": "pay",
        "aws:RequestTag/kubernetes-service-account": "api",
    }
    fleet.untag("api", "pod_identity")
    fleet.settle()
    assert statements(fleet) == json.loads(THEIRS)["Statement"]


@pytest.mark.usefixtures("editing")
def test_a_trust_policy_that_would_overflow_is_blocked_before_the_write(fleet):
    for index in range(3):
        fleet.cluster(f"c{index}")
    fleet.role("apps/api", THEIRS)
    set_trust(fleet, statements(fleet)[0] | {"Sid": "x" * 1000})
    fleet.tag("api", clusters="all", irsa="pay/api")
    fleet.settle()
    blocked = fleet.rows(state="blocked")
    assert all(
        "quota is 2,048" in row["reason"] and "Pod Identity" in row["reason"] for row in blocked
    )
    assert 0 < len(blocked) == 3 - len(trusted(fleet))
    assert fleet.writes()["iam:UpdateAssumeRolePolicy"] == len(trusted(fleet))


@pytest.mark.usefixtures("editing")
def test_many_clusters_changing_at_once_lose_no_statement_to_stale_reads(fleet):
    fleet.sandbox.aws.quotas.trust_policy_characters = 16_000
    names = [f"c{index}" for index in range(6)]
    for name in names:
        fleet.cluster(name)
    fleet.role("apps/api", THEIRS)
    fleet.settle()
    fleet.tag("api", clusters="all", irsa="pay/api")
    fleet.sandbox.aws.iam_lag_seconds = 8  # every read misses the writes before it
    fleet.settle()
    assert set(trusted(fleet)) == {fleet.issuer(name) for name in names}

    fleet.retag("c0", **{"eksid/ignore": "true"})
    fleet.eks().delete_cluster(name="c1")
    fleet.settle()
    fleet.untag("api", "irsa")
    fleet.settle()
    assert set(trusted(fleet)) == fleet.providers() == {fleet.issuer("c0")}


@pytest.mark.usefixtures("editing")
def test_a_statement_that_the_role_has_already_is_external(fleet):
    fleet.cluster("prod")
    fleet.settle()
    issuer = fleet.issuer("prod").removeprefix("https://")
    tests = {f"{issuer}:sub": "system:serviceaccount:pay:api", f"{issuer}:aud": "sts.amazonaws.com"}
    statement = {
        "Effect": "Allow",
        "Principal": {"Federated": arn(issuer, "oidc-provider")},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {"StringEquals": tests},
    }
    fleet.role("apps/api", json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    fleet.store(mappings=[{"name": "m", "role": "api", "clusters": "all", "irsa": ["pay/api"]}])
    assert fleet.row(kind="irsa")["state"] == "external"
    fleet.store()
    assert statements(fleet) == [statement]


@pytest.mark.usefixtures("editing")
def test_an_association_is_blocked_while_its_trust_statement_does_not_fit(fleet):
    fleet.cluster("prod")
    fleet.role("apps/api", THEIRS)
    (theirs,) = statements(fleet)
    set_trust(fleet, theirs | {"Sid": "x" * 1800})
    fleet.tag("api", clusters="all", pod_identity="pay/api")
    fleet.settle()
    row = fleet.row(kind="pod-identity")
    assert (row["state"], "quota is 2,048" in row["reason"]) == ("blocked", True)
    fleet.sweep()
    assert fleet.row(kind="pod-identity")["state"] == "blocked"

    set_trust(fleet, theirs)
    fleet.settle()
    assert fleet.row(kind="pod-identity")["state"] == "active"
    assert fleet.associations("prod") == {"pay/api": "apps/api"}


@pytest.mark.usefixtures("editing")
def test_a_role_that_is_recreated_just_before_the_write_gets_no_trust(fleet):
    fleet.cluster("prod")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api")
    leased, recreated = RoleDriver.leased, []

    def recreating(driver, role):
        if not recreated:
            fleet.iam.delete_role(RoleName="api")
            recreated.append(fleet.role("apps/api", THEIRS))
        return leased(driver, role)

    with patch.object(RoleDriver, "leased", recreating):
        fleet.settle()
    assert recreated
    assert "iam:UpdateAssumeRolePolicy" not in fleet.writes()
    assert trusted(fleet) == {}


@pytest.mark.usefixtures("editing")
def test_deleted_principals_in_others_statements_hold_back_no_revocation(fleet):
    fleet.cluster("prod")
    old, kept = fleet.role("old"), fleet.role("kept")
    ann = fleet.iam.create_user(UserName="ann")["User"]["Arn"]
    allow = {"Effect": "Allow", "Action": "sts:AssumeRole"}
    fleet.role("apps/api", clusters="all", irsa="pay/api")
    set_trust(fleet, *(allow | {"Principal": {"AWS": each}} for each in ([old, kept], ann)))
    fleet.settle()
    fleet.iam.delete_role(RoleName="old")
    fleet.iam.delete_user(UserName="ann")
    with pytest.raises(fleet.iam.exceptions.MalformedPolicyDocumentException, match="AROA"):
        set_trust(fleet, *statements(fleet))
    fleet.writes()
    fleet.sweep(deep=True)
    assert fleet.writes() == {}

    fleet.untag("api", "clusters", "irsa")
    fleet.settle()
    assert statements(fleet) == [allow | {"Principal": {"AWS": kept}}]
    assert fleet.rows() == []


@pytest.mark.usefixtures("editing")
def test_an_old_statement_that_iam_now_refuses_is_reported_and_kept(fleet, minutes_pass):
    github = "token.actions.githubusercontent.com"
    unscoped = {
        "Effect": "Allow",
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Principal": {"Federated": arn(github, "oidc-provider")},
    }
    fleet.cluster("prod")
    fleet.role("apps/api", clusters="all", irsa="pay/api")
    fleet.settle()
    with patch("eksid.sandbox.aws.iam.trust_grammar.check"):  # as IAM was before that check
        set_trust(fleet, unscoped, *statements(fleet))
    fleet.settle()
    fleet.untag("api", "clusters", "irsa")
    fleet.settle()
    row = fleet.row(kind="irsa")
    assert (row["code"], f"{github}:sub" in row["reason"]) == ("not-revoked", True)
    minutes_pass(15)
    fleet.sweep()
    assert fleet.metric("NotRevoked")[-1] == 1
    assert statements(fleet)[0] == unscoped

    scoped = unscoped | {"Condition": {"StringLike": {f"{github}:sub": "repo:acme/*"}}}
    set_trust(fleet, scoped, statements(fleet)[-1])
    assert statements(fleet)[-1]["Sid"].startswith("eksid")
    fleet.sweep()
    assert (statements(fleet), fleet.rows()) == ([scoped], [])


def test_a_role_is_written_under_the_spelling_that_passable_roles_matches(fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true", "PassableRoles": arn("App-*")})
    fleet.cluster("prod")
    fleet.role("App-Api", THEIRS, clusters="all", irsa="pay/api")
    fleet.store(guardrails=[EDITING])
    assert list(trusted(fleet, "App-Api")) == [fleet.issuer("prod")]


@pytest.mark.usefixtures("editing")
def test_doctor_finds_our_statements_in_a_copied_or_restored_policy(fleet):
    def flagged():
        findings = fleet.run("doctor", "--json").json["findings"]
        found = [f for f in findings if (f["check"], f["status"]) == ("statements", "problem")]
        return [each["message"].split()[4] for each in found]

    fleet.cluster("prod")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api", pod_identity="pay/api")
    fleet.settle()
    saved = statements(fleet)
    assert (len(saved), flagged()) == (3, [])
    fleet.untag("api", "irsa", "pod_identity")
    fleet.settle()
    set_trust(fleet, *saved)
    fleet.role("apps/copy", json.dumps({"Version": "2012-10-17", "Statement": saved}))
    fleet.settle()
    assert flagged() == ["role/api", "role/copy"]
    set_trust(fleet, *(each | {"Sid": f"Mine{n}"} for n, each in enumerate(saved)))
    assert flagged() == ["role/copy"]


@pytest.mark.usefixtures("editing")
def test_one_clusters_write_brings_back_no_statement_from_a_restored_table(fleet, minutes_pass):
    fleet.cluster("old")
    fleet.cluster("new")
    fleet.role("apps/api", THEIRS, clusters="old", irsa="pay/api")
    fleet.settle()
    backup = fleet.table()
    fleet.tag("api", clusters="none")
    fleet.settle()
    fleet.retag("old", **{"eksid/ignore": "true"})
    fleet.settle()
    minutes_pass(10)
    fleet.restore(backup)
    fleet.tag("api", clusters="new")
    fleet.sweep(deep=True)
    assert trusted(fleet).keys() == {fleet.issuer("new")}


@pytest.mark.usefixtures("editing")
def test_a_frozen_cluster_keeps_a_statement_that_someone_has_edited(fleet, minutes_pass):
    fleet.cluster("frozen")
    fleet.cluster("prod")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api")
    fleet.settle()
    fleet.retag("frozen", **{"eksid/ignore": "true"})
    fleet.settle()
    minutes_pass(10)
    widened = json.dumps(statements(fleet)).replace("StringEquals", "StringLike")
    set_trust(fleet, *json.loads(widened))
    fleet.settle()
    assert trusted(fleet).keys() == {fleet.issuer("frozen"), fleet.issuer("prod")}


@pytest.mark.usefixtures("editing")
@pytest.mark.parametrize("lag", [0, 30])
def test_a_removal_whose_reply_is_lost_is_not_undone_by_another_cluster(fleet, lag):
    fleet.cluster("blue")
    fleet.cluster("green")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api")
    fleet.settle()
    written = []

    def lose_replies(call, proceed):
        response = proceed()
        if call.operation == "UpdateAssumeRolePolicy":
            written.append(call.params["PolicyDocument"].count("Federated"))
            raise AwsError("ServiceFailure", "Injected by the test.", 500)
        return response

    fleet.sandbox.aws.middleware.append(lose_replies)
    fleet.untag("api", "irsa")
    fleet.sandbox.aws.iam_lag_seconds = lag
    fleet.sandbox.run_ready()
    fleet.sandbox.aws.middleware.remove(lose_replies)
    assert (written[0], written[-1]) == (1, 0)
    fleet.settle()
    assert (trusted(fleet), fleet.rows(kind="irsa")) == ({}, [])


@pytest.mark.usefixtures("editing")
def test_a_refused_removal_that_is_called_off_changes_nothing(fleet):
    fleet.cluster("blue")
    fleet.cluster("green")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api")
    fleet.settle()
    with fleet.failing("iam:UpdateAssumeRolePolicy", "AccessDenied"):
        fleet.untag("api", "irsa")
        fleet.settle()
    fleet.writes()
    fleet.tag("api", irsa="pay/api")
    fleet.sweep(deep=True)
    assert (len(trusted(fleet)), fleet.writes()) == (2, {})


@pytest.mark.usefixtures("editing")
def test_a_provider_is_not_made_again_for_a_statement_that_is_going(fleet, minutes_pass):
    fleet.cluster("prod")
    fleet.role("apps/api", THEIRS, clusters="all", irsa="pay/api")
    fleet.settle()
    minutes_pass(6)
    (provider,) = fleet.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    with fleet.failing("iam:UpdateAssumeRolePolicy", "AccessDenied"):
        fleet.untag("api", "irsa")
        fleet.sweep()
        fleet.iam.delete_open_id_connect_provider(OpenIDConnectProviderArn=provider["Arn"])
        fleet.sweep(deep=True)
        assert (fleet.providers(), len(trusted(fleet))) == (set(), 1)
