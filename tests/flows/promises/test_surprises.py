"""Nobody gains access, and no cluster loses its administrator, in a way that nobody foresaw."""

import pytest

from tests.support.fleet import OPEN_GUARDRAIL, arn, in_minutes, mapping, trusting
from tests.support.waiting import while_waiting

ADMIN = {"ClusterAdmin"}


@pytest.fixture(autouse=True)
def prod(fleet, minutes_pass, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    fleet.cluster("prod", env="prod")
    fleet.allow_everything()


def held(fleet):
    return {(row["hold"].rpartition("-")[0], row["code"]) for row in fleet.rows(state="held")}


def approve(fleet):
    (hold,) = {row["hold"] for row in fleet.rows(state="held")}
    assert fleet.run("approve", hold).code == 0
    fleet.settle()


def admin(role, **fields):
    return [mapping(role, access="cluster-admin", **fields)]


def grant_admin(fleet, role):
    order = ["--clusters", "all", "--access", "cluster-admin", "--for", "5m", "--reason", "x"]
    assert fleet.run("grant", "--role", role, *order, "--yes").code == 0
    fleet.settle()


# ---- Names ----


def join(fleet, user):
    fleet.iam.create_user(UserName=user)
    fleet.iam.add_user_to_group(GroupName="admins", UserName=user)
    fleet.settle()


ADMINS = {"name": "admins", "iamGroup": "admins", "clusters": "all", "access": "cluster-admin"}


@pytest.mark.parametrize("how", ["created", "renamed", "recreated"])
def test_a_groups_name_that_a_team_takes_later_is_held(fleet, minutes_pass, how):
    fleet.iam.create_group(GroupName="admins" if how == "recreated" else "own", Path="/team/")
    minutes_pass(1)
    fleet.apply(mappings=[ADMINS])
    minutes_pass(1)
    with fleet.events_lost():
        if how == "recreated":
            fleet.iam.delete_group(GroupName="admins")
        if how == "renamed":
            fleet.iam.update_group(GroupName="own", NewGroupName="admins")
        else:
            fleet.iam.create_group(GroupName="admins", Path="/team/")
    minutes_pass(1)
    fleet.apply(mappings=[ADMINS | {"name": "renamed"}])  # whose plan shows nobody
    join(fleet, "eve")
    fleet.sweep(deep=True)
    assert (held(fleet), fleet.entries("prod")) == ({("path", "unexpected-path")}, {})

    approve(fleet)
    join(fleet, "bob")
    assert fleet.entries("prod") == {"eve": ADMIN, "bob": ADMIN}


@pytest.mark.parametrize(("path", "first"), [("/team/", "group"), ("/", "apply")])
def test_a_group_that_an_administrator_could_foresee_is_not_held(fleet, minutes_pass, path, first):
    fleet.apply(mappings=[ADMINS])
    if first == "group":
        fleet.apply(mappings=[])
    minutes_pass(1)
    fleet.iam.create_group(GroupName="admins", Path=path)
    minutes_pass(1)
    fleet.store(mappings=[ADMINS])
    join(fleet, "ann")
    assert fleet.entries("prod") == {"ann": ADMIN}


@pytest.mark.parametrize("heard", [True, False])
def test_a_bare_name_that_a_team_takes_later_is_held(fleet, minutes_pass, heard):
    plan = fleet.run("plan", fleet.file(mappings=admin("platform-admin")))
    assert "write its ARN" in plan.out
    fleet.run("apply", fleet.file(mappings=admin("platform-admin")), "--yes")
    if heard:  # otherwise the role is there before the stack has first looked
        fleet.settle()
    minutes_pass(1)
    fleet.role("apps/payments/platform-admin")
    fleet.settle()
    assert (fleet.entries("prod"), held(fleet)) == ({}, {("path", "unexpected-path")})
    approve(fleet)
    fleet.cluster("next")
    fleet.settle()
    assert fleet.entries("prod") == fleet.entries("next") == {"apps/payments/platform-admin": ADMIN}


def test_a_name_is_not_held_if_it_resolved_or_has_its_path_in_the_file(fleet, minutes_pass):
    fleet.role("ops/early")
    minutes_pass(1)
    by_arn = {"name": "m", "role": arn("ops/written"), "clusters": "all", "access": "view"}
    names = [mapping(name, access="view") for name in ("early", "root", "bare")]
    fleet.apply(mappings=[by_arn, *names])
    for name in ("ops/written", "root", "ops/bare"):
        fleet.role(name)
    fleet.settle()
    assert fleet.entries("prod").keys() == {"ops/early", "ops/written", "root"}
    fleet.apply(mappings=[by_arn, *names[:2], names[2] | {"role": arn("ops/bare")}])
    assert ("ops/bare" in fleet.entries("prod"), held(fleet)) == (True, set())


@pytest.mark.parametrize("order", [("other", "platform"), ("platform", "other")])
def test_a_recreated_roles_hold_follows_its_mapping_to_another_file(fleet, minutes_pass, order):
    fleet.role("deploy")
    fleet.apply(mappings=[mapping("deploy", access="view")])
    minutes_pass(1)
    fleet.iam.delete_role(RoleName="deploy")
    fleet.role("deploy")
    fleet.settle()
    hold = fleet.row(state="held")["hold"]
    for name in order:
        fleet.apply(name, mappings=[mapping("deploy", access="view")] if name == "other" else [])
    fleet.sweep(deep=True)
    assert (fleet.entries("prod"), fleet.row(state="held")["hold"]) == ({}, hold)

    minutes_pass(1)
    grant_admin(fleet, "deploy")  # an order for this very role needs no approval
    assert fleet.entries("prod") == {"deploy": ADMIN}
    approve(fleet)
    assert fleet.entries("prod") == {"deploy": {"View", *ADMIN}}


def test_a_new_cluster_gives_a_service_account_to_the_role_that_holds_it_elsewhere(fleet):
    for name in ("payments", "experiment"):
        fleet.role(name, clusters="all", pod_identity="payments/api")
        fleet.settle()
    fleet.cluster("green")
    fleet.settle()
    assert fleet.associations("green") == {"payments/api": "payments"}

    fleet.store(mappings=[mapping("experiment", clusters="green", podIdentity="payments/api")])
    fleet.cluster("third")
    fleet.settle()
    assert fleet.associations("third") == {}
    assert {row["code"] for row in fleet.rows(cluster="third")} == {"tied"}


# ---- Retags ----


@pytest.fixture
def old_dev(fleet, minutes_pass):
    fleet.cluster("dev", env="dev")
    fleet.role("db", clusters="env=prod", pod_identity="pay/db")
    fleet.settle()
    minutes_pass(61)


@pytest.mark.usefixtures("old_dev")
def test_what_an_old_cluster_gains_by_a_retag_is_held(fleet):
    for tags in ({"env": "prod"}, {"eksid/ignore": "true"}, {"env": "dev"}):
        fleet.retag("dev", **tags)
        fleet.sweep()
        assert fleet.associations("dev") == {}
    fleet.retag("dev", env="prod", **{"eksid/ignore": "false"})
    fleet.sweep(deep=True)
    assert (fleet.associations("dev"), held(fleet)) == ({}, {("gain", "retag-gain")})
    assert any(fleet.metric("Held"))
    fleet.retag("dev", env="dev")
    fleet.settle()
    assert held(fleet) == set()


@pytest.mark.usefixtures("old_dev")
@pytest.mark.parametrize("was_for_good", [True, False])
def test_a_retag_that_only_changes_the_source_of_access_is_no_gain(fleet, was_for_good):
    fleet.role("dana")
    end = {} if was_for_good else {"expires": in_minutes(60)}
    dev = mapping("dana", name="dev", clusters="env=dev", access=["view"], **end)
    fleet.apply(mappings=[dev, mapping("dana", clusters="env=prod", access=["view"])])
    fleet.retag("dev", env="prod")
    fleet.settle()
    assert fleet.entries("dev") == ({"dana": {"View"}} if was_for_good else {})
    assert fleet.row(kind="access", cluster="dev")["state"] == (
        "active" if was_for_good else "held"
    )


@pytest.mark.usefixtures("old_dev")
def test_an_approved_retag_is_accepted_once(fleet):
    fleet.retag("dev", env="prod")
    fleet.settle()
    approve(fleet)
    fleet.role("cache", clusters="env=prod", pod_identity="pay/cache")
    fleet.settle()
    assert fleet.associations("dev").keys() == {"pay/db", "pay/cache"}
    for env in ("dev", "prod"):
        fleet.retag("dev", env=env)
        fleet.settle()
    assert (fleet.associations("dev"), held(fleet)) == ({}, {("gain", "retag-gain")})


@pytest.mark.usefixtures("old_dev")
def test_a_new_cluster_or_a_parameter_lets_a_retag_through(fleet):
    fleet.cluster("young", env="dev")
    fleet.settle()
    fleet.retag("young", env="prod")
    fleet.settle()
    assert fleet.associations("young") == {"pay/db": "db"}
    fleet.sandbox.update_stack({"HoldRetaggedClusters": "false"})
    fleet.retag("dev", env="prod")
    fleet.settle()
    assert fleet.associations("dev") == {"pay/db": "db"}


# ---- PassableRoles ----


def test_the_association_of_a_role_that_is_no_longer_passable_is_held(fleet):
    fleet.cluster("second")
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.settle()
    fleet.sandbox.update_stack({"PassableRoles": arn("apps/*")})
    fleet.sweep()
    assert held(fleet) == {("unpassable", "not-passable")}
    assert fleet.associations("prod") == {"pay/api": "api"}
    approve(fleet)
    assert fleet.associations("prod") == fleet.associations("second") == {}
    assert {(row["state"], row["code"]) for row in fleet.rows()} == {("blocked", "not-passable")}


def test_an_unpassable_roles_trust_statement_waits_under_the_same_hold(fleet, minutes_pass):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.role("api", trust=trusting("ec2.amazonaws.com"))
    fleet.apply(mappings=[mapping("api", podIdentity=["pay/api"])])
    fleet.sandbox.update_stack({"PassableRoles": arn("apps/*")})
    fleet.sweep()
    minutes_pass(16)
    fleet.sweep()
    assert {row["kind"] for row in fleet.rows(state="held")} == {"pod-identity", "trust"}
    assert not any(fleet.metric("NotRevoked"))

    approve(fleet)
    assert fleet.associations("prod") == {}
    assert fleet.row(overdue=True)["kind"] == "trust"  # IAM no longer lets eksid remove it


# ---- The last administrator ----


@pytest.mark.usefixtures("boss")
@pytest.mark.parametrize("typo", ["bos", arn("bos", account="999999999999")])
def test_a_mistyped_administrator_locks_nobody_out(fleet, typo):
    with fleet.failing("eks:CreateAccessEntry", "InvalidParameterException", 400):
        fleet.apply(mappings=[admin("boss")[0] | {"role": typo}])
    assert (fleet.entries("prod"), held(fleet)) == ({"boss": ADMIN}, {("admin", "last-admin")})
    assert fleet.run("status").code == 3
    fleet.apply(mappings=admin("boss"))
    assert (fleet.entries("prod"), fleet.run("status").code) == ({"boss": ADMIN}, 0)


@pytest.mark.usefixtures("boss")
def test_a_plan_that_drops_every_administrator_keeps_the_one_that_is_held(fleet):
    fleet.role("heir")
    fleet.apply(mappings=admin("boss") + admin("heir"))
    plan = fleet.run("plan", fleet.file(), "--json").json
    assert sum("delete" in str(change) for change in plan["changes"]) == 1
    fleet.apply()
    assert (len(fleet.entries("prod")), held(fleet)) == (1, {("admin", "last-admin")})


@pytest.mark.usefixtures("boss")
def test_a_held_administrator_goes_as_soon_as_its_role_is_deleted(fleet):
    fleet.apply()
    assert held(fleet) == {("admin", "last-admin")}
    fleet.iam.delete_role(RoleName="boss")
    fleet.settle()
    assert (fleet.entries("prod"), held(fleet)) == ({}, set())


@pytest.mark.usefixtures("boss")
def test_an_apply_can_replace_the_administrator_without_a_hold(fleet):
    fleet.role("heir")
    plan = fleet.run("plan", fleet.file(mappings=admin("heir")), "--json").json
    assert plan["last_admins"] == []
    assert "delete" in " ".join(str(change) for change in plan["changes"])
    fleet.apply(mappings=admin("heir"))
    assert (fleet.entries("prod"), fleet.metric("Held")) == ({"heir": ADMIN}, [])


@pytest.mark.usefixtures("boss")
@pytest.mark.parametrize("role", ["oncall", "boss"])
def test_an_administrator_that_expires_lifts_no_hold(fleet, minutes_pass, role):
    fleet.role("oncall")
    fleet.apply()
    grant_admin(fleet, role)
    fleet.sweep()
    minutes_pass(6)
    fleet.sweep()
    assert (fleet.entries("prod"), held(fleet)) == ({"boss": ADMIN}, {("admin", "last-admin")})
    minutes_pass(60)
    fleet.sweep()
    assert fleet.metric("NotRevoked") == []


def test_a_typo_in_the_last_administrators_tags_is_held_after_its_day(fleet, minutes_pass):
    fleet.role("boss", clusters="all", access="cluster-admin")
    fleet.settle()
    fleet.tag("boss", access="cluster-admn")
    fleet.settle()
    for _ in range(2):
        minutes_pass(25 * 60)
        fleet.sweep()
        assert (fleet.entries("prod"), held(fleet)) == ({"boss": ADMIN}, {("admin", "last-admin")})


# ---- The table ----


def deploy_on_a_copy(fleet, items):
    dynamodb = fleet.sandbox.client("dynamodb")
    old = dynamodb.describe_table(TableName=fleet.sandbox.outputs["TableName"])["Table"]
    copy = dynamodb.create_table(
        TableName="copy",
        BillingMode="PAY_PER_REQUEST",
        StreamSpecification=old["StreamSpecification"],
        **{each: old[each] for each in ("AttributeDefinitions", "KeySchema")},
    )["TableDescription"]
    for item in items:
        dynamodb.put_item(TableName="copy", Item=item)
    stream = copy["LatestStreamArn"]
    fleet.sandbox.update_stack({"ExistingTable": "copy", "ExistingTableStreamArn": stream})


@pytest.mark.usefixtures("boss")
def test_a_restored_table_changes_nothing_but_expiries_until_it_is_approved(fleet, minutes_pass):
    fleet.role("leaver")
    fleet.role("brief", clusters="all", access="view", expires=in_minutes(30))
    fleet.apply("leaver", mappings=admin("leaver"))
    backup = fleet.table()
    fleet.apply("leaver")
    minutes_pass(31)
    deploy_on_a_copy(fleet, backup)
    fleet.role("new", clusters="all", access="view")
    fleet.sweep(deep=True)
    assert (fleet.entries("prod"), held(fleet)) == ({"boss": ADMIN}, {("table", "table-replaced")})
    assert any(fleet.metric("Held"))
    assert fleet.run("doctor").code == fleet.run("status", "--cluster", "prod").code == 3

    fleet.apply("leaver")
    approve(fleet)
    assert (fleet.entries("prod"), held(fleet)) == ({"boss": ADMIN, "new": {"View"}}, set())
    minutes_pass(40 * 24 * 60)
    fleet.restore([each for each in fleet.table() if "approvals" not in each["pk"]["S"]])
    fleet.sweep()
    assert held(fleet) == set()


def test_a_restored_table_alarms_even_with_no_cluster(fleet):
    fleet.eks("prod").delete_cluster(name="prod")
    fleet.sweep()
    deploy_on_a_copy(fleet, fleet.table())
    fleet.sweep()
    assert (held(fleet), fleet.metric("Held")) == ({("table", "table-replaced")}, [1])


@pytest.mark.parametrize("warm", [True, False])
def test_an_emptied_table_is_held_and_keeps_its_owner_id(fleet, warm):
    kept = fleet.role("kept", clusters="all", access="view")
    fleet.role("leaked", clusters="all", access="view")
    fleet.settle()
    owner = fleet.entry("prod", kept)["tags"]
    assert fleet.run("revoke", "leaked", "--reason", "x", "--yes").code == 0
    fleet.restore([])
    if not warm:
        fleet.sandbox.update_stack({})
    fleet.apply("guardrails", guardrails=[OPEN_GUARDRAIL])
    new = fleet.role("new", clusters="all", access="view")
    fleet.sweep(deep=True)
    assert (fleet.entries("prod").keys(), held(fleet)) == ({"kept"}, {("table", "table-replaced")})

    assert fleet.run("revoke", "leaked", "--reason", "x", "--yes").code == 0
    approve(fleet)
    assert fleet.run("adopt", "--orphans", "--yes").code == 0
    fleet.settle()
    assert (fleet.entries("prod").keys(), fleet.entry("prod", new)["tags"]) == (
        {"kept", "new"},
        owner,
    )
    fleet.sandbox.update_stack({})
    for role in ("kept", "new"):
        fleet.untag(role, "clusters", "access")
    fleet.settle()
    assert fleet.entries("prod") == {}
