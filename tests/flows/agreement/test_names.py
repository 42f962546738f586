"""Every way of naming a principal or a cluster gives the same answer in every command."""

import pytest

from eksid.api import Installation, InvalidInput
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
        ("principals", *GRANT, "--clusters", "dev", "--principal"),
    ]:
        assert "role/other" not in str(same_answer(named, field, ROLE, *command))


def test_every_name_of_a_permission_sets_role_gives_the_same_answer(named):
    for field, *command in (each for each in READING if each[1] != "review"):
        same_answer(named, field, SET, *command)
    found = same_answer(named, "principals", SET[:3], *GRANT, "--clusters=dev", "--permission-set")
    assert found == [arn(ON_CALL)]
    assert same_answer(named, "principals", SET, *GRANT, "--clusters=dev", "--principal") == found


def test_what_takes_a_principal_as_an_argument_takes_the_option_too(named):
    for command in (["explain"], ["revoke", "--reason", "x", "--dry-run"]):
        assert named.run(*command, "--principal", "api") == named.run(*command, "api")
        assert named.run(*command, "--principal", "api", "other").code == 2
    named.run("revoke", "--principal", "api", "--reason", "x", "--yes")
    assert named.run("reinstate", "--yes").code == 2
    assert named.run("reinstate", "--principal", "api", "--yes").code == 0
    assert Installation().explain(principal="api") == Installation().explain("api")


def test_tags_are_planned_for_a_role_by_any_name(named):
    named.allow_everything()
    tags = ("--tag", "eksid/clusters=dev", "--tag", "eksid/access=edit@pay")
    # An IAM ARN states the path, so one without it plans a move to /.
    names = [name for name in ROLE if name != arn("api")]
    grants = same_answer(named, "grants", names, "plan", *tags, "--principal")
    assert {grant["principal"] for grant in grants} == {arn("apps/Api")}


def test_tags_are_validated_for_a_role_by_any_name(fleet):
    rule = {"name": "g", "clusters": "all", "clusterAccess": ["view"]}
    file = fleet.file(guardrails=[rule | {"roles": ["Api", "apps/Api", "user/Api"]}])
    check = ("validate", file, "--tag", "eksid/clusters=dev", "--tag", "eksid/access=view")
    for name in ("Api", "role/Api", "user/Api", *ROLE[4:8], SESSION.format("Api")):
        assert fleet.run(*check, "--principal", name).code == 0, name
    for name in ("/role/Api", "role/role/Api", "a*b/Api"):
        assert fleet.run(*check, "--role", name).code == 3, name


def test_no_change_is_made_to_a_namesake(named):
    named.iam.create_user(UserName="other")
    user = {"name": "user", "user": "other", "clusters": "all", "access": ["view"]}
    named.store("users", mappings=[user])
    for kind in ("role", "user"):
        found = named.run(*GRANT, "--clusters=dev", "--principal", f"{kind}/other", "--json")
        assert found.json["principals"] == [arn("other", kind)]
    for command in (["release"], [*GRANT[:-1], "--clusters=dev"]):
        ran = named.run(*command, "--principal", "other", "--yes")
        assert (ran.code, "role/other or user/other" in ran.err) == (2, True), command
    for command in ("adopt", "release"):
        assert named.run(command, "--principal", "platform/Api", "--yes").code == 2
    with pytest.raises(InvalidInput, match="is not a role"):
        Installation().plan_grant(
            role="user/other", clusters="dev", access="view", duration="1h", reason="x"
        )
    assert named.run("grant", "--list", "--json").json["grants"] == []
    assert (
        len(named.run("release", "--principal=oth*", "--dry-run", "--json").json["resources"]) == 4
    )

    for kind in ("role", "user"):
        named.run("revoke", f"{kind}/other", "--reason", "x", "--yes")
    assert named.run("reinstate", "other", "--yes").code == 2
    assert named.run("reinstate", "user/other", "--yes").code == 0
    (left,) = named.run("revoke", "--list", "--json").json["revocations"]
    assert left["principal"] == "role/other"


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


@pytest.mark.parametrize(
    ("written", "real"),
    [("platform/Api", "apps/Api"), (arn("apps/other"), "other")],
    ids=["another path", "it has none"],
)
def test_a_wrong_path_is_refused_by_every_command_but_revoke(named, written, real):
    def says_so(ran):
        return f"has another path than {arn(real)}" in ran.out + ran.err

    for command in [
        *(command for _, *command in READING),
        ("who", "--at", "0m", "--principal"),
        ("pods", "--principal"),
        ("adopt", "--dry-run", "--principal"),
    ]:
        ran = named.run(*command, written)
        assert (ran.code, ran.out, says_so(ran)) == (2, "", True), command
    assert named.run(*GRANT, "--clusters", "dev", "--role", written).code == 2

    ran = named.run("revoke", written, "--reason", "x", "--yes")
    assert (ran.code, says_so(ran), real in named.entries("dev")) == (3, True, False)
    ran = named.run("reinstate", written, "--yes")
    assert (ran.code, says_so(ran)) == (2, True)
    assert len(named.run("revoke", "--list", "--json").json["revocations"]) == 1


def test_a_path_is_not_wrong_for_a_role_that_is_yet_to_come_or_had_it_before(named):
    named.store("later", mappings=[mapping("later", access=["view"])])
    for command in ("status", "history", "who"):
        assert named.run(command, "--principal", "apps/later").code != 2, command
    assert named.run("wait", "--role", "apps/later").code == 3

    granted = named.run(*GRANT[:-1], "--clusters=dev", "--role", arn("apps/Api"), "--yes", "--json")
    named.settle()
    named.iam.delete_role(RoleName="Api")
    named.role("moved/Api")
    named.settle()
    for command in ("history", "who"):  # someone else's entry still has the old path
        assert arn("apps/Api") in named.run(command, "--principal", "apps/Api", "--json").out
    assert named.run("grant", "--end", granted.json["id"], "--yes", "--wait").code == 0


def test_a_moved_roles_own_arn_is_not_refused_for_what_its_old_path_left(named):
    named.store()
    named.iam.delete_role(RoleName="Api")
    moved = named.role("moved/Api")
    named.settle()
    for field, command in (("history", "history"), ("access", "who"), ("findings", "review")):
        ran = named.run(command, "--principal", moved, "--json")
        assert ran.code != 2, ran.err
        assert arn("apps/Api") in str(ran.json[field])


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
