"""Takes the inventory of a fleet as it was. What cannot be read is noted, and stops nothing."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from eksid.api.access.inventory import Inventory, ListedCluster, Narrowing, Question
from eksid.api.access.model import Access
from eksid.api.access.origins import with_origins
from eksid.api.access.past import unknowns
from eksid.api.access.past.access import recorded_access
from eksid.api.access.past.records import cluster_at
from eksid.api.access.past.unknowns import Unknown
from eksid.api.connection import Connection
from eksid.api.fleet import FleetReader
from eksid.api.operate.history import cluster_of, keys_after
from eksid_core.adapters.progress import busy
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import names_cluster
from eksid_core.model.text import Invalid, show_time
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.versions import VERSIONED, Version
from eksid_core.stack import Stack


@dataclass(kw_only=True)
class PastInventory(Inventory):
    """The access at a past time, with what eksid cannot know about it."""

    at: datetime
    unknown: list[Unknown] = field(default_factory=list)  # never empty


def who_at(connection: Connection, at: datetime, question: Question) -> PastInventory:
    """Returns the access that the table shows for a past time."""
    question.check()
    stack, narrowing = connection.stack, Narrowing(question)
    inventory = PastInventory(datetime.now(UTC), question=question, at=at)
    fleet = FleetReader(inventory.failures)
    access: list[Access] = []
    on_record: set[ClusterId] = set()
    with stack.store.table.watching() as unreadable, busy("Reading the history"):
        accounts = stack.accounts()
        inventory.unknown += _limits(connection, accounts, at)
        for account in accounts:
            with fleet.noting(f"the past of {account}, so it is left out"):
                access += _read_account(stack, account, inventory, on_record)
    inventory.failures[:0] = [item.gap for item in unreadable]  # the cause of any missing version
    if question.cluster is not None and not (inventory.clusters or inventory.failures):
        fleet.choose(question.cluster, on_record)
        raise Invalid(f"{question.cluster} did not exist at {show_time(at)}. Check --at.")
    unversioned = [each.name for each in inventory.clusters if not each.read]
    if unversioned and not unreadable:
        inventory.unknown.append(unknowns.earlier_release(", ".join(unversioned)))
    narrowing.fill(inventory, narrowing.keep(access))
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


def _read_account(
    stack: Stack, account: str, inventory: PastInventory, on_record: set[ClusterId]
) -> list[Access]:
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

    access: list[Access] = []
    on_record |= (every := {*today, *damaged, *versions, *history})
    for id in sorted(id for id in every if names_cluster(question.cluster, id)):
        listed = partial(ListedCluster, account, id.region, id.name)
        versioned = {version.ended for version in versions[id]}
        if any(
            e.time > at and e.action in VERSIONED and e.time not in versioned for e in history[id]
        ):
            inventory.clusters.append(listed(read=False, aws_auth=None))
            inventory.failures.append(f"the past of {id}: a later change left no earlier version.")
            continue
        current = [Version(id, each, inventory.taken) for each in records.get(id, {}).values()]
        partition = stack.settings.partition
        if past := cluster_at(at, id, partition, today.get(id), [*versions[id], *current]):
            earlier = [line for line in history[id] if line.time <= at]
            access += with_origins(recorded_access(at, past), earlier, [past.cluster], {})
            # A cluster can only move away from aws-auth, so what is in force today was then.
            in_force = past.cluster.authentication_mode != "API"
            inventory.clusters.append(
                listed(aws_auth=False if id.self_managed else in_force or None)
            )
    return access
