"""`grant` for a team: signed messages to the function that takes requests."""

import uuid
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import NoCredentialsError
from pydantic import ValidationError

from eksid.api.errors import Error, Failed, InvalidInput
from eksid.api.operate import wait
from eksid.api.revoke import delivery, temporary
from eksid.api.revoke.temporary import GrantPlan, GrantRequest, Temporary, TemporaryGrants
from eksid.api.team.functions import REQUESTS, Team
from eksid.api.team.view import WHOM_TO_ASK
from eksid_core.adapters.aws import Later, translated
from eksid_core.adapters.callers import AUDIENCE_HEADER
from eksid_core.adapters.retries import attempts
from eksid_core.model.arns import Arn
from eksid_core.model.reasons import NO_REASON
from eksid_core.model.results import NotInJson
from eksid_core.model.text import show_duration
from eksid_core.readiness.rows import Row
from eksid_core.requests.messages import (
    AskMessage,
    EndMessage,
    ListMessage,
    RequestAnswer,
    audience,
)

# The function takes a message once, so a second try needs a new one, which the SDK cannot make.
_ONCE = Config(retries={"total_max_attempts": 1}, connect_timeout=5, read_timeout=70)
_TRIES = 8


@dataclass(frozen=True)
class Refusal:
    """Why a request was refused. Nothing was stored."""

    code: str
    reason: str
    fix: str
    obstacles: list[Row]  # where it is refused
    granted: bool = False
    hints: NotInJson[tuple[str, ...]] = (WHOM_TO_ASK,)


class RequestRefused(Error):
    """No guardrail lets the caller have what it asked for."""

    def __init__(self, result: Refusal) -> None:
        super().__init__(f"{result.reason} {result.fix}".strip())
        self.result = result


def plan(request: GrantRequest, team: Team) -> GrantPlan:
    """Has the stack judge the request, and store nothing."""
    answer = _ask(team, request, dry_run=True)
    asked = temporary.of_request(answer.requests[0])
    return GrantPlan(
        [asked.principal],
        answer.clusters,
        asked.access,
        asked.pod_identity,
        asked.irsa,
        asked.groups,
        show_duration(request.length),
        request.reason,
        [f"This renews the request {asked.id}."] if answer.renewal else [],
        request,
        obstacles=answer.obstacles,
    )


def grant(planned: GrantPlan, timeout: float | None, team: Team) -> delivery.Granted:
    """Makes or renews the request. With a `timeout`, waits and reports what the stack has seen."""
    answer = _ask(team, planned.request, dry_run=False)
    stored = temporary.of_request(answer.requests[0])
    given = delivery.followed(stored, answer.obstacles, timeout, partial(wait.as_team, team=team))
    return replace(given, hints=[*given.hints, WHOM_TO_ASK]) if given.obstacles else given


def in_force(team: Team) -> TemporaryGrants:
    """Returns the caller's own requests."""
    answer = _send(team, ListMessage(nonce=uuid.uuid4().hex))
    return temporary.listed(map(temporary.of_request, answer.requests), answer.unreadable)


def end(id: str, team: Team) -> Temporary:
    """Ends one of the caller's own requests. One that is over already stays so."""
    message = EndMessage(nonce=uuid.uuid4().hex, id=id.rpartition("/")[2][:64])
    return temporary.of_request(_send(team, message).requests[0])


def _ask(team: Team, request: GrantRequest, *, dry_run: bool) -> RequestAnswer:
    if request.principals[0].kind != "role":
        raise InvalidInput(
            "A team can ask only for a role. Name one with --role, or ask an eksid administrator "
            f"to grant this to the {request.principals[0].kind}."
        )
    try:
        message = AskMessage(
            nonce=uuid.uuid4().hex,
            role=request.written,
            clusters=str(request.selector),
            access=request.access,
            pod_identity=request.pod_identity,
            irsa=request.irsa,
            groups=request.groups,
            duration=show_duration(request.length),
            reason=request.reason,
            dry_run=dry_run,
        )
    except ValidationError as error:
        first = error.errors()[0]
        option = str(first["loc"][0]).replace("_", "-")
        raise InvalidInput(f"--{option} is too long for one request. {first['msg']}.") from error
    return _send(team, message)


def _send(team: Team, message: AskMessage | ListMessage | EndMessage) -> RequestAnswer:
    """Returns the answer if it is `done`. Every message is safe to send twice."""
    client = team.session.client("lambda", config=_ONCE)
    function = (team.outputs or {}).get(REQUESTS.output)
    late = Failed()
    for _ in attempts(late, tries=_TRIES, first_pause=0.25):
        text = message.model_copy(update={"nonce": uuid.uuid4().hex}).model_dump_json()
        try:
            with translated():
                # A spoke says which function it passes messages on to.
                function = function or team.invoke(client, REQUESTS, {})["function"]
                payload = {"message": text, "proof": _proof(team.session, function, text)}
                answer = RequestAnswer.model_validate(team.invoke(client, REQUESTS, payload))
            break
        except Later as error:
            late.args = (f"The stack did not answer. It is safe to run this again. {error}",)
    reason = answer.reason or NO_REASON
    match answer.outcome:
        case "refused":
            raise RequestRefused(Refusal(reason.code, reason.text, reason.fix, answer.obstacles))
        case "invalid":
            raise InvalidInput(str(reason))
        case "failed":
            raise Failed(str(reason))
    return answer


def _proof(session: boto3.Session, function: str, message: str) -> dict[str, str]:
    """Returns a signed GetCallerIdentity that holds only for this message and this function.

    The signature covers the host. So it is made for the hub's regional STS, which the function
    will call, whichever endpoint the caller's own settings prefer.
    """
    if (credentials := session.get_credentials()) is None:
        raise NoCredentialsError
    keys, signing = credentials.get_frozen_credentials(), botocore.session.get_session()
    signing.set_config_variable("sts_regional_endpoints", "regional")
    sts: Any = signing.create_client(
        "sts",
        Arn.parse(function).region,
        aws_access_key_id=keys.access_key,
        aws_secret_access_key=keys.secret_key,
        aws_session_token=keys.token,
        config=Config(use_fips_endpoint=False, use_dualstack_endpoint=False),
    )
    sts.meta.events.register(
        "before-sign.sts.GetCallerIdentity",
        lambda request, **_: request.headers.add_header(
            AUDIENCE_HEADER, audience(function, message)
        ),
    )
    url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
    return dict(parse_qsl(urlsplit(url).query))
