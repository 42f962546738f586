"""Every way of naming a principal or a cluster gives the same answer in every command."""

import pytest

from tests.support.fleet import ACCOUNT, arn, mapping
from tests.support.waiting import while_waiting

ON_CALL = "aws-reserved/sso.amazonaws.com/AWSReservedSSO_OnCall_0123456789abcdef"
SESSION = f"arn:aws:sts::{ACCOUNT}:assumed-role/{{}}/ann@example.com"
ROLE = (
    *("Api", "API", " api ", "role/api", "apps/Api", "/apps/Api", "role/apps/Api"),
    *(arn("apps/Api"), arn("api"), SESSION.format("Api")),
)
SET = (
    *("OnCall", "oncall", "permission-set/ONCALL"),
    *(arn(ON_CALL), SESSION.format(ON_CALL.rpartition("/")[2])),
)
CLUSTER = (
    *("prod", "us-east-1/prod", f"{ACCOUNT}/us-east-1/prod"),
    f"arn:aws:eks:us-east-1:{ACCOUNT}:cluster/prod",
)
GRANT = ("grant", "--access", "edit", "--for", "1h", "--reason", "x", "--dry-run")


@pytest.fixture
def named(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    for name in ("prod", "dev"):
        fleet.cluster(name)
    for name in ("apps/Api", ON_CALL, "other"):
        fleet.role(name)
    fleet.eks().create_access_entry(clusterName="prod", principalArn=arn("apps/Api"))
    on_call = {"name": "on-call", "permissionSet": "OnCall", "clusters": "all", "access": ["view"]}
    api = mapping("Api", name="api", podIdentity=["pay/api"], access=["view"])
    fleet.store(mappings=[api, on_call, mapping("other", access=["view"])])
    return fleet


def same_answer(fleet, field, names, *command):
    """Returns the field's value, which must be the same for each name, and not empty."""
    answers = []
    for name in names:
        ran = fleet.run(*command, name, "--json")
        assert ran.out, (name, ran.err)
        # `explain` starts by saying whom a permission set stands for.
        found = [each for each in ran.json[field] if "members" not in str(each)]
        answers.append((ran.code, found))
        assert found, name
        assert answers[-1] == answers[0], name
    return answers[0][1]


READING = [
    ("grants", "status", "--principal"),
    ("grants", "wait", "--role"),
    ("history", "history", "--principal"),
    ("access", "who", "--principal"),
    ("findings", "review", "--principal"),
    ("answers", "explain"),
    ("resources", "release", "--dry-run", "--principal"),
]


def test_every_name_of_a_role_gives_the_same_answer(named):
    for field, *command in [
        *READING,
        ("resources", "adopt", "--dry-run", "--principal"),
        ("matches", "revoke", "--reason", "x", "--dry-run"),
        ("principals", *GRANT, "--clusters", "dev", "--role"),
    ]:
        assert "role/other" not in str(same_answer(named, field, ROLE, *command))


def test_every_name_of_a_permission_sets_role_gives_the_same_answer(named):
    for field, *command in (each for each in READING if each[1] != "review"):
        same_answer(named, field, SET, *command)
    found = same_answer(named, "principals", SET[:3], *GRANT, "--clusters=dev", "--permission-set")
    assert found == [arn(ON_CALL)]


def test_every_name_of_a_cluster_gives_the_same_answer(named):
    for field, *command in [
        *((field, name, "--cluster") for field, name, _ in READING[:5]),
        ("answers", "explain", "api", "--cluster"),
        ("resources", "adopt", "--dry-run", "--cluster"),
        ("resources", "release", "--dry-run", "--cluster"),
        ("clusters", *GRANT, "--role", "other", "--clusters"),
    ]:
        assert "'dev'" not in str(same_answer(named, field, CLUSTER, *command))


def test_a_revocation_is_found_and_lifted_by_any_name(named):
    for name in ROLE:
        named.run("revoke", SESSION.format("Api"), "--reason", "x", "--yes")
        lines = named.run("history", "--principal", name, "--json").json["history"]
        assert "revocation" in [line["kind"] for line in lines], name
        assert named.run("reinstate", name, "--yes").code == 0, name
        assert named.run("revoke", "--list", "--json").json["revocations"] == []


def test_another_accounts_session_names_nobody_here(named):
    session = SESSION.format("Api").replace(ACCOUNT, "999999999999")
    assert named.run("who", "--principal", session, "--json").json["access"] == []


def test_a_grant_refuses_a_wrong_path(named):
    assert named.run(*GRANT, "--clusters", "dev", "--role", "role/platform/Api").code == 2


def test_explain_shows_a_role_and_a_user_of_one_name(named):
    named.iam.create_user(UserName="other")
    named.eks().create_access_entry(clusterName="dev", principalArn=arn("other", "user"))
    answers = named.run("explain", "other", "--json").json["answers"]
    assert {each["principal"] for each in answers} == {arn("other"), arn("other", "user")}


@pytest.mark.parametrize("role", ["other", "unmapped"])
def test_explain_shows_someone_elses_association(named, role):
    named.role("unmapped")
    named.eks().create_pod_identity_association(
        clusterName="dev", namespace="bi", serviceAccount="etl", roleArn=arn(role)
    )
    answers = named.run("explain", role, "--json").json["answers"]
    (found,) = (each for each in answers if each["subject"] == "bi/etl")
    assert (found["state"], [each["name"] for each in found["clusters"]]) == ("unmanaged", ["dev"])
