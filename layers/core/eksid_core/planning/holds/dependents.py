"""Holds a removal that would break something outside eksid."""

from collections.abc import Iterator
from dataclasses import replace

from eksid_core.model.reasons import Reason
from eksid_core.planning.desired import DesiredResource, Draft
from eksid_core.planning.grants import Grant, Placement
from eksid_core.planning.holds.hold import Hold, hold_id_for, is_approved
from eksid_core.planning.questions import Questions
from eksid_core.planning.revocations import withdrawn
from eksid_core.planning.world import World

_MOST_NAMED = 10


def in_use(draft: Draft) -> Iterator[Hold]:
    """Holds the removal of each resource that something outside eksid uses, or may use."""
    world = draft.world
    for desired in draft.resources:
        key, grants = desired.key, _going(desired, world)
        served = {role for grant in grants for role in grant.serves}
        users = draft.answers.dependents.get(key, "")
        if isinstance(users, list):
            users = [user for user in users if user.lower() not in served]
        if not grants or users == []:
            continue
        shown, open_ids = users if isinstance(users, list) else None, [g.hold for g in grants]
        yield Hold(
            "in-use",
            hold_id_for("in-use", shown, open_ids, world.cluster.id, world.now, key),
            _reason(desired.rules.title, users),
            [(key, grant.left_from(grant, world.now)) for grant in grants],
            Questions(dependents_of=frozenset([key])),
        )


def _going(desired: DesiredResource, world: World) -> list[Grant]:
    """Returns the grants whose removal would take away something that others may use."""
    record, asked = desired.record, desired.grants
    kind, name = world.rules.of(record.key), record.key.name
    if desired.paused or not (record.claim and record.seen):
        return []
    if record.cluster_created != world.cluster.created:
        return []
    shared = kind.shared_part(name, record.seen.spec)
    wanted = {grant.ask for grant in asked if grant.wanted}
    if shared is None or shared.ask in wanted:
        return []
    # One try at removing what an earlier cluster left puts this cluster's date on its record.
    # Only a self-managed cluster can outlive an issuer.
    other_issuer = world.rules.key_of(shared, world.cluster.issuer) != record.key
    if other_issuer and not world.cluster.id.self_managed:
        return []
    placed = [grant for grant in record.grants if grant.placed]
    if not placed:  # an orphan that was taken back
        principal_id = record.claim.principal_id
        placed = [replace(shared, principal_id=principal_id, placement=Placement("there"))]
    expiries = {grant.id: grant.expires for grant in asked}
    going = [grant.ending_by(expiries.get(grant.id)) for grant in placed]
    going = [grant for grant in going if _still_works(grant, world)]
    return going if any(grant.ask == shared.ask for grant in going) else []


def _still_works(grant: Grant, world: World) -> bool:
    if world.principal_is_gone(grant.principal, grant.principal_id) or grant.expired(world.now):
        return False
    taken_away = withdrawn(grant, world.applied.overrides, world.rules)
    # The approval of another hold was given without knowing the dependents.
    return not (taken_away or is_approved(grant, world, "in-use"))


def _reason(title: str, users: list[str] | str) -> Reason:
    start = f"Nothing asks for the {title} any more, but"
    if isinstance(users, str):
        text = f"{start} AWS would not say what else uses it. {users}"
        fix = "Each sweep asks again. In a member account, update the spoke. Or approve."
        return Reason("maybe-in-use", text, fix)
    more = f" and {len(users) - _MOST_NAMED} more" if len(users) > _MOST_NAMED else ""
    text = f"{start} it is used by {', '.join(users[:_MOST_NAMED])}{more}."
    return Reason("in-use", text, "Ask for it again, remove what uses it, or approve.")
