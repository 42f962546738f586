"""Lets a routine sweep skip a settled cluster, by comparing its digest."""

from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from eksid_core.adapters.aws import AwsFailure
from eksid_core.controller.observing import listing_of
from eksid_core.controller.reading import read_cluster, world_of
from eksid_core.kinds import driver_for
from eksid_core.model.clusters import Cluster
from eksid_core.planning.digests import Digest
from eksid_core.planning.work import CheckDepth, Scope
from eksid_core.planning.world import Unreadable, World
from eksid_core.stack import Stack


def is_unchanged(stack: Stack, cluster: Cluster, scope: Scope, digest: Digest) -> bool:
    """Returns whether a pass would find nothing to do.

    If a read fails it returns False, and the pass deals with the failure.
    """
    if all(note.swept_principals == digest.principals for note in scope.notes):
        with suppress(AwsFailure):
            applied = stack.store.files.applied(cluster.id.account)
            world = world_of(stack, cluster, applied, {}, Unreadable())
            return digest.stands_for(world) and _same_in_aws(stack, world, digest)
    return False


def _same_in_aws(stack: Stack, world: World, digest: Digest) -> bool:
    known, start = world.cluster, stack.pool.submit
    depth: CheckDepth = "list" if _must_list_node_groups(world) else "nothing"
    cluster = start(read_cluster, stack, known.id, known, depth, world.applied)
    listings = {kind: start(listing_of, stack, kind, world) for kind in digest.listed}
    lives = {
        key: start(driver_for(key.kind, stack, world).observe, key.name, ref)
        for key, ref in digest.described.items()
    }
    calls: list[Future[Any]] = [cluster, *listings.values(), *lives.values()]
    wait(calls)  # for all, so that none outlives the job
    return cluster.result() == known and digest.agrees_with(
        {kind: call.result() for kind, call in listings.items()},
        {key: call.result() for key, call in lives.items()},
    )


def _must_list_node_groups(world: World) -> bool:
    """Returns whether the sweep must list node groups to notice a new one.

    Otherwise only their roles matter, and a listing shows the entry that EKS gives a new one.
    """
    return not world.cluster.has_access_entries or any(
        setting.node_policies and setting.selector.matches(world.cluster)
        for _, setting in world.applied.cluster_settings
    )
