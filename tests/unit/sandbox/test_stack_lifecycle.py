"""Installing, updating and deleting the real template."""

import boto3
import pytest
from botocore.exceptions import ClientError

from eksid.sandbox import StackError
from eksid.sandbox.stack.template import default_template


def tables(sandbox):
    return sandbox.client("dynamodb").list_tables()["TableNames"]


def test_an_ordinary_client_finds_the_stack(sandbox):
    sandbox.update_stack({"Mode": "report"})
    [stack] = boto3.client("cloudformation").describe_stacks(StackName="eksid")["Stacks"]

    parameters = {it["ParameterKey"]: it["ParameterValue"] for it in stack["Parameters"]}
    assert (parameters["Mode"], parameters["Regions"]) == ("report", "us-east-1,eu-west-1")
    assert {it["OutputKey"]: it["OutputValue"] for it in stack["Outputs"]} == sandbox.outputs


def update(sandbox, template=None, **changes):
    """Updates the stack through CloudFormation. A parameter that is given as None is left out."""
    client = sandbox.client("cloudformation")
    names = [
        it["ParameterKey"] for it in client.get_template_summary(StackName="eksid")["Parameters"]
    ]
    client.update_stack(
        StackName="eksid",
        **({"TemplateBody": template} if template else {"UsePreviousTemplate": True}),
        Parameters=[
            *({"ParameterKey": k, "UsePreviousValue": True} for k in names if k not in changes),
            *({"ParameterKey": k, "ParameterValue": v} for k, v in changes.items() if v),
        ],
    )


def test_an_update_gives_and_takes_the_workers_right_to_write(fleet):
    fleet.cluster("prod")
    role = fleet.role("api")

    def create_entry():
        keys = fleet.sandbox.aws.credentials(fleet.sandbox.outputs["WriterRoleArn"])
        eks = boto3.client("eks", **{name.lower(): value for name, value in keys.items()})
        eks.create_access_entry(clusterName="prod", principalArn=role, tags={"eksid/owner": "x"})

    update(fleet.sandbox, default_template().read_text(), Mode="report")
    with pytest.raises(ClientError, match="AccessDenied"):
        create_entry()
    fleet.sandbox.denied.clear()
    update(fleet.sandbox, Mode=None)  # as on AWS, it goes back to its default
    create_entry()
    assert "api" in fleet.entries("prod")


@pytest.mark.parametrize(
    ("edit", "changes", "message"),
    [
        (None, {}, "No updates are to be performed"),
        (None, {"Mode": "on"}, "Mode cannot be 'on'"),
        (None, {"Mdoe": "report"}, "Did you mean Mode"),
        (("Timeout: 60", "Timeout: 61"), {"Mode": "report"}, "this template changes On"),
        (("Resources:", "["), {"Mode": "report"}, "not this version of eksid's"),
    ],
)
def test_a_refused_update_says_why_and_changes_nothing(sandbox, edit, changes, message):
    describe = sandbox.client("cloudformation").describe_stacks
    before = describe()["Stacks"]
    with pytest.raises(ClientError, match=f"ValidationError.*{message}"):
        update(sandbox, edit and default_template().read_text().replace(*edit), **changes)
    assert describe()["Stacks"] == before


@pytest.mark.parametrize(("name", "region"), [("other", "us-east-1"), ("eksid", "eu-west-1")])
def test_another_name_or_region_has_no_stack(sandbox, name, region):
    with pytest.raises(ClientError, match=f"ValidationError.*Stack with id {name} does not exist"):
        sandbox.client("cloudformation", region).describe_stacks(StackName=name)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"Mod": "report"}, "no parameter Mod. Did you mean Mode"),
        ({"Mode": "dry"}, "Mode cannot be 'dry': it must be one of enforce, report"),
        ({"PassableRoles": "arn:aws:iam::*:role/a, b"}, "cannot be 'b': it must be role ARN"),
        ({"ExistingTable": "t", "ExistingTableStreamArn": "nonsense"}, "nonsense"),
        ({"ExistingIssuerBucket": "kept"}, "needs ExistingIssuerUrl"),
        ({"ManageRbac": "true", "RbacSubnets": "subnet-1"}, "needs RbacSecurityGroups"),
    ],
)
def test_a_wrong_parameter_is_named_and_changes_nothing(sandbox, parameters, message):
    before = sandbox.outputs
    with pytest.raises(StackError, match=message):
        sandbox.update_stack(parameters)
    assert sandbox.outputs == before


def test_deleting_the_stack_keeps_only_the_table(sandbox):
    table = sandbox.outputs["TableName"]
    sandbox.delete_stack()

    assert tables(sandbox) == [table]
    assert "QueueUrls" not in sandbox.client("sqs").list_queues()
    assert sandbox.client("iam").list_roles()["Roles"] == []
    assert sandbox.client("cloudformation").describe_stacks()["Stacks"] == []


def test_a_reinstall_makes_a_new_table_unless_told_otherwise(sandbox):
    retained = sandbox.outputs["TableName"]
    sandbox.delete_stack()
    sandbox.deploy()
    assert sorted(tables(sandbox)) == sorted([retained, sandbox.outputs["TableName"]])


def test_a_reinstall_can_use_the_retained_table_and_its_stream(sandbox):
    name = sandbox.outputs["TableName"]
    stream = sandbox.client("dynamodb").describe_table(TableName=name)["Table"]["LatestStreamArn"]
    sandbox.delete_stack()
    sandbox.deploy({"ExistingTable": name, "ExistingTableStreamArn": stream})
    assert tables(sandbox) == [name] == [sandbox.outputs["TableName"]]
