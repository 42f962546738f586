"""The function that takes teams' requests.

It can store a request and write history, and nothing else. Each pass judges the request against
the guardrails, so not even a fault here can give more than a guardrail allows.
"""

from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import TypeAdapter, ValidationError

from eksid_core.adapters.aws import AwsFailure, Unreachable, translated
from eksid_core.handlers.runtime import Runtime
from eksid_core.model.arns import Arn
from eksid_core.model.causes import Cause
from eksid_core.model.reasons import UNREADABLE_ITEM, Reason
from eksid_core.model.text import Invalid
from eksid_core.planning.history import HistoryEntry
from eksid_core.requests.actions import Requester
from eksid_core.requests.callers import NotAllowed, caller_behind, signer_of
from eksid_core.requests.messages import AskMessage, EndMessage, Envelope, Message, RequestAnswer
from eksid_core.store.table import UnreadableItem

runtime = Runtime("requests", spoke_role="operator")
logger, stack = runtime.logger, runtime.stack

_MESSAGES: TypeAdapter[Message] = TypeAdapter(Message)
_BY_GUARDRAILS = ("no-guardrail", "outside-guardrail", "node-role")


@logger.inject_lambda_context
def handler(event: object, context: LambdaContext) -> dict[str, Any]:
    """Answers one signed message. An empty payload asks what to sign it for."""
    function = ":".join(context.invoked_function_arn.split(":")[:7])  # without a version
    answer = _answer(event, function, context)
    logger.info("Answered", outcome=answer.outcome, reason=str(answer.reason or ""))
    return answer.model_copy(update={"function": function}).model_dump(mode="json")


def _answer(event: object, function: str, context: LambdaContext) -> RequestAnswer:
    try:
        with translated():
            return _take(event, function, context)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors()[:3])
        text = f"The stack cannot read the message. {' '.join(problems):.1000}"
        return RequestAnswer(outcome="invalid", reason=Reason("invalid-request", text))
    except Invalid as error:
        return RequestAnswer(outcome="invalid", reason=Reason("invalid-request", str(error)))
    except UnreadableItem:  # it may be another account's file, so only the log names it
        text, fix = "eksid cannot read an item of its table.", "See `eksid doctor`."
        return RequestAnswer(outcome="failed", reason=Reason(UNREADABLE_ITEM, text, fix))
    except Unreachable as error:
        fix = "Give that account's spoke the hub's RequestRoleArn."
        return RequestAnswer(outcome="failed", reason=Reason("unreadable", str(error), fix))
    except AwsFailure as error:
        return RequestAnswer(outcome="failed", reason=Reason("aws-retry", str(error)))


def _take(event: object, function: str, context: LambdaContext) -> RequestAnswer:
    if event == {}:
        return RequestAnswer(outcome="done")
    envelope = Envelope.model_validate(event)
    message = _MESSAGES.validate_json(envelope.message)
    cause, requester = Cause("grant", "", context.aws_request_id, datetime.now(UTC)), ""
    try:
        signed = signer_of(stack, envelope, function)
        cause = Cause(cause.what, signed.arn, cause.event_id, cause.time)
        caller = Requester(stack, caller_behind(stack, signed, envelope), cause)
        requester = caller.caller.arn
        match message:
            case AskMessage():
                answer = caller.ask(message)
            case EndMessage():
                answer = caller.end(message.id)
            case _:
                answer = caller.in_force()
    except NotAllowed as refusal:
        answer = RequestAnswer(outcome="refused", reason=refusal.reason)
    if answer.outcome == "refused":
        _record_refusal(answer, message, cause, requester)
    return answer


def _record_refusal(answer: RequestAnswer, message: Message, cause: Cause, requester: str) -> None:
    """Adds a line to the history of the caller's account, or to the hub's for a stranger."""
    assert answer.reason is not None
    account, asked = Arn.parse(cause.caller).account, next(iter(answer.requests), None)
    words: tuple[str, ...] = ()
    if isinstance(message, AskMessage) and requester:
        words = (*message.access, *message.pod_identity, *message.irsa, *message.groups)
    line = HistoryEntry(
        datetime.now(UTC),
        "refused",
        cause,
        account if account and stack.admits(account) else stack.settings.account,
        principal=asked.principal if asked else "",
        kind="request",
        subject=" ".join("".join(filter(str.isprintable, word)) for word in words)[:1000],
        source=f"request/{asked.id}" if asked else "request",
        state="denied",
        detail=str(answer.reason),
        code=answer.reason.code,
        requester=requester,
    )
    stack.store.table.write_together(stack.store.history_items([line]))
    if answer.reason.code in _BY_GUARDRAILS:
        runtime.count({"Denied": 1})
