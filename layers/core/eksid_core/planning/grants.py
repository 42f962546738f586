"""Defines a grant, and where it stands in AWS."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from pydantic import (
    AwareDatetime,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from eksid_core.model.asks import Ask
from eksid_core.model.causes import Cause
from eksid_core.model.mappings import TEMPORARY
from eksid_core.model.reasons import INVALID_TAGS, NO_REASON, NOT_REVOKED, Reason
from eksid_core.model.requests import REQUEST
from eksid_core.model.stored import adapter, required_when_stored

State = Literal["active", "pending", "invalid", "denied", "blocked", "conflict", "external", "held"]
NEEDS_ATTENTION: tuple[State, ...] = ("invalid", "denied", "blocked", "conflict", "held")

OVERDUE_AFTER = timedelta(minutes=15)
INVALID_TAGS_KEEP = timedelta(hours=24)
STALE_FOR = timedelta(minutes=5)  # after this long, any read is taken to include a change

# What each source is called, by how it starts. Where only one can win, an earlier one does.
_PRECEDENCE = {
    "file/": "a file",
    TEMPORARY: "an administrator's grant",
    "tags": "a tag",
    "": "a request",
}


@dataclass(frozen=True)
class Placement:
    """Whether a grant is in AWS, whatever has been decided about it."""

    state: Literal["absent", "perhaps", "there"] = "absent"
    written: AwareDatetime | None = None  # when eksid last tried to put it there
    ending_since: AwareDatetime | None = None  # when it lost its reason

    @property
    def placed(self) -> bool:
        """Whether the grant is in AWS, or may be."""
        return self.state != "absent"

    def may_not_show(self, now: datetime) -> bool:
        """Whether a read could still be older than the write that placed the grant."""
        return self.written is not None and now - self.written < STALE_FOR


ABSENT = Placement()


@dataclass(frozen=True)
class Grant:
    """One ask of one mapping on one cluster, with what was decided about it."""

    source: str  # tags, tags/SUFFIX, file/FILE/MAPPING, or file/FILE for a cluster setting
    ask: Ask
    principal: str = ""  # its key; a cluster setting has none
    arn: str = ""
    principal_id: str = ""
    state: State = "pending"
    reason: Reason = NO_REASON
    via: str = ""  # the group or permission set that the mapping names
    requester: str = ""  # the ARN of the role or user whose request it is
    rule: str = ""  # the guardrail that allowed it
    edit_trust: bool = False  # that guardrail lets eksid write the role's trust policy
    expires: AwareDatetime | None = None
    # The cluster's traits that it relied on having or lacking, to tell when a retag ends it.
    basis: dict[str, str | None] = field(default_factory=dict)
    hold: str = ""
    wanted: bool = True  # it counts towards the desired state
    placement: Placement = ABSENT
    # It is blocked only because the stack may not write it, so someone else's resource would do.
    needs_permission: bool = False
    serves: tuple[str, ...] = ()  # for IRSA's provider: the keys of the roles that it was kept for
    cause: Cause | None = None  # while it waits to be made or revoked: who asked for that

    _required = required_when_stored("basis")

    @model_validator(mode="before")
    @classmethod
    def _from_stored(cls, stored: Any) -> Any:
        """Gathers the reason and the placement, whose fields are stored side by side.

        Release 0.1.0 stored a reason's text alone, and 0.2.0 only whether the grant was `placed`.
        """
        if not isinstance(stored, dict):
            return stored
        text, state = stored.get("reason", ""), stored.get("placement")
        code = adapter(str).validate_python(stored.get("code", ""))
        if text and not code:
            code = "unknown"
        placed = adapter(bool).validate_python(stored.get("placed", False))
        if state is None:
            # IRSA that rested on a role's own trust was active, and neither wanted nor placed.
            there = stored.get("state") == "active" and (placed or not stored.get("wanted", True))
            state = "there" if there else "perhaps" if placed else "absent"
        times = {name: stored.get(name) for name in ("written", "ending_since")}
        reason = {"code": code, "text": text, "fix": stored.get("fix", "")}
        return stored | {"reason": reason, "placement": {"state": state, **times}}

    @model_serializer(mode="wrap")
    def _to_stored(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        stored: dict[str, Any] = write(self)
        reason, placement = stored["reason"], stored["placement"]
        stored |= {"reason": reason.pop("text"), "placement": placement.pop("state")}
        return {**stored, **reason, **placement, "placed": self.placed}

    @property
    def id(self) -> tuple[str, ...]:
        """Identifies the grant on its cluster, from one pass to the next."""
        return self.principal, self.principal_id, self.source, self.ask.kind, self.ask.subject

    @property
    def subject_id(self) -> tuple[str, ...]:
        """Identifies who gets which kind of access to what, whichever source asks."""
        return self.arn, self.principal_id, self.ask.kind, self.ask.subject

    @property
    def from_tags(self) -> bool:
        """Whether a role's tags ask for it."""
        return self.source.startswith("tags")

    @property
    def from_request(self) -> bool:
        """Whether a team's request asks for it."""
        return self.source.startswith(REQUEST)

    @property
    def guarded(self) -> bool:
        """Whether a guardrail must allow it, since no administrator asked for it."""
        return self.from_tags or self.from_request

    @property
    def from_mapping(self) -> bool:
        """Whether someone asks for it, and not eksid itself."""
        return self.guarded or self.source.startswith(("file/", TEMPORARY))

    @property
    def precedence(self) -> tuple[int, str]:
        """The rank of its source, of which the lowest wins, and that rank in words."""
        ranked = enumerate(_PRECEDENCE.items())
        return next((n, name) for n, (start, name) in ranked if self.source.startswith(start))

    @property
    def access(self) -> tuple[str, str, Ask]:
        """The access that it gives, whichever source asks for it."""
        return self.arn, self.principal_id, self.ask

    @property
    def placed(self) -> bool:
        """Whether it is in AWS, or may be."""
        return self.placement.placed

    @property
    def ending(self) -> bool:
        """Whether it has lost its reason, and has not been seen to be gone."""
        return self.placement.ending_since is not None

    @property
    def in_force(self) -> bool:
        """Whether it is in AWS, and the plan keeps it there."""
        return self.wanted and self.placed

    @property
    def going(self) -> bool:
        """Whether it is ending, and waits for no approval."""
        return self.ending and self.state != "held"

    @property
    def ends(self) -> datetime | None:
        """The time at which it expires, or at which invalid tags stop keeping it."""
        since = self.placement.ending_since if self.reason.code == INVALID_TAGS else None
        return _earliest(self.expires, since and since + INVALID_TAGS_KEEP)

    @property
    def coming(self) -> bool:
        """Whether it will be made without anyone's help, once any freeze is over."""
        frozen = self.state == "blocked" and self.reason.code == "frozen"
        return not self.going and (self.state == "pending" or frozen)

    def covers(self, other: "Grant") -> bool:
        """Whether it gives the same access for at least as long, whichever source asks."""
        lasts = self.expires is None or (
            other.expires is not None and self.expires >= other.expires
        )
        return lasts and self.access == other.access

    def expired(self, now: datetime) -> bool:
        """Whether its expiry has passed."""
        return self.expires is not None and self.expires <= now

    def ending_since(self, now: datetime) -> datetime | None:
        """Returns since when it has been ending. An expiry counts even before a pass sees it."""
        expiry = self.expires if self.placed and self.expired(now) else None
        return _earliest(self.placement.ending_since, expiry)

    def is_overdue(self, now: datetime) -> bool:
        """Whether it should have been gone by now. A hold excuses anything but an expiry."""
        excused = self.state == "held" and not self.expired(now)
        return not excused and is_late(self.ending_since(now), now)

    def left_from(self, old: "Grant", now: datetime) -> Self:
        """Returns the grant as access that `old` placed, and that has no reason any more."""
        since = _earliest(old.ending_by(self.expires).ending_since(now), now)
        return replace(self, placement=replace(old.placement, ending_since=since))

    def ending_by(self, limit: datetime | None) -> Self:
        """Returns the grant with an expiry that is no later than `limit`."""
        return replace(self, expires=_earliest(self.expires, limit))

    def not_permitted(self, reason: Reason) -> Self:
        """Returns the grant, blocked because the stack may not write it."""
        return replace(self.marked("blocked", reason), needs_permission=True)

    def marked(self, state: State, reason: Reason) -> Self:
        """Returns the grant with a new state and reason."""
        return replace(self, state=state, reason=reason)

    def refused(self, state: State, reason: Reason) -> Self:
        """Returns the grant with a new state and reason, as neither wanted nor placed."""
        return replace(self, state=state, reason=reason, wanted=False, placement=ABSENT)


def _earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def is_late(ending_since: datetime | None, now: datetime) -> bool:
    """Whether access that has been ending since then is overdue."""
    return ending_since is not None and now - ending_since >= OVERDUE_AFTER


def not_revoked(why_due: str, obstacle: Reason) -> Reason:
    """Returns the reason for access that should be gone: why it ends, and what delays that."""
    text = f"{why_due} Not revoked yet: {obstacle.text}".strip()
    return Reason(NOT_REVOKED, text, obstacle.fix)
