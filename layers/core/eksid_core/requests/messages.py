"""Defines what a caller sends to the `requests` function, and the answer."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from eksid_core.model.clusters import ClusterId
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import AccessRequest
from eksid_core.readiness.rows import Row

MOST_ASKS = 50  # of each kind, in one request

_Text = Annotated[str, Field(max_length=2048)]
_Words = Annotated[tuple[_Text, ...], Field(max_length=MOST_ASKS)]


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # Random. The function takes a message once, so a caller that tries again makes a new one.
    nonce: Annotated[str, Field(min_length=16, max_length=64)]


class AskMessage(_Message):
    """Makes or renews a request. The values are as the user wrote them."""

    action: Literal["ask"] = "ask"
    role: _Text  # its name or ARN
    clusters: _Text
    access: _Words = ()
    pod_identity: _Words = ()
    irsa: _Words = ()
    groups: _Words = ()
    duration: _Text
    reason: _Text
    dry_run: bool = False  # judge it, and store no request. A refusal is still in the history.


class ListMessage(_Message):
    """Lists the caller's requests in force."""

    action: Literal["list"] = "list"


class EndMessage(_Message):
    """Ends one of the caller's requests."""

    action: Literal["end"] = "end"
    id: _Text


Message = Annotated[AskMessage | ListMessage | EndMessage, Field(discriminator="action")]


class Envelope(BaseModel):
    """The function's payload."""

    message: Annotated[str, Field(max_length=65_536)]  # a `Message` as JSON, exactly as signed
    # The query of a presigned GetCallerIdentity.
    proof: dict[str, Annotated[str, Field(max_length=16_384)]]


def audience(function_arn: str, message: str) -> str:
    """Returns what the proof must sign, which ties it to one message and to one stack."""
    return f"{function_arn} {hashlib.sha256(message.encode()).hexdigest()}"


@dataclass(frozen=True)
class RequestSummary:
    """A request, as its caller sees it."""

    id: str
    principal: str  # the role's ARN
    clusters: str  # the selector
    account: str
    access: list[str]
    pod_identity: list[str]
    irsa: list[str]
    groups: list[str]
    expires: datetime | None  # or when it was ended
    reason: str
    by: str

    @classmethod
    def of(cls, request: AccessRequest) -> Self:
        def subjects(kind: str) -> list[str]:
            return [ask.subject for ask in request.asks if ask.kind == kind]

        return cls(
            request.id,
            request.role.arn,
            str(request.selector),
            request.role.account,
            subjects("access"),
            subjects("pod-identity"),
            subjects("irsa"),
            subjects("group"),
            request.ended_by.time if request.ended_by else request.expires,
            request.reason,
            request.cause.caller,
        )


class RequestAnswer(BaseModel):
    """The outcome of one call. Unless it is `done`, no request has changed."""

    outcome: Literal["done", "refused", "invalid", "failed"]
    reason: Reason | None = None  # unless it is done
    function: str = ""  # the hub's function, for `audience`. An empty payload asks for only this.
    requests: list[RequestSummary] = []  # the list, or the one that was asked for or ended
    unreadable: dict[str, Reason] = {}  # by source: damaged requests, which may be the caller's
    renewal: bool = False  # the same request was in force already
    clusters: list[ClusterId] = []  # those that match now
    obstacles: list[Row] = []  # where it is refused, or cannot be given yet, and why
