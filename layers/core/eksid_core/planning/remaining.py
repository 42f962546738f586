"""Works out what a pass leaves for later ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from eksid_core.model.asks import ADMIN
from eksid_core.model.keys import ResourceKey
from eksid_core.planning import outcome
from eksid_core.planning.admins import has_news_of_an_admin, keeps_an_admin
from eksid_core.planning.changes import needs_describe
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.foreign import is_due
from eksid_core.planning.resources import Record
from eksid_core.planning.results import Result
from eksid_core.planning.rules import Records, Rules
from eksid_core.planning.stages import Plan, PlannedChange
from eksid_core.planning.work import Scope, Work, in_passes
from eksid_core.planning.world import World


@dataclass(frozen=True)
class RemainingWork:
    """The work that is left after a pass. It is false if there is none."""

    backlog: tuple[Work, ...]  # not reached yet
    retries: tuple[Work, ...]  # tried, and worth another try later
    # Kinds of which some resource has let go of what it shares. See `Rules.uses_shared`.
    no_longer_sharing: tuple[Rules[Any], ...]
    whole_pass: bool  # what the pass did may bear on other resources
    repeat: bool  # something could not be read, so the pass's own notes must stay

    def __bool__(self) -> bool:
        return any(vars(self).values())


def remaining_work(
    plan: Plan, results: Mapping[ResourceKey, Result], records: Records
) -> RemainingWork:
    """Returns the work that is left. `records` are as the pass has left them."""
    world, scope = plan.inputs.world, plan.inputs.scope
    unfinished = [
        planned.change.desired
        for planned in plan.changes
        if _is_unfinished(planned, results, records)
    ]

    def must_describe(desired: DesiredResource) -> bool:
        # Another whole pass may note the same backlog. Where the record itself shows that work is
        # left, the note asks for no describe, so that the second one costs no call.
        record = records.get(desired.key)
        if record is None or scope.describes(desired.key):
            return True
        return not needs_describe(replace(desired, record=record), None, world)

    retries = tuple(replace(n, tried=True) for n in _notes(unfinished, scope, lambda _: True))
    if scope.whole and world.cluster.in_transition:
        retries += (Work(scope.cause(), whole=True, depth="list", backlog=True),)
    resources = [planned.change.desired for planned in plan.changes]
    moves = [
        (
            desired.rules,
            desired.record,
            records.get(desired.key) or Record(desired.key, world.cluster.created),
        )
        for desired in resources
    ]
    unblocked = any(kind.needs_whole_pass(old, new) for kind, old, new in moves)
    # See `with_unrecorded`: the next pass may find grants in what this one has seen.
    unblocked |= any(
        planned.change.desired.paused
        and planned.described
        and not planned.change.steps
        and planned.change.desired.record.claim
        and planned.change.live != planned.change.desired.record.seen
        for planned in plan.changes
    )
    unblocked |= _has_foreign_to_remove(plan, results, records)
    admin_held = world.cluster.admin_held or any(map(keeps_an_admin, records.values()))
    new_admin = admin_held and (
        _has_news_of_admins(scope, world) or any(has_news_of_an_admin(*move[1:]) for move in moves)
    )
    return RemainingWork(
        backlog=_notes(plan.postponed, scope, must_describe),
        retries=retries,
        no_longer_sharing=tuple({kind for kind, old, new in moves if kind.stops_sharing(old, new)}),
        whole_pass=unblocked or new_admin,
        repeat=not plan.complete,
    )


def _is_unfinished(
    planned: PlannedChange, results: Mapping[ResourceKey, Result], records: Records
) -> bool:
    desired, result = planned.change.desired, results.get(planned.change.key)
    failure = result.failure if result else planned.unread or planned.forbidden
    if desired.key not in records:  # foreign access has no record until it has been described
        return desired.rules.gives_access and bool(
            planned.unread and planned.unread.state == "pending"
        )
    return bool(planned.described or planned.unread) and outcome.unfinished(
        records[desired.key], failure
    )


def _has_foreign_to_remove(
    plan: Plan, results: Mapping[ResourceKey, Result], records: Records
) -> bool:
    if any(planned.finds_removal(records.get(planned.change.key)) for planned in plan.changes):
        return True
    if not plan.inputs.scope.whole:  # such as the retry of a removal
        return any(
            planned.described and is_due(records.get(planned.change.key))
            for planned in plan.changes
        )
    # More than one pass's worth. Without progress, the rest waits for a sweep.
    return any(desired.eviction == "now" for desired in plan.postponed) and any(
        result.done for result in results.values()
    )


def _has_news_of_admins(scope: Scope, world: World) -> bool:
    """Whether the pass is about an entry, which may be an administrator made by hand."""
    kind = world.rules.serving(ADMIN).name
    return any(key.kind == kind for note in scope.notes if not note.backlog for key in note.keys)


def _notes(
    resources: Iterable[DesiredResource], scope: Scope, describe: Callable[[DesiredResource], bool]
) -> tuple[Work, ...]:
    grouped: dict[Work, list[ResourceKey]] = defaultdict(list)
    for desired in resources:
        work = Work(
            scope.cause(desired.key),
            depth="describe" if describe(desired) else "nothing",
            urgent=bool(desired.leaving),
            backlog=True,
            revoking=scope.revoking and bool(desired.leaving),
        )
        grouped[work].append(desired.key)
    return tuple(note for work, keys in grouped.items() for note in in_passes(work, keys))
