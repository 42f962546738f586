"""Works out whether each grant is in AWS, from what a pass read and wrote.

A grant is there when a read or a write shows it. It is gone when AWS has accepted its removal, or
when a read that cannot be stale lacks it.
"""

import shlex
from dataclasses import replace
from typing import Any

from eksid_core.model.reasons import NO_REASON, NOT_REVOKED, Reason
from eksid_core.planning.changes import Change, is_dead, is_ours
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.endings import why_ending
from eksid_core.planning.grants import ABSENT, Grant, Placement, not_revoked
from eksid_core.planning.pauses import under_pause
from eksid_core.planning.resources import Live, Record
from eksid_core.planning.results import NOT_STARTED, UNFINISHED, Failure, Result
from eksid_core.planning.rules import Rules
from eksid_core.planning.world import World


def grants_after(change: Change, record: Record, result: Result, world: World) -> tuple[Grant, ...]:
    """Returns the grants to record. `record` is the new one, which still lacks them."""
    desired = change.desired
    judged = (_judged(grant, change, record, result, world) for grant in desired.grants)
    grants = {grant.id: grant for grant in judged if grant}
    asked, leaving = {grant.id: grant for grant in desired.grants}, desired.leaving
    for old in (grant for grant in desired.record.grants if grant.placed):
        if old in leaving and _remains(old, change, record, result, world):
            failure = _not_ours(old, desired) if desired.lingers else result.failure or UNFINISHED
        elif (old in leaving or old.id not in grants) and _outlasts(old, desired, world):
            failure = _not_ours(old, desired)
        else:
            continue
        today = grants.get(old.id) or asked.get(old.id)
        reason = not_revoked(str(why_ending(old, today, world)), failure.reason)
        state = today.state if today and today.state != "active" else failure.state
        approved = old.hold if old.hold in world.approvals else ""
        left = (today or old).refused(state, reason).left_from(old, world.now)
        grants[old.id] = replace(left, hold=approved or (left.hold if state == "held" else ""))
    return tuple(grants[id] for id in sorted(grants))


def _is_still_asked(old: Grant, desired: DesiredResource) -> bool:
    """Whether some source has a reason for the same access, even if eksid only checks it."""
    standing = (g for g in desired.grants if (g.wanted or g.placed) and not g.ending)
    return any(grant.access == old.access for grant in standing)


def _outlasts(old: Grant, desired: DesiredResource, world: World) -> bool:
    """Whether someone else's part of the principal gives a grant of which eksid's part is gone."""
    if desired.lingers or _is_still_asked(old, desired):  # the first is for a read to decide
        return False
    return desired.rules.given_by_others(desired.key.name, old, world)


def _remains(old: Grant, change: Change, record: Record, result: Result, world: World) -> bool:
    """Whether a grant that should be gone may still be in AWS."""
    desired, live, kind = change.desired, result.live, change.desired.rules
    if kind.permanent or any(grant.access == old.access for grant in desired.wanted):
        return False
    if desired.lingers:
        gone = world.principal_is_gone(old.principal, old.principal_id)
        ended = gone or _is_still_asked(old, desired)
        return not ended and (live is not None or not result.described)
    if not record.claim or any(step.action == "delete" for step in result.done):
        return False
    if not result.described or result.failure == NOT_STARTED:
        return result.failure is not None or live is None
    if result.failure is None:  # AWS accepted every step, so only a create may be unaccounted for
        return live is None and not result.done and old.placement.may_not_show(world.now)
    if live and kind.gives(live.spec, old):
        return True
    removed = change.live is not None and kind.gives(change.live.spec, old)
    return not removed and old.placement.may_not_show(world.now)


def _not_ours(grant: Grant, desired: DesiredResource) -> Failure:
    text = f"The {desired.rules.named(desired.key.name)} is not eksid's to remove."
    release = shlex.join(["eksid", "release", "--ending", "--principal", grant.arn])
    return Failure(
        "blocked", Reason(NOT_REVOKED, text, f"Remove it, or leave it with `{release}`.")
    )


def _judged(
    grant: Grant, change: Change, record: Record, result: Result, world: World
) -> Grant | None:
    """Returns the grant's new state, or None if it was kept without a reason and is gone."""
    desired, kind, name = change.desired, change.desired.rules, change.key.name
    ours = result.live if is_ours(record, result.live, world) else None
    theirs = None if ours else result.live
    if not grant.wanted:
        if theirs and grant.needs_permission and not record.orphan:
            beside = _beside(grant, desired, theirs, world)
            return beside if beside.state == "external" else grant
        return grant
    if theirs and not (desired.paused or grant.ending):
        beside = _beside(grant, desired, theirs, world)
        if record.orphan:
            beside = grant.marked("conflict", orphan_reason(kind))
        relied_on = beside.state == "external" and kind.given_by_others(name, grant, world)
        return replace(beside, placement=Placement("there") if relied_on else ABSENT, hold="")

    place = grant.placement
    bound = record.claim is not None and record.claim.principal_id == grant.principal_id
    if ours and bound and kind.satisfies(ours.spec, grant):
        shown = place.state == "there" and change.live and kind.satisfies(change.live.spec, grant)
        written = world.now if result.done and not shown else place.written
        state = "active" if grant.state == "pending" and not grant.ending else grant.state
        return replace(grant, state=state, placement=replace(place, state="there", written=written))

    tried = record.claim and result.described and not (result.certain or desired.paused)
    perhaps = replace(place, state="perhaps", written=world.now if tried else place.written)
    if not (desired.paused or grant.ending):
        failure = result.failure or UNFINISHED
        placed = record.claim and (grant.placed or not result.certain)
        marked = grant.marked(failure.state, failure.reason)
        return replace(marked, placement=perhaps if placed else ABSENT)

    # eksid does not make it again, so it is gone once that is certain.
    doubt = not (result.described and result.certain) or place.may_not_show(world.now)
    if grant.ending or desired.pause is None:
        stays = record.claim and (doubt or (ours and kind.gives(ours.spec, grant)))
        return replace(grant, placement=perhaps) if stays else None
    may_be_there = record.claim  # so that its end still removes it, whatever this read missed
    state, reason = desired.pause
    text = f"The {kind.title} in AWS does not give it. {reason.text}"
    missing = under_pause(grant.marked(state, replace(reason, text=text)), world)
    return replace(
        missing, wanted=bool(may_be_there), placement=perhaps if may_be_there else ABSENT
    )


def orphan_reason(kind: Rules[Any]) -> Reason:
    """Returns the reason for a resource that has the owner tag and no claim."""
    return Reason(
        "orphan",
        f"The {kind.title} has eksid's owner tag, but the table has no record of it, so "
        "eksid would never revoke it.",
        "Run `eksid adopt --orphans`.",
    )


def _beside(grant: Grant, desired: DesiredResource, live: Live, world: World) -> Grant:
    """Returns the grant's state when its resource exists and is someone else's."""
    kind = desired.rules
    whose = f"the add-on {live.addon}" if live.addon else "someone else"
    if is_dead(desired, live, grant, world):
        text = f"Someone else's {kind.title} is older than the principal, so it no longer works."
        fix = "Delete it, and eksid makes a new one."
        return grant.marked("conflict", Reason("dead-resource", text, fix))
    if kind.satisfies(live.spec, grant):
        caveat = NO_REASON if grant.needs_permission else grant.reason
        text = f"Already satisfied: the {kind.title} is from {whose}. {caveat}".strip()
        return grant.marked("external", Reason("already-satisfied", text))
    text = f"The {kind.title} is from {whose}, with {kind.describe(live.spec)}."
    return grant.marked(
        "conflict", Reason("foreign-resource", text, _way_out(grant, desired, live, world))
    )


def _way_out(grant: Grant, desired: DesiredResource, live: Live, world: World) -> str:
    kind = desired.rules
    if live.addon:
        return "Change the add-on's configuration."
    if never := kind.why_never_adopted(live.spec):
        return f"{never} {kind.fix_by_hand(live.spec, grant, world)}"
    if not (kind.adoptable and desired.want):
        return "Delete it."
    which = ["--principal", grant.arn] if grant.arn else ["--cluster", str(world.cluster.id)]
    prune = ["--prune"] if kind.reduces(live.spec, desired.want) else []
    return f"Delete it, or run `{shlex.join(['eksid', 'adopt', *which, *prune])}`."
