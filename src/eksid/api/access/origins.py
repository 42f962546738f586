"""Who let a principal in: its grant, and the line of history that began it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry

Beginnings = Mapping[tuple[ClusterId, str, str, str, str], HistoryEntry]


@dataclass(frozen=True)
class Origin:
    source: str
    guardrail: str | None = None
    expires: datetime | None = None
    # These come from history, which is not kept for ever.
    caller: str | None = None
    cause: str | None = None
    event_id: str | None = None
    granted: datetime | None = None


def beginnings(history: Iterable[HistoryEntry], clusters: Iterable[Cluster]) -> Beginnings:
    """Each grant's first `granted` since it was last revoked. Later ones are only repairs."""
    created = {cluster.id: cluster.created for cluster in clusters}
    found: dict[tuple[ClusterId, str, str, str, str], HistoryEntry] = {}
    for line in history:
        cluster = ClusterId(line.account, line.region, line.cluster)
        if cluster not in created or line.time < created[cluster]:
            continue
        key = cluster, line.principal, line.source, line.kind, line.subject
        if line.action == "granted":
            found.setdefault(key, line)
        elif line.action in ("revoked", "external"):
            found.pop(key, None)
    return found


def origin_of(grant: Grant, cluster: ClusterId, began: Beginnings) -> Origin:
    line = began.get((cluster, grant.arn, grant.source, grant.ask.kind, grant.ask.subject))
    if line is None:
        return Origin(grant.source, grant.rule or None, grant.expires)
    return Origin(
        grant.source,
        grant.rule or None,
        grant.expires,
        line.cause.caller or None,
        line.cause.what,
        line.cause.event_id or None,
        line.time,
    )
