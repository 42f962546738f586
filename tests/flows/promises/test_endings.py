"""Access is gone when it is seen to be gone. Until then it shows, and after a while it alarms."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from eksid_core.planning.trust.statements import irsa_statement
from tests.support.fleet import OPEN_GUARDRAIL, arn, in_minutes, mapping
from tests.support.waiting import while_waiting

FREEZE = {"eksid/ignore": "true"}
SERVER_ERROR = ("ServerException", 500)


@pytest.fixture(autouse=True)
def prod(fleet, minutes_pass, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    fleet.cluster("prod", creator=True)
    fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True}])


def ours(fleet):
    return {name: has for name, has in fleet.entries("prod").items() if name != "sandbox-admin"}


def grant_admin(fleet, role, duration="5m"):
    order = ["--clusters", "all", "--access", "cluster-admin", "--for", duration, "--reason", "x"]
    id = fleet.run("grant", "--role", role, *order, "--yes", "--json").json["id"]
    fleet.settle()
    return id


def expire(fleet):
    fleet.sandbox.fire("ExpirySweep")
    fleet.settle()


def alarm(fleet, metric="NotRevoked", *, settle=True):
    """Whether the next sweep emits the metric."""
    fleet.sandbox.logs.clear()
    if settle:
        fleet.sweep()
    else:
        fleet.sandbox.invoke("Sweep", {"sweep": "routine"})
    return any(fleet.metric(metric))


def assert_overdue(fleet, name):
    status = fleet.run("status")
    assert (status.code, "overdue" in status.out) == (3, True)
    assert {row["principal"].rpartition("/")[2] for row in fleet.rows(overdue=True)} == {name}
    assert "overdue" in {way["code"] for way in fleet.run("who", "--json").json["access"]}
    review = fleet.run("review", "--json").json["findings"]
    assert ("overdue", "high") in {(each["code"], each["severity"]) for each in review}
    doctor = fleet.run("doctor", "--json").json["findings"]
    assert ("overdue", "problem") in {(each["code"], each["status"]) for each in doctor}


@contextmanager
def stale(fleet, replica, operation, times=1):
    middleware = replica.serving(operation, times=times)
    fleet.sandbox.aws.middleware.append(middleware)
    yield
    fleet.settle()
    fleet.sandbox.aws.middleware.remove(middleware)


# ---- Overdue, whatever the cause ----


@pytest.mark.parametrize("error", [SERVER_ERROR, ("ThrottlingException", 429), ()])
def test_an_expired_admin_that_aws_will_not_delete_is_overdue(fleet, minutes_pass, history, error):
    fleet.role("oncall")
    grant_admin(fleet, "oncall")
    with fleet.failing("eks:DeleteAccessEntry", *error):
        minutes_pass(6)
        expire(fleet)
        assert (alarm(fleet), fleet.row()["overdue"]) == (False, False)
        minutes_pass(15)
        assert alarm(fleet)
        assert_overdue(fleet, "oncall")
        assert history(action="revoked") == []
    assert (alarm(fleet), ours(fleet), fleet.rows()) == (False, {}, [])
    assert [line.code for line in history(action="revoked")] == ["expired"]


def test_a_leaver_on_a_frozen_cluster_is_overdue(fleet, minutes_pass):
    fleet.iam.create_group(GroupName="admins")
    fleet.iam.create_user(UserName="ann")
    fleet.iam.add_user_to_group(GroupName="admins", UserName="ann")
    admins = {"name": "a", "iamGroup": "admins", "clusters": "all", "access": "cluster-admin"}
    fleet.apply(mappings=[admins])
    fleet.retag("prod", **FREEZE)
    fleet.settle()
    fleet.iam.remove_user_from_group(GroupName="admins", UserName="ann")
    fleet.settle()
    minutes_pass(15)
    assert alarm(fleet)
    assert_overdue(fleet, "ann")
    assert fleet.run("review", "--fail-on", "high").code == 3


def test_the_sweep_alarms_by_itself_if_no_worker_runs(fleet, minutes_pass):
    fleet.role("api")
    fleet.apply(mappings=[mapping("api", access="view")])
    assert fleet.run("files", "delete", "platform", "--yes").code == 0
    minutes_pass(14)
    assert not alarm(fleet, settle=False)
    minutes_pass(2)
    assert alarm(fleet, settle=False)
    assert_overdue(fleet, "api")
    fleet.settle()
    assert (alarm(fleet), ours(fleet)) == (False, {})


def test_what_an_apply_ends_is_overdue_while_the_cluster_cannot_be_described(fleet, minutes_pass):
    fleet.role("api")
    fleet.apply(mappings=[mapping("api", access="view")])
    with fleet.failing("eks:DescribeCluster"):
        fleet.store()
        minutes_pass(16)
        assert alarm(fleet)
        assert_overdue(fleet, "api")


@pytest.mark.parametrize("parameter", [{"Mode": "report"}, {"Regions": "eu-west-1"}])
def test_a_removal_that_the_stacks_parameters_forbid_is_overdue(fleet, minutes_pass, parameter):
    fleet.role("api", clusters="all", access="view")
    fleet.settle()
    fleet.sandbox.update_stack(parameter)
    fleet.untag("api", "clusters", "access")
    fleet.settle()
    minutes_pass(15)
    assert (alarm(fleet), fleet.row()["overdue"]) == (True, True)


def test_deleting_overdue_access_by_hand_ends_the_alarm(fleet, minutes_pass):
    role = fleet.role("api", clusters="all", access="view")
    fleet.settle()
    with fleet.failing("eks:DeleteAccessEntry"):
        fleet.untag("api", "clusters", "access")
        fleet.settle()
        minutes_pass(15)
        fleet.eks().delete_access_entry(clusterName="prod", principalArn=role)
        fleet.settle()
        assert (alarm(fleet), fleet.rows()) == (False, [])


# ---- Stale reads ----


@pytest.mark.parametrize("minutes", [0, 60])
def test_a_stale_read_of_an_entrys_policies_leaves_no_admin(fleet, minutes_pass, minutes):
    fleet.role("dev", clusters="all", access="view")
    fleet.settle()
    before = fleet.sandbox.aws.eks_replica()
    id = grant_admin(fleet, "dev", "2h")
    minutes_pass(minutes)
    with stale(fleet, before, "ListAssociatedAccessPolicies"):
        fleet.run("grant", "--end", id, "--yes")
    assert ours(fleet) == {"dev": {"View"}}


@pytest.mark.parametrize(
    ("had", "gained", "read"),
    [
        ({}, {"access": "view"}, "DescribeAccessEntry"),
        ({"access": "view"}, {"groups": "root"}, "DescribeAccessEntry"),
        ({"access": "edit@a"}, {"access__b": "edit@b"}, "ListAssociatedAccessPolicies"),
        ({}, {"pod_identity": "pay/api"}, "DescribePodIdentityAssociation"),
    ],
)
def test_what_was_placed_is_removed_though_no_read_shows_it(fleet, had, gained, read):
    fleet.role("api", clusters="all", **had)
    fleet.settle()
    replica, before = fleet.sandbox.aws.eks_replica(), (ours(fleet), fleet.associations("prod"))
    fleet.tag("api", **gained)
    fleet.settle()
    with stale(fleet, replica, read, 99), stale(fleet, replica, "ListPodIdentityAssociations", 99):
        fleet.untag("api", *gained)
    assert (ours(fleet), fleet.associations("prod")) == before


def test_an_association_moves_back_though_a_stale_read_shows_it_there(fleet):
    fleet.role("a", clusters="all", pod_identity="pay/api")
    fleet.role("b")
    fleet.settle()
    replica = fleet.sandbox.aws.eks_replica()
    fleet.store(mappings=[mapping("b", podIdentity="pay/api")])
    with stale(fleet, replica, "DescribePodIdentityAssociation"):
        fleet.store()
    assert fleet.associations("prod") == {"pay/api": "a"}


def test_a_grant_is_not_active_by_a_read_from_before_its_removal(fleet):
    fleet.role("api", clusters="all", access="view edit@pay")
    fleet.settle()
    replica = fleet.sandbox.aws.eks_replica()
    fleet.tag("api", access="view")
    fleet.settle()
    with stale(fleet, replica, "ListAssociatedAccessPolicies"):
        fleet.tag("api", access="view edit@pay")
    assert ours(fleet) == {"api": {"View", "Edit@pay"}}


# ---- The owner tag ----


def test_a_stripped_owner_tag_is_put_back_and_only_release_lets_go(fleet, minutes_pass):
    role = fleet.role("oncall")
    grant_admin(fleet, "oncall")
    entry = fleet.entry("prod", role)
    fleet.eks().untag_resource(resourceArn=entry["accessEntryArn"], tagKeys=["eksid/owner"])
    fleet.settle()
    assert fleet.entry("prod", role)["tags"] == entry["tags"]
    minutes_pass(6)
    expire(fleet)
    assert ours(fleet) == {}

    grant_admin(fleet, "oncall")
    assert fleet.run("release", "--principal", "oncall", "--yes").code == 0
    fleet.settle()
    minutes_pass(30)
    assert (alarm(fleet), ours(fleet)) == (False, {"oncall": {"ClusterAdmin"}})
    assert fleet.entry("prod", role)["tags"] == {}


# ---- Trust that is not eksid's ----


def set_trust(fleet, role, *statements):
    document = json.dumps({"Version": "2012-10-17", "Statement": statements})
    fleet.iam.update_assume_role_policy(RoleName=role, PolicyDocument=document)


def trust_of(fleet, role):
    return fleet.iam.get_role(RoleName=role)["Role"]["AssumeRolePolicyDocument"]["Statement"]


def irsa_role(fleet, name, **tags):
    fleet.role(name, clusters="all", irsa=f"pay/{name}", **tags)
    provider = arn(fleet.issuer("prod").removeprefix("https://"), "oidc-provider")
    set_trust(fleet, name, irsa_statement(provider, [f"pay/{name}"]))
    fleet.settle()
    return provider


@pytest.mark.parametrize("end", ["edit", "release", "delete", "provider"])
def test_irsa_on_a_roles_own_trust_is_overdue_until_it_ends(fleet, minutes_pass, history, end):
    irsa_role(fleet, "other")
    provider = irsa_role(fleet, "api")
    fleet.untag("api", "clusters", "irsa")
    fleet.settle()
    minutes_pass(15)
    assert alarm(fleet)
    assert_overdue(fleet, "api")
    assert history(action="revoked") == []

    if end == "edit":
        set_trust(fleet, "api", irsa_statement(provider, ["pay/else"]))
    elif end == "release":
        assert fleet.run_printed(fleet.row(overdue=True)["reason"], "--yes").code == 0
    elif end == "delete":
        fleet.iam.delete_role(RoleName="api")
    else:
        fleet.untag("other", "clusters", "irsa")
    fleet.settle()
    assert (fleet.rows(principal=arn("api")), alarm(fleet)) == ([], False)
    lines = history(principal=arn("api"), action="released" if end == "release" else "revoked")
    assert len(lines) == 1


@pytest.mark.parametrize("ending", ["untag", "typo"])
@pytest.mark.parametrize("first", ["eksid's statement", "the role's own"])
def test_a_roles_own_trust_is_overdue_where_eksid_edits_trust(fleet, minutes_pass, first, ending):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])
    provider = irsa_role(fleet, "other")
    own = irsa_statement(provider, ["pay/api"])
    fleet.role("api", clusters="all", irsa="pay/api")
    if first == "eksid's statement":
        fleet.settle()
    set_trust(fleet, "api", *trust_of(fleet, "api"), own)
    fleet.settle()

    fleet.untag("api", "clusters", "irsa") if ending == "untag" else fleet.tag("api", access="veiw")
    fleet.settle()
    minutes_pass(25 * 60)
    expire(fleet)
    assert alarm(fleet)
    assert_overdue(fleet, "api")
    assert trust_of(fleet, "api")[1:] == [own]

    set_trust(fleet, "api", trust_of(fleet, "api")[0])
    fleet.settle()
    assert (fleet.rows(overdue=True), alarm(fleet)) == ([], False)


@pytest.mark.parametrize("meanwhile", ["nothing", "edit", "delete"])
def test_ended_irsa_is_ending_again_once_there_is_a_new_provider(fleet, minutes_pass, meanwhile):
    provider = irsa_role(fleet, "api")
    fleet.untag("api", "clusters", "irsa")
    fleet.settle()
    minutes_pass(60)
    assert (fleet.providers(), fleet.rows(), alarm(fleet)) == (set(), [], False)
    if meanwhile == "edit":
        set_trust(fleet, "api", irsa_statement(provider, ["pay/else"]))
    elif meanwhile == "delete":
        fleet.iam.delete_role(RoleName="api")
    fleet.sweep()
    remembered = [item for item in fleet.table() if item["sk"]["S"].startswith("trust#role/api")]
    assert len(remembered) == (meanwhile == "nothing")

    irsa_role(fleet, "other")
    ending = [row["code"] for row in fleet.rows(principal=arn("api")) if row["ending_since"]]
    assert ending == ["not-revoked"] * len(remembered)
    assert not alarm(fleet)
    minutes_pass(15)
    assert alarm(fleet) == bool(remembered)


def test_ended_irsa_is_overdue_once_an_outsider_makes_the_provider_again(fleet, minutes_pass):
    provider = irsa_role(fleet, "api")
    fleet.untag("api", "clusters", "irsa")
    fleet.settle()
    assert (alarm(fleet), fleet.providers(), fleet.rows()) == (False, set(), [])

    fleet.iam.create_open_id_connect_provider(
        Url=fleet.issuer("prod"), ClientIDList=["sts.amazonaws.com"]
    )
    fleet.sweep()
    minutes_pass(15)
    assert alarm(fleet)
    assert_overdue(fleet, "api")

    fleet.iam.delete_open_id_connect_provider(OpenIDConnectProviderArn=provider)
    assert (alarm(fleet), fleet.rows()) == (False, [])


def test_renaming_a_mapping_ends_no_irsa_on_a_roles_own_trust(fleet, minutes_pass):
    irsa_role(fleet, "api")
    fleet.store(mappings=[mapping("api", irsa="pay/api")])
    fleet.untag("api", "clusters", "irsa")
    fleet.store(mappings=[mapping("api", irsa="pay/api") | {"name": "renamed"}])
    minutes_pass(16)
    assert (alarm(fleet), fleet.row(kind="irsa")["state"]) == (False, "active")


def test_expiring_irsa_needs_a_statement_that_ends_too(fleet, minutes_pass):
    irsa_role(fleet, "other")
    irsa_role(fleet, "api", expires=in_minutes(60))
    row = fleet.row(principal=arn("api"))
    assert (row["state"], row["code"]) == ("blocked", "trust-outlasts")

    set_trust(fleet, "api", json.loads(re.search(r"\{.*\}", row["reason"])[0]))
    fleet.settle()
    assert fleet.row(principal=arn("api"))["state"] == "active"
    minutes_pass(61)
    expire(fleet)
    assert fleet.row(principal=arn("api"))["ending_since"] is None
    minutes_pass(30)
    assert not alarm(fleet)


def test_a_statement_that_eksid_may_no_longer_remove_is_overdue(fleet, minutes_pass):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.role("api")
    own = fleet.iam.get_role(RoleName="api")["Role"]["AssumeRolePolicyDocument"]["Statement"]
    fleet.apply(mappings=[mapping("api", irsa="pay/api")])
    fleet.sandbox.update_stack({"PassableRoles": arn("apps/*")})
    fleet.store()
    minutes_pass(15)
    assert (alarm(fleet), fleet.row(kind="irsa")["overdue"]) == (True, True)
    set_trust(fleet, "api", *own)
    fleet.sweep()
    assert (alarm(fleet), fleet.rows(), fleet.providers()) == (False, [], set())


# ---- Invalid tags ----


@pytest.mark.parametrize(
    "typo", [{"access": "none"}, {"access": "veiw@pay"}, {"expires": "2030-01-01"}]
)
def test_what_invalid_tags_keep_is_overdue_and_ends_after_a_day(fleet, minutes_pass, typo):
    fleet.role("api", clusters="all", access="edit@pay")
    fleet.settle()
    fleet.tag("api", **typo)
    fleet.settle()
    end = datetime.fromisoformat(fleet.row(kind="access")["expires"])
    assert abs(end - datetime.now(UTC) - timedelta(hours=24)) < timedelta(minutes=1)
    minutes_pass(15)
    assert alarm(fleet)
    assert_overdue(fleet, "api")

    minutes_pass(23 * 60)
    fleet.tag("api", pod_identity="oops")
    fleet.sweep(deep=True)
    assert ours(fleet) == {"api": {"Edit@pay"}}
    minutes_pass(46)
    expire(fleet)
    assert (ours(fleet), alarm(fleet)) == ({}, False)


def test_a_leftover_expiry_holds_up_no_gate(fleet):
    sets = {f"pod_identity__pr_{n}": f"pr-{n}/api" for n in (124, 126)}
    fleet.role("api", clusters="all", expires__pr_125=in_minutes(60), **sets)
    fleet.settle()
    assert fleet.associations("prod").keys() == {"pr-124/api", "pr-126/api"}
    assert fleet.row(kind="tags")["code"] == "stray-tag"
    assert fleet.run("wait", "--role", "api", "--namespace", "pr-124").code == 0


# ---- Frozen clusters ----


@pytest.mark.parametrize("heard", [True, False])
def test_what_is_deleted_from_a_frozen_cluster_is_not_called_active(fleet, minutes_pass, heard):
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.settle()
    fleet.retag("prod", **FREEZE)
    fleet.settle()
    id = fleet.association_details("prod")["pay/api"]["associationId"]
    fleet.sandbox.drop_events = 0.0 if heard else 1.0
    fleet.eks().delete_pod_identity_association(clusterName="prod", associationId=id)
    fleet.settle() if heard else fleet.sweep()
    fleet.sandbox.drop_events = 0.0
    for _ in range(2):
        assert (fleet.row()["state"], fleet.row()["code"]) == ("blocked", "frozen")
        assert fleet.run("wait", "--role", "api").code == 3
        minutes_pass(15)
        assert not alarm(fleet)
    fleet.retag("prod", **{"eksid/ignore": "false"})
    fleet.settle()
    assert fleet.associations("prod") == {"pay/api": "api"}


# ---- One fault stops nothing else, and none is silent ----


def test_a_stuck_revocation_stops_nothing_else(fleet, minutes_pass):
    fleet.role("leaked", clusters="all", pod_identity="pay/api")
    fleet.role("wide", clusters="all", access="edit@pay")
    fleet.role("oncall")
    fleet.settle()
    with fleet.failing("eks:DeletePodIdentityAssociation", *SERVER_ERROR):
        fleet.run("revoke", "leaked", "--reason", "x", "--yes", "--timeout", "0")
        fleet.sandbox.run_ready()
        fleet.role("new", clusters="all", access="view")
        order = ["--clusters", "all", "--access", "view", "--for", "1h", "--reason", "x", "--yes"]
        fleet.run("grant", "--role", "oncall", *order)
        narrow = fleet.file("guardrails", guardrails=[OPEN_GUARDRAIL | {"access": ["view"]}])
        fleet.run("apply", narrow, "--yes")
        for _ in range(3):
            fleet.sandbox.run_ready()
            minutes_pass(0.4)
        assert ours(fleet) == {"new": {"View"}, "oncall": {"View"}}


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("ListAccessEntries", ()),
        ("ListAccessEntries", SERVER_ERROR),
        ("DescribeAccessEntry", ()),
        ("ListAssociatedAccessPolicies", SERVER_ERROR),
    ],
)
def test_a_failed_read_alarms_and_marks_its_rows_stale(fleet, minutes_pass, call, error):
    fleet.sandbox.update_stack({"RemoveForeignAccess": "true"})
    fleet.role("api", clusters="all", pod_identity="pay/api")
    remove = {"clusters": "all", "foreignAccess": "remove", "allowForeign": ["user/sandbox-admin"]}
    fleet.apply(clusterSettings=[remove])
    minutes_pass(1)
    with fleet.failing(f"eks:{call}", *error):
        with fleet.events_lost():
            fleet.eks().create_access_entry(clusterName="prod", principalArn=fleet.role("stranger"))
        for _ in range(2):
            assert alarm(fleet, "SweepFailures")
            assert call in fleet.row(kind="pod-identity")["stale"]
        assert fleet.run("status").code == fleet.run("doctor").code == 3
    minutes_pass(1)
    fleet.sweep()
    assert (alarm(fleet, "SweepFailures"), ours(fleet), fleet.run("status").code) == (False, {}, 0)


def test_a_gate_does_not_pass_a_grant_that_the_stack_cannot_look_at(fleet):
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.settle()
    with fleet.failing("eks:DescribePodIdentityAssociation"):
        assert fleet.run("wait", "--role", "api").code == 3
    assert fleet.run("wait", "--role", "api").code == 0


def test_a_role_that_cannot_be_read_alarms_and_marks_its_rows_stale(fleet):
    fleet.role("api", clusters="all", access="view")
    fleet.settle()
    with fleet.failing("iam:GetRole", "Throttling", 400):
        fleet.untag("api", "clusters", "access")
        for _ in range(10):
            fleet.sandbox.run_ready()
            fleet.sandbox.skip(120)
        assert any(fleet.metric("SweepFailures"))
        assert "role/api" in fleet.row(kind="access")["stale"]
    fleet.settle()
    assert (ours(fleet), fleet.rows()) == ({}, [])


def test_what_a_changed_request_gave_is_overdue_until_it_is_replaced(fleet, minutes_pass):
    def apply(target):
        ask = {"namespace": "pay", "serviceAccount": "api", "targetRoleArn": arn(target)}
        fleet.apply(mappings=[mapping("api", podIdentity=[ask])])

    actions = ["sts:AssumeRole", "sts:TagSession"]
    statement = {"Effect": "Allow", "Principal": {"AWS": fleet.role("api")}, "Action": actions}
    for target in ("writer", "reader"):
        fleet.role(target, json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    apply("writer")
    with fleet.failing("eks:UpdatePodIdentityAssociation"):
        apply("reader")
        assert not alarm(fleet)
        minutes_pass(16)
        assert alarm(fleet)
        assert (fleet.row(kind="pod-identity")["overdue"], fleet.run("status").code) == (True, 3)
    minutes_pass(60)
    fleet.sweep()
    assert (fleet.row(kind="pod-identity")["state"], alarm(fleet)) == ("active", False)


def test_a_retry_does_not_take_an_ending_provider_for_a_wanted_one(fleet, minutes_pass):
    fleet.role("api", clusters="all", irsa="pay/api")
    fleet.settle()
    with fleet.failing("iam:DeleteOpenIDConnectProvider", "ServiceUnavailable", 503):
        fleet.untag("api", "clusters", "irsa")
        fleet.settle()
        minutes_pass(16)
        assert alarm(fleet)
        assert fleet.row(kind="oidc-provider")["overdue"]
