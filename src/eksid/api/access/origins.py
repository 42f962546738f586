"""Finds who let a principal in: the line of history that began each grant."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from eksid.api.access.model import Access, Origin
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.mappings import MappingsFile
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry

BEGINS_OR_ENDS = ("granted", "revoked", "external")  # the actions that matter here


def descriptions(files: Iterable[MappingsFile]) -> dict[str, str]:
    """Returns each mapping's description by its grants' `source`, and guardrail's by `rule`."""
    found: dict[str, str] = {}
    for file in files:
        found |= {f"file/{file.name}/{each.name}": each.description for each in file.mappings}
        found |= {f"{file.name}/{each.name}": each.description for each in file.guardrails}
    return found


def with_origins(
    access: Iterable[Access],
    history: Iterable[HistoryEntry],
    clusters: Iterable[Cluster],
    described: Mapping[str, str],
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
            _origin(
                g,
                began.get((each.cluster_id, g.arn, g.source, g.ask.kind, g.ask.subject)),
                described.get(g.rule or g.source),
            )
            for g in each.behind
        )
        yield replace(each, grants=tuple(origins))


def _origin(grant: Grant, line: HistoryEntry | None, description: str | None) -> Origin:
    asked = grant.source, grant.rule or None, grant.ends
    if line:
        cause = line.cause
        origin = Origin(*asked, cause.caller or None, cause.what, cause.event_id or None, line.time)
    else:
        origin = Origin(*asked)
    return replace(origin, requester=grant.requester or None, description=description or None)
