"""Installing, updating and deleting the real template."""

import boto3
import pytest
from botocore.exceptions import ClientError

from eksid.sandbox import StackError


def tables(sandbox):
    return sandbox.client("dynamodb").list_tables()["TableNames"]


def test_an_ordinary_client_finds_the_stack(sandbox):
    sandbox.update_stack({"Mode": "report"})
    [stack] = boto3.client("cloudformation").describe_stacks(StackName="eksid")["Stacks"]

    parameters = {it["ParameterKey"]: it["ParameterValue"] for it in stack["Parameters"]}
    assert (parameters["Mode"], parameters["Regions"]) == ("report", "us-east-1,eu-west-1")
    assert {it["OutputKey"]: it["OutputValue"] for it in stack["Outputs"]} == sandbox.outputs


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
