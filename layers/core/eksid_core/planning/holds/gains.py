"""Holds access that would go to a principal, or to a cluster, that nobody meant."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import Reason
from eksid_core.planning.desired import Draft
from eksid_core.planning.grants import Grant
from eksid_core.planning.holds.hold import (
    Covered,
    Hold,
    HoldKind,
    hold_id,
    holds_on,
    is_approved,
    is_under,
    of_retag,
)
from eksid_core.planning.mappings import grants_of
from eksid_core.planning.rules import Records
from eksid_core.planning.world import World


def _gains(draft: Draft) -> Iterator[tuple[ResourceKey, Grant, Grant | None]]:
    """Yields each wanted grant that is not in place, with what its record says of it."""
    for key in draft.scope:
        recorded = {grant.id: grant for grant in draft.records[key].grants}
        for grant in () if key in draft.paused else draft.asked[key]:
            old = recorded.get(grant.id)
            if grant.wanted and not (old and old.placed):
                yield key, grant, old


def by_a_namesake(draft: Draft) -> Iterator[Hold]:
    """Holds what a file gives to a principal that may only have the name of the one it meant."""
    world, found = draft.world, defaultdict[tuple[HoldKind, str, Reason], list[Covered]](list)
    for key, grant, old in _gains(draft):
        if is_approved(old, world, "recreated"):
            continue
        if old and is_under(old, "recreated"):  # it stays, even if the table has lost the pin
            found["recreated", old.hold, old.reason].append((key, grant))
        elif (doubt := _doubt(grant, world)) and doubt[1] not in world.approvals:
            found[doubt].append((key, grant))
    return (Hold(*hold, grants) for hold, grants in found.items())


def _doubt(grant: Grant, world: World) -> tuple[HoldKind, str, Reason] | None:
    principal, applied = world.principals.get(grant.principal), world.applied
    if principal and (group := principal.late_groups.get(grant.via)):
        text = f"The file gives only a name, and {group.arn} took it after the apply."
        reason = Reason("unexpected-path", text, "If that is the group that you mean, approve.")
        return "path", hold_id("path", applied.account, grant.via, group.id), reason
    # A role's own tags name no other role, a request has its id, and a group's members are
    # judged afresh.
    if grant.guarded or grant.via or not (principal and principal.identity and principal.pin):
        return None
    identity, pin, what = principal.identity, principal.pin, grant.principal.partition("/")[0]
    order = next(
        (given for given in applied.overrides.grants if given.source == grant.source), None
    )
    if order and not identity.is_newer_than(order.cause.time):
        return None  # an administrator has just named this very principal
    about = applied.account, pin.file, principal.key, identity.id
    if pin.id != identity.id:
        text = f"The {what} was deleted and recreated (id {pin.id}, now {identity.id})."
        return "recreated", hold_id("recreated", *about), Reason("principal-recreated", text)
    if pin.late and (order or grant.source in applied.sources_by_bare_name(principal.key)):
        text = f"The file gives only a name, and {identity.arn} took it after the apply."
        fix = f"If that is the {what} that you mean, write its ARN in the file, or approve."
        return "path", hold_id("path", *about), Reason("unexpected-path", text, fix)
    return None


def with_open_retag(cluster: Cluster, records: Records) -> Cluster:
    """Returns the cluster with its tags not yet accepted, if a record shows a held gain.

    The cluster's own item says the same, unless it is damaged or was lost.
    """
    held = (g for record in records.values() for g in record.grants if g.state == "held")
    forgotten = cluster.accepted_tags is None and not cluster.retagged
    if forgotten and any(is_under(grant, "gain") for grant in held):
        return replace(cluster, accepted_tags=cluster.traits)
    return cluster


def by_retag(draft: Draft) -> Iterator[Hold]:
    """Holds what the cluster would not have with the tags that were last accepted."""
    world, cluster = draft.world, draft.world.cluster
    if cluster.accepted_tags is None or not world.settings.hold_retagged_clusters:
        return
    then = replace(world, cluster=cluster.with_traits(cluster.accepted_tags))

    @cache
    def had(principal: str) -> list[Grant]:
        return [grant for grant in grants_of(principal, then) if grant.wanted]

    def is_new(key: ResourceKey, grant: Grant, old: Grant | None) -> bool:
        if not any(earlier.covers(grant) for earlier in had(grant.principal)):
            return True
        # It was asked for all along, and only the retag has taken its rival away.
        holders = (g for g in draft.records[key].grants if g.in_force and g.arn != grant.arn)
        ousted = any(not cluster.has(g.basis) for g in holders)
        return old is not None and (ousted or old.reason.code == "retag-gain")

    gained = [
        (key, replace(grant, hold=old.hold if old else ""))
        for key, grant, old in _gains(draft)
        if is_new(key, grant, old)
        # The table's hold was approved, and showed this grant too.
        and not (is_approved(old, world, "gain") or is_under(old, "table"))
        and not (old and old.wanted)  # it was let through, and is on its way
    ]
    reason = Reason("retag-gain", *of_retag("would give it this", cluster))
    yield from holds_on(gained, "gain", reason, hold_id("gain", cluster.id, world.now))
