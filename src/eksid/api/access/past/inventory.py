"""Takes the inventory of a fleet as it was. What cannot be read is noted, and stops nothing."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from eksid.api.access.inventory import Inventory, ListedCluster, Question, Seen, fill, noting
from eksid.api.access.origins import beginnings
from eksid.api.access.past import unknowns
from eksid.api.access.past.records import PastCluster, cluster_at
from eksid.api.access.past.unknowns import Unknown
from eksid.api.access.past.ways import recorded_ways, ways_from_lines
from eksid.api.access.ways import Way
from eksid.api.connection import Connection
from eksid.api.operate.history import cluster_of, keys_after
from eksid_core.adapters.progress import busy
from eksid_core.model.clusters import ClusterId, unread_cluster
from eksid_core.model.names import names_cluster, near_names
from eksid_core.model.text import Invalid, show_time
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.versions import VERSIONED, Version
from eksid_core.stack import Stack


@dataclass(kw_only=True)
class PastInventory(Inventory):
    at: datetime
    unknown: list[Unknown] = field(default_factory=list)  # never empty


def who_at(connection: Connection, at: datetime, question: Question) -> PastInventory:
    question.check()
    stack, seen = connection.stack, Seen()
    inventory = PastInventory(datetime.now(UTC), question=question, at=at)
    ways: list[Way] = []
    with stack.store.table.watching() as unreadable, busy("Reading the history"):
        accounts = stack.accounts()
        inventory.unknown += _limits(connection, accounts, at)
        for account in accounts:
            with noting(inventory.failures, f"the past of {account}, so it is left out"):
                ways += _ways(stack, account, inventory, seen)
    inventory.failures += (item.gap for item in unreadable)
    if (cluster := question.cluster) is not None and not (inventory.clusters or inventory.failures):
        raise Invalid(
            f"No cluster on record for {show_time(at)} matches {cluster!r}."
            f"{near_names(cluster, seen.clusters)} Check --cluster and --at."
        )
    fill(inventory, ways, seen)
    return inventory


def _limits(connection: Connection, accounts: list[str], at: datetime) -> list[Unknown]:
    """Refuses a time that the history does not reach, since any answer would be a guess."""
    stack, installed = connection.stack, show_time(connection.installed)
    found = list(unknowns.ALWAYS)
    if at < connection.installed:
        earlier = (stack.store.history(a).items(("0", keys_after(at)), page=1) for a in accounts)
        if not any(next(lines, None) for lines in earlier):
            raise Invalid(
                f"--at: eksid was installed at {installed}, and has no record of {show_time(at)}. "
                "Give a later time, or look in CloudTrail."
            )
        found.append(unknowns.reinstalled(installed))
    retention = stack.settings.history_retention
    if at < (oldest := datetime.now(UTC) - retention):
        raise Invalid(
            f"--at: the history is kept for {retention.days} days (HistoryRetentionDays), so it "
            f"goes back only to {show_time(oldest)}. Give a later time, or look in CloudTrail."
        )
    if connection.updated and at < connection.updated:
        found.append(unknowns.stack_updated(show_time(connection.updated)))
    if len(accounts) > 1 or stack.settings.organization:
        found.append(unknowns.other_accounts(len(accounts)))
    return found


def _ways(stack: Stack, account: str, inventory: PastInventory, seen: Seen) -> list[Way]:
    store, at, question = stack.store, inventory.at, inventory.question
    known, damaged = store.known_clusters(account)
    today = {cluster.id: cluster for cluster in known}
    ids = [id for id in (*today, *damaged) if names_cluster(question.cluster, id)]
    # The reverse of the order of writing, so that a change that is under way loses nothing.
    records = dict(zip(ids, stack.pool.map(store.read_records, ids), strict=True))
    history: dict[ClusterId, list[HistoryEntry]] = defaultdict(list)
    for _, line in store.history(account).items():
        if line.action in (*VERSIONED, "external") and (id := cluster_of(line)):
            history[id].append(line)
    versions: dict[ClusterId, list[Version]] = defaultdict(list)
    for _, version in store.versions(account).items((keys_after(at), "~")):
        versions[version.cluster].append(version)

    ways: list[Way] = []
    unversioned = []
    for id in sorted({*today, *damaged, *versions, *history}):
        seen.clusters.add(id.name)
        if not names_cluster(question.cluster, id):
            continue
        current = [Version(id, each, inventory.taken) for each in records.get(id, {}).values()]
        partition = stack.settings.partition
        past = cluster_at(at, id, partition, today.get(id), [*versions[id], *current])
        earlier = [line for line in history[id] if line.time <= at]
        times = {version.ended for version in versions[id]}
        later = [
            line
            for line in history[id]
            if line.time > at and line.action in VERSIONED and line.time not in times
        ]
        if later:
            # Lines do not say when a deleted cluster was made, so it is listed in any case.
            past = past or PastCluster(unread_cluster(id, partition), [])
            ways += ways_from_lines(
                past, later, beginnings(earlier, [past.cluster]), question, seen
            )
            unversioned.append(id.name)
        elif past:
            ways += recorded_ways(at, past, beginnings(earlier, [past.cluster]), question, seen)
        if past:
            # A cluster can only move away from aws-auth, so what is in force today was then.
            in_force = past.cluster.authentication_mode != "API"
            aws_auth = False if id.self_managed else in_force or None
            inventory.clusters.append(ListedCluster(account, id.region, id.name, True, aws_auth))
    if unversioned:
        inventory.unknown.append(unknowns.earlier_release(", ".join(unversioned)))
    return ways
