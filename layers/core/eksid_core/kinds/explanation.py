"""What a kind needs to explain a grant: the case, and the links of the chain that it adds."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import is_foreign
from eksid_core.model.reasons import Reason
from eksid_core.model.results import NotInJson
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.grants import Grant
from eksid_core.planning.mappings import ResolvedMapping, grants_of
from eksid_core.planning.principals import Reading
from eksid_core.planning.resources import Live
from eksid_core.planning.stages import PlannedChange
from eksid_core.planning.trust import verdicts as trust_verdicts
from eksid_core.planning.world import World
from eksid_core.stack import Stack

Verdict = Literal["ok", "note", "unknown", "broken"]


@dataclass(frozen=True)
class Link:
    """Its words avoid the cluster's name where they can, so that like answers group."""

    name: str
    verdict: Verdict
    text: str
    code: str | None = None  # of the reason, if the link is broken
    fix: NotInJson[str] = ""
    # What it makes of the grant. Empty if `status` cannot see this link.
    state: NotInJson[str] = ""


def ok(name: str, text: str, state: str = "") -> Link:
    return Link(name, "ok", text, state=state)


def broken(name: str, reason: Reason, state: str = "") -> Link:
    return Link(name, "broken", reason.text, reason.code, reason.fix, state)


def refusal(name: str, grant: Grant, fix: str = "") -> Link:
    """The link at which planning stopped the grant. `fix` comes on top of the reason's own."""
    reason = grant.reason
    return broken(name, Reason(reason.code, str(reason), fix) if fix else reason, grant.state)


def trusted(verdict: trust_verdicts.Verdict) -> Link:
    """The link for a trust policy that does not refuse."""
    if verdict.answer == "admits":
        return ok("trust", verdict.text)
    return Link("trust", "unknown" if verdict.answer == "cannot tell" else "note", verdict.text)


def wait_for(grant: Grant) -> str:
    if not grant.arn:
        return "Follow it with `eksid status`."
    return f"Run `eksid wait --role {shlex.quote(grant.arn)}`."


class CaseFacts(Protocol):
    """Fresh reads of one cluster. Each is made when it is first needed."""

    stack: Stack
    world: World

    def live(self, key: ResourceKey) -> Live | None: ...

    def plan(self, desired: DesiredResource) -> PlannedChange:
        """What a pass would do to the resource now."""

    def reading(self, principal: str) -> Reading | None: ...

    def recorded(self, key: ResourceKey) -> tuple[Grant, ...]: ...

    def queued(self, key: ResourceKey) -> bool:
        """Whether the stack has work noted for the resource."""

    def unseen(self, principal: str) -> bool:
        """Whether AWS says something of the principal or the cluster that the table does not."""


@dataclass(frozen=True)
class Case:
    """One grant on one cluster."""

    facts: CaseFacts
    desired: DesiredResource
    grant: Grant
    request: ResolvedMapping | None = None  # None: nothing asks for it now

    @property
    def world(self) -> World:
        return self.facts.world

    @property
    def live(self) -> Live | None:
        return self.facts.live(self.desired.key)

    @property
    def reading(self) -> Reading | None:
        return self.facts.reading(self.grant.principal)

    @cached_property
    def asked(self) -> Grant | None:
        """After the selector, expiry and guardrails have had their say."""
        return self.among(grants_of(self.grant.principal, self.world))

    @property
    def obstacle(self) -> Grant | None:
        """Judged on what the guardrail allowed, since that decides whether trust may be edited."""
        key = self.grant.principal
        if key and key not in self.world.principals and not is_foreign(key):
            return None
        return self.desired.rules.obstacle(self.asked or self.grant, self.world)

    @property
    def only_checked(self) -> bool:
        """It holds, by something that eksid does not manage as a resource."""
        return self.obstacle is not None and self.obstacle.state == "active"

    @property
    def decided(self) -> Grant | None:
        """After holds, prerequisites and rivals too."""
        return self.among(self.desired.grants)

    @property
    def recorded(self) -> Grant | None:
        return self.among(self.desired.record.grants)

    def among(self, grants: Iterable[Grant]) -> Grant | None:
        return next((grant for grant in grants if grant.id == self.grant.id), None)

    def recorded_for(self, other: Grant) -> Grant | None:
        """What the stack last recorded about a grant that this one rests on."""
        grants = self.facts.recorded(self.world.rules.key_of(other, self.world.cluster.issuer))
        return next((grant for grant in grants if grant.id == other.id), None)

    @property
    def wait_or_status(self) -> str:
        return f"{wait_for(self.grant)} If it stays so, see `eksid status`."


Check = Callable[[Case], Link | None]


@dataclass(frozen=True)
class KindLinks:
    to_make: tuple[Check, ...] = ()  # what eksid needs in order to make the resource
    before: tuple[Check, ...] = ()  # what anyone's resource needs, checked before it
    after: tuple[Check, ...] = ()  # and after it
    advice: Callable[[Case], Iterator[str]] = lambda case: iter(())  # when all is well
