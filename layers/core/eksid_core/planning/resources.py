"""Defines what a resource should be, what it is in AWS, and what the table remembers of it."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Literal, Protocol

from pydantic import AwareDatetime

from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.stored import Family, required_when_stored
from eksid_core.planning.grants import Grant, is_late

OWNER_TAG = "eksid/owner"


class _Spec(Protocol):
    """What one resource is, or should be. Each kind has its own frozen dataclass."""

    @property
    def kind(self) -> str: ...


SPECS = Family("SPECS")
Spec = Annotated[_Spec, SPECS]

_CLOCKS_DIFFER = timedelta(seconds=5)  # ours and EKS's, at most


@dataclass(frozen=True)
class Live:
    """A resource as AWS describes it."""

    spec: Spec
    ref: str = ""  # the id that a listing shows, where the key alone is not enough
    owner: str | None = None  # its eksid/owner tag
    addon: str | None = None  # the ARN of the add-on that it belongs to
    created: AwareDatetime | None = None
    arn: str = ""
    # Only gates use it. A change of this alone is no drift.
    modified: AwareDatetime | None = field(default=None, compare=False)

    def is_tagged_by(self, installation: str) -> bool:
        """Whether it has the installation's owner tag. An add-on's resource never counts."""
        return self.owner == installation and not self.addon


@dataclass(frozen=True)
class Claim:
    """Marks a resource as eksid's. It is stored before the create call: see `Record.owns`."""

    # EKS binds a resource to the principal's hidden id, and no API shows which.
    principal_id: str = ""
    missed: bool = False  # one look has failed to find it
    # Set while a create that no look preceded is unconfirmed. An older resource is not its work.
    only_since: AwareDatetime | None = None

    def comes_too_late_for(self, live: Live) -> bool:
        """Whether `live` is older than a claim that was made without looking first."""
        since, margin = self.only_since, _CLOCKS_DIFFER if live.owner else timedelta()
        return bool(since and live.created and live.created < since - margin)


@dataclass(frozen=True)
class Refusal:
    """A write that AWS refused. Sweeps try it again, less and less often."""

    want: Spec
    reason: str
    since: AwareDatetime
    tried: AwareDatetime


# `quiet`: only the history has it. `due`: the next whole pass removes it.
ForeignState = Literal["quiet", "reported", "held", "due"]


@dataclass(frozen=True)
class Foreign:
    """The state of access that eksid did not give."""

    state: ForeignState
    principal: str = ""  # its ARN
    reason: Reason = NO_REASON
    hold: str = ""
    removals: tuple[AwareDatetime, ...] = ()  # when eksid lately removed one of this key

    _required = required_when_stored("reason")


@dataclass(frozen=True)
class Record:
    """The table's item for a resource: its grants, eksid's claim, and what was last seen."""

    key: ResourceKey
    cluster_created: AwareDatetime
    grants: tuple[Grant, ...] = ()
    claim: Claim | None = None
    seen: Live | None = None
    doing: tuple[str, ...] = ()  # steps begun; until they are confirmed, `seen` is in doubt
    refusal: Refusal | None = None
    orphan: bool = False  # it has our owner tag and no claim, as after a restore of the table
    foreign: Foreign | None = None
    # For access that is due to go and has no grant of its own: a foreign resource, an orphan that
    # was taken back, or more on our resource than is asked for.
    ending_since: AwareDatetime | None = None
    dormant: tuple[Grant, ...] = ()  # see `planning/dormant.py`

    def owns(self, live: Live, installation: str) -> bool:
        """Whether the claim fits `live`: it has the owner tag, or is the very one that had it."""
        if self.claim is None or self.claim.comes_too_late_for(live) or live.addon:
            return False
        same = self.seen and self.seen.created and self.seen.created == live.created
        return live.owner == installation or bool(same)

    def is_newer_than(self, live: Live) -> bool:
        """Whether `live` is a stale read, of a resource that ours has replaced."""
        ours = self.seen.created if self.claim and self.seen else None
        return bool(ours and live.created and live.created < ours)

    def is_overdue(self, now: datetime) -> bool:
        """Whether the resource has access that should have been gone by now."""
        return is_late(self.ending_since, now) or any(g.is_overdue(now) for g in self.grants)

    @property
    def empty(self) -> bool:
        """Whether the record says nothing, so that the table need not keep it."""
        return not (self.grants or self.claim or self.orphan or self.foreign or self.dormant)

    def foreign_reason(self, live: Live) -> Reason:
        """Returns why `live` is reported, held or about to be removed, if that is on record."""
        found = self.foreign if live == self.seen else None
        return found.reason if found and found.state != "quiet" else NO_REASON

    @property
    def due(self) -> datetime | None:
        """The time at which the next of its grants ends."""
        ends = (g.ends for g in self.grants if g.wanted or (g.placed and not g.ending))
        return min(filter(None, ends), default=None)


@dataclass(frozen=True)
class Step:
    """One write to AWS."""

    action: Literal["create", "update", "delete", "set-policy", "remove-policy", "tag"]
    text: str
    policy: str = ""
    replaces: bool = False  # it sets a policy that was there with another scope
    binds: bool = False  # ties the resource to whichever principal has the ARN right now
    # If AWS refuses the step, the resource goes, since it serves a role with no claim to it.
    or_delete: bool = False
