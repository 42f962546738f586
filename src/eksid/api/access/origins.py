"""Finds who let a principal in: the line of history that began each grant."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from eksid.api.access.model import Access, Origin
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry

BEGINS_OR_ENDS = ("granted", "revoked", "external")  # the actions that matter here


def with_origins(
    access: Iterable[Access], history: Iterable[HistoryEntry], clusters: Iterable[Cluster]
) -> Iterator[Access]:
    """Fills in `grants`, from each one's first `granted` line since it was last revoked.

    Later lines are only repairs.
    """
    created = {cluster.id: cluster.created for cluster in clusters}
    began: dict[tuple[ClusterId, str, str, str, str], HistoryEntry] = {}
    for line in history:
        id = ClusterId(line.account, line.region, line.cluster)
        if id in created and line.time >= created[id]:
            key = id, line.principal, line.source, line.kind, line.subject
            if line.action == "granted":
                began.setdefault(key, line)
            elif line.action in BEGINS_OR_ENDS:
                began.pop(key, None)
    for each in access:
        origins = (
            _origin(g, began.get((each.cluster_id, g.arn, g.source, g.ask.kind, g.ask.subject)))
            for g in each.behind
        )
        yield replace(each, grants=tuple(origins))


def _origin(grant: Grant, line: HistoryEntry | None) -> Origin:
    asked = grant.source, grant.rule or None, grant.expires
    if line is None:
        return Origin(*asked)
    cause = line.cause
    return Origin(*asked, cause.caller or None, cause.what, cause.event_id or None, line.time)
