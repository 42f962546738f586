"""Limits a cluster that is frozen, not ready or held as a whole to expiry and revocations."""

from dataclasses import replace

from eksid_core.model.clusters import FREEZE_TAG
from eksid_core.model.reasons import UNREADABLE_ITEM, Reason
from eksid_core.planning.checks import expire
from eksid_core.planning.endings import has_reason, why_ending
from eksid_core.planning.grants import Grant, Placement, State, not_revoked
from eksid_core.planning.resources import Record
from eksid_core.planning.revocations import withdrawn
from eksid_core.planning.world import World

Pause = tuple[State, Reason]
TABLE_REPLACED = Reason(
    "table-replaced",
    "eksid's table is a restored copy, or has been emptied, so it may lack later changes.",
    "Bring the files and revocations up to date, run `eksid sync --deep`, and then approve.",
)


def pause_of(world: World) -> Pause | None:
    """Returns the state and reason that a pause gives the cluster's grants, if it is paused."""
    cluster = world.cluster
    if world.table_hold:
        return "held", TABLE_REPLACED
    if world.unreadable.files and not cluster.gone:
        return "blocked", world.unreadable.files
    if cluster.gone:
        return None
    if cluster.ignored:
        text = f"The cluster is frozen by its tag {FREEZE_TAG}=true: only expiry acts."
        return "blocked", Reason("frozen", text, f"Remove the cluster's tag {FREEZE_TAG}.")
    if cluster.id.self_managed:
        text, fix = (
            "The stack's SelfManagedClusters is false.",
            "Update the stack with SelfManagedClusters=true.",
        )
        return None if world.settings.issuer_url else ("blocked", Reason("switched-off", text, fix))
    if (region := cluster.id.region) not in world.settings.regions:
        text = f"{region} is not in the stack's Regions: only expiry acts."
        fix = f"Add {region} to the stack's parameter Regions."
        return "blocked", Reason("region-not-managed", text, fix)
    if cluster.status == "FAILED":
        text = "The cluster's status is FAILED."
        return "blocked", Reason("cluster-failed", text, "Delete it and create it again.")
    if cluster.in_transition:
        fix = "Use another cluster." if cluster.status == "DELETING" else ""
        return "pending", Reason("cluster-not-ready", f"The cluster is {cluster.status}.", fix)
    return None


def with_unrecorded(record: Record, asked: list[Grant], world: World) -> Record:
    """Adds the grants that the resource gives and a restored record lacks, so that they expire."""
    if not (record.claim and record.seen):
        return record
    kind, placed = world.rules.of(record.key), [grant for grant in record.grants if grant.placed]
    known = kind.merge(placed) if placed else None
    found = {
        grant.id: replace(grant, placement=Placement("there"), hold="")
        for grant in asked
        if kind.satisfies(record.seen.spec, grant)
        and not (known and kind.satisfies(known, grant))
        and grant.id not in {old.id for old in placed}
    }
    return replace(
        record, grants=(*(g for g in record.grants if g.id not in found), *found.values())
    )


def while_paused(
    record: Record, asked: list[Grant], pause: Pause, world: World
) -> tuple[Grant, ...]:
    """Returns a paused resource's grants. What is in place stays until it expires; none come."""
    today = {grant.id: grant for grant in asked}
    grants = {id: grant.refused(*pause) if grant.wanted else grant for id, grant in today.items()}
    for old in record.grants:
        same = today.get(old.id)
        if not has_reason(same):  # a mapping may have moved, or another may give the same
            same = next((g for g in asked if has_reason(g) and g.covers(old)), same)
        if not old.placed and old.state == "held" and old.from_mapping and _is_blind(pause):
            grants[old.id] = old  # the repair may lose what else shows that it must be held
        elif not old.placed:
            # Such as IRSA's provider, which no paused pass asks for and other grants rest on.
            if not (old.from_mapping or old.state == "external" or world.cluster.gone):
                grants[old.id] = replace(old.refused(*pause), hold="")
        elif record.claim:
            grants[old.id] = _kept(old, same, pause, world)
        elif has_reason(same) or (_is_blind(pause) and not old.ending):
            # It is not eksid's to make.
            grants[old.id] = replace(_kept(old, same, pause, world), wanted=False)
    return tuple(under_pause(grants[id], world) for id in sorted(grants))


def under_pause(grant: Grant, world: World) -> Grant:
    """Returns the grant with the id of the table's hold, if that is what stops it."""
    waits = grant.state == "held" and not grant.hold
    return replace(grant, hold=world.table_hold) if waits else grant


def _is_blind(pause: Pause) -> bool:
    """Whether eksid cannot read what is asked for, and so cannot tell what has lost its reason."""
    return pause[1].code == UNREADABLE_ITEM


def _kept(old: Grant, today: Grant | None, pause: Pause, world: World) -> Grant:
    state, reason = pause
    if taken_away := withdrawn(old, world.applied.overrides, world.rules):
        return taken_away
    allowed = today if today and has_reason(today) and today.ask == old.ask else None
    if allowed:
        allowed = world.rules.serving(allowed.ask).obstacle(allowed, world) or allowed
        allowed = allowed if allowed.wanted or allowed.placed else None
    # A request that is denied, invalid or for something else can only bring the end nearer.
    limit = today.expires if today else None
    kept = replace(old, expires=limit) if allowed else old.ending_by(limit)
    if kept.expired(world.now):
        return expire(kept)
    approved = kept.hold in world.approvals
    if kept.state == "held" and not (allowed or approved or kept.hold == world.table_hold):
        return kept.left_from(old, world.now)
    kept = replace(kept, wanted=True, hold=kept.hold if approved and not allowed else "")
    if allowed or (not old.ending and (_is_blind(pause) or not kept.from_mapping)):
        kept = replace(kept, placement=replace(kept.placement, ending_since=None))
        if _is_blind(pause):
            return kept.marked(state, reason)
        if allowed and allowed.state == "blocked":
            return kept.marked("blocked", allowed.reason)
        return kept.marked("active", replace(reason, fix=""))
    why = "" if _is_blind(pause) else why_ending(kept, today, world).text
    return kept.marked(state, not_revoked(why, reason)).left_from(old, world.now)
