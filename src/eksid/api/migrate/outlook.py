"""Works out what the stack will make of a cluster's access, from fresh reads and its planner.

The table alone does not know of a removal that is queued, or whose event is on its way.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from eksid.api.access.model import Access, Resource, access_by, by_resource
from eksid.api.fleet import FleetReader
from eksid.api.plan.dry_run import ClusterPreview
from eksid.api.plan.preview import preview_clusters
from eksid_core.controller.sweep import read_principals
from eksid_core.kinds import RULES
from eksid_core.model.clusters import ClusterId
from eksid_core.planning.placements import orphan_reason
from eksid_core.planning.resources import Record
from eksid_core.stack import Stack


def with_outlook(
    stack: Stack, id: ClusterId, access: Iterable[Access], fleet: FleetReader
) -> list[Access]:
    """Returns today's access, which is `temporary` unless it will outlast the stack's work."""
    with fleet.noting(f"what the stack will do on {id}"):
        applied = stack.store.files.applied(id.account)
        principals = {key: new for key, _, new in read_principals(stack, applied) if new}
        for preview in preview_clusters(stack, [id], applied, principals, "search", fleet.failures):
            return list(_foreseen(access, preview))
    return list(access)


def _foreseen(access: Iterable[Access], preview: ClusterPreview) -> Iterator[Access]:
    cluster, records = preview.cluster, {record.key: record for record in preview.records}
    for resource, given in by_resource(access):
        record = records.get(resource.key) or Record(resource.key, cluster.created)
        if resource.record:
            later = replace(resource, record=record)
        elif resource.live.is_tagged_by(preview.world.installation):
            orphan = orphan_reason(RULES.of(resource.key))
            later = replace(resource, foreign=orphan, to_be_removed=True)
        else:
            later = replace(resource, to_be_removed=_is_unwanted(resource, record, preview))
        behind = {(each.kind, each.subject): each.behind for each in access_by(later, cluster.id)}
        yield from (replace(e, resource=later, behind=behind[e.kind, e.subject]) for e in given)


def _is_unwanted(resource: Resource, record: Record, preview: ClusterPreview) -> bool:
    """Whether someone else's resource is to be removed, even if something delays that for now."""
    if any(change.key == resource.key and change.steps for change in preview.changes):
        return True
    state = record.foreign.state if record.foreign else "quiet"
    if state in ("held", "due"):
        return True
    asked = [grant for grant in record.grants if grant.state not in ("denied", "invalid")]
    spared = any(not grant.expires for grant in asked) if asked else state == "quiet"
    return not spared and any(
        setting.foreign_access == "remove" and setting.selector.matches(preview.cluster)
        for _, setting in preview.world.applied.cluster_settings
    )
