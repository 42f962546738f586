"""Reads the events that EventBridge delivers."""

from datetime import datetime
from typing import Annotated, Any, Self
from urllib.parse import unquote

from pydantic import BaseModel, Field

from eksid_core.model.causes import CLUSTER_DELETIONS, Cause, CauseKind


class Envelope(BaseModel):
    """An event from CloudTrail or EKS."""

    id: str = ""
    detail_type: Annotated[str, Field(alias="detail-type")]
    account: Annotated[str, Field(pattern=r"^[0-9]{12}$")]
    region: Annotated[str, Field(pattern=r"^[a-z0-9-]{1,32}$")]
    time: datetime | None = None
    resources: list[str] = []
    detail: dict[str, Any]

    @classmethod
    def read(cls, event: object) -> Self:
        """Validates an event. Raises `ValueError` if it is malformed."""
        return cls.model_validate(event)

    @property
    def name(self) -> str:
        """The name of the API call, or the type of one of EKS's own events."""
        return self.text("eventName") or self.detail_type

    @property
    def failed(self) -> bool:
        """Whether AWS refused the call."""
        return "errorCode" in self.detail

    @property
    def calling_role(self) -> str:
        """The ARN of the role that made the call, if a role did."""
        return self.text("userIdentity", "sessionContext", "sessionIssuer", "arn")

    @property
    def cause(self) -> Cause:
        """The event as the cause that the history records."""
        caller = self.text("userIdentity", "arn") or self.text("userIdentity", "invokedBy")
        kind: CauseKind = "cluster-deletion" if self.name in CLUSTER_DELETIONS else "call"
        return Cause(self.name, caller, self.text("eventID") or self.id[:2048], self.time, kind)

    def text(self, *path: str) -> str:
        """Returns the string at `path` in the detail, or "". CloudTrail's shapes vary."""
        found: Any = self.detail
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found[:2048] if isinstance(found, str) else ""

    def parameter(self, name: str) -> str:
        """Returns one of the call's parameters, or ""."""
        return self.text("requestParameters", name)

    def arn_parameter(self, name: str) -> str:
        """Returns a parameter that is an ARN, decoded if it was part of the URL's path.

        CloudTrail leaves such an ARN percent-encoded. A `+` in it is a real one.
        """
        value = self.parameter(name)
        return value if value.startswith("arn:") else unquote(value)
