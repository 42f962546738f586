"""Turns a cluster's past records into the access that they show."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from eksid.api.access.irsa import irsa_of
from eksid.api.access.model import Access, Resource, access_by
from eksid.api.access.past.records import PastCluster, PastRecord
from eksid_core.kinds import ACCESS
from eksid_core.kinds.trust.rules import parts_of
from eksid_core.kinds.trust.spec import TrustStatement
from eksid_core.model.asks import Irsa
from eksid_core.model.clusters import Cluster
from eksid_core.model.reasons import NO_REASON, NOT_REVOKED, Reason
from eksid_core.planning.versions import grants_in_effect, is_delayed

_EXPIRED = Reason(NOT_REVOKED, "It had expired, and eksid had not revoked it yet.")


def recorded_access(at: datetime, past: PastCluster) -> list[Access]:
    """Returns each access once, though a resource that someone edited has two records."""
    found: dict[object, Access] = {}
    for record in past.records:
        for each in _shown_by(record, past.cluster):
            key = each.roles, each.kind, each.subject, each.implied
            found.setdefault(key, _with_lateness(at, each.with_caveat(record.doubt)))
    return list(found.values())


def _shown_by(past: PastRecord, cluster: Cluster) -> Iterator[Access]:
    record, live = past.record, past.record.seen
    if record.key.kind in ACCESS and live:
        ours = record if record.claim else None
        resource = Resource(record.key, live, ours, record.foreign_reason(live))
        yield from access_by(resource, cluster.id)
    elif grants := [grant for grant in grants_in_effect(record) if isinstance(grant.ask, Irsa)]:
        _, issuer, subject = parts_of(record.key.name)
        edited = live and isinstance(live.spec, TrustStatement) and not live.spec.intact
        # Another issuer's statement is for an earlier cluster of this name.
        if not edited and cluster.issuer in (None, f"https://{issuer}"):
            yield irsa_of(cluster.id, grants[0].arn, subject, record, grants)


def _with_lateness(at: datetime, access: Access) -> Access:
    """Adds a caveat if every grant behind the access should have been revoked by then."""
    late = [
        grant.reason if is_delayed(grant) else _EXPIRED if grant.expired(at) else NO_REASON
        for grant in access.behind
    ]
    if not (late and all(late)):
        return access
    text = f"{access.caveat or ''} {late[0].text}".strip()
    return replace(access, caveat=text, code=access.code or late[0].code)
