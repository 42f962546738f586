"""The shortcut to the sandbox answers as the whole SDK does."""

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ConnectionClosedError, ParamValidationError

from eksid.sandbox.aws import AwsError
from tests.support import quick_calls
from tests.support.fleet import arn

KEY = {"pk": {"S": "a"}, "sk": {"S": "b"}}
ITEM = KEY | {"body": {"B": b"\xff\x00"}, "B": {"M": {"B": {"N": "1"}}}}
RETRYING = Config(retries={"mode": "standard", "total_max_attempts": 3})


@pytest.fixture(params=[quick_calls.NEARLY_ALL, {}], ids=["shortcut", "whole SDK"])
def either_way(request, sandbox, monkeypatch):
    quick_calls.skip_the_encoding(monkeypatch, sandbox, request.param)


@pytest.fixture
def table(either_way, sandbox):
    return boto3.client("dynamodb", config=RETRYING), {"TableName": sandbox.outputs["TableName"]}


def test_an_item_comes_back_whole_and_a_failed_condition_raises(table):
    client, named = table
    client.put_item(**named, Item=ITEM)
    assert client.get_item(**named, Key=KEY)["Item"] == ITEM
    with pytest.raises(client.exceptions.ConditionalCheckFailedException):
        client.put_item(**named, Item=ITEM, ConditionExpression="attribute_not_exists(pk)")


@pytest.mark.parametrize("fault", [AwsError("ThrottlingException", "Slow."), ConnectionError()])
def test_a_fault_is_retried_as_often_as_the_client_allows(table, sandbox, fault):
    (client, named), attempts = table, []

    def fail(call, proceed):
        attempts.append(call.params)
        raise fault

    sandbox.aws.middleware.append(fail)
    with pytest.raises((client.exceptions.ClientError, ConnectionClosedError)):
        client.put_item(**named, Item=ITEM)
    assert attempts == [named | {"Item": ITEM}] * 3


def test_bad_parameters_are_refused_every_time(table):
    client, named = table
    for _ in range(2):
        with pytest.raises(ParamValidationError):
            client.get_item(**named, Key={"pk": "a"})


def test_a_retry_keeps_its_token(either_way, fleet):
    fleet.role("api")
    fleet.cluster("prod")
    tokens = []

    def lose_the_first_reply(call, proceed):
        tokens.append(call.params["clientRequestToken"])
        reply = proceed()
        if len(tokens) == 1:
            raise ConnectionError
        return reply

    fleet.sandbox.aws.middleware.append(lose_the_first_reply)
    eks = boto3.client("eks", config=RETRYING)
    made = eks.create_access_entry(clusterName="prod", principalArn=arn("api"))
    assert made["accessEntry"]["principalArn"] == arn("api")
    assert tokens == [tokens[0]] * 2


def test_a_role_is_refused_what_its_policy_lacks(either_way, sandbox):
    keys = sandbox.aws.credentials(arn("eksid-SweepRole"))
    iam = boto3.client("iam", **{name.lower(): value for name, value in keys.items()})
    with pytest.raises(iam.exceptions.ClientError, match="AccessDenied"):
        iam.create_user(UserName="ann")
    assert [each.action for each in sandbox.denied] == ["iam:CreateUser"]


def test_replies_are_the_same_and_belong_to_their_caller(fleet, monkeypatch):
    fleet.role("api", access="view")
    fleet.cluster("prod", env="prod")

    def read():
        return [
            fleet.iam.get_role(RoleName="api")["Role"],
            fleet.iam.get_account_authorization_details()["RoleDetailList"],
            fleet.eks("prod").describe_cluster(name="prod")["cluster"],
        ]

    whole = read()
    quick_calls.skip_the_encoding(monkeypatch, fleet.sandbox, quick_calls.NEARLY_ALL)
    for reply in read():
        reply.clear()
    assert read() == whole
