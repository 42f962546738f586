"""What our part of a trust policy is, and what asks for it."""

from dataclasses import dataclass
from typing import Literal

from eksid_core.model.asks import ASKS
from eksid_core.planning.resources import SPECS


@SPECS.member
@dataclass(frozen=True)
class TrustStatement:
    """One service account's part of a role's trust policy, for one cluster."""

    session_tags: bool = True  # for Pod Identity: whether the statement can name it
    intact: bool = True
    kind: Literal["trust"] = "trust"


@ASKS.member
@dataclass(frozen=True)
class PodTrust:
    """The trust statement that an association needs. A `PodIdentity` brings it."""

    subject: str
    session_tags: bool = True
    kind: Literal["trust"] = "trust"
