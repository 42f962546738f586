"""What an attached policy is, and what asks for it."""

from dataclasses import dataclass
from typing import Literal

from eksid_core.model.asks import ASKS
from eksid_core.planning.resources import SPECS


@SPECS.member
@dataclass(frozen=True)
class Attached:
    """One cluster's need of a managed policy on a role."""

    intact: bool = True
    kind: Literal["attached"] = "attached"


@ASKS.member
@dataclass(frozen=True)
class Attachment:
    """A managed policy on a node role. A `NodePolicy` makes one for each role that it finds."""

    policy: str
    role: str  # its key
    node_groups: tuple[str, ...] = ()  # those that matched
    kind: Literal["node-policy"] = "node-policy"

    @property
    def subject(self) -> str:
        return f"{self.policy.rpartition('/')[2]} for {self.role}"
