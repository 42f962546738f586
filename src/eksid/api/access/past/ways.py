"""The ways in that past records show, or else the lines of history of release 0.1.0."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import cast, get_args

from eksid.api.access.inventory import Question, Seen, is_for, principals_of
from eksid.api.access.live import Resource
from eksid.api.access.origins import Beginnings, Origin, origin_of
from eksid.api.access.past.records import PastCluster, PastRecord
from eksid.api.access.ways import EVERYWHERE, Kind, Owner, Way, ways_of
from eksid_core.kinds import RULES
from eksid_core.kinds.trust.rules import parts_of
from eksid_core.kinds.trust.spec import TrustStatement
from eksid_core.model.asks import Irsa
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.names import names_principal
from eksid_core.model.reasons import NO_REASON, NOT_REVOKED, Reason
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.versions import grants_in_effect, is_delayed

_EXPIRED = Reason(NOT_REVOKED, "It had expired, and eksid had not revoked it yet.")


def recorded_ways(
    at: datetime, past: PastCluster, began: Beginnings, question: Question, seen: Seen
) -> Iterator[Way]:
    listed = set()  # a resource that someone edited comes twice, and its ways only once
    for way in _every_way(at, past, began, question, seen):
        if (key := (way.principal, way.kind, way.subject, way.target_role)) not in listed:
            listed.add(key)
            yield way


def _every_way(
    at: datetime, past: PastCluster, began: Beginnings, question: Question, seen: Seen
) -> Iterator[Way]:
    for each in past.records:
        record, live = each.record, each.record.seen
        if not RULES.of(record.key).gives_access:
            if way := _irsa_way(at, past.cluster, each, began):
                seen.principals.add((way.principal, None))
                if names_principal(question.principal, way.principal):
                    yield way
        elif live:
            resource = Resource(record.key, live, record if record.claim else None)
            seen.principals |= principals_of(resource)
            caveat = each.doubt or record.foreign_reason(live)
            for way in ways_of(resource, past.cluster.id, NO_REASON, caveat, began):
                if is_for(way, resource, question):
                    yield _with_lateness(at, way, grants_in_effect(record))


def _irsa_way(at: datetime, cluster: Cluster, past: PastRecord, began: Beginnings) -> Way | None:
    record = past.record
    grants = [grant for grant in grants_in_effect(record) if isinstance(grant.ask, Irsa)]
    spec = record.seen and record.seen.spec
    if not grants or (isinstance(spec, TrustStatement) and not spec.intact):
        return None
    _, issuer, subject = parts_of(record.key.name)
    if cluster.issuer not in (None, f"https://{issuer}"):
        return None  # the statement is for an earlier cluster of this name
    origins = [origin_of(grant, cluster.id, began) for grant in grants]
    owner: Owner = "eksid" if record.claim else "other"
    way = _way(cluster.id, grants[0].arn, "irsa", subject, owner, origins)
    return _with_lateness(at, _with_caveat(way, past.doubt), grants)


def _with_lateness(at: datetime, way: Way, grants: Sequence[Grant]) -> Way:
    """Says so if every grant behind the way should have been revoked by then."""
    sources = {origin.source for origin in way.grants}
    late = [
        grant.reason if is_delayed(grant) else _EXPIRED if grant.expired(at) else NO_REASON
        for grant in grants
        if grant.source in sources
        and (grant.ask.kind != way.kind or grant.ask.subject == way.subject)
        and (grant.ask.kind == way.kind or way.kind == "group")  # as a custom policy shows
    ]
    return _with_caveat(way, late[0]) if late and all(late) else way


def _with_caveat(way: Way, reason: Reason) -> Way:
    if not reason:
        return way
    text = f"{way.caveat or ''} {reason.text}".strip()
    return replace(way, caveat=text, code=way.code or reason.code)


def ways_from_lines(
    past: PastCluster,
    later: Sequence[HistoryEntry],
    began: Beginnings,
    question: Question,
    seen: Seen,
) -> Iterator[Way]:
    """eksid's own grants, for a time that has no versions. `later` is the history since then.

    A grant was in place if its last line before says so, or its first line after. With no line at
    all, it was as the oldest record has it.
    """
    id = past.cluster.id
    held: dict[tuple[str, ...], tuple[Origin, str]] = {}
    for record in (each.record for each in past.records if each.record.claim):
        for g in grants_in_effect(record):
            held[g.arn, g.source, g.ask.kind, g.ask.subject] = origin_of(g, id, {}), g.via
    for line in reversed(later):
        key = line.principal, line.source, line.kind, line.subject
        if line.action == "revoked":
            held[key] = Origin(line.source, line.rule or None), line.via
        elif line.action == "granted":
            held.pop(key, None)
    for (cluster, *named), line in began.items():
        if cluster == id:
            cause = line.cause
            who = cause.caller or None, cause.what, cause.event_id or None
            origin = Origin(line.source, line.rule or None, None, *who, line.time)
            held[tuple(map(str, named))] = origin, line.via

    origins = defaultdict(list)
    for (arn, _, kind, subject), (origin, via) in sorted(held.items()):
        if kind in get_args(Kind):
            seen.principals.add((arn, via))
            if names_principal(question.principal, arn, via):
                origins[arn, cast("Kind", kind), subject].append(origin)
    for (arn, kind, subject), found in origins.items():
        yield _way(id, arn, kind, subject, "eksid", found)


def _way(
    id: ClusterId, arn: str, kind: Kind, subject: str, owner: Owner, origins: Sequence[Origin]
) -> Way:
    namespace = None
    if kind == "access":
        namespace = subject.partition("@")[2] or EVERYWHERE
    elif kind in ("pod-identity", "irsa"):
        namespace = subject.partition("/")[0]
    grants = tuple(origins)
    return Way(id.account, id.region, id.name, arn, kind, subject, namespace, owner, grants=grants)
