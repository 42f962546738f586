import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from moto.core.utils import get_service_model

from eksid.sandbox.aws import AwsError, reply
from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import ACCOUNT, OTHER, refused

cloud = aws_support.cloud


@pytest.mark.parametrize(
    ("service", "method", "params", "action"),
    [
        ("eks", "describe_cluster", {"name": "c"}, "eks:DescribeCluster"),
        ("iam", "get_role", {"RoleName": "r"}, "iam:GetRole"),
        ("dynamodb", "describe_table", {"TableName": "table"}, "dynamodb:DescribeTable"),
        ("sqs", "get_queue_url", {"QueueName": "q"}, "sqs:GetQueueUrl"),
        ("lambda", "invoke", {"FunctionName": "f", "Payload": b"{}"}, "lambda:Invoke"),
        ("cloudformation", "describe_stacks", {"StackName": "s"}, "cloudformation:DescribeStacks"),
        ("cloudwatch", "describe_alarms", {"AlarmNames": ["a"]}, "cloudwatch:DescribeAlarms"),
        ("s3", "get_object", {"Bucket": "bucket", "Key": "a/b"}, "s3:GetObject"),
    ],
)
def test_middleware_sees_boto3s_names_and_can_refuse(cloud, service, method, params, action):
    seen = []

    def refuse(call, proceed):
        seen.append(call)
        raise AwsError("Nope", "<not> today", 403)

    cloud.aws.middleware.append(refuse)
    with refused("Nope", "<not> today"):
        getattr(cloud.client(service), method)(**params)
    assert seen[0].action == action
    assert params.items() <= seen[0].params.items()


def test_middleware_can_answer_in_a_services_place(cloud):
    cloud.aws.middleware.append(lambda call, _: reply(call, {"Stacks": [{"StackName": "s"}]}))
    assert cloud.client("cloudformation").describe_stacks()["Stacks"] == [{"StackName": "s"}]


def test_an_assumed_role_works_in_its_own_account(cloud):
    session = cloud.client("sts").assume_role(
        RoleArn=f"arn:aws:iam::{OTHER}:role/x/spoke", RoleSessionName="me"
    )
    key = session["Credentials"]["AccessKeyId"]
    identity = cloud.client("sts", key=key).get_caller_identity()
    assert identity["Arn"] == f"arn:aws:sts::{OTHER}:assumed-role/spoke/me"
    assert OTHER in cloud.client("sqs", key=key).create_queue(QueueName="q")["QueueUrl"]
    assert cloud.client("sts").get_caller_identity()["Account"] == ACCOUNT


def test_a_long_poll_lets_the_sender_in(cloud):
    sqs = cloud.client("sqs")
    url = sqs.create_queue(QueueName="q")["QueueUrl"]
    polling = threading.Event()
    cloud.aws.middleware.append(lambda call, proceed: polling.set() or proceed())
    with ThreadPoolExecutor() as pool:
        received = pool.submit(sqs.receive_message, QueueUrl=url, WaitTimeSeconds=20)
        polling.wait()
        sqs.send_message(QueueUrl=url, MessageBody="hello")
        assert received.result()["Messages"][0]["Body"] == "hello"


def test_concurrent_writes_all_land(cloud):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(cloud.role, [f"r{number}" for number in range(40)]))
    assert len(cloud.iam.list_roles()["Roles"]) == len(cloud.events) == 40


def test_reset_forgets_everything(cloud):
    cloud.aws.create_seconds = 60
    cloud.cluster()
    cloud.role()
    cloud.aws.reset()
    assert cloud.eks.list_clusters()["clusters"] == cloud.iam.list_roles()["Roles"] == []
    assert cloud.aws.next_transition() is None


def test_other_services_are_motos(cloud):
    s3 = cloud.client("s3")
    s3.create_bucket(Bucket="bucket")
    s3.put_object(Bucket="bucket", Key="a/b", Body=b"\xff")
    assert s3.get_object(Bucket="bucket", Key="a/b")["Body"].read() == b"\xff"
    with refused("NotImplemented", "eks:ListInsights"):
        cloud.eks.list_insights(clusterName="c")


def test_malformed_requests_are_refused_on_a_connection_that_stays_open(cloud):
    connection = http.client.HTTPConnection("127.0.0.1", cloud.server.port)
    signed = {"Authorization": "AWS4-HMAC-SHA256 Credential=k/20260101/us-east-1/eks/aws4_request"}
    for path, body, code in [
        ("/clusters", "{}", "InvalidParameterException"),
        ("/clusters", "[1]", "SerializationException"),
        ("/nowhere", "{}", "UnknownOperationException"),
    ]:
        connection.request("POST", path, body, signed)
        response = connection.getresponse()
        assert json.load(response)["__type"] == code
        assert not response.will_close
    connection.close()


def test_a_first_burst_loads_a_service_once(cloud):
    get_service_model.cache_clear()
    client, together = cloud.client("events"), threading.Barrier(16)

    def call(_):
        together.wait()
        return client.list_rules()["Rules"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(call, range(16))) == [[]] * 16
    assert get_service_model.cache_info().misses == 1
