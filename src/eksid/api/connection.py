"""Finds the stack, from the ordinary AWS environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import boto3
from botocore.exceptions import ClientError

from eksid.api.errors import Failed, StackNotFound
from eksid.api.replies import Replies
from eksid_core.adapters.aws import Aws
from eksid_core.model.arns import Arn
from eksid_core.model.causes import Cause, CauseKind
from eksid_core.model.settings import Settings
from eksid_core.stack import Stack


@dataclass
class Connection:
    """A stack that has been found, with what CloudFormation says about it."""

    name: str
    stack: Stack
    parameters: Mapping[str, str]
    outputs: Mapping[str, str]
    made_from: tuple[str, boto3.Session | None, str]  # the arguments of `connect`
    installed: datetime
    updated: datetime | None  # when the stack last was
    replies: Replies

    @cached_property
    def caller(self) -> str:
        """Returns the ARN of whoever runs this."""
        return str(self.stack.home.client("sts").get_caller_identity()["Arn"])

    def cause(self, what: str, id: str = "", kind: CauseKind = "other") -> Cause:
        """Returns a cause for the history, with this caller and the present time."""
        return Cause(what, self.caller, id, datetime.now(UTC), kind)


def users_session() -> boto3.Session:
    """Returns a session from the environment."""
    # The aws command reads AWS_REGION first, so users expect the same here.
    return boto3.Session(region_name=os.environ.get("AWS_REGION") or None)


def connect(
    name: str, session: boto3.Session | None = None, spoke_role: str = "operator"
) -> Connection:
    """Finds the named stack. In member accounts it will assume the spoke's `spoke_role`."""
    made_from = (name, session, spoke_role)
    session = session or users_session()
    if not session.region_name:
        raise Failed("No AWS region is set. Set AWS_REGION to the region of the eksid stack.")
    replies = Replies()
    aws = Aws(session, on_client=replies.attach)
    try:
        found = aws.client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]
    except ClientError as error:
        if error.response["Error"]["Code"] != "ValidationError":
            raise
        raise StackNotFound(
            f"There is no stack named {name} in {session.region_name}. "
            "Check AWS_REGION and AWS_PROFILE, or name the stack with --stack."
        ) from error
    parameters = {p["ParameterKey"]: p["ParameterValue"] for p in found.get("Parameters", ())}
    outputs = {o["OutputKey"]: o["OutputValue"] for o in found.get("Outputs", ())}
    if "SweepFunction" not in outputs:
        raise StackNotFound(
            f"The stack {name} ({found['StackStatus']}) is not a finished eksid stack. "
            "Wait for its deployment, or name another with --stack."
        )
    partition, _, region, account, _ = Arn.parse(found["StackId"])
    # The bucket is left out, so that the CLI needs no access to it and plans it from memory.
    known = parameters | outputs | {"IssuerBucket": ""}
    settings = Settings.from_parameters(known, partition=partition, account=account, region=region)
    stack = Stack(aws, settings, outputs["TableName"], outputs["QueueUrl"], spoke_role)
    installed, updated = found["CreationTime"], found.get("LastUpdatedTime")
    return Connection(name, stack, parameters, outputs, made_from, installed, updated, replies)
