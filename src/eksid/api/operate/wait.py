"""Waits for grants, with the caller's own rights or else through the ready function."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import boto3
from botocore.exceptions import ClientError

from eksid.api.connection import Connection, connect, users_session
from eksid.api.errors import Failed, InvalidInput, StackNotFound
from eksid_core.adapters.aws import Aws
from eksid_core.adapters.progress import busy
from eksid_core.adapters.retries import attempts
from eksid_core.model.causes import Cause
from eksid_core.readiness import waiting
from eksid_core.readiness.messages import LONGEST_WAIT, Answer
from eksid_core.readiness.verdict import Readiness, Selection
from eksid_core.stack import Stack


class TimedOut(Failed):
    """The stack did not finish in time."""

    result: Readiness | None = None  # from `wait`: the grants as they stood


def wait(
    name: str, session: boto3.Session | None, selection: Selection, timeout: float
) -> Readiness:
    """Returns the selected grants once the stack has no more to do, or raises `TimedOut`."""
    waiting.check_timeout(timeout)
    deadline = waiting.Deadline(timeout)
    function: str | None = f"{name}-ready"  # a member account has no stack of that name, but this
    with busy("Waiting"), _public_errors():
        try:
            connection = connect(name, session)
            function = connection.outputs.get("ReadyFunctionArn")
            return _wait_here(connection, selection, deadline)
        except (StackNotFound, ClientError) as error:
            if function and (isinstance(error, StackNotFound) or _has_code(error, "AccessDenied")):
                aws = Aws(session or users_session())
                if found := _wait_there(aws, function, selection, deadline):
                    return found
            raise


def refresh_principals(stack: Stack, account: str, cause: Cause, seconds: float) -> None:
    """Makes the stack read an account's principals again, and waits until it has."""
    with _public_errors():
        waiting.refresh_principals(stack, account, None, cause, waiting.Deadline(seconds))


def _wait_here(
    connection: Connection, selection: Selection, deadline: waiting.Deadline
) -> Readiness:
    stack, cause = connection.stack, connection.cause("wait", uuid.uuid4().hex, "wait")
    return waiting.Waiter(stack, cause, selection, deadline, stack.accounts()).readiness()


def _wait_there(
    aws: Aws, function: str, selection: Selection, deadline: waiting.Deadline
) -> Readiness | None:
    """Asks the function in short calls, and pauses here, where waiting uses no concurrency.

    Returns None if there is no such function, or the caller may not invoke it.
    """
    request = {
        "Role": selection.principal,
        "Cluster": selection.cluster,
        "Namespace": selection.namespace,
        "Report": True,
        "Resume": "",
    }
    late = TimedOut(f"Gave up after {deadline.seconds:g} s of waiting for the stack.")
    for _ in attempts(late, seconds=deadline.left, first_pause=0.5, longest_pause=10):
        payload = json.dumps(request | {"Timeout": max(min(deadline.left, LONGEST_WAIT), 0.001)})
        try:
            reply = aws.client("lambda").invoke(FunctionName=function, Payload=payload)
        except ClientError as error:
            if _has_code(error, "TooManyRequests"):
                continue
            if _has_code(error, "AccessDenied", "ResourceNotFound", "Validation"):
                return None
            raise
        body = json.load(reply["Payload"])
        if "FunctionError" in reply:
            raise Failed(f"The function {function} failed: {body.get('errorMessage')}")
        answer = Answer.model_validate(body)
        if answer.outcome == "invalid":
            raise InvalidInput(answer.reason)
        if answer.outcome == "failed":
            raise Failed(answer.reason)
        if answer.outcome in ("ready", "not-ready"):
            break
        request["Resume"] = answer.resume or request["Resume"]
        if answer.readiness:
            late.result = replace(answer.readiness, timed_out=True)
    return answer.readiness


def _has_code(error: ClientError, *starts: str) -> bool:
    return error.response["Error"]["Code"].startswith(starts)


@contextmanager
def _public_errors() -> Iterator[None]:
    try:
        yield
    except waiting.OutOfTime as error:
        late = TimedOut(str(error))
        late.result = error.result
        raise late from error
    except waiting.Unanswered as error:
        raise Failed(str(error)) from error
