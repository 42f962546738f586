"""Holds the removal of access, where that may be a mistake."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import is_foreign
from eksid_core.model.reasons import NOT_PASSABLE, Reason
from eksid_core.model.text import matches_any
from eksid_core.planning.admins import admins, lasting_admins, passing_admins
from eksid_core.planning.desired import DesiredResource, Draft
from eksid_core.planning.endings import why_ending
from eksid_core.planning.grants import Grant, not_revoked
from eksid_core.planning.holds.hold import (
    Hold,
    hold_id,
    holds_on,
    is_approved,
    is_under,
    of_retag,
    unapproved_id,
)
from eksid_core.planning.mappings import grants_of
from eksid_core.planning.questions import Questions
from eksid_core.planning.revocations import withdrawn
from eksid_core.planning.world import World

# A retag is held when it costs more resources than both of these.
MOST_LOST = 10
MOST_LOST_SHARE = 0.3

_LAST_ADMIN = Reason(
    "last-admin",
    "This is the cluster's last working cluster-admin entry, and it is no longer granted.",
    "Give another principal cluster-admin with no expiry, or approve.",
)


@dataclass(frozen=True)
class Loss:
    """A working grant that the plan takes away."""

    key: ResourceKey
    grant: Grant  # as it would stay
    today: Grant | None


def losses_in(draft: Draft) -> Iterator[Loss]:
    """Yields each grant that works today, that the plan takes away, and that a hold could keep."""
    world = draft.world
    for desired in draft.resources:
        for old in desired.leaving:
            today = next((grant for grant in desired.grants if grant.id == old.id), None)
            kept = old.ending_by(today.expires if today else None).left_from(old, world.now)
            if not (desired.paused or _is_replaced(old, desired) or _must_go(kept, desired, world)):
                yield Loss(desired.key, kept, today)


def _is_replaced(old: Grant, desired: DesiredResource) -> bool:
    """Whether another source gives the same, for at least as long."""
    return any(
        grant.expires is None or (old.expires is not None and grant.expires >= old.expires)
        for grant in desired.wanted
        if grant.subject_id == old.subject_id and not grant.ending
    )


def _must_go(grant: Grant, desired: DesiredResource, world: World) -> bool:
    seen = desired.record.seen
    return (
        not grant.wanted  # an earlier pass has let it go
        or desired.lingers  # it stays anyway
        or grant.expired(world.now)
        or is_approved(grant, world, "retag", "unpassable", "admin")
        or withdrawn(grant, world.applied.overrides, world.rules) is not None
        or world.principal_is_gone(grant.principal, grant.principal_id)
        # A hold keeps access. It must not give back what the table only remembers.
        or not (seen and desired.rules.gives(seen.spec, grant))
    )


def by_retag(draft: Draft, losses: list[Loss]) -> Iterator[Hold]:
    """Holds a retag that costs the cluster much of its access. Only a whole pass can count that."""
    world = draft.world
    lost = [(loss.key, loss.grant) for loss in losses if _is_by_retag(loss, draft)]
    already = [(key, grant) for key, grant in lost if is_under(grant, "retag")]
    owned = sum(record.claim is not None for record in draft.records.values())
    too_many = len({key for key, _ in lost}) > max(MOST_LOST, MOST_LOST_SHARE * owned)
    effect = (
        f"takes away more than {MOST_LOST} resources and more than {MOST_LOST_SHARE:.0%} of "
        "eksid's there"
    )
    reason = Reason("retag", *of_retag(effect, world.cluster))
    if draft.whole and too_many and len(lost) > len(already):
        # A new id, so that approving what was shown earlier does not let more than that go.
        id = hold_id("retag", world.cluster.id, world.now, [grant.id for _, grant in lost])
        yield Hold("retag", id, reason, lost)
    else:
        yield from holds_on(already, "retag", reason, "")


def _is_by_retag(loss: Loss, draft: Draft) -> bool:
    """Whether today's inputs would still give the grant, if the cluster had its earlier tags."""
    world, old, cluster = draft.world, loss.grant, draft.world.cluster
    if cluster.has(old.basis):
        return False
    then = replace(world, cluster=cluster.with_traits({**cluster.traits, **old.basis}))
    with_old_tags = {grant.id for grant in grants_of(old.principal, then) if grant.wanted}
    return old.id in with_old_tags - {g.id for g in draft.asked.get(loss.key, ()) if g.wanted}


def of_unpassable_roles(draft: Draft, losses: list[Loss]) -> Iterator[Hold]:
    """Holds the removal of associations whose role has left PassableRoles, on all clusters."""
    world, text = draft.world, "The role has left the stack's PassableRoles, and pods still get it."
    reason = Reason(NOT_PASSABLE, text, "Add it to that parameter again, or approve its removal.")
    lost = [(loss.key, loss.grant) for loss in losses if _is_unpassable(loss, world)]
    id = unapproved_id("unpassable", world, world.applied.account, world.settings.passable_roles)
    return holds_on(lost, "unpassable", reason, id)


def _is_unpassable(loss: Loss, world: World) -> bool:
    """Whether PassableRoles stops the grant, or a grant that rests on it."""
    if loss.today or matches_any(world.settings.passable_roles, loss.grant.arn):
        return loss.today is not None and loss.today.reason.code == NOT_PASSABLE
    for grant in grants_of(loss.grant.principal, world):
        kind = world.rules.serving(grant.ask)
        if grant.wanted and loss.grant.id in {g.id for g in kind.rests_on(grant, world.applied)}:
            return (kind.obstacle(grant, world) or grant).reason.code == NOT_PASSABLE
    return False


def of_the_last_admin(draft: Draft, losses: list[Loss]) -> Iterator[Hold]:
    """Keeps one administrator who would go, until the cluster has another that works."""
    world = draft.world
    losses = [loss for loss in losses if admins([loss.grant]) and _exists(loss, world)]
    wanted = [grant for desired in draft.resources for grant in admins(desired.wanted)]
    if not losses or draft.answers.another_admin or any(g.state == "held" for g in wanted):
        return
    loss = min(losses, key=lambda it: (bool(it.grant.expires), not it.grant.hold, it.key))
    grant, unless = loss.grant, Questions(admin_besides=passing_admins(draft.resources))
    if is_under(grant, "admin"):
        yield Hold("admin", grant.hold, _LAST_ADMIN, [(loss.key, grant)], unless)
    elif any(map(_has_an_admin_coming, draft.resources)):
        waiting = Reason("waiting", "Waiting for the next administrator's entry.")
        reason = not_revoked(why_ending(grant, loss.today, world).text, waiting)
        yield Hold("admin", "", reason, [(loss.key, grant)], unless)
    else:
        id = hold_id("admin", world.cluster.id, world.now, grant.id)
        yield Hold("admin", id, _LAST_ADMIN, [(loss.key, grant)], unless)


def _exists(loss: Loss, world: World) -> bool:
    """Whether the grant's principal may still exist. The table forgets only deleted ones."""
    return is_foreign(loss.grant.principal) or loss.grant.principal in world.principals


def _has_an_admin_coming(desired: DesiredResource) -> bool:
    tried = {grant.id for grant in desired.record.grants if grant.state != "pending"}
    return any(g.state == "pending" and g.id not in tried for g in lasting_admins(desired.grants))
