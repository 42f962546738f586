"""Reads a cluster's resources that give access, through each kind's own reader."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from datetime import UTC, datetime
from functools import partial

from eksid.api.access.model import Access, Resource, access_by
from eksid.api.access.verdicts import overdue
from eksid_core.adapters.aws import Aws
from eksid_core.controller.unworked import current_records
from eksid_core.kinds import ACCESS, kind_named
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import Reason
from eksid_core.planning.resources import Live, Record
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key

Picker = Callable[[ResourceKey, str], bool]  # chooses from the listings, by key and `ref`


def describe_cluster(stack: Stack, id: ClusterId) -> Cluster | None:
    """Returns the cluster as EKS shows it, or as the table does if it is self-managed."""
    if not id.self_managed:
        return stack.eks(id.account, id.region).cluster(id)
    return stack.store.clusters(id.account).get(cluster_sort_key(id))


def read_live(
    aws: Callable[[], Aws],
    cluster: Cluster,
    calls: Executor,
    only: Picker = lambda *_: True,
    on_record: Callable[[str], Iterable[Record]] = lambda _: (),
) -> dict[ResourceKey, Live]:
    """Returns the resources that `only` picks, in order. It needs no stack.

    A kind with no listing is looked for under the names that are `on_record` for it.
    """
    readers = {
        kind: access.reader(aws, cluster)
        for kind, access in ACCESS.items()
        if kind_named(kind).rules.on_self_managed or not cluster.id.self_managed
    }
    refs: dict[ResourceKey, str] = {}
    for kind, reader in readers.items():
        if (listing := reader.listing()) is None:
            listing = {record.key.name: "" for record in on_record(kind)}
        refs |= {ResourceKey.of(kind, name): ref for name, ref in listing.items()}
    keys = sorted(key for key, ref in refs.items() if only(key, ref))
    found = calls.map(lambda key: readers[key.kind].observe(key.name, refs[key]), keys)
    return {key: live for key, live in zip(keys, found, strict=True) if live}


def read_access(
    stack: Stack, cluster: Cluster, calls: Executor, only: Picker
) -> tuple[list[Access], list[Record]]:
    """Returns the access that the picked resources give, and all of the cluster's records."""
    aws, installation = partial(stack.aws, cluster.id.account), stack.store.installation()
    found = read_live(aws, cluster, calls, only, partial(stack.store.records_of_kind, cluster.id))
    # A claim is written before its resource is made, so reading it last misses none.
    records = {record.key: record for record in current_records(stack, cluster)}
    removals = _removals(stack, cluster, records)
    access: list[Access] = []
    for key, live in found.items():
        record = records.get(key) or Record(key, cluster.created)
        ours = record.cluster_created == cluster.created and record.owns(live, installation)
        foreign = _foreign_reason(record, live)
        resource = Resource(key, live, record if ours else None, foreign, key in removals)
        access += access_by(resource, cluster.id)
    return access, list(records.values())


def _foreign_reason(record: Record, live: Live) -> Reason:
    reason = record.foreign_reason(live)
    return overdue(reason) if reason and record.is_overdue(datetime.now(UTC)) else reason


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
