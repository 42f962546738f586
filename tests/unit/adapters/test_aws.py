import boto3
from botocore.errorfactory import ClientExceptionsFactory

from eksid_core.adapters.aws import Aws


def test_a_client_has_its_error_classes_before_threads_can_race_to_make_them(monkeypatch):
    client = Aws(boto3.Session(region_name="us-east-1")).client("dynamodb")
    monkeypatch.delattr(ClientExceptionsFactory, "create_client_exceptions")

    raised = client.exceptions.from_code("ConditionalCheckFailedException")

    assert raised is client.exceptions.ConditionalCheckFailedException
