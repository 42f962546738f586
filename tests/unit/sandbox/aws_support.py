"""A bare fake AWS, with no stack in it, and short ways to fill it."""

import json
from contextlib import contextmanager

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from eksid.sandbox.aws import FakeAws, serve

ACCOUNT = "123456789012"
OTHER = "444455556666"
REGION = "us-east-1"
TOKEN = "t" * 33
_SESSION = boto3.Session()


def trust(*actions, service="pods.eks.amazonaws.com"):
    statement = {"Effect": "Allow", "Principal": {"Service": service}, "Action": list(actions)}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


POD_TRUST = trust("sts:AssumeRole", "sts:TagSession")


def policy(name):
    return f"arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy"


@contextmanager
def refused(code, message=""):
    with pytest.raises(ClientError) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code
    assert message in caught.value.response["Error"]["Message"]


class Cloud:
    def __init__(self):
        self.aws = FakeAws()
        self.server = serve(self.aws)
        self.events = []
        self.aws.listeners.append(self.events.append)
        self.eks = self.client("eks")
        self.iam = self.client("iam")

    def client(self, service, region=REGION, role=None, key="test"):
        return _SESSION.client(
            service,
            region_name=region,
            endpoint_url=self.server.url,
            aws_access_key_id=self.aws.credentials(role)["AWS_ACCESS_KEY_ID"] if role else key,
            aws_secret_access_key="test",
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    def cluster(self, name="c", mode="API", eks=None, **more):
        return (eks or self.eks).create_cluster(
            name=name,
            roleArn=f"arn:aws:iam::{ACCOUNT}:role/cluster",
            resourcesVpcConfig={},
            **({"accessConfig": {"authenticationMode": mode}} if mode else {}),
            **more,
        )["cluster"]

    def describe(self, name="c"):
        return self.eks.describe_cluster(name=name)["cluster"]

    def role(self, name="app", document=POD_TRUST, **more):
        made = self.iam.create_role(RoleName=name, AssumeRolePolicyDocument=document, **more)
        return made["Role"]["Arn"]

    def last_call(self):
        return [e for e in self.events if "CloudTrail" in e["detail-type"]][-1]


@pytest.fixture
def cloud():
    made = Cloud()
    yield made
    made.server.stop()
