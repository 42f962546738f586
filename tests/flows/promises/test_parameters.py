"""Boundaries, paths, keys, workers and monitoring: each reaches all that it should, and no more."""

import json
import re

import pytest

from eksid.sandbox import ORGANIZATION, StackError
from eksid.sandbox.aws.call import listed
from eksid.sandbox.stack.policies import Audit, Need, Role
from eksid.sandbox.stack.template import QUEUE, ROLE, Place, default_template, resolve
from eksid_core.handlers.runtime import ALARM_METRICS, _parameters
from eksid_core.model.settings import Settings
from tests.flows.organization.support import PAY, VIEW, WEB, Organization
from tests.flows.organization.test_spoke import EVERYTHING, SWITCHES, scp_allows
from tests.flows.organization.test_spoke import spoke as plain_spoke
from tests.support.fleet import arn

ROOT = default_template().parent
PATH = "/platform/eks/"
KEY = f"arn:aws:kms:us-east-1:{PAY}:key/1234abcd-12ab-34cd-56ef-1234567890ab"
ALARM = "AWS::CloudWatch::Alarm"


def hub(**parameters):
    members = {"OrganizationId": ORGANIZATION, "Accounts": WEB}
    given = SWITCHES | members | {"ManageRbac": "true", "PassableRoles": arn("apps/*")}
    place = Place("eksid", PAY, "us-east-1", "", suffix="-A1B2C3")
    return resolve(default_template(), place, given | parameters)


def spoke(**parameters):
    return plain_spoke(**EVERYTHING, **parameters)


both = pytest.mark.parametrize("stack", [hub, spoke])


def statements_of(template):
    """Each role's and managed policy's, by logical id."""
    return {
        each.logical_id: [
            statement
            for policy in each.properties.get("Policies", [each.properties])
            for statement in policy["PolicyDocument"]["Statement"]
        ]
        for each in template.of_type(ROLE, "AWS::IAM::ManagedPolicy")
    }


@both
def test_the_defaults_add_no_property_so_an_update_replaces_nothing(stack):
    added = r"Path|PermissionsBoundary|Kms\w+|SSESpecification|DeletionProtectionEnabled"
    template = stack()
    for resource in template.resources.values():
        assert [name for name in resource.properties if re.fullmatch(added, name)] == []
    assert all(queue.properties["SqsManagedSseEnabled"] for queue in template.of_type(QUEUE))
    assert "kms:" not in json.dumps(statements_of(template))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RolePath", "platform/"),
        ("RolePath", "/platform"),
        ("RolePath", "/*/"),
        ("RolePath", ""),
        ("SpokeRolePath", "platform"),
        ("PermissionsBoundary", arn("boundary")),
        ("KmsKeyArn", f"arn:aws:kms:us-east-1:{PAY}:alias/eksid"),
        ("AlarmEmail", "a@example.com,b@example.com"),
        ("Workers", "1"),
        ("Monitoring", "none"),
        ("DeletionProtection", "yes"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(StackError, match=f"Parameter {name} cannot be"):
        hub(**{name: value})


@pytest.mark.parametrize(
    ("given", "holds"), [({}, True), ({"HoldRetaggedClusters": "false"}, False)]
)
def test_retagged_clusters_are_held_unless_the_stack_says_otherwise(given, holds):
    variables = hub(**given).resources["Reconcile"].properties["Environment"]["Variables"]
    settings = Settings.from_parameters(
        _parameters(variables), partition="aws", account=PAY, region="us-east-1"
    )
    assert settings.hold_retagged_clusters is holds


@both
@pytest.mark.parametrize("boundary", ["limits/all", arn("limits/all", "policy", PAY)])
def test_every_role_gets_the_path_and_the_boundary(stack, boundary):
    roles = stack(RolePath=PATH, PermissionsBoundary=boundary).of_type(ROLE)
    found = {(it.properties.get("Path"), it.properties.get("PermissionsBoundary")) for it in roles}
    assert found == {(PATH, arn("limits/all", "policy", PAY))}


@both
def test_iam_accepts_each_iam_resource_in_a_policy(stack):
    """IAM calls a policy malformed unless the type is whole: `role*/name` fails a deployment."""
    for statements in statements_of(stack()).values():
        for target in (each for statement in statements for each in listed(statement["Resource"])):
            if target.startswith("arn:aws:iam:"):
                assert re.match(r"\*$|[a-z-]+/", target.split(":", 5)[5]), target


@pytest.mark.parametrize(("stack", "writer"), [(hub, "ReconcileRole"), (spoke, "WriterRole")])
@pytest.mark.parametrize("path", ["/", PATH])
def test_the_writer_cannot_edit_eksids_roles_at_any_path(stack, writer, path):
    template = stack(RolePath=path, PassableRoles="arn:aws:iam::*:role/*")
    role = Role(template.resources[writer], template, Audit())
    regional = spoke(RolePath=path).resources
    ours = [*template.of_type(ROLE), regional["ForwarderRole"], regional["ReadyRole"]]
    policy = {"iam:PolicyARN": [arn("nodes/x", "policy", PAY)]}
    for action in ("iam:UpdateAssumeRolePolicy", "iam:AttachRolePolicy"):
        assert role.allows(Need(action, arn(f"{path[1:]}api", account=PAY), policy))
        assert [it.name for it in ours if role.allows(Need(action, it.arn, policy))] == []


@pytest.mark.parametrize(
    ("parameters", "path"),
    [
        ({}, "/"),
        ({"RolePath": PATH}, PATH),
        ({"RolePath": PATH, "SpokeRolePath": "/"}, "/"),
        ({"SpokeRolePath": PATH}, PATH),
    ],
)
def test_the_hub_may_assume_just_the_roles_that_a_spoke_makes(parameters, path):
    assumed = {
        target
        for statements in statements_of(hub(**parameters)).values()
        for each in statements
        if each["Action"] == "sts:AssumeRole"
        for target in listed(each["Resource"])
    }
    made = {role.arn.replace(PAY, "*") for role in spoke(RolePath=path).of_type(ROLE)}
    assert assumed
    assert assumed <= made

    template = hub(**parameters)
    known = template.parameters | template.outputs
    settings = Settings.from_parameters(known, partition="aws", account=WEB, region="us-east-1")
    assert settings.rbac_role_in(PAY) == spoke(RolePath=path).resources["RbacRole"].arn


def test_the_scp_knows_eksids_roles_at_any_path_and_lets_a_stack_set_tag_them():
    for name in ("eksid-writer", "eksid-administrator"):
        role = PATH[1:] + name
        assert scp_allows("eks:TagResource", "*", ["eksid/owner"], role)
        assert not scp_allows("iam:CreateRole", arn(role, account=PAY))
    operator = spoke(RolePath=PATH).resources["OperatorRole"]
    keys = [tag["Key"] for tag in operator.properties["Tags"]]
    assert scp_allows("iam:CreateRole", operator.arn, keys, "stacksets-exec-1")


def test_the_key_encrypts_all_but_the_public_bucket():
    def encrypted(template):
        holders = [it for it in template.resources.values() if "::IAM::" not in it.type]
        assert not any("SqsManagedSseEnabled" in it.properties for it in holders)
        return {it.logical_id for it in holders if KEY in json.dumps(it.properties)}

    template = hub(KmsKeyArn=KEY, SelfManagedClusters="true")
    assert encrypted(template) >= {"Table", "Queue", "DeadLetters", "Logs", "Alarms"}
    assert "IssuerDocuments" not in encrypted(template)
    assert encrypted(spoke(KmsKeyArn=KEY)) == {"DeadLetters", "ReadyLogs"}


# What AWS does with the key, in the name of whoever makes such a call.
USES_THE_KEY = {
    r"dynamodb:(\w+Item|Query|GetRecords)": "Decrypt",
    r"sqs:SendMessage": "GenerateDataKey Decrypt",
    r"sqs:ReceiveMessage": "Decrypt",
    r"logs:PutLogEvents": "Encrypt Decrypt ReEncrypt* GenerateDataKey* DescribeKey",
}


@both
def test_each_policy_has_the_rights_on_the_key_that_its_calls_need_and_no_others(stack):
    for name, statements in statements_of(stack(KmsKeyArn=KEY)).items():
        actions = [(action, each) for each in statements for action in listed(each["Action"])]
        needed = {
            (f"kms:{use}", KEY, f"{action.partition(':')[0]}.*.amazonaws.com")
            for action, _ in actions
            for pattern, uses in USES_THE_KEY.items()
            if re.fullmatch(pattern, action)
            for use in uses.split()
        }
        granted = {
            (action, each["Resource"], each["Condition"]["StringLike"]["kms:ViaService"])
            for action, each in actions
            if action.startswith("kms:")
        }
        assert granted == needed, name


def test_the_documented_key_policy_admits_each_service_that_writes_by_itself():
    (text,) = re.findall(r"(?s)```json\n(.*?)```", (ROOT / "docs/security.md").read_text())
    admitted = {each["Principal"].get("Service") for each in json.loads(text)["Statement"]}
    senders = {
        each["Principal"]["Service"]
        for template in (hub(), spoke())
        for policy in template.of_type("AWS::SQS::QueuePolicy")
        for each in policy.properties["PolicyDocument"]["Statement"]
    }
    assert admitted == {None, *senders, "cloudwatch.amazonaws.com", "logs.us-east-1.amazonaws.com"}


@pytest.mark.parametrize(("parameters", "workers"), [({}, 5), ({"Workers": "20"}, 20)])
def test_workers_bounds_the_queues_consumers(parameters, workers):
    scaling = hub(**parameters).resources["Jobs"].properties["ScalingConfig"]
    assert int(scaling["MaximumConcurrency"]) == workers


def test_alarms_only_keeps_every_alarm_and_its_metric_and_drops_the_dashboard():
    full, lean = hub(), hub(Monitoring="alarms")
    assert full.resources.keys() - lean.resources.keys() == {"Dashboard"}
    alarms = [each.properties for each in lean.of_type(ALARM)]
    for alarm, was in zip(alarms, (each.properties for each in full.of_type(ALARM)), strict=True):
        # No zero is sent, so an alarm must take silence for one, or it would never clear.
        zero = "breaching" if was["ComparisonOperator"] == "LessThanThreshold" else "notBreaching"
        assert alarm == was | {"TreatMissingData": zero}
    assert {it["MetricName"] for it in alarms if it["Namespace"] == "eksid"} == ALARM_METRICS


def test_hub_and_spoke_say_the_same_version():
    version = hub().outputs["Version"]
    assert spoke().outputs["Version"] == version
    tags = spoke().resources["OperatorRole"].properties["Tags"]
    assert tags == [{"Key": "eksid/version", "Value": version}]


def test_an_update_to_alarms_only_a_key_and_protection_keeps_the_table_and_feeds_alarms(fleet):
    before = fleet.sandbox.outputs["TableName"]
    fleet.sandbox.update_stack(
        {"Monitoring": "alarms", "KmsKeyArn": KEY, "DeletionProtection": "true"}
    )
    fleet.sandbox.logs.clear()
    fleet.sweep()
    assert fleet.run("doctor").code == 0
    fleet.cluster("prod")
    fleet.allow_everything()
    fleet.role("api", clusters="all", pod_identity="pay/api", access="admin")
    fleet.sweep()
    assert fleet.associations("prod") == {"pay/api": "api"}
    emitted = {
        metric["Name"]
        for line in fleet.sandbox.logs
        for group in line.get("_aws", {}).get("CloudWatchMetrics", ())
        for metric in group["Metrics"]
    }
    assert emitted == {"Denied", "Sweeps"}  # each is billed
    table = fleet.sandbox.client("dynamodb").describe_table(TableName=before)["Table"]
    assert table["DeletionProtectionEnabled"]


def test_an_organization_works_at_a_path_and_doctor_names_a_spoke_at_another(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch, OrganizationId=ORGANIZATION, RolePath=PATH)
    org.populate(org.hub, org.pay)
    assert org.hub.entries("prod") == org.pay.entries("prod") == VIEW
    assert {row["state"] for row in org.hub.rows()} == {"active"}  # the version tag asks nothing
    assert org.pay.iam.list_role_tags(RoleName="eksid-operator")["Tags"]

    org.sandbox.used.clear()
    for account in (org.hub, org.pay):
        account.tag("api", access="edit@pay")
    org.hub.settle()
    assert ("SpokeWriterRole", "eks:AssociateAccessPolicy") in org.sandbox.used
    assert ("OnClusterEventRole", "sqs:SendMessage") not in org.sandbox.used  # our own events

    with pytest.raises(StackError, match="custom name"):
        org.deploy(WEB, RolePath="/")
    org.sandbox.delete_spoke(WEB, "us-east-1")
    org.sandbox.deploy_spoke(WEB, "us-east-1", {"RolePath": "/"})
    org.hub.sweep()
    findings = org.hub.run("doctor", "--json").json["findings"]
    (lost,) = [each for each in findings if each.get("code") == "account-unreachable"]
    assert lost["account"] == WEB
    assert f"RolePath={PATH}" in lost["fix"]
