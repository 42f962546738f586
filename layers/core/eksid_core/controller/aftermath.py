"""Works out what a finished pass means for its cluster and for the alarms."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from eksid_core.controller.passes import Pass
from eksid_core.model.clusters import NODE_GROUPS, Cluster
from eksid_core.planning.admins import keeps_an_admin
from eksid_core.planning.foreign import removal_start
from eksid_core.planning.holds.hold import is_under
from eksid_core.planning.pauses import pause_of
from eksid_core.planning.resources import Record


def alarming(records: Collection[Record], now: datetime) -> dict[str, int]:
    """Counts what the alarms watch on one cluster, by the name of its metric."""
    return {
        "Held": sum(grant.state == "held" for record in records for grant in record.grants),
        "NotRevoked": sum(record.is_overdue(now) for record in records),
        "Orphans": sum(record.orphan for record in records),
        "ForeignAccess": sum(bool(r.foreign and r.foreign.state != "quiet") for r in records),
    }


def cluster_after(done: Pass, *, patient: bool) -> Cluster | None:
    """Returns the cluster with what later passes must know of it, or None to forget it."""
    world, whole, records = done.inputs.world, done.inputs.scope.whole, done.records.values()
    cluster, grants = world.cluster, [grant for record in records for grant in record.grants]
    saw_all = whole and not (done.remaining.repeat or world.unreadable.records)
    if saw_all and cluster.gone and not records:
        return None
    admin_held = any(map(keeps_an_admin, records)) or (cluster.admin_held and not whole)
    cluster = replace(cluster, admin_held=admin_held, unread=_unread(done, patient=patient))
    if whole:
        cluster = replace(cluster, removing_foreign_since=removal_start(world))
    if saw_all:
        outdated = (g.in_force and not cluster.has(g.basis) for g in grants)
        cluster = replace(cluster, retagged=any(outdated))
    judged_all = whole and done.inputs.complete and not (world.unreadable or pause_of(world))
    if judged_all and not any(g.state == "held" and is_under(g, "gain", "retag") for g in grants):
        cluster = replace(cluster, accepted_tags=None)
    return cluster


def _unread(done: Pass, *, patient: bool) -> dict[str, str]:
    """Returns the reads that count as failed: those refused, or tried for some minutes."""
    cluster, failed = done.inputs.world.cluster, done.failed_reads
    if not cluster.usable:
        return {}
    rechecked = done.inputs.scope.depth != "nothing"
    lasting = {k: f.reason.text for k, f in failed.items() if f.state == "blocked" or not patient}
    return lasting | {
        kind: why
        for kind, why in cluster.unread.items()
        if kind in failed or kind == NODE_GROUPS or not rechecked
    }
