"""Waits for grants, with the caller's own rights or else through the ready function."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from botocore.exceptions import ClientError

from eksid.api.connection import Connection
from eksid.api.errors import Failed, InvalidInput
from eksid.api.team.functions import READY, Team
from eksid_core.adapters.aws import Aws
from eksid_core.adapters.retries import attempts
from eksid_core.model.causes import Cause
from eksid_core.readiness import waiting
from eksid_core.readiness.messages import LONGEST_WAIT, Answer
from eksid_core.readiness.verdict import Readiness, Selection
from eksid_core.stack import Stack


class TimedOut(Failed):
    """The stack did not finish in time."""

    result: Readiness | None = None  # from `wait`: the grants as they stood


def with_own_rights(
    selection: Selection,
    deadline: waiting.Deadline,
    connection: Connection,
    accounts: Sequence[str] = (),
) -> Readiness:
    """Returns the selected grants once the stack has no more to do, or raises `TimedOut`."""
    stack, cause = connection.stack, connection.cause("wait", uuid.uuid4().hex, "wait")
    with _public_errors():
        return waiting.Waiter(
            stack, cause, selection, deadline, accounts or stack.accounts()
        ).readiness()


def as_team(selection: Selection, deadline: waiting.Deadline, team: Team) -> Readiness:
    """Does the same through the ready function."""
    names = {
        "Role": selection.principal,
        "Cluster": selection.cluster,
        "Namespace": selection.namespace,
    }
    answer = ask_ready(team, names, deadline)
    assert answer.readiness
    return answer.readiness


def refresh_principals(stack: Stack, account: str, cause: Cause, seconds: float) -> None:
    """Makes the stack read an account's principals again, and waits until it has."""
    with _public_errors():
        waiting.refresh_principals(stack, account, None, cause, waiting.Deadline(seconds))


def ask_ready(team: Team, question: Mapping[str, object], deadline: waiting.Deadline) -> Answer:
    """Asks the function in short calls, and pauses here, where waiting uses no concurrency."""
    client, request = Aws(team.session).client("lambda"), {**question, "Report": True, "Resume": ""}
    late = TimedOut(f"Gave up after {deadline.seconds:g} s of waiting for the stack.")
    for _ in attempts(late, seconds=deadline.left, first_pause=0.5, longest_pause=10):
        request["Timeout"] = max(min(deadline.left, LONGEST_WAIT), 0.001)
        try:
            answer = Answer.model_validate(team.invoke(client, READY, request))
        except ClientError as error:
            if error.response["Error"]["Code"].startswith("TooManyRequests"):
                continue
            raise
        if answer.reason.startswith("Show: "):  # the function knows no such property
            raise Failed("The hub is too old for a team's own view. Ask for it to be upgraded.")
        if answer.outcome == "invalid":
            raise InvalidInput(answer.reason)
        if answer.outcome == "failed":
            raise Failed(answer.reason)
        if answer.outcome not in ("waiting", "timed-out"):
            break
        request["Resume"] = answer.resume or request["Resume"]
        if answer.readiness:
            late.result = replace(answer.readiness, timed_out=True)
    return answer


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
