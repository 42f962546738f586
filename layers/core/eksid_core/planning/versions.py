"""Keeps earlier versions of records, from which `who --at` reads the past.

A version is stored when it is replaced. So the record at any time is the first version that ended
after it, or else today's, and nothing that is older than that time has to be kept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import AwareDatetime

from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.reasons import NOT_REVOKED
from eksid_core.model.stored import required_when_stored
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.resources import Record
from eksid_core.planning.work import Scope

# A line with one of these actions always has a version beside it, unless release 0.1.0 wrote it.
VERSIONED = ("granted", "revoked", "changed")


@dataclass(frozen=True)
class Version:
    """A record as it was until some time."""

    cluster: ClusterId
    record: Record  # empty if there was none
    ended: AwareDatetime
    unannounced: bool = False  # someone else changed the resource, and no event said when
    issuer: str | None = None  # of the record's cluster, if that still existed
    edited: AwareDatetime | None = None  # when someone else changed the resource, if an event said

    _required = required_when_stored("unannounced", "issuer")


def replaced_version(
    cluster: Cluster,
    old: Record | None,
    new: Record,
    now: datetime,
    scope: Scope,
    lines: Sequence[HistoryEntry],
) -> Iterator[Version]:
    """Yields `old`, unless `new` says the same about who has access. `lines` are the change's."""
    old = old or Record(new.key, new.cluster_created)
    actions = {line.action for line in lines}
    if _access(old) == _access(new) and actions.isdisjoint(VERSIONED):
        return
    lost = cluster.gone or cluster.created != old.cluster_created
    by_others = lost or ("changed" not in actions and _resource(old) != _resource(new))
    events = [
        note.cause
        for note in (scope.notes if by_others else ())
        if note.cause.kind == "cluster-deletion"
        or (note.is_call and note.covers(old.key) and not lost)
    ]
    edited = min((event.time for event in events if event.time), default=None)
    issuer = None if lost else cluster.issuer
    yield Version(cluster.id, old, now, by_others and not events, issuer, edited)


def grants_in_effect(record: Record) -> list[Grant]:
    """Returns the grants that the resource gives, or that someone else's resource satisfies."""
    return [
        grant
        for grant in record.grants
        if (grant.placed and record.seen) or grant.state in ("active", "external")
    ]


def is_delayed(grant: Grant) -> bool:
    """Whether more than the queue stands between a grant in effect and its revocation."""
    refused = grant.state == "blocked" and grant.reason.code == NOT_REVOKED
    return grant.state == "held" or refused


def _resource(record: Record) -> object:
    # A trust statement's `ref` changes with every edit of its role's policy.
    return record.seen and (record.cluster_created, replace(record.seen, ref=""))


def _access(record: Record) -> object:
    """Returns what `who --at` reads of a record. A step that is only queued changes none of it."""
    grants = [
        (g.id, g.rule, g.ends, g.via, g.placed, is_delayed(g) and g.reason)
        for g in grants_in_effect(record)
    ]
    if not (record.seen or grants):
        return None
    foreign = record.foreign and record.foreign.reason
    return record.cluster_created, _resource(record), bool(record.claim), foreign, grants
