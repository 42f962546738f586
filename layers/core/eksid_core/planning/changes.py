"""Compares what a resource should be with what it is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import Reason
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.foreign import eviction_of
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Live, Record, Refusal, Spec, Step
from eksid_core.planning.work import Scope
from eksid_core.planning.world import World

SOONEST_RETRY = timedelta(minutes=10)
LATEST_RETRY = timedelta(days=1)

Listing = Mapping[ResourceKey, str]  # each resource's `ref`


@dataclass(frozen=True)
class Change:
    """The steps that turn one resource in AWS into what is desired."""

    desired: DesiredResource
    live: Live | None
    want: Spec | None = None
    steps: tuple[Step, ...] = ()
    presumed_absent: bool = False  # AWS was not asked for `live`

    @property
    def key(self) -> ResourceKey:
        return self.desired.key


def is_ours(record: Record, live: Live | None, world: World) -> bool:
    """Whether the resource in AWS is the one that the record claims."""
    if live is None or record.claim is None:
        return False
    if world.table_hold:  # a resource without its tag may have been released since the backup
        record = replace(record, seen=None)
    return record.owns(live, world.installation) or not world.rules.of(record.key).takes_tags


def is_orphan(record: Record, live: Live | None, world: World) -> bool:
    """Whether the resource has eksid's owner tag, although the record has no claim."""
    if live is None or record.claim or world.rules.of(record.key).permanent:
        return False
    return live.is_tagged_by(world.installation)


def is_dead(desired: DesiredResource, live: Live, grant: Grant, world: World) -> bool:
    """Whether someone else's resource was made for an earlier principal of the grant's name."""
    principal = world.principals.get(grant.principal)
    return bool(principal and principal.identity and desired.rules.dead(live, principal.identity))


def compare(desired: DesiredResource, live: Live | None, world: World) -> Change:
    """Returns the steps from `live` to what is desired. Someone else's can only be evicted."""
    kind, name, record = desired.rules, desired.key.name, desired.record
    nothing = Change(desired, live, desired.want)
    if live is not None and not is_ours(record, live, world):
        eviction = eviction_of(desired, live)
        return Change(desired, live, None, (eviction,)) if eviction else nothing
    if desired.paused and (not desired.leaving or (live is None and desired.wanted)):
        return nothing
    if world.table_hold and live and not any(kind.gives(live.spec, g) for g in desired.leaving):
        return nothing  # the resource has changed since the backup, and what would end has gone
    if world.cluster.gone and desired.want is not None:
        return nothing  # it only waits for its turn to go, so it is not made again

    wanted = [grant for grant in desired.wanted if _may_be_written(grant, desired, live, world)]
    if not wanted:
        there = live or as_recorded(desired)
        steps = [kind.deletion(name)] if there and not kind.permanent else []
        return Change(desired, live, None, tuple(steps))
    if live and kind.in_principal and all(grant.ending for grant in wanted):
        return nothing  # its share outlives the statement, so a repair could bring that back
    want = desired.want if desired.want and wanted == desired.wanted else kind.merge(wanted)
    if live is not None and _principal_was_recreated(desired):
        steps = [kind.deletion(name), *kind.steps(name, None, want, desired.entitled)]
    else:
        steps = kind.steps(name, live.spec if live else None, want, desired.entitled)
    if live is not None and all(step.action != "delete" for step in steps):
        steps = _hidden_steps(desired, live, want, steps) + steps
        if kind.takes_tags and live.owner != world.installation:
            steps.append(Step("tag", f"put eksid's owner tag back on {kind.named(name)}"))
    return Change(desired, live, want, tuple(steps))


def as_recorded(desired: DesiredResource) -> Live | None:
    """Returns what eksid placed and must remove, even if a read does not show it."""
    record, kind = desired.record, desired.rules
    if not (record.claim and desired.leaving):
        return None
    return record.seen or (Live(kind.merge(desired.leaving)) if kind.deleted_by_name else None)


def _may_be_written(
    grant: Grant, desired: DesiredResource, live: Live | None, world: World
) -> bool:
    """Whether to write the grant. One that is only kept is not made again once it is gone."""
    shows = desired.rules.satisfies if desired.paused else desired.rules.gives
    there = live is not None and shows(live.spec, grant)
    return there or not (grant.ending or desired.paused) or grant.placement.may_not_show(world.now)


def _hidden_steps(
    desired: DesiredResource, live: Live, want: Spec, planned: list[Step]
) -> list[Step]:
    """Returns the further steps that the record calls for, in case `live` is a stale read."""
    kind, record, leaving = desired.rules, desired.record, desired.leaving
    seen = record.seen.spec if record.seen and not record.doing and kind.gives_access else None
    if any(not kind.gives(live.spec, grant) for grant in leaving):
        have = kind.merge(
            [g for g in record.grants if g.placement.state == "there" or g in leaving]
        )
    elif seen and any(
        kind.satisfies(live.spec, g) and not kind.satisfies(seen, g) for g in desired.wanted
    ):
        have = seen
    else:
        return []
    steps = kind.steps(desired.key.name, have, want, desired.entitled)
    if any(step.action == "delete" for step in steps):
        return []  # the read shows a later resource than the record's
    return [s for s in steps if (s.action, s.policy) not in {(p.action, p.policy) for p in planned}]


def _principal_was_recreated(desired: DesiredResource) -> bool:
    """Whether the resource is bound to an earlier principal with the same ARN."""
    record, grant = desired.record, desired.wanted[0]
    if record.claim is None or record.claim.principal_id == grant.principal_id:
        return False
    # An association that goes to another role altogether is updated in place.
    return not any(
        old.placed and old.principal_id == record.claim.principal_id and old.arn != grant.arn
        for old in record.grants
    )


def missing_permission(change: Change, world: World) -> Reason | None:
    """Returns why the stack may not take the change's steps, if it may not."""
    code, switch = "switched-off", change.desired.rules.switched_off(world.settings)
    if not world.settings.enforcing:
        code, switch = "report-mode", "Mode is report"
    if not change.steps or switch is None:
        return None
    steps = "; ".join(step.text for step in change.steps)
    return Reason(code, f"The stack's {switch}. Otherwise eksid would {steps}.")


def refusal_stands(desired: DesiredResource, world: World) -> bool:
    """Whether it is too soon to try again what AWS refused."""
    refusal = desired.record.refusal
    if refusal is None or refusal.want != desired.want or desired.leaving:
        return False
    return world.now < next_try(refusal)


def next_try(refusal: Refusal) -> datetime:
    """Returns when to try a refused write again. The pause doubles each time."""
    return refusal.tried + min(max(refusal.tried - refusal.since, SOONEST_RETRY), LATEST_RETRY)


def matters(desired: DesiredResource, world: World) -> bool:
    """Whether what is in AWS could change anything about this resource's record."""
    record = desired.record
    if (record.foreign and record.seen) or record.orphan or desired.leaving:
        return True
    if desired.paused:
        return bool(record.claim) and world.cluster.usable
    return bool(desired.want or desired.unwritable or record.claim)


def is_plainly_new(desired: DesiredResource, scope: Scope, world: World) -> bool:
    """Whether the stack may try to create the resource without asking AWS if it is there.

    Events and sweeps give others' resources a record too, so one without any is seldom there.
    """
    if scope.whole or scope.describes(desired.key):
        return False
    if not (desired.rules.refuses_duplicates and desired.record.empty):
        return False
    change = compare(desired, None, world)
    return bool(change.steps) and not missing_permission(change, world)


def needs_describe(desired: DesiredResource, listing: Listing | None, world: World) -> bool:
    """Whether the record is not enough to plan from. No write to AWS rests on a record alone."""
    record = desired.record
    seen = record.seen
    if record.doing or (record.claim and seen is None and not record.refusal):
        return True
    if desired.lingers or (desired.leaving and seen is None):
        return True
    recorded = {grant.id for grant in record.grants if grant.needs_permission}
    if any(grant.id not in recorded for grant in desired.unwritable):
        return True
    if listing is not None and listing.get(desired.key) != (seen.ref if seen else None):
        return True
    if seen is not None and desired.rules.outdated(desired.key.name, seen, world):
        return True
    if seen is not None and not is_ours(record, seen, world):
        before = [grant.id for grant in record.grants if grant.wanted]
        return desired.eviction == "now" or before != [grant.id for grant in desired.wanted]
    return bool(compare(desired, seen, world).steps) and not refusal_stands(desired, world)
