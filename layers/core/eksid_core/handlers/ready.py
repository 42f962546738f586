"""Waits for grants on behalf of a pipeline, Terraform or CloudFormation.

Lambda does not say who called, but it says which ARN they called, and IAM decides that. The hub's
own account calls the function itself. Member accounts can call only the alias `members`, where
they must prove their account, and hear of no other.

Gates must not use up the concurrency that Reconcile needs, so each call works only while it holds
a slot. Most take one look and return. The CLI and the spokes pause between their calls, and
CloudFormation's requests pause in a queue. Only Terraform, which cannot ask again, waits here.
"""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import urllib3
from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import TypeAdapter, ValidationError

from eksid_core.adapters.aws import AwsFailure, Refused, Unreachable, translated
from eksid_core.adapters.callers import signer
from eksid_core.handlers.batches import QueueBatch
from eksid_core.handlers.runtime import Runtime
from eksid_core.model.arns import Arn
from eksid_core.model.causes import Cause
from eksid_core.model.text import Invalid
from eksid_core.readiness.agent import Agents
from eksid_core.readiness.messages import Answer, Request
from eksid_core.readiness.slots import NoSlot, Slots
from eksid_core.readiness.status import team_status
from eksid_core.readiness.verdict import Readiness, Selection
from eksid_core.readiness.waiting import Deadline, OutOfTime, Unanswered, Waiter, check_timeout
from eksid_core.store.table import UnreadableItem

runtime = Runtime("ready", spoke_role="operator")
logger, stack = runtime.logger, runtime.stack
slots = Slots(stack)

_MEMBERS = ":members"
_PAUSED_GATE = TypeAdapter(tuple[dict[str, Any], str, float])  # its request, id and seconds so far
_REASON_BYTES = 1500  # CloudFormation takes 4,096 in all, and JSON's escapes need room
_ANSWER_BYTES = 5_000_000  # Lambda returns at most 6 MB, in a looser encoding
_LONGEST_LOOK = 240  # seconds. NAT gateways drop a connection that is silent for 350.


class NotReady(Exception):
    """Fails the invocation. Terraform would otherwise keep it in its state as done."""


@logger.inject_lambda_context
def handler(event: object, context: LambdaContext) -> dict[str, Any] | None:
    """Answers one gate, from the CLI, Terraform, CloudFormation, a spoke or the gates' queue."""
    fields = event if isinstance(event, dict) else {}
    if context.invoked_function_arn.endswith(_MEMBERS):
        event = fields.get("Request")
    elif "ResponseURL" in fields:
        _attend(fields, "", 0, context)
        return None
    elif "Records" in fields:
        try:
            for message in QueueBatch.model_validate(fields).messages:
                event, resume, waited = _PAUSED_GATE.validate_python(json.loads(message.body))
                queued = time.time() - message.attributes.sent_ms / 1000
                _attend(event, resume, waited + max(queued, 0), context)
        except ValueError as error:
            runtime.malformed("event", error)
        return None
    answer = _answer(event, fields.get("Proof"), context)
    if isinstance(event, dict) and event.get("Report"):
        if len(answer.model_dump_json().encode()) > _ANSWER_BYTES:
            answer = _worded("invalid", "Too many grants match. Name one cluster or one role.")
        return answer.model_dump(mode="json")
    if answer.outcome != "ready":
        raise NotReady(answer.reason)
    return answer.model_dump(mode="json", include={"outcome", "reason"})


def _attend(event: dict[str, Any], resume: str, waited: float, context: LambdaContext) -> None:
    """Takes one look for CloudFormation, then answers it or queues the next look.

    It never raises, since Lambda would run it again and CloudFormation get a second answer.
    """
    if event.get("RequestType") == "Delete":
        _respond(event, None)
        return
    started, properties = time.monotonic(), event.get("ResourceProperties")
    if isinstance(properties, dict):
        properties = properties | {"Resume": resume, "Waited": waited}
    answer = _answer(properties, None, context)
    if answer.outcome == "waiting":
        try:
            with translated():
                stack.home.client("sqs").send_message(
                    QueueUrl=runtime.environment["EKSID_GATES_URL"],
                    MessageBody=json.dumps(
                        [event, answer.resume, waited + time.monotonic() - started]
                    ),
                    DelaySeconds=random.randint(1, 2 + min(int(waited / 5), 8)),
                )
            return
        except AwsFailure as error:
            answer = _worded("failed", f"eksid could not go on waiting. {error}")
    _respond(event, answer)


def _respond(event: dict[str, Any], answer: Answer | None) -> None:
    response = {name: event.get(name) for name in ("StackId", "RequestId", "LogicalResourceId")}
    response |= {"PhysicalResourceId": event.get("PhysicalResourceId", "ready")}
    response["Status"] = "SUCCESS"
    if answer:
        response["Reason"] = answer.reason
        if answer.outcome != "ready":
            response["Status"] = "FAILED"
    try:
        reply = urllib3.request(
            "PUT",
            str(event["ResponseURL"]),
            body=json.dumps(response, ensure_ascii=False).encode(errors="replace"),
            headers={"Content-Type": ""},  # as the URL was signed
            timeout=4,
            retries=urllib3.Retry(3, redirect=False, status_forcelist=(500, 502, 503, 504)),
        )
        failure = "" if reply.status == 200 else f"HTTP {reply.status}"
    except urllib3.exceptions.HTTPError as error:
        failure = type(error).__name__  # its text has the signed URL
    if failure:
        logger.error("Could not answer CloudFormation", reason=failure, to=event.get("StackId"))


def _answer(properties: object, proof: object, context: LambdaContext) -> Answer:
    """Returns the answer in time, by waiting on a thread that can be left behind."""
    thread = ThreadPoolExecutor(1)
    try:
        answer = _in_a_slot(Request.model_validate(properties), proof, context, thread)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, e['loc'])) or 'Request'}: {e['msg']}." for e in error.errors()
        )
        usage = "The properties are Role, Cluster, Namespace, Timeout and Triggers."
        answer = _worded("invalid", " ".join((*problems, usage)))
    except Invalid as error:
        answer = _worded("invalid", str(error))
    except TimeoutError:
        answer = _worded("timed-out", "Gave up waiting, since AWS was slow to answer eksid.")
    except UnreadableItem:  # it may be another account's file, so the log names it
        answer = _worded("failed", "eksid cannot read an item of its table. See `eksid doctor`.")
    except (Unanswered, NoSlot, AwsFailure) as error:
        answer = _worded("failed", str(error))
    except Exception:
        logger.exception("A wait failed")
        answer = _worded(
            "failed", f"eksid failed. Its log has the cause: {context.aws_request_id}."
        )
    thread.shutdown(wait=False)
    if answer.outcome != "waiting":
        logger.info("Answered", outcome=answer.outcome, reason=answer.reason)
    return answer


def _in_a_slot(
    request: Request, proof: object, context: LambdaContext, thread: ThreadPoolExecutor
) -> Answer:
    """Waits, or takes one look for a caller that can ask again."""
    if not (request.role or request.cluster or request.show):
        raise Invalid("Say what to wait for: Role, Cluster, or both.")
    if not request.resume:  # a caller that resumes may send the time that it has left
        check_timeout(request.timeout)
    one_look, resume = request.resume is not None, request.resume or ""
    limit = min(request.service_timeout, context.get_remaining_time_in_millis() / 1000 - 20)
    spare = min(limit / 2, 40)  # half to end the last look, and half to send the answer
    started = time.monotonic() - request.waited
    deadline = Deadline(min(request.timeout, limit - spare), started, one_look)
    left = max(deadline.left, 0)
    seconds = (min(left, _LONGEST_LOOK) if one_look else left) + spare / 2
    unfinished = "waiting" if one_look and left else "timed-out"
    try:
        with slots.held(seconds, briefly=one_look):
            return thread.submit(_look, request, deadline, proof, context).result(seconds)
    except OutOfTime as error:
        resume = resume or (context.aws_request_id if error.asked else "")
        return _worded(unfinished, str(error), error.result, resume)
    except NoSlot:
        if not one_look:
            raise
        text = f"Gave up after {deadline.seconds:g} s, while eksid was busy with other gates."
        return _worded(unfinished, text, None, resume)


def _worded(outcome: Any, text: str, found: Readiness | None = None, resume: str = "") -> Answer:
    reason = " ".join((text, *found.reasons)) if found else text
    reason = reason.encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore")
    return Answer(outcome=outcome, reason=reason, readiness=found, resume=resume)


def _look(request: Request, deadline: Deadline, proof: object, context: LambdaContext) -> Answer:
    for_member = context.invoked_function_arn.endswith(_MEMBERS)
    with translated():
        caller, accounts = _caller_and_accounts(proof, context.invoked_function_arn)
        if request.show:
            return _show(request, accounts, for_member)
        selection = Selection(request.cluster, request.role, request.namespace)
        id = request.resume or context.aws_request_id
        cause = Cause("wait", caller, id, datetime.now(UTC), "wait")
        entered = stack.pool.map(_can_enter, accounts)
        closed = [id for id, opens in zip(accounts, entered, strict=True) if not opens]
        found = Waiter(
            stack, cause, selection, deadline, accounts, closed, for_member, bool(request.resume)
        ).readiness()
    return _worded("ready" if found.ready else "not-ready", found.summary, found)


def _show(request: Request, accounts: list[str], for_member: bool) -> Answer:
    attention = request.show == "attention"
    found = team_status(
        stack, accounts, request.cluster, request.role, attention=attention, for_member=for_member
    )
    if request.namespace:
        selection = Selection(request.cluster, request.role, request.namespace)
        found = replace(found, grants=selection.select(found.grants))
    warnings = Agents(stack).warnings(found.grants) if request.show == "explain" else []
    reason = "Nothing was waited for."
    return Answer(
        outcome="shown", reason=reason, status=found, hints=found.hints, warnings=warnings
    )


def _caller_and_accounts(proof: object, invoked: str) -> tuple[str, list[str]]:
    if not invoked.endswith(_MEMBERS):
        return invoked, stack.accounts()
    caller = signer(stack.home, proof, invoked.removesuffix(_MEMBERS)).arn
    account = Arn.parse(caller).account
    if account == stack.settings.account or not stack.admits(account):
        raise Refused(f"The account {account} is not a member. A new one joins at the next sweep.")
    return caller, [account]


def _can_enter(account: str) -> bool:
    try:
        stack.aws(account)
    except Unreachable:
        return False
    return True
