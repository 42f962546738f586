"""Finds the records that an account's clusters had at a past time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

from eksid_core.model.clusters import Cluster, ClusterId, unread_cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.text import show_time
from eksid_core.planning.resources import Record
from eksid_core.planning.versions import Version

UNCERTAIN = "uncertain"


@dataclass(frozen=True)
class PastRecord:
    """A record as it was, with any doubt that it was so at the time."""

    record: Record
    doubt: Reason = NO_REASON


@dataclass(frozen=True)
class PastCluster:
    """A cluster with the records that it had."""

    cluster: Cluster  # today's, if it is the same one; otherwise only its age and issuer are known
    records: list[PastRecord]


def cluster_at(
    at: datetime,
    id: ClusterId,
    partition: str,
    today: Cluster | None,
    versions: Sequence[Version],
) -> PastCluster | None:
    """Returns the cluster as it was at that time, or None if it did not exist.

    `versions` are those that ended after `at`, oldest first, and then today's records.
    """
    births = [each.record.cluster_created for each in versions]
    births += [today.created] if today and not today.gone else []
    # Of the clusters that have had this name, only the youngest can have existed.
    created = max((each for each in births if each <= at), default=None)
    if created is None:
        return None
    by_key: dict[ResourceKey, list[Version]] = defaultdict(list)
    for each in versions:
        key, same = each.record.key, each.record.cluster_created == created
        by_key[key].append(each if same else Version(id, Record(key, created), each.ended))
    if not (today and today.created == created):
        issuers = (each.issuer for found in by_key.values() for each in found if each.issuer)
        today = replace(unread_cluster(id, partition), created=created, issuer=next(issuers, None))
    records = [
        each
        for key in sorted(by_key)
        for each in (_record_at(at, by_key[key]), *_edit_by_then(at, by_key[key]))
    ]
    return PastCluster(today, records)


def _record_at(at: datetime, versions: Sequence[Version]) -> PastRecord:
    if not (seen := versions[0].record.seen):
        # EKS says when a resource was made, so one that eksid met later may be known to be older.
        for before, after in pairwise(versions):
            if after.record.seen and (after.record.seen.created or before.ended) <= at:
                text = f"It existed, but this is how eksid found it at {show_time(before.ended)}."
                return PastRecord(after.record, Reason(UNCERTAIN, text))
    for each in versions:
        if not seen or each.record.seen != seen:
            break
        if each.unannounced:
            text = (
                f"eksid found it changed or gone at {show_time(each.ended)}, "
                "and does not know since when."
            )
            return PastRecord(versions[0].record, Reason(UNCERTAIN, text))
    return PastRecord(versions[0].record)


def _edit_by_then(at: datetime, versions: Sequence[Version]) -> Iterator[PastRecord]:
    """The resource after someone else's next edit, if that may have come before `at`."""
    seen = versions[0].record.seen
    for before, after in pairwise(versions if seen else ()):
        if after.record.seen == seen:
            continue
        if after.record.seen and (before.unannounced or (before.edited and before.edited <= at)):
            since = f"at {show_time(before.edited)}" if before.edited else "at an unknown time"
            text = (
                f"Someone else added it {since}, and eksid found it at {show_time(before.ended)}."
            )
            yield PastRecord(after.record, Reason(UNCERTAIN, text))
        return
