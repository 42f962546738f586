"""One item that eksid cannot read stops only the work that needs it, and removes nothing."""

import json
import re
import shlex

import pytest
import time_machine

from eksid.api.connection import connect
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.planning.work import Work
from tests.support.fleet import arn, in_minutes, mapping

DAMAGE = {"body": {"S": '{"half": '}}


@pytest.fixture(autouse=True)
def granted(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    fleet.role("brief", clusters="all", access="view", expires=in_minutes(5))
    fleet.role("kept", clusters="all", access="view")
    fleet.role("other", clusters="all", access="view")
    fleet.sweep()


def spoil(fleet, pk, sk="", how=DAMAGE):
    item = next(i for i in fleet.table() if i["pk"]["S"].startswith(pk) and sk in i["sk"]["S"])
    table = fleet.sandbox.outputs["TableName"]
    fleet.sandbox.client("dynamodb").put_item(TableName=table, Item=item | how)
    return f"{item['pk']['S']} {item['sk']['S']}"


def expire(fleet):
    with time_machine.travel(in_minutes(6)):
        fleet.sandbox.fire("ExpirySweep")
        fleet.settle()


def reported(fleet, key):
    """Returns the repair that doctor prints, once every report has named the item."""
    assert fleet.metric("UnreadableItems")
    for command in ("status", "plan"):
        ran = fleet.run(command)
        assert (ran.code in (1, 3), key in ran.out + ran.err) == (True, True), command
    findings = fleet.run("doctor", "--json").json["findings"]
    (finding,) = [each for each in findings if each["check"] == "table"]
    assert (finding["status"], key in finding["message"]) == ("problem", True)
    return finding["fix"]


@pytest.mark.parametrize(
    ("pk", "sk"), [("input#principals", "kept"), ("resources", "kept"), ("clusters", "prod")]
)
def test_other_revocations_go_on_and_the_printed_repair_works(fleet, pk, sk):
    key = spoil(fleet, pk, sk)
    fleet.untag("other", "access")
    fleet.settle()
    expire(fleet)
    assert set(fleet.entries("prod")) == {"kept"}
    fleet.writes()
    fleet.sweep(deep=True)

    *_, table, _, item = shlex.split(re.findall("`(.*?)`", reported(fleet, key))[0])
    fleet.sandbox.client("dynamodb").delete_item(TableName=table, Key=json.loads(item))
    fleet.sweep(deep=True)
    fleet.run("adopt", "--orphans", "--yes")
    fleet.settle()
    assert fleet.row(principal=fleet.arn("kept"))["state"] == "active"
    assert "eks:DeleteAccessEntry" not in fleet.writes()


def test_a_cluster_that_goes_while_its_item_is_damaged_leaves_no_provider(fleet):
    fleet.store(clusterSettings=[{"clusters": "all", "oidcProvider": True}])
    spoil(fleet, "clusters", "prod")
    assert fleet.providers()
    fleet.eks().delete_cluster(name="prod")
    fleet.sweep()
    assert fleet.providers() == set()


def test_an_unreadable_principals_grant_still_expires(fleet):
    key = spoil(fleet, "input#principals", "brief", {"format": {"N": "99"}})
    fleet.sweep()
    assert fleet.row(principal=fleet.arn("brief"))["code"] == "unreadable-item"
    assert reported(fleet, key) == "Upgrade the stack and the CLI."
    expire(fleet)
    assert set(fleet.entries("prod")) == {"kept", "other"}


def test_an_unreadable_expiry_stops_no_other(fleet):
    fleet.tag("other", expires=in_minutes(4))
    fleet.settle()
    spoil(fleet, "expiries", "other")
    expire(fleet)
    assert (set(fleet.entries("prod")), bool(fleet.metric("UnreadableItems"))) == (
        {"kept", "other"},
        True,
    )


def test_with_an_unreadable_file_pointer_only_recorded_expiries_act(fleet):
    key = spoil(fleet, "input#files")
    fleet.untag("other", "access")
    fleet.sweep(deep=True)
    expire(fleet)
    assert set(fleet.entries("prod")) == {"kept", "other"}
    assert fleet.run("apply", fleet.folder, "--yes").code == 1
    assert fleet.run_printed(reported(fleet, key), fleet.folder, "--yes").code == 0
    with time_machine.travel(in_minutes(6)):
        fleet.sweep()
    assert set(fleet.entries("prod")) == {"kept"}


def test_commands_whose_result_must_be_whole_fail_and_name_the_item(fleet):
    key = spoil(fleet, "resources", "kept")
    for command in (["rbac"], ["who"], ["review"], ["release", "--all", "--yes"]):
        ran = fleet.run(*command)
        assert (ran.code, key in ran.out + ran.err) == (1, True), command
    assert "Could not read part of the table: The table's item" in fleet.run("review").err


@pytest.mark.parametrize(
    ("pk", "sk", "question"),
    [
        ("resources", "kept", "kept"),
        ("input#principals", "kept", "kept"),
        ("resources", "pay/api", "--cluster prod --service-account pay/api"),
        ("resources", "oidc", "--cluster prod"),
    ],
)
def test_explain_fails_and_names_an_item_that_its_answer_needs(fleet, pk, sk, question):
    fleet.tag("kept", pod_identity="pay/api")
    fleet.store(clusterSettings=[{"clusters": "all", "oidcProvider": True}])
    key = spoil(fleet, pk, sk)
    ran = fleet.run("explain", *question.split())
    assert (ran.code, ran.err.count(key)) == (1, 1)


def test_losing_a_principals_item_ends_no_hold(fleet):
    fleet.role("boss", clusters="all", access="cluster-admin")
    fleet.role("remade")
    fleet.apply(mappings=[{"name": "r", "role": "remade", "clusters": "all", "access": "view"}])
    fleet.untag("boss", "clusters", "access")
    fleet.iam.delete_role(RoleName="remade")
    fleet.role("remade")
    fleet.settle()
    held = fleet.rows(state="held")
    assert len(held) == 2
    fleet.restore([i for i in fleet.table() if i["sk"]["S"] not in ("role/boss", "role/remade")])
    fleet.sweep(deep=True)
    assert fleet.rows(state="held") == held


def test_a_deleted_administrator_is_not_held_though_its_item_is_lost(fleet):
    fleet.role("boss", clusters="all", access="cluster-admin")
    fleet.settle()
    with fleet.events_lost():
        fleet.iam.delete_role(RoleName="boss")
    fleet.restore([item for item in fleet.table() if item["sk"]["S"] != "role/boss"])
    fleet.sweep(deep=True)
    assert (fleet.rows(state="held"), "boss" in fleet.entries("prod")) == ([], False)


def test_a_note_about_a_later_releases_kind_stops_nothing(fleet):
    note = Work(Cause("test"), keys=(ResourceKey.of("future", "x"),))
    connect("eksid").stack.store.note([(ClusterId(fleet.account, "us-east-1", "prod"), note)])
    fleet.untag("other", "access")
    fleet.settle()
    assert set(fleet.entries("prod")) == {"brief", "kept"}


@pytest.mark.parametrize("whom", ["kept", "role/kept", arn("kept")])
def test_the_repair_of_a_damaged_revocation_keeps_its_principal_out(fleet, whom):
    fleet.run("revoke", whom, "--reason", "Leaked", "--yes", "--timeout", "0")
    fleet.settle()
    key = spoil(fleet, "input#overrides")
    fleet.sweep(deep=True)
    fleet.run_printed(reported(fleet, key), "--yes", "--timeout", "0")
    fleet.sweep(deep=True)
    listed = fleet.run("revoke", "--list", "--json")
    assert (listed.code, [each["principal"] for each in listed.json["revocations"]]) == (0, [whom])
    assert set(fleet.entries("prod")) == {"brief", "other"}


@pytest.mark.parametrize(("pk", "sk"), [("clusters", "old"), ("input#principals", "remade")])
def test_neither_damage_nor_its_repair_ends_a_hold_on_a_gain(fleet, minutes_pass, pk, sk):
    fleet.cluster("old", env="dev")
    for role in ("boss", "remade"):
        fleet.role(role)
    boss = mapping("boss", access="cluster-admin", clusters="env=prod")
    fleet.apply(mappings=[boss, mapping("remade", access="view", clusters="old")])
    minutes_pass(70)
    fleet.retag("old", env="prod")
    fleet.iam.delete_role(RoleName="remade")
    fleet.role("remade")
    fleet.sweep(deep=True)
    holds = {row["hold"] for row in fleet.rows(state="held")}
    assert len(holds) == 2

    key = spoil(fleet, pk, sk).split()
    fleet.sweep(deep=True)
    assert set(fleet.entries("old")) == {"kept", "other"}
    fleet.restore([i for i in fleet.table() if [i["pk"]["S"], i["sk"]["S"]] != key])
    fleet.sweep(deep=True)
    assert set(fleet.entries("old")) == {"kept", "other"}
    for hold in holds:
        assert fleet.run("approve", hold).code == 0
    fleet.settle()
    assert set(fleet.entries("old")) == {"kept", "other", "boss", "remade"}
