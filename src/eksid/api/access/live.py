"""Reads every association and access entry of a cluster from EKS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from eksid_core.controller.unworked import current_records
from eksid_core.kinds.association.driver import AssociationReader
from eksid_core.kinds.association.rules import Associations
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.driver import EntryReader
from eksid_core.kinds.entry.rules import Entries
from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.planning.resources import Live, Record
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key


@dataclass(frozen=True)
class Resource:
    key: ResourceKey
    live: Live
    record: Record | None = None  # only if it is ours
    foreign: Reason = NO_REASON  # what a setting or a revocation makes of it, if it is not
    to_be_removed: bool = False  # it is not ours, and eksid removes it sooner or later

    @property
    def ours(self) -> bool:
        return self.record is not None

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def principal(self) -> str:
        spec = self.live.spec
        return spec.role_arn if isinstance(spec, Association) else self.name


def read_resources(
    stack: Stack, cluster: Cluster, only: Callable[[ResourceKey, str], bool] = lambda *_: True
) -> list[Resource]:
    """All of them, by key, or `AwsFailure`. It waits for `stack.pool`, so must not run in it.

    `only` picks from the listings, by key and `ref`.
    """
    aws, installation = partial(stack.aws, cluster.id.account), stack.store.installation()
    readers: dict[str, AssociationReader | EntryReader] = {
        Associations.name: AssociationReader(aws, cluster),
        Entries.name: EntryReader(aws, cluster),
    }
    refs = {
        ResourceKey.of(kind, name): ref
        for kind, reader in readers.items()
        for name, ref in reader.listing().items()
        if only(ResourceKey.of(kind, name), ref)
    }
    lives = stack.pool.map(lambda key: readers[key.kind].observe(key.name, refs[key]), refs)
    found = dict(zip(refs, lives, strict=True))
    # A claim is written before its resource is made, so reading it last misses none.
    records = {record.key: record for record in current_records(stack, cluster)}
    claimed = {
        key: each for key, each in records.items() if each.cluster_created == cluster.created
    }
    removals = _removals(stack, cluster, records)
    return [
        Resource(
            key,
            live,
            claimed[key] if key in claimed and claimed[key].owns(live, installation) else None,
            _foreign_reason(records[key], live) if key in records else NO_REASON,
            key in removals,
        )
        for key, live in sorted(found.items())
        if live
    ]


def _foreign_reason(record: Record, live: Live) -> Reason:
    reason = record.foreign_reason(live)
    return overdue(reason) if reason and record.is_overdue(datetime.now(UTC)) else reason


def overdue(why: Reason) -> Reason:
    return Reason("overdue", f"Overdue: it should have been gone by now. {why}".strip())


def _removals(
    stack: Stack, cluster: Cluster, records: Mapping[ResourceKey, Record]
) -> set[ResourceKey]:
    """The foreign resources that eksid is removing, or spares only until their grants expire."""
    foreign = {key: record for key, record in records.items() if not record.claim}
    going = {k for k, r in foreign.items() if r.foreign and r.foreign.state in ("held", "due")}
    spared = {k for k, r in foreign.items() if r.grants and all(g.expires for g in r.grants)}
    if spared:
        stored = stack.store.clusters(cluster.id.account).get(cluster_sort_key(cluster.id))
        going |= spared if stored and stored.removing_foreign_since else set()
    return going
