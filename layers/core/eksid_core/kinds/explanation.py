"""What a kind uses to add links to `eksid explain`."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from eksid_core.model.commands import command
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import is_foreign
from eksid_core.model.reasons import Reason
from eksid_core.model.results import NotInJson
from eksid_core.planning.checks import CheckedGrant
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.grants import Grant
from eksid_core.planning.mappings import ResolvedMapping
from eksid_core.planning.principals import Reading
from eksid_core.planning.resources import Live
from eksid_core.planning.stages import PlannedChange
from eksid_core.planning.trust.verdicts import Verdict
from eksid_core.planning.world import World
from eksid_core.stack import Stack

LinkVerdict = Literal["ok", "note", "unknown", "broken"]


@dataclass(frozen=True)
class Link:
    """One thing that a grant needs, and whether it holds.

    Its text avoids the cluster's name where it can, so that like answers group.
    """

    name: str
    verdict: LinkVerdict
    text: str
    code: str | None = None  # of the reason, if the link is broken
    fix: NotInJson[str] = ""
    # What it makes of the grant. Empty if `status` cannot see this link.
    state: NotInJson[str] = ""
    gap: NotInJson[str] = ""  # the failed read that left it unknown


def ok(name: str, text: str, state: str = "") -> Link:
    """Returns a link that holds."""
    return Link(name, "ok", text, state=state)


def broken(name: str, reason: Reason, state: str = "") -> Link:
    """Returns a link that is broken for this reason."""
    return Link(name, "broken", reason.text, reason.code, reason.fix, state)


def refusal(name: str, grant: Grant, fix: str = "") -> Link:
    """Returns the link at which planning stopped the grant. `fix` follows the reason's own."""
    reason = grant.reason
    return broken(name, Reason(reason.code, str(reason), fix) if fix else reason, grant.state)


def trusted(verdict: Verdict) -> Link:
    """Returns the link for a trust policy that does not refuse."""
    if verdict.answer == "admits":
        return ok("trust", verdict.text)
    return Link("trust", "unknown" if verdict.answer == "cannot tell" else "note", verdict.text)


def wait_for(grant: Grant) -> str:
    """Returns a sentence with the command that waits for the grant."""
    if not grant.arn:
        return "Follow it with `eksid status`."
    return f"Run `eksid wait --role {shlex.quote(grant.arn)}`."


class CaseFacts(Protocol):
    """Fresh reads of one cluster. Each is made when it is first needed."""

    stack: Stack
    world: World

    def live(self, key: ResourceKey) -> Live | None:
        """Returns the resource as AWS has it now."""

    def plan(self, desired: DesiredResource) -> PlannedChange:
        """Returns what a pass would do to the resource now."""

    def reading(self, principal: str) -> Reading | None:
        """Returns the principal as IAM has it now."""

    def recorded(self, key: ResourceKey) -> tuple[Grant, ...]:
        """Returns the grants in the resource's record."""

    def queued(self, key: ResourceKey) -> bool:
        """Whether the stack has work noted for the resource."""

    def unseen(self, principal: str) -> bool:
        """Whether AWS says something of the principal or the cluster that the table does not."""


@dataclass(frozen=True)
class Case:
    """One grant on one cluster, with what the planner decided about it."""

    facts: CaseFacts
    desired: DesiredResource
    grant: Grant
    mapping: ResolvedMapping | None = None  # None: nothing asks for it now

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
    def checked(self) -> CheckedGrant | None:
        """Returns the results of the planner's checks, or None if nothing asks for it here."""
        results = self.mapping.checked(self.world) if self.mapping else ()
        return next((result for result in results if result.grant.id == self.grant.id), None)

    @cached_property
    def obstacle(self) -> Grant | None:
        """Returns the grant as its kind's `Rules.obstacle` marks it, if it does."""
        key = self.grant.principal
        if key and key not in self.world.principals and not is_foreign(key):
            return None
        grant = self.checked.grant if self.checked else self.grant
        return self.desired.rules.obstacle(grant, self.world)

    def obstacle_link(self, name: str) -> Link | None:
        """Returns a broken link of this name, if the obstacle stops the grant."""
        if self.obstacle is None or self.needs_no_resource:
            return None
        return refusal(
            name, self.obstacle, self.wait_or_status if self.obstacle.state == "pending" else ""
        )

    @property
    def needs_no_resource(self) -> bool:
        """Whether something that eksid does not manage already gives what the grant asks for."""
        return self.obstacle is not None and self.obstacle.state in ("active", "external")

    @property
    def decided(self) -> Grant | None:
        """Returns the grant as planning left it, after holds, obstacles and rivals."""
        return self.among(self.desired.grants)

    @property
    def recorded(self) -> Grant | None:
        """Returns the grant as the stack last recorded it."""
        return self.among(self.desired.record.grants)

    def among(self, grants: Iterable[Grant]) -> Grant | None:
        """Returns this grant's version among these."""
        return next((grant for grant in grants if grant.id == self.grant.id), None)

    def recorded_for(self, other: Grant) -> Grant | None:
        """Returns the stack's last record of a grant that this one rests on."""
        grants = self.facts.recorded(self.world.rules.key_of(other, self.world.cluster.issuer))
        return next((grant for grant in grants if grant.id == other.id), None)

    @property
    def wait_or_status(self) -> str:
        return f"{wait_for(self.grant)} If it stays so, see `eksid status`."


LinkFinder = Callable[[Case], Link | None]


@dataclass(frozen=True)
class KindLinks:
    """What a kind adds to the links that every grant has."""

    to_make: tuple[LinkFinder, ...] = ()  # what eksid needs in order to make the resource
    before: tuple[LinkFinder, ...] = ()  # what anyone's resource needs, checked before it
    after: tuple[LinkFinder, ...] = ()  # and after it
    advice: Callable[[Case], Iterator[str]] = lambda case: iter(())  # when all is well
    # What the grant's service account must be annotated with, as a key and a value.
    annotation: Callable[[Grant], tuple[str, str] | None] = lambda grant: None


def pods_advice(case: Case) -> str:
    """Returns the note that names the command which checks the grant's pods."""
    namespace = case.grant.ask.subject.partition("/")[0]
    pods = command("pods --namespace", namespace)
    return f"`{pods}` checks the running pods. With --restart, it replaces those that need it."
