"""Runs the stages of a pass that write records and history."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from eksid_core.controller import ingest
from eksid_core.controller.context import Context
from eksid_core.model.keys import ResourceKey
from eksid_core.planning import outcome
from eksid_core.planning.changes import Change
from eksid_core.planning.history import HistoryEntry, history_of, with_causes
from eksid_core.planning.resources import Record
from eksid_core.planning.results import Result
from eksid_core.planning.rules import Records
from eksid_core.planning.stages import Inputs, Plan
from eksid_core.planning.versions import Version, replaced_version
from eksid_core.stack import Stack
from eksid_core.store.queue import RefreshPrincipal


def record_plan(context: Context, plan: Plan) -> Records:
    """Claims what is about to be made, and stores every grant's state. Returns all the records."""
    updates = [
        (
            planned.record_before(plan.inputs.world),
            outcome.abandoned(planned.change, plan.inputs.records.get(planned.change.key))
            or (
                outcome.interrupted(planned.change, plan.inputs.world) if planned.described else []
            ),
        )
        for planned in plan.changes
    ]
    return _save(context, plan.inputs, plan.inputs.records, updates)


def record_results(
    context: Context, plan: Plan, claimed: Records, results: Mapping[ResourceKey, Result]
) -> Records:
    """Stores what the steps did, with its history. Returns all the records."""
    changes = [planned.change for planned in plan.changes if planned.applies]
    updates = [
        (
            outcome.after_steps(
                change, claimed[change.key], results[change.key], plan.inputs.world
            ),
            outcome.written(change, results[change.key], plan.inputs.world),
        )
        for change in changes
    ]
    records = _save(context, plan.inputs, claimed, updates)
    _refresh_edited_principals(context.stack, plan.inputs, changes)
    return records


def _save(
    context: Context,
    inputs: Inputs,
    before: Records,
    updates: Iterable[tuple[Record, Sequence[str]]],
) -> Records:
    """Stores the changed records with their history, and returns all the records.

    Each update is a record, and the writes to AWS that led to it.
    """
    cluster, now = inputs.world.cluster.id, datetime.now(UTC)
    changed: list[tuple[Record | None, Record]] = []
    history: list[HistoryEntry] = []
    versions: list[Version] = []
    for record, writes in updates:
        old, cause = before.get(record.key), inputs.scope.cause(record.key)
        new = with_causes(old, record, cause)
        if new == old or (old is None and new.empty):
            continue
        changed.append((old, new))
        base = HistoryEntry(now, "changed", cause, cluster.account, cluster.region, cluster.name)
        lines = list(history_of(base, old, new, inputs.world, writes))
        history += lines
        versions += replaced_version(inputs.world.cluster, old, new, now, inputs.scope, lines)
    context.stack.store.save(cluster, changed, history, versions)
    context.report(history)
    after = {**before, **{new.key: new for _, new in changed}}
    return {key: record for key, record in after.items() if not record.empty}


def _refresh_edited_principals(stack: Stack, inputs: Inputs, changes: list[Change]) -> None:
    """Queues a read of each principal that the pass has edited.

    eksid drops its own events, so nothing else would tell the table of these edits.
    """
    causes = {
        grant.principal: inputs.scope.cause(change.key)
        for change in changes
        if change.desired.rules.in_principal
        for grant in (*change.desired.wanted, *change.desired.leaving)
    }
    account = inputs.world.cluster.id.account
    jobs = [RefreshPrincipal(account, key, cause, number=1) for key, cause in causes.items()]
    stack.queue.send(jobs, ingest.REFRESH_AGAIN_AFTER[0])
