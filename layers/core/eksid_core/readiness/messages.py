"""Defines the requests and answers of the `ready` function."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from eksid_core.readiness.status import Status
from eksid_core.readiness.verdict import Readiness

LONGEST_WAIT = 840  # seconds, which leaves a minute of Lambda's limit for the answer

_Name = Annotated[str, Field(min_length=1, max_length=2048)]


class Request(BaseModel):
    """A request to wait: the properties of a Custom::EksidReady. Other callers send the same."""

    model_config = ConfigDict(alias_generator=to_pascal, extra="forbid")

    role: _Name | None = None
    cluster: _Name | None = None
    namespace: _Name | None = None
    timeout: Annotated[float, Field(ge=0, le=LONGEST_WAIT)] = 600
    triggers: object = None  # a change here makes CloudFormation ask again
    service_token: str = ""
    service_timeout: Annotated[int, Field(ge=1)] = 3600
    report: bool = False  # answer with the grants. Otherwise anything but ready is an error.
    # With this, the function takes one look and may answer "waiting", and the caller pauses and
    # asks again. It is empty at first, and then the last answer's.
    resume: Annotated[str, Field(max_length=64)] | None = None
    waited: Annotated[float, Field(ge=0)] = 0  # how much of the timeout earlier calls have used
    # Instead of waiting, answer with what the table has, for a team's own view. That is never
    # "ready". "attention" leaves out the grants that need none, and "explain" adds warnings.
    show: Literal["status", "attention", "explain"] | None = None


class Answer(BaseModel):
    """The outcome of one call of the `ready` function."""

    outcome: Literal["ready", "not-ready", "waiting", "timed-out", "invalid", "failed", "shown"]
    reason: str
    readiness: Readiness | None = None
    resume: str = ""
    status: Status | None = None
    hints: list[str] = []  # the status's, which its JSON leaves out
    warnings: list[str] = []  # about its grants' pods
