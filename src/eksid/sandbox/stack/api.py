"""Answers the AWS calls about the deployed stack, of which moto knows nothing."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from werkzeug import Response

from eksid.sandbox.aws import AwsError, Call, reply
from eksid.sandbox.stack.deployment import Deployment
from eksid.sandbox.stack.functions import Function, FunctionError
from eksid.sandbox.stack.permissions import invoked
from eksid.sandbox.stack.role_stacks import RoleStack
from eksid.sandbox.stack.template import Template, stack_id


def describe_stacks(call: Call, deployed: Iterable[Deployment | RoleStack]) -> Response:
    """Answers DescribeStacks."""
    name = call.params.get("StackName")
    stacks = [
        {
            "StackId": stack_id(template.place),
            "StackName": template.place.name,
            "StackStatus": each.status,
            "CreationTime": each.created,
            "Parameters": [
                {"ParameterKey": key, "ParameterValue": value}
                for key, value in template.parameters.items()
            ],
            "Outputs": [
                {"OutputKey": key, "OutputValue": value} for key, value in template.outputs.items()
            ],
        }
        for each in deployed
        if is_about(call, template := each.template)
    ]
    if name and not stacks:
        raise AwsError("ValidationError", f"Stack with id {name} does not exist")
    return reply(call, {"Stacks": stacks})


def invoke(
    call: Call, functions: Iterable[Function], later: Callable[[Function, Any], None]
) -> Response:
    """Answers Lambda's Invoke. An asynchronous invocation is handed to `later`."""
    name, qualifier = invoked(call)
    arn = f"arn:{call.partition}:lambda:{call.region}:{call.account}:function:{name}"
    function = next((it for it in functions if it.arn == arn and qualifier in it.qualifiers), None)
    if function is None:
        raise AwsError("ResourceNotFoundException", f"Function not found: {arn}", 404)
    if (written := call.params["FunctionName"]).startswith("arn:") and not written.startswith(arn):
        raise AwsError("AccessDeniedException", f"No policy of {written} admits the caller.", 403)
    try:
        event = json.loads(call.params.get("Payload") or "{}")
    except ValueError as error:
        message = f"Could not parse request body into json: {error}"
        raise AwsError("InvalidRequestContentException", message) from error

    if call.params.get("InvocationType") == "DryRun":
        return Response(status=204)
    if call.params.get("InvocationType") == "Event":
        later(function, event)
        return Response(status=202)
    headers = {"X-Amz-Executed-Version": "$LATEST"}
    try:
        result = function.invoke(event, qualifier)
    except FunctionError as error:
        result = error.payload
        headers["X-Amz-Function-Error"] = "Unhandled"
    return Response(json.dumps(result), headers=headers, mimetype="application/json")


def published(call: Call) -> Iterator[dict[str, Any]]:
    """Yields the events of a PutEvents call, as the default bus's rules see them."""
    for entry in call.params.get("Entries", ()):
        if entry.get("EventBusName", "default").rpartition("/")[2] == "default":
            with suppress(KeyError, ValueError):  # EventBridge fails such an entry alone
                yield {
                    "version": "0",
                    "id": str(uuid.uuid4()),
                    "detail-type": entry["DetailType"],
                    "source": entry["Source"],
                    "account": call.account,
                    "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
                    "region": call.region,
                    "resources": entry.get("Resources", []),
                    "detail": json.loads(entry["Detail"]),
                }


def is_about(call: Call, template: Template) -> bool:
    """Returns whether a call is made where the stack is, and names no other stack."""
    place = template.place
    named = call.params.get("StackName") in (None, place.name, stack_id(place))
    return named and (call.account, call.region) == (place.account, place.region)
