"""`eksid doctor` finds what is wrong, and the fix that it gives works."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from eksid.api.connection import connect
from eksid.api.operate.doctor import delivery
from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws import AwsError
from tests.support.fixes import commands_in
from tests.support.fleet import Fleet


def complaints(fleet, *checks):
    findings = fleet.run("doctor", "--json").json["findings"]
    assert all(each["fix"] for each in findings if each["status"] != "ok")
    return [each for each in findings if each["check"] in checks and each["status"] != "ok"]


def forward(fleet, source, origin, to, state="ENABLED"):
    events = fleet.sandbox.client("events", origin)
    events.put_rule(Name="forward", EventPattern=json.dumps({"source": [source]}), State=state)
    bus = f"arn:aws:events:{to}:{ACCOUNT}:event-bus/default"
    events.put_targets(Rule="forward", Targets=[{"Id": "eksid", "Arn": bus}])


def test_a_sound_installation_passes(fleet):
    fleet.cluster("prod")
    fleet.settle()
    fleet.eks().create_addon(clusterName="prod", addonName="eks-pod-identity-agent")
    fleet.allow_everything()
    forward(fleet, "aws.eks", "eu-west-1", "us-east-1")
    fleet.sweep()
    ran = fleet.run("doctor")
    assert (ran.code, ran.out.splitlines()[-1]) == (0, "0 problems, 0 warnings.")


def test_each_disabled_rule_of_the_stack_is_a_problem(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    events = fleet.sandbox.client("events")
    names = [rule["Name"] for rule in events.list_rules()["Rules"]]
    for name in names:
        events.disable_rule(Name=name)
    fleet.role("api", clusters="all", access="view")
    fleet.sweep()
    assert fleet.entries("prod") == {}
    assert sorted(each["fix"].split()[-1] for each in complaints(fleet, "rules")) == sorted(names)


def test_a_spokes_lifecycle_rule_does_not_stand_for_its_rule_for_calls(fleet):
    fleet.sandbox.deploy_spoke(ACCOUNT, "eu-west-1")
    assert complaints(fleet, "cluster-events") == []
    fleet.sandbox.client("events", "eu-west-1").disable_rule(Name="eksid-spoke-ClusterCalls")
    assert [each["code"] for each in complaints(fleet, "cluster-events")] == ["no-eks-forwarder"]


def test_alarms_must_reach_a_confirmed_subscriber(fleet):
    sns, topic = fleet.sandbox.client("sns"), fleet.sandbox.outputs["AlarmTopicArn"]
    sns.unsubscribe(SubscriptionArn=fleet.subscribe("fleet@example.com"))

    def fixes():
        found = complaints(fleet, "alarms")
        assert all((it["status"], it["code"]) == ("problem", "no-subscriber") for it in found)
        return "".join(it["fix"] for it in found)

    assert "AlarmEmail=" in fixes()
    for number in range(100):  # a page of them
        sns.subscribe(TopicArn=topic, Protocol="email", Endpoint=f"{number}@example.com")
    for address in ("oncall@example.com", "changed@example.com"):
        fleet.sandbox.update_stack({"AlarmEmail": address})
        assert f"sent to {address}" in fixes()
        sns.confirm_subscription(TopicArn=topic, Token=address)
        assert fixes() == ""


def selectors(**fields):
    return "put_event_selectors", {"TrailName": "sandbox", **fields}


def advanced(**fields):
    chosen = [{"Field": name, "Equals": [value]} for name, value in fields.items()]
    return selectors(AdvancedEventSelectors=[{"FieldSelectors": chosen}])


@pytest.mark.parametrize(
    ("change", "missed", "why"),
    [
        (("stop_logging", {"Name": "sandbox"}), 3, "is stopped"),
        (("delete_trail", {"Name": "sandbox"}), 3, "none covers"),
        (("update_trail", {"Name": "sandbox", "IsMultiRegionTrail": False}), 1, "eu-west-1"),
        (("update_trail", {"Name": "sandbox", "IncludeGlobalServiceEvents": False}), 1, "global"),
        (selectors(EventSelectors=[{"ReadWriteType": "ReadOnly"}]), 3, "write events"),
        (advanced(eventCategory="Data"), 3, "write events"),
        (advanced(eventCategory="Management", readOnly="true"), 3, "write events"),
        (advanced(eventCategory="Management", readOnly="false"), 0, ""),
    ],
)
def test_a_trail_must_log_management_writes_in_every_region(fleet, change, missed, why):
    operation, parameters = change
    getattr(fleet.sandbox.client("cloudtrail"), operation)(**parameters)
    found = complaints(fleet, "trail")
    assert [(f["status"], why in f["message"]) for f in found] == [("problem", True)] * missed


def test_an_organizations_trail_that_cannot_be_read_is_only_a_warning(fleet):
    fleet.sandbox.client("cloudtrail").update_trail(Name="sandbox", IsOrganizationTrail=True)

    def refuse(call, proceed):
        if call.operation == "GetEventSelectors":
            raise AwsError("TrailNotFoundException", "Unknown trail.", 400)
        return proceed()

    fleet.sandbox.aws.middleware.append(refuse)
    assert [each["status"] for each in complaints(fleet, "trail")] == ["warning"] * 3


def test_a_watched_region_needs_an_enabled_rule_that_forwards_eks_events(fleet):
    for source, state in (("aws.eks", "DISABLED"), ("aws.s3", "ENABLED")):
        forward(fleet, source, "eu-west-1", "us-east-1", state)
        (finding,) = complaints(fleet, "cluster-events")
        assert "cloudformation deploy --region eu-west-1" in finding["fix"]


def test_a_stack_outside_the_home_region_needs_iams_events_forwarded(fleet):
    connection = connect("eksid")
    connection.stack.settings = replace(connection.stack.settings, region="eu-west-1")
    assert [each.status for each in delivery.iam_events(connection, ACCOUNT)] == ["problem"]
    forward(fleet, "aws.iam", "us-east-1", "eu-west-1")
    assert [each.status for each in delivery.iam_events(connection, ACCOUNT)] == ["ok"]


def test_a_sweep_that_never_ran_failed_or_is_overdue_is_a_problem(fleet):
    assert fleet.run("doctor").code == 3
    with fleet.failing("eks:ListClusters", when=lambda call: call.region == "eu-west-1"):
        fleet.sweep()
    (failed,) = complaints(fleet, "sweep")
    assert "eu-west-1" in failed["message"]
    fleet.sweep()
    assert complaints(fleet, "sweep") == []
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=1)):
        assert [each["status"] for each in complaints(fleet, "sweep")] == ["problem"]


@pytest.mark.parametrize(
    ("action", "function", "mark"),
    [
        ("iam:GetRole", "OnIamEvent", "detail-type"),
        ("dynamodb:Query", "OnMappingChange", "DDBStreamBatchInfo"),
        ("dynamodb:Query", "Reconcile", '"job"'),
    ],
)
def test_the_advice_redoes_the_work_of_each_kind_of_dead_letter(
    sandbox, tmp_path, capsys, action, function, mark
):
    fleet = Fleet(sandbox, tmp_path, capsys)
    fleet.cluster("prod")
    fleet.allow_everything()
    with fleet.failing(action, when=lambda call: function in call.caller):
        fleet.role("api", clusters="all", pod_identity="pay/api")
        fleet.settle()
    assert any(mark in letter.body for letter in sandbox.dead_letters())
    assert fleet.associations("prod") == {}
    (finding,) = complaints(fleet, "dead-letters")
    assert "eksid sync --deep" in finding["fix"]

    fleet.run("sync", "--deep")
    fleet.settle()
    sandbox.client("sqs").purge_queue(QueueUrl=sandbox.outputs["DeadLettersUrl"])
    assert fleet.associations("prod") == {"pay/api": "api"}
    assert complaints(fleet, "dead-letters") == []


def test_a_lack_becomes_a_problem_once_something_depends_on_it(fleet):
    def statuses():
        return [each["status"] for each in complaints(fleet, "guardrail", "clusters")]

    fleet.cluster("old", mode="CONFIG_MAP")
    fleet.settle()
    assert statuses() == ["warning"] * 3
    fleet.role("api", clusters="all", pod_identity="pay/api", access="view")
    fleet.settle()
    assert statuses() == ["problem"] * 3
    fleet.allow_everything()
    settings = {"clusters": "all", "podIdentityAgent": True, "enableAccessEntries": True}
    fleet.store(clusterSettings=[settings])
    assert statuses() == []


def test_a_hold_comes_with_the_command_that_approves_it(fleet):
    fleet.cluster("prod")
    fleet.role("admin", clusters="all", access="cluster-admin")
    fleet.allow_everything()
    fleet.untag("admin", "clusters", "access")
    fleet.settle()
    (finding,) = complaints(fleet, "holds")
    assert fleet.run(*commands_in(finding["fix"])[-1]).code == 0
    fleet.settle()
    assert complaints(fleet, "holds") == []


def test_report_mode_and_an_existing_table_without_its_stream_are_pointed_out(fleet):
    table = fleet.sandbox.outputs["TableName"]
    fleet.sandbox.delete_stack()
    fleet.sandbox.deploy({"ExistingTable": table, "Mode": "report"})
    assert [each["status"] for each in complaints(fleet, "mode")] == ["warning"]
    (finding,) = complaints(fleet, "stream")
    fleet.sandbox.update_stack(dict([finding["fix"].split()[-1].split("=")]))
    assert complaints(fleet, "stream") == []


def test_a_check_that_cannot_be_made_says_so_and_stops_no_other(fleet):
    def refuse(call, proceed):
        if call.service in ("cloudtrail", "dynamodb"):
            raise AwsError("AccessDeniedException", "Not for you.", 400)
        return proceed()

    fleet.sandbox.aws.middleware.append(refuse)
    ran = fleet.run("doctor", "--json")
    statuses = {each["check"]: each["status"] for each in ran.json["findings"]}
    assert ran.code == 3
    assert statuses["trail"] == statuses["sweep"] == statuses["clusters"] == "unknown"
    assert statuses["dead-letters"] == statuses["iam-events"] == "ok"


@pytest.mark.parametrize("region", ["eusc-de-east-1", "us-iso-east-1"])
def test_iams_trail_and_events_are_checked_in_every_partition(fleet, monkeypatch, region):
    fleet.sandbox.reset({}, region)
    for name, value in fleet.sandbox.environment().items():
        monkeypatch.setenv(name, value)
    fleet = Fleet(fleet.sandbox, fleet.folder, fleet.capsys)
    fleet.cluster("prod")
    fleet.role("api", clusters=f"all region:{region}", access="view")
    fleet.allow_everything()
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"View"}}
    assert fleet.issuer("prod").startswith(f"https://oidc.eks.{region}.")
    assert "amazonaws.com" not in fleet.issuer("prod")
    assert f"IAM's events reach {region}" in fleet.run("doctor", "--json").out
    fleet.sandbox.client("cloudtrail").describe_trails()
    fleet.sandbox.client("cloudtrail").stop_logging(Name="sandbox")
    assert f"No trail logs IAM calls in {region}" in fleet.run("doctor", "--json").out
