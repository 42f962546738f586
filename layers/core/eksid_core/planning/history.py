"""Writes the history's lines, for every change and refusal, with their causes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import AwareDatetime

from eksid_core.model.causes import Cause
from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import Reason
from eksid_core.planning.endings import why_ending
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Record
from eksid_core.planning.world import World

Action = Literal[
    "granted",
    "revoked",
    "refused",
    "held",
    "external",
    "changed",
    "applied",
    "approved",
    "adopted",
    "released",
    "foreign",
    "ordered",
]


@dataclass(frozen=True)
class HistoryEntry:
    """One line of the history: a change or a refusal, and its cause."""

    time: AwareDatetime
    action: Action
    cause: Cause
    account: str
    region: str = ""
    cluster: str = ""
    principal: str = ""
    kind: str = ""
    subject: str = ""
    source: str = ""
    state: str = ""
    rule: str = ""
    detail: str = ""
    code: str = ""  # of the reason in `detail`
    via: str = ""  # the group or permission set that the mapping named
    requester: str = ""  # the role or user whose request it is


def with_causes(old: Record | None, new: Record, cause: Cause) -> Record:
    """Stores the cause on each grant that has to wait, so that the history can name it later."""
    before = {grant.id: grant for grant in old.grants} if old else {}
    grants = tuple(
        replace(grant, cause=_waited_for(before.get(grant.id), grant) or cause)
        if grant.coming or grant.going
        else replace(grant, cause=None)
        for grant in new.grants
    )
    return replace(new, grants=grants)


def _waited_for(was: Grant | None, now: Grant | None) -> Cause | None:
    """Returns the cause that a grant has waited with, unless its direction has changed."""
    if was is None:
        return None
    leaves = now is None or now.going or not (now.wanted or now.coming)
    return was.cause if was.going == leaves else None


def history_of(
    base: HistoryEntry, old: Record | None, new: Record, world: World, writes: Sequence[str] = ()
) -> Iterator[HistoryEntry]:
    """Yields a line for each write to AWS, then for each grant that came, went or was refused."""
    before = {grant.id: grant for grant in old.grants} if old else {}
    after = {grant.id: grant for grant in new.grants}
    everyone = [*after.values(), *before.values()]
    principal = next((grant.arn for grant in everyone if grant.placed), "")
    principal = old.foreign.principal if old and old.foreign and old.seen else principal
    if not writes:
        yield from _foreign_entries(base, old, new)
    causes = {id: found for id, was in before.items() if (found := _waited_for(was, after.get(id)))}
    write = replace(base, cause=next(iter(causes.values()), base.cause))
    for text in writes:
        yield replace(
            write,
            action="changed",
            principal=principal,
            kind=new.key.kind,
            subject=new.key.name,
            detail=text,
        )
    for id, was in before.items():
        now = after.get(id)
        if was.placed and not (now and (now.placed or now.wanted)):
            line = _about(base, "revoked", now or was, why_ending(was, now, world))
            state = now.state if now else ""
            yield replace(line, state=state, rule=was.rule, cause=causes.get(id, base.cause))
    for id, now in after.items():
        then = before.get(id)
        if now.state != "pending" and (then is None or then.state != now.state):
            line = _about(base, _ACTIONS.get(now.state, "refused"), now, now.reason)
            yield replace(line, cause=causes.get(id, base.cause))


def _foreign_entries(base: HistoryEntry, old: Record | None, new: Record) -> Iterator[HistoryEntry]:
    was, now = (record.foreign if record and record.seen else None for record in (old, new))
    base = replace(
        base, action="foreign", kind=new.key.kind, subject=new.key.name, source="foreign"
    )
    remade = old and old.seen and new.seen and old.seen.created != new.seen.created
    if now and (was is None or remade or (was.state, was.reason) != (now.state, now.reason)):
        reason = now.reason
        yield replace(
            base, principal=now.principal, state=now.state, detail=str(reason), code=reason.code
        )
    elif was and new.seen is None:
        yield replace(
            base,
            principal=was.principal,
            state="gone",
            detail="It has been deleted.",
            code="foreign",
        )


def call_entry(
    base: HistoryEntry, key: ResourceKey, old: Record | None, new: Record | None
) -> HistoryEntry:
    """Returns the line for a call on foreign access that was undone, or was already seen."""
    found = next((record.foreign for record in (new, old) if record and record.foreign), None)
    standing = found if new and new.seen else None
    return replace(
        base,
        action="foreign",
        kind=key.kind,
        subject=key.name,
        source="foreign",
        principal=(found and found.principal) or (key.name if key.name.startswith("arn:") else ""),
        state=standing.state if standing else "gone",
        detail=standing.reason.text if standing else "It was gone when eksid looked.",
        code=standing.reason.code if standing else "foreign",
    )


_ACTIONS: dict[str, Action] = {"active": "granted", "held": "held", "external": "external"}


def _about(base: HistoryEntry, action: Action, grant: Grant, reason: Reason) -> HistoryEntry:
    return replace(
        base,
        action=action,
        principal=grant.arn,
        kind=grant.ask.kind,
        subject=grant.ask.subject,
        source=grant.source,
        state=grant.state,
        rule=grant.rule,
        via=grant.via,
        requester=grant.requester,
        detail=str(reason),
        code=reason.code,
    )
