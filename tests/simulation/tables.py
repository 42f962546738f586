"""Damages, empties, backs up and restores the table, and repairs it as the docs say."""

from dataclasses import dataclass

from moto.dynamodb.models import dynamodb_backends

from eksid.api import Installation
from tests.simulation import commands, outsiders, requests, users
from tests.simulation.asked import HUB
from tests.simulation.observed import observe

# The start of each partition key whose items may be damaged.
PARTITIONS = (
    *("input#principals", "input#files", "input#overrides", "input#requests", "revisions"),
    *("resources", "clusters", "expiries", "work"),
)
UNTAGGED = ("node policy", "documents")  # without a record, these count as someone else's


@dataclass(frozen=True)
class Backup:
    items: list
    fleet: dict


def _items(history):
    """Read behind the API, so that no function is in the middle of answering."""
    tables = dynamodb_backends[HUB][history.sandbox.region].tables
    table = tables[history.sandbox.outputs["TableName"]]
    return table, [item.to_json()["Attributes"] for item in table.all_items()]


def _kind(record_key):
    return record_key.partition("#")[0].replace("-", " ")


def _remove_by_hand(history, resources):
    for resource in sorted(resources):
        outsiders.remove(history, resource)


# ---- Damage ----


def damage(history, partition, number):
    table, items = _items(history)
    found = [each for each in items if each["pk"]["S"].startswith(partition)]
    if partition == "revisions":
        found = [each for each in found if each["sk"]["S"].startswith("model#")]
    if not found or (partition == "input#files" and not history.model.files.now):
        return
    item = sorted(found, key=lambda each: (each["pk"]["S"], each["sk"]["S"]))[number % len(found)]
    history.tell(f"    damaged: {item['pk']['S']} {item['sk']['S']}")
    history.faults.seen["damaged items"] += 1
    history.judge.expected_errors += ["UnreadableItem", "is damaged"]
    history.files_lost |= partition in ("input#files", "revisions")
    history.damaged = history.needs_deep_sweep = history.judge.due.table_damaged = True
    history.model.forget_typos()
    if partition == "resources":
        history.judge.ledger.lose_record(item["pk"]["S"].split("#")[-1], _kind(item["sk"]["S"]))
    broken = item | {"body": {"S": '{"half": '}}
    history.sandbox.client("dynamodb").put_item(TableName=table.name, Item=broken)


def repair(history):
    """Follows the runbook for each item that `doctor` would name."""
    history.damaged = False
    commands.repair_files(history)
    history.sweep()  # a cluster that has gone is found only while its item is there
    store = history.stack.store
    unreadable = store.read_everything(history.stack.accounts())
    for item in unreadable:
        store.table.write(deletes=[{"pk": {"S": item.pk}, "sk": {"S": item.sk}}])
    history.judge.recorded.forget()
    for item in (each for each in unreadable if each.pk.startswith("resources")):
        history.model.lost_record(item.pk.split("#")[-1], _kind(item.sk))
        history.judge.records_lost(lambda resource, item=item: _is_in(history, resource, item))
    if any(item.pk.startswith("input#overrides") for item in unreadable):
        commands.repair_orders(history)
    requests.repair(history)
    lost = {_kind(item.sk) for item in unreadable}
    _remove_by_hand(history, [r for r in history.judge.fleet()[0] if r[1] in lost & {*UNTAGGED}])
    if any(item.pk.startswith("resources") for item in unreadable):
        history.sweep()
        _adopt_orphans(history)


def _is_in(history, resource, record):
    _, kind, name = resource
    if kind != _kind(record.sk) or kind == "node policy" or not record.sk.endswith(name):
        return False
    return record.pk.endswith(history.model.cluster_of(resource[0]).name)


def _adopt_orphans(history):
    installation = Installation()
    report = installation.adopt(installation.plan_adoption(orphans=True))
    assert not report.failures, report.failures
    history.faults.seen["orphans"] += len(report.resources)
    # `adopt` never removes a last administrator, so its owner deletes one that has no reason.
    for left in (each for each in report.resources if each.code == "last-admin"):
        issuer = history.model.clusters[left.cluster].now.issuer
        outsiders.remove(history, (issuer, "entry", left.resource.rpartition("/")[2]))


# ---- Restoring and emptying ----


def back_up(history):
    history.backup = Backup(_items(history)[1], observe(history.sandbox))


def restore(history):
    """Moves the stack, while it is at rest, to a new table that holds the backup's items."""
    history.recover()
    sandbox, dynamodb = history.sandbox, history.sandbox.client("dynamodb")
    history.faults.seen["restores"] += 1
    old = dynamodb.describe_table(TableName=sandbox.outputs["TableName"])["Table"]
    name = f"restored-{len(dynamodb.list_tables()['TableNames'])}"
    shape = {each: old[each] for each in ("AttributeDefinitions", "KeySchema")}
    dynamodb.create_table(TableName=name, BillingMode="PAY_PER_REQUEST", **shape)
    for item in history.backup.items:
        dynamodb_backends[HUB][sandbox.region].tables[name].put_item(item)
    stream = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    new = dynamodb.update_table(TableName=name, StreamSpecification=stream)["TableDescription"]
    history.clock.shift(600)
    sandbox.update_stack({"ExistingTable": name, "ExistingTableStreamArn": new["LatestStreamArn"]})
    history.reconnect()
    _forget_since(history, history.backup)


def empty(history):
    """Deletes every item, while the functions stay warm."""
    history.recover()
    if not any(each.now for each in history.model.clusters.values()):
        users.set_cluster(history, "blue", "prod")  # only a cluster's worker notices
        history.recover()
    history.faults.seen["emptied tables"] += 1
    table, items = _items(history)
    for item in items:
        key = {"pk": item["pk"], "sk": item["sk"]}
        history.sandbox.client("dynamodb").delete_item(TableName=table.name, Key=key)
    history.reconnect()
    _forget_since(history, Backup([], {}))


def _forget_since(history, backup):
    judge, model = history.judge, history.model
    judge.recorded.forget()
    judge.foreign.older.clear()
    ours, _ = judge.fleet()  # all have their owner tags, since eksid had caught up
    for resource, found in ours.items():
        if backup.fleet.get(resource) != found:
            model.disturbed(resource)
    model.lost_table()
    judge.due.table_damaged = history.files_lost = history.needs_deep_sweep = True
    history.unrecorded = [r for r in ours.keys() - backup.fleet.keys() if r[1] in UNTAGGED]


def take_back(history):
    """Follows the docs for a table that is a restored copy, or has been emptied."""
    history.faults.choose(())
    history.sweep("RoutineSweep")  # the first sweep comes before anyone has repaired anything
    commands.repair_files(history)
    commands.repair_orders(history)
    requests.repair(history)
    history.sweep()
    history.judge.check()
    held = [row for row in history.rows() if row.hold and row.hold.startswith("table-")]
    assert len({row.hold for row in held}) == 1, f"A hold was due: table, in {history.rows()}"
    assert history.judge.metrics["Held"], "A hold was raised, with no Held for an alarm: table"
    _remove_by_hand(history, history.unrecorded)
    history.model.table_in_doubt = False
    history.approve(held)
    history.sweep()
    _adopt_orphans(history)
    history.recover()
