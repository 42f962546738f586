"""What an access entry is, and what it asks of RBAC."""

from dataclasses import dataclass, field
from typing import Literal

from eksid_core.model.asks import ASKS, Access
from eksid_core.model.mappings import AccessPolicy
from eksid_core.model.stored import required_when_stored
from eksid_core.planning.resources import SPECS


@SPECS.member
@dataclass(frozen=True)
class Entry:
    """What an access entry gives its principal: a username, groups and access policies."""

    username: str
    groups: tuple[str, ...] = ()
    # Namespaces by policy name. No namespaces means the whole cluster.
    policies: dict[str, tuple[str, ...]] = field(default_factory=dict)
    type: str = "STANDARD"
    kind: Literal["entry"] = "entry"
    service: str = ""  # what AWS made it for, if it did: see services.py

    _required = required_when_stored("policies")


@ASKS.member
@dataclass(frozen=True)
class Binding:
    """The RBAC objects behind a custom policy. Nobody asks for this; an `Access` brings it."""

    policy: AccessPolicy
    namespace: str | None = None
    kind: Literal["rbac"] = "rbac"

    @property
    def subject(self) -> str:
        return Access(self.policy.name, self.namespace, custom=True).subject
