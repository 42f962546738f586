"""Names the table's partitions, and the value in each. docs/architecture.md lists the items."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from pydantic import AwareDatetime

from eksid_core.model.causes import Cause
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import Principal
from eksid_core.model.settings import Settings
from eksid_core.planning.evidence import Log, TrustWrite
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.resources import Record
from eksid_core.planning.trust.statements import Share
from eksid_core.planning.versions import Version
from eksid_core.planning.work import Priority, Work
from eksid_core.store.files import Files
from eksid_core.store.identity import TableIdentity
from eksid_core.store.table import Item, Partition, Table, UnreadableItem


@dataclass(frozen=True)
class KnownPrincipal:
    """A role or user as last read, with the cause of that read."""

    principal: Principal | None  # None: forgotten, and kept a while to say by whose doing
    cause: Cause
    evidence: Log = ()
    lost_edit: bool = False  # this version found that we had overwritten a trust policy's edit


@dataclass(frozen=True)
class Approval:
    """An administrator's approval of a hold."""

    hold: str
    clusters: tuple[ClusterId, ...]
    cause: Cause


@dataclass(frozen=True)
class Due:
    """The time at which a resource next loses a grant."""

    time: AwareDatetime
    cluster: ClusterId
    key: ResourceKey

    @property
    def sort_key(self) -> str:
        """The item's sort key, which orders expiries by time."""
        return f"{sortable(self.time)}#{self.cluster}#{self.key}"


@dataclass(frozen=True)
class NodePolicyShare:
    """One cluster's need of a policy on a node role."""

    cluster: ClusterId
    role_id: str


@dataclass(frozen=True)
class SweepReport:
    """The result of a sweep of the stack's own account."""

    depth: str
    finished: AwareDatetime
    clusters: tuple[ClusterId, ...]
    principals_to_read: int
    failures: tuple[str, ...]
    other_accounts: int = 0  # queued; their own reports follow
    unfinished: bool = False  # IAM's listing, which the next sweep carries on
    in_turns: bool = False  # the fleet is large, so sweeps spread its deep checks over the day


@dataclass(frozen=True)
class Turns:
    """The time up to which sweeps have given some clusters their deep checks."""

    given_until: AwareDatetime


@dataclass(frozen=True)
class AccountReport:
    """The result of the last sweep of a member account's IAM, or of one of its regions."""

    finished: AwareDatetime
    failure: str = ""
    unreachable: bool = False
    unfinished: bool = False


@dataclass(frozen=True)
class Cursor:
    """The place at which a listing of roles and users ran out of time."""

    marker: str
    unseen: tuple[str, ...]  # known principals that it has not met yet


def sortable(time: datetime) -> str:
    """Returns a time as text that sorts in order of time."""
    return time.astimezone(UTC).isoformat(timespec="microseconds")


def cluster_sort_key(cluster: ClusterId) -> str:
    """Returns the sort key of a cluster's item."""
    return f"{cluster.region}#{cluster.name}"


class Store:
    """The table's partitions, and the reads and writes that span several."""

    def __init__(self, table: Table, settings: Settings) -> None:
        self.table = table
        self.files = Files(table, settings, self._existing_clusters)
        home = f"{settings.account}#{settings.region}"
        self.expiries = Partition(table, f"expiries#{home}", Due)
        self.sweeps = Partition(table, f"sweeps#{home}", SweepReport)
        organization = f"members#{settings.account}#global#{settings.organization}"
        self.members = Partition(table, organization, str)
        # Each member account that has had a cluster, so that one which leaves is not forgotten.
        self.ever_managed = Partition(table, f"sweeps#{settings.account}#global#accounts", str)
        self.identity = TableIdentity(table, settings.account, self.approvals(settings.account))
        self._history_retention = settings.history_retention

    def principals(self, account: str) -> Partition[KnownPrincipal]:
        """Returns the partition of an account's roles and users."""
        return Partition(self.table, f"input#principals#{account}#global", KnownPrincipal)

    def group_pins(self, account: str) -> Partition[str]:
        """By key: the id that each mapped group had at its apply, or nothing if it had none."""
        return Partition(self.table, f"pins#{account}#global", str)

    def approvals(self, account: str) -> Partition[Approval]:
        """Returns the partition of an account's approved holds."""
        return Partition(self.table, f"input#approvals#{account}#global", Approval)

    def clusters(self, account: str) -> Partition[Cluster]:
        """Returns the partition of an account's clusters."""
        return Partition(self.table, f"clusters#{account}#global", Cluster)

    def account_reports(self, account: str) -> Partition[AccountReport]:
        """Returns the partition of an account's sweep results.

        A sort key is a region, `global` for IAM and the whole account, or a principal's key.
        """
        return Partition(self.table, f"sweeps#{account}#global", AccountReport)

    def cursors(self, account: str) -> Partition[Cursor]:
        """Returns the partition of an account's unfinished listing."""
        return Partition(self.table, f"sweeps#{account}#global#cursors", Cursor)

    def turns(self, account: str) -> Partition[Turns]:
        """Returns the partition of deep checks' turns: by region, or `global` for the hub."""
        return Partition(self.table, f"sweeps#{account}#global#turns", Turns)

    def history(self, account: str) -> Partition[HistoryEntry]:
        """Returns the partition of an account's history."""
        return Partition(self.table, f"history#{account}#global", HistoryEntry)

    def versions(self, account: str) -> Partition[Version]:
        """Returns the partition of the earlier versions of an account's records."""
        return Partition(self.table, f"history#{account}#global#versions", Version)

    def records(self, of: ClusterId) -> Partition[Record]:
        """Returns the partition of a cluster's records."""
        return Partition(self.table, f"resources#{of.account}#{of.region}#{of.name}", Record)

    def work(self, of: ClusterId) -> Partition[Work]:
        """Returns the partition of a cluster's notes."""
        return Partition(self.table, f"work#{of.account}#{of.region}#{of.name}", Work)

    def revoking(self, of: ClusterId) -> list[Work]:
        """Returns the cluster's notes that carry out a revocation."""
        start = f"{Priority.REVOCATION:d}"
        return [note for _, note in self.work(of).items((f"{start}#", f"{start}$"))]

    def noted(self, of: ClusterId) -> list[tuple[datetime, Work]]:
        """Returns the cluster's notes, each with the time at which it was written."""
        return [(datetime.fromisoformat(sk.split("#")[1]), n) for sk, n in self.work(of).items()]

    def read_records(self, of: ClusterId) -> dict[ResourceKey, Record]:
        """Returns the cluster's readable records, by key."""
        return {record.key: record for record in self.records(of).values()}

    def read_everything(self, accounts: Iterable[str]) -> list[UnreadableItem]:
        """Returns the table's unreadable items. Of the history, it reads only the latest."""
        partitions: list[Partition[Any]] = [
            self.expiries,
            self.sweeps,
            self.members,
            self.ever_managed,
            self.identity.items,
            self.files.overrides.items,
        ]
        with self.table.watching() as found:
            for account in accounts:
                of_account = (
                    self.principals,
                    self.group_pins,
                    self.approvals,
                    self.account_reports,
                    self.cursors,
                    self.turns,
                    self.trust_writes,
                )
                partitions += [partition(account) for partition in of_account]
                self.files.requests(account).read_all()
                for id in self.cluster_ids(account):
                    partitions += [self.records(id), self.work(id)]
                list(islice(self.history(account).items(backwards=True), 1000))
            for partition in partitions:
                with suppress(UnreadableItem):
                    partition.read()
            with suppress(UnreadableItem):
                self.files.current()
        return found

    def known_clusters(self, account: str) -> tuple[list[Cluster], list[ClusterId]]:
        """Returns the clusters as last seen, and the ids of those that are unreadable."""
        clusters, unreadable = self.clusters(account).read()
        return list(clusters.values()), [
            ClusterId(account, *e.sk.partition("#")[::2]) for e in unreadable
        ]

    def cluster_ids(self, account: str) -> list[ClusterId]:
        """Returns the id of every known cluster, readable or not."""
        clusters, unreadable = self.known_clusters(account)
        return [*(cluster.id for cluster in clusters), *unreadable]

    def _existing_clusters(self, account: str) -> Iterator[ClusterId]:
        clusters, unreadable = self.known_clusters(account)
        yield from (cluster.id for cluster in clusters if not cluster.gone)
        yield from unreadable

    def records_of_kind(self, of: ClusterId, kind: str, page: int = 1000) -> Iterator[Record]:
        """Yields the cluster's records of one kind."""
        return (record for _, record in self.records(of).items((f"{kind}#", f"{kind}$"), page=page))

    def records_reaching(self, of: ClusterId, namespace: str | None) -> list[Record]:
        """Returns the cluster's records. With a namespace, it skips others' associations."""
        own = f"association#{namespace}/"
        ranges = (("!", "association#"), (own, f"{own}~"), ("association$", "~"))
        found = map(self.records(of).items, ranges if namespace else [None])
        return [record for items in found for _, record in items]

    def trust_shares(self, account: str, role: str) -> Partition[Share]:
        """Returns the partition of what each cluster needs in a role's trust policy."""
        return Partition(self.table, f"shares#{account}#global#{role}#trust", Share, strict=True)

    def trust_writes(self, account: str) -> Partition[TrustWrite]:
        """Returns the partition of eksid's last write of each trust policy."""
        return Partition(self.table, f"shares#{account}#global#writes", TrustWrite)

    def node_policy_shares(self, account: str, role: str, arn: str) -> Partition[NodePolicyShare]:
        """Returns the partition of the clusters that need a policy on a node role."""
        return Partition(
            self.table, f"shares#{account}#global#{role}#{arn}", NodePolicyShare, strict=True
        )

    def installation(self) -> str:
        """Returns the owner tag's value. The table holds it, so it outlasts a reinstall."""
        return self.identity.installation()

    def known_principals(
        self, account: str, keys: Iterable[str] | None = None
    ) -> dict[str, Principal]:
        """Returns an account's stored principals, or those with these keys."""
        known, _ = self.principals(account).read(keys and filter(None, keys))
        return {key: each.principal for key, each in known.items() if each.principal}

    def node_roles(self, account: str) -> set[str]:
        """Returns the ARNs of the node roles of an account's clusters."""
        clusters = self.clusters(account).values()
        return {role for cluster in clusters for role in cluster.node_roles.values()}

    def note(self, work: Iterable[tuple[ClusterId, Work]]) -> list[str]:
        """Writes notes of work, and returns their sort keys."""
        now = sortable(datetime.now(UTC))
        items = [
            self.work(cluster).item(f"{each.priority:d}#{now}#{uuid.uuid4().hex[:8]}", each)
            for cluster, each in work
        ]
        self.table.write(items)
        return [item["sk"]["S"] for item in items]

    def remember(self, entries: Iterable[HistoryEntry], once_for: str = "") -> None:
        """Writes lines of history. Those with the same time and `once_for` replace each other."""
        self.table.write(self.history_items(entries, once_for))

    def save(
        self,
        cluster: ClusterId,
        changed: Sequence[tuple[Record | None, Record]],
        entries: Iterable[HistoryEntry],
        versions: Iterable[Version] = (),
    ) -> None:
        """Writes a pass's changed records, with their history, earlier versions and expiries.

        In this order, a crash can repeat a line of history or an expiry, but never lose one.
        """
        before = {Due(old.due, cluster, old.key) for old, _ in changed if old and old.due}
        after = {Due(new.due, cluster, new.key) for _, new in changed if new.due}
        dues = [self.expiries.item(due.sort_key, due) for due in after - before]
        kept = [
            self.versions(cluster.account).item(
                f"{sortable(each.ended)}#{cluster_sort_key(cluster)}#{uuid.uuid4().hex[:8]}{n:06}",
                each,
                keep_until=each.ended + self._history_retention,
            )
            for n, each in enumerate(versions)
        ]
        self.table.write(kept + self.history_items(entries) + dues)
        records = self.records(cluster)
        self.table.write(
            puts=[records.item(new.key, new) for _, new in changed if not new.empty],
            deletes=[records.key(new.key) for _, new in changed if new.empty],
        )
        self.expiries.delete(*(due.sort_key for due in before - after))

    def history_items(self, entries: Iterable[HistoryEntry], batch: str = "") -> list[Item]:
        """Returns the items for lines of history, for the caller to write."""
        batch = batch or uuid.uuid4().hex[:8]
        return [
            self.history(each.account).item(
                f"{sortable(each.time)}#{each.region or 'global'}#{batch}{index:06}",
                each,
                keep_until=each.time + self._history_retention,
            )
            for index, each in enumerate(entries)
        ]
