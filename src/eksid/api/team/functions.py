"""Finds and calls the functions that a team's policies let it invoke."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import boto3
from botocore.exceptions import ClientError

from eksid.api.errors import Failed

_CLOSED = ("AccessDenied", "ResourceNotFound", "Validation")


@dataclass(frozen=True)
class Function:
    """One function: the hub's output for it, how its name ends in a spoke, and who may call it."""

    output: str
    in_spoke: str
    policy: str


READY = Function("ReadyFunctionArn", "-ready", "PipelinePolicyArn")
REQUESTS = Function("RequestFunctionArn", "-ready:requests", "RequesterPolicyArn")


@dataclass(frozen=True)
class Team:
    """A caller whose own rights were not enough for a command."""

    stack: str
    session: boto3.Session
    outputs: Mapping[str, str] | None  # the hub's. None where it is out of sight, as in a member.
    denial: Failed  # what came of trying those rights

    def invoke(self, client: Any, function: Function, payload: object) -> Any:
        """Returns the function's answer. Raises the denial if the caller cannot use it either."""
        name = (
            self.stack + function.in_spoke
            if self.outputs is None
            else self.outputs.get(function.output)
        )
        if name is None:  # the hub is older than the function
            raise self.denial
        try:
            reply = client.invoke(FunctionName=name, Payload=json.dumps(payload))
        except ClientError as error:
            if not error.response["Error"]["Code"].startswith(_CLOSED):
                raise
            raise type(self.denial)(
                f"{str(self.denial).rstrip('.')}. A team needs {function.policy}, which is an "
                "output of the hub, or of this account's spoke. Ask an eksid administrator for it, "
                f"and whether the stack is named {self.stack}."
            ) from self.denial
        body = json.load(reply["Payload"])
        if "FunctionError" in reply:
            raise Failed(f"The function {name} failed: {body.get('errorMessage')}")
        return body
