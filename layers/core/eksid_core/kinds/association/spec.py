"""What an association is."""

from dataclasses import dataclass
from typing import Literal

from eksid_core.planning.resources import SPECS


@SPECS.member
@dataclass(frozen=True)
class Association:
    """The role that a service account's pods get, and the options of their sessions."""

    role_arn: str
    target_role_arn: str | None = None
    disable_session_tags: bool = False
    policy: str | None = None
    workload_identity: str | None = None  # as canonical JSON; no mapping can ask for it
    kind: Literal["association"] = "association"
