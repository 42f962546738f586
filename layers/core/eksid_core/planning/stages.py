"""Defines the values that a pass hands from stage to stage, and the stages that need no I/O."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace

from eksid_core.model.keys import ResourceKey
from eksid_core.planning import holds, outcome
from eksid_core.planning.changes import (
    Change,
    Listing,
    compare,
    matters,
    missing_permission,
    needs_describe,
)
from eksid_core.planning.desired import DesiredResource, draft_of
from eksid_core.planning.dormant import questions_about_dormant, woken
from eksid_core.planning.foreign import is_due, with_evictions
from eksid_core.planning.questions import Answers, Questions
from eksid_core.planning.resources import Live, Record
from eksid_core.planning.results import NOT_STARTED, Failure
from eksid_core.planning.rules import Records
from eksid_core.planning.work import Scope
from eksid_core.planning.world import World


@dataclass(frozen=True)
class Inputs:
    """What the table says about one cluster."""

    world: World
    scope: Scope
    records: Records
    principals: Set[str]  # all who may want the resources in scope
    complete: bool = True  # False if some of them could not be read


@dataclass(frozen=True)
class Decision:
    """What each resource in scope should be."""

    inputs: Inputs
    resources: tuple[DesiredResource, ...]
    questions: Questions = Questions()  # noqa: RUF009 (frozen)


@dataclass(frozen=True)
class Sighting:
    """One resource, as AWS describes it."""

    live: Live | None
    failure: Failure | None = None  # AWS did not answer, so `live` is from the record
    presumed_absent: bool = False  # AWS was not asked. See `is_plainly_new`.


@dataclass(frozen=True)
class Observation:
    """What AWS says about the resources whose records were not enough."""

    decision: Decision
    sightings: Mapping[ResourceKey, Sighting]
    postponed: tuple[DesiredResource, ...] = ()  # too many for one pass
    unlisted: Mapping[str, Failure] = field(default_factory=dict)  # by kind: why its listing failed

    @property
    def complete(self) -> bool:
        """Whether no listing needs another try soon."""
        return all(failure.state == "blocked" for failure in self.unlisted.values())

    @property
    def failed_reads(self) -> dict[str, Failure]:
        """The reads that failed, by kind. One that the pass had no time for does not count."""
        failures = {key: sighting.failure for key, sighting in self.sightings.items()}
        described = {k.kind: f for k, f in failures.items() if f and f != NOT_STARTED}
        return {**described, **self.unlisted}


@dataclass(frozen=True)
class PlannedChange:
    """A change, with whether its steps may be taken."""

    change: Change
    described: bool  # if not, the change is from the record, and its steps are not taken
    unread: Failure | None = None  # why describing it failed
    forbidden: Failure | None = None  # why the stack may not take the steps

    @property
    def applies(self) -> bool:
        """Whether the pass takes the change's steps."""
        return self.described and bool(self.change.steps) and not self.forbidden

    def finds_removal(self, new: Record | None) -> bool:
        """Whether `new` has foreign access that is due, and that the decision knew nothing of.

        Only a whole pass removes it, and only one that began with the resource in its record.
        """
        desired = self.change.desired
        known = is_due(desired.record) or desired.eviction is not None
        return is_due(new) and (not known or self.change.live != desired.record.seen)

    def record_before(self, world: World) -> Record:
        """Returns the record before any step, which is final if there are none to take."""
        if not self.described:
            return outcome.from_record(self.change, world, self.unread)
        if self.applies:
            return outcome.before_steps(self.change, world)
        return outcome.without_steps(self.change, world)

    def record_predicted(self, world: World) -> Record:
        """Returns the record as it would be if AWS accepted every step."""
        return outcome.predicted(self.change, world) if self.applies else self.record_before(world)


@dataclass(frozen=True)
class Plan:
    """One change, with or without steps, for each resource in scope. Revocations come first."""

    inputs: Inputs
    changes: tuple[PlannedChange, ...]
    postponed: tuple[DesiredResource, ...] = ()
    complete: bool = True  # False if something could not be read, so the pass must be repeated


def decide_with(inputs: Inputs, answers: Answers) -> Decision:
    """Decides what each resource in scope should be, with holds applied."""
    keys = None if inputs.scope.whole else inputs.scope.keys
    records = woken(inputs.records, inputs.world, answers)
    draft = draft_of(inputs.world, records, inputs.principals, keys, answers)
    resources, questions = holds.checked(draft)
    questions |= questions_about_dormant(inputs.records, inputs.world)
    if inputs.scope.whole:
        resources, going = with_evictions(
            resources, inputs.world, answers, complete=inputs.complete
        )
        questions |= Questions(admin_besides=going)
    return Decision(inputs, tuple(resources), questions)


def to_describe(
    decision: Decision, listings: Mapping[str, Listing | None]
) -> list[DesiredResource]:
    """Returns the resources that must be described before planning, revocations first.

    `listings` has the kinds that this pass has listed, with None for one that has no listing.
    """
    world, scope = decision.inputs.world, decision.inputs.scope

    def needs_a_look(desired: DesiredResource) -> bool:
        kind = desired.rules
        if not matters(desired, world):
            # An event says that someone else has touched it.
            watched = kind.gives_access and desired.key in scope.keys
            watched &= not world.cluster.id.self_managed
            named = watched and world.cluster.usable and scope.describes(desired.key)
            return bool(named) or scope.searches(desired.key)
        return (
            scope.describes(desired.key)
            or (kind.name in listings and kind.name in world.cluster.unread)
            or (kind.name in listings and listings[kind.name] is None and not kind.in_principal)
            # Someone has just changed what asks for it, which may be the fix.
            or bool(desired.record.refusal and desired.key in scope.keys)
            or needs_describe(desired, listings.get(kind.name), world)
        )

    return sorted(filter(needs_a_look, decision.resources), key=_removals_first)


def _removals_first(desired: DesiredResource) -> tuple[bool, bool]:
    return not desired.leaving, desired.eviction != "now"


def with_unclaimed(
    decision: Decision, found: Set[ResourceKey]
) -> tuple[Decision, list[DesiredResource]]:
    """Adds resources that were found in AWS. Also returns those that are not claimed."""
    world = decision.inputs.world
    unknown = sorted(found - {desired.key for desired in decision.resources})
    added = [DesiredResource(world.rules.of(k), Record(k, world.cluster.created)) for k in unknown]
    resources = (*decision.resources, *added)
    unclaimed = [known for known in resources if known.key in found and known.record.claim is None]
    return replace(decision, resources=resources), unclaimed


def make_plan(observation: Observation) -> Plan:
    """Compares each resource with what AWS showed, and returns the changes."""
    inputs, resources = observation.decision.inputs, observation.decision.resources
    changes = [
        _planned(desired, observation.sightings.get(desired.key), inputs.world)
        for desired in sorted(resources, key=_removals_first)
    ]
    complete = inputs.complete and observation.complete
    return Plan(inputs, tuple(changes), observation.postponed, complete)


def _planned(desired: DesiredResource, sighting: Sighting | None, world: World) -> PlannedChange:
    if sighting is None or sighting.failure:
        change = compare(desired, desired.record.seen, world)
        return PlannedChange(change, described=False, unread=sighting.failure if sighting else None)
    change = compare(desired, sighting.live, world)
    change = replace(change, presumed_absent=sighting.presumed_absent)
    reason = missing_permission(change, world)
    return PlannedChange(change, True, forbidden=Failure("blocked", reason) if reason else None)
