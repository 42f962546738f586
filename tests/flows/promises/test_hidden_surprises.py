"""No indirect way leads to a gain or a lock-out that a hold would have stopped."""

import pytest

from tests.flows.organization.support import NEW, Organization
from tests.flows.promises.test_endings import FREEZE, expire
from tests.flows.promises.test_surprises import ADMIN, admin, approve, deploy_on_a_copy, held
from tests.support.fleet import OPEN_GUARDRAIL, POLICY, in_minutes, mapping

pytestmark = pytest.mark.usefixtures("prod")


@pytest.mark.usefixtures("boss")
def test_a_node_mapping_for_the_last_administrators_role_is_held(fleet):
    fleet.apply("nodes", mappings=[mapping("boss", type="EC2_LINUX")])
    assert fleet.entries("prod") == {"boss": ADMIN}, fleet.rows()


@pytest.mark.usefixtures("boss")
def test_taking_back_orphans_does_not_delete_the_last_administrator(fleet):
    fleet.restore([])
    fleet.apply("guardrails", guardrails=[OPEN_GUARDRAIL])
    fleet.sweep(deep=True)
    approve(fleet)
    fleet.sweep(deep=True)
    ran = fleet.run("adopt", "--orphans", "--yes")
    fleet.settle()
    assert fleet.entries("prod") == {"boss": ADMIN}, (ran, fleet.run("status"))


def test_adopt_prune_does_not_take_the_last_administrator(fleet):
    role = fleet.role("boss")
    fleet.eks().create_access_entry(clusterName="prod", principalArn=role)
    fleet.eks().associate_access_policy(
        clusterName="prod",
        principalArn=role,
        policyArn=POLICY.format("ClusterAdmin"),
        accessScope={"type": "cluster"},
    )
    fleet.store(mappings=[mapping("boss", access="edit@pay")])
    ran = fleet.run_printed(fleet.row(kind="access")["reason"], "--yes")
    assert "ClusterAdmin" in fleet.entries("prod")["boss"], (ran, fleet.run("status"))


def test_a_gate_does_not_pass_while_the_table_is_held(fleet):
    fleet.role("api")
    fleet.apply(mappings=[mapping("api", podIdentity="pay/api")])
    fleet.restore([])
    fleet.cluster("green")
    fleet.settle()
    assert held(fleet) >= {("table", "table-replaced")}
    ran = fleet.run("wait", "--cluster", "green")
    assert ran.code == 3, ran


@pytest.mark.usefixtures("boss")
def test_what_was_released_since_a_backup_stays_released(fleet):
    fleet.role("api", clusters="all", access="view")
    fleet.settle()
    backup = fleet.table()
    assert fleet.run("release", "--principal", "api", "--yes").code == 0
    fleet.untag("api", "clusters", "access")
    fleet.settle()
    deploy_on_a_copy(fleet, backup)
    fleet.sweep(deep=True)
    approve(fleet)
    assert fleet.entries("prod")["api"] == {"View"}


@pytest.mark.usefixtures("boss")
def test_going_back_to_an_earlier_table_is_held(fleet):
    fleet.role("leaver")
    fleet.apply("leaver", mappings=admin("leaver"))
    name = fleet.sandbox.outputs["TableName"]
    first = fleet.sandbox.client("dynamodb").describe_table(TableName=name)["Table"]
    deploy_on_a_copy(fleet, fleet.table())
    fleet.sweep()
    approve(fleet)
    fleet.apply("leaver")
    assert fleet.entries("prod") == {"boss": ADMIN}
    stream = first["LatestStreamArn"]
    fleet.sandbox.update_stack({"ExistingTable": name, "ExistingTableStreamArn": stream})
    fleet.sweep(deep=True)
    assert fleet.entries("prod") == {"boss": ADMIN}


@pytest.mark.usefixtures("boss")
@pytest.mark.parametrize("end", ["approve", "undo"])
def test_a_hold_on_a_frozen_cluster_can_be_ended(fleet, minutes_pass, end):
    fleet.apply()
    fleet.retag("prod", **FREEZE)
    fleet.settle()
    approve(fleet) if end == "approve" else fleet.apply(mappings=admin("boss"))
    minutes_pass(16)
    fleet.sweep()
    assert held(fleet) == set()


def test_a_bare_name_in_an_account_that_joins_after_the_apply_is_held(
    fleet, monkeypatch, minutes_pass
):
    org = Organization(fleet, monkeypatch)
    new = org.account(NEW)
    new.role("apps/payments/platform-admin")
    new.cluster("shop")
    minutes_pass(5)
    org.hub.apply(accounts="all", mappings=admin("platform-admin"))
    minutes_pass(10)
    org.join(NEW)
    org.hub.sweep()
    org.hub.sweep()
    assert org.hub.rows(account=NEW)
    assert new.entries("shop") == {}


def test_a_role_that_wins_a_service_account_by_a_retag_is_held(fleet, minutes_pass):
    fleet.role("api")
    fleet.apply(mappings=[mapping("api", clusters="env=prod", podIdentity="pay/api")])
    fleet.role("rival", clusters="all", pod_identity="pay/api")
    fleet.settle()
    minutes_pass(61)
    fleet.retag("prod", env="dev")
    fleet.settle()
    assert fleet.associations("prod").get("pay/api") != "rival"


def test_approving_a_recreated_role_does_not_approve_a_retag(fleet, minutes_pass):
    fleet.cluster("dev", env="dev")
    fleet.role("db")
    fleet.apply(mappings=[mapping("db", clusters="env=prod", podIdentity="pay/db")])
    minutes_pass(61)
    fleet.iam.delete_role(RoleName="db")
    fleet.role("db")
    fleet.settle()
    hold = fleet.row(state="held")["hold"]
    fleet.retag("dev", env="prod")
    fleet.settle()
    fleet.run("approve", hold)
    fleet.settle()
    assert fleet.associations("dev") == {}


def test_one_approval_of_a_restored_table_covers_the_retags_since_its_backup(fleet, minutes_pass):
    fleet.role("api", clusters="env=dev", access="view")
    fleet.settle()
    backup = fleet.table()
    minutes_pass(61)
    deploy_on_a_copy(fleet, backup)
    fleet.retag("prod", env="dev")
    fleet.sweep(deep=True)
    approve(fleet)
    assert (fleet.entries("prod"), held(fleet)) == ({"api": {"View"}}, set())


def test_an_expiry_in_a_restored_table_takes_nothing_that_came_later(fleet, minutes_pass):
    fleet.role("api", clusters="all", access="view", expires=in_minutes(30))
    fleet.settle()
    backup = fleet.table()
    fleet.tag("api", access="edit@pay", expires=in_minutes(600))
    fleet.settle()
    minutes_pass(31)
    deploy_on_a_copy(fleet, backup)
    expire(fleet)
    assert fleet.entries("prod") == {"api": {"Edit@pay"}}
