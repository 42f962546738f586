"""Runs the stages of a pass that read AWS."""

from collections import Counter, defaultdict
from collections.abc import Callable, Set
from contextlib import suppress
from functools import partial

from eksid_core.adapters.aws import AwsFailure, Later
from eksid_core.controller.context import Context, failure_of
from eksid_core.kinds import RULES, driver_for, kind_named
from eksid_core.model.asks import ADMIN
from eksid_core.model.keys import ResourceKey
from eksid_core.planning.changes import Listing, is_plainly_new, matters
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.questions import Answers, Questions
from eksid_core.planning.resources import Record
from eksid_core.planning.results import NOT_STARTED, Failure
from eksid_core.planning.stages import (
    Decision,
    Inputs,
    Observation,
    Sighting,
    decide_with,
    to_describe,
    with_unclaimed,
)
from eksid_core.planning.world import World
from eksid_core.stack import Stack

_LIST_FROM = 10  # new resources of one kind; from here on a listing is cheaper than describing each


def decide(
    context: Context, inputs: Inputs, answer: Callable[[Questions], Answers] | None = None
) -> Decision:
    """Returns the planner's decision, after answering any questions that it has.

    It has questions only if a removal may need a hold, roles are tied, or access is dormant.
    """
    decision = decide_with(inputs, Answers())
    if not decision.questions:
        return decision
    answer = answer or partial(answers_to, context.stack, inputs)
    return decide_with(inputs, answer(decision.questions))


def answers_to(stack: Stack, inputs: Inputs, questions: Questions) -> Answers:
    """Reads AWS and the table to answer the planner's questions."""
    another_admin = False
    dependents: dict[ResourceKey, list[str] | str] = {}
    if questions.admin_besides:
        with suppress(AwsFailure):
            driver = driver_for(RULES.serving(ADMIN).name, stack, inputs.world)
            another_admin = driver.has_admin_besides(questions.admin_besides)
    for key in sorted(questions.dependents_of):
        if seen := inputs.records[key].seen:
            try:
                driver = driver_for(key.kind, stack, inputs.world)
                dependents[key] = driver.dependents(key.name, seen.spec)
            except AwsFailure as error:
                dependents[key] = str(error)
    existing = {key for key in questions.existence_of if _may_exist(stack, inputs.world, key)}
    holders = _holders(stack, inputs, questions.holders_of)
    return Answers(another_admin, dependents, holders, existing)


def _may_exist(stack: Stack, world: World, key: ResourceKey) -> bool:
    try:
        return driver_for(key.kind, stack, world).observe(key.name) is not None
    except AwsFailure:
        return True


def _holders(stack: Stack, inputs: Inputs, keys: Set[ResourceKey]) -> dict[ResourceKey, set[str]]:
    here, holders = inputs.world.cluster.id, defaultdict[ResourceKey, set[str]](set)
    others = [id for id in stack.store.cluster_ids(here.account) if id != here] if keys else []
    for records, _ in stack.pool.map(lambda id: stack.store.records(id).read(keys), others):
        for record in records.values():
            holders[record.key] |= {
                grant.arn for grant in record.grants if grant.in_force or grant.state == "external"
            }
    return holders


def observe(
    context: Context, decision: Decision, *, limit: int | None = None, actual: World | None = None
) -> Observation:
    """Reads from AWS the resources that the decision is about, up to `limit` of them.

    If the decision previews a change, `actual` is the world as it is today.
    """
    world, scope = actual or decision.inputs.world, decision.inputs.scope
    searched = _kinds_to_search(world) if scope.searches() else []
    watched = [kind for kind in _kinds_to_search(world) if kind_named(kind).rules.gives_access]
    kinds = {desired.key.kind for desired in decision.resources if matters(desired, world)}
    kinds = set() if scope.depth == "nothing" else kinds | {*searched, *watched}
    failures = context.stack.pool.map(lambda kind: _list(context, kind, world), sorted(kinds))
    unlisted = {kind: why for kind, why in zip(sorted(kinds), failures, strict=True) if why}
    listed = kinds - {kind for kind, failure in unlisted.items() if failure.state == "pending"}
    due = to_describe(decision, {kind: context.listings[kind] for kind in listed})

    found = {key for kind in searched for key in _candidates(context, kind, world)}
    seen = {desired.key for desired in decision.resources if desired.record.seen}
    found |= {key for kind in listed & {*watched} for key in context.listings[kind] or ()} - seen
    decision, unclaimed = with_unclaimed(
        decision, found - {desired.key for desired in due} - world.unreadable.records
    )
    due += unclaimed
    now, postponed = due[:limit], due[limit:] if limit else []

    for kind, count in Counter(
        desired.key.kind for desired in now if _never_seen(desired.record)
    ).items():
        if count >= _LIST_FROM and kind not in context.listings:
            _list(context, kind, world)

    def sight(desired: DesiredResource) -> Sighting:
        if desired.key.kind in context.listings or not is_plainly_new(desired, scope, world):
            return describe(context, desired, world)
        return Sighting(None, presumed_absent=True)

    sightings = context.stack.pool.map(sight, now)
    by_key = {desired.key: sighting for desired, sighting in zip(now, sightings, strict=True)}
    return Observation(decision, by_key, tuple(postponed), unlisted)


def describe(context: Context, desired: DesiredResource, world: World) -> Sighting:
    """Returns what AWS shows of one resource, or why it could not be read."""
    key, record = desired.key, desired.record
    if not desired.rules.readable(world.settings):
        return Sighting(record.seen)
    listing = context.listings.get(key.kind)
    # An event about foreign access may be newer than the listing.
    unlisted = listing is not None and key not in listing
    if unlisted and _never_seen(record) and matters(desired, world):
        return Sighting(None)
    if not context.has_time():
        return Sighting(record.seen, NOT_STARTED)
    ref = (listing or {}).get(key) or (record.seen.ref if record.seen else "")
    try:
        driver = driver_for(key.kind, context.stack, world)
        known = desired.want or desired.unwritable or record.claim
        look = driver.observe if known else driver.find_orphan
        live = (driver.find_leftover if desired.lingers else look)(key.name, ref)
        if live and record.is_newer_than(live):
            raise Later(f"AWS still shows an earlier {desired.rules.title} of that name.")
        return Sighting(live)
    except AwsFailure as error:
        return Sighting(record.seen, failure_of(error, patient=context.patient))


def _list(context: Context, kind: str, world: World) -> Failure | None:
    try:
        context.listings[kind] = listing_of(context.stack, kind, world)
    except AwsFailure as error:
        failure = failure_of(error, patient=False)
        if failure.state == "blocked":
            context.listings[kind] = None  # so each resource that is known is described instead
        return failure
    return None


def listing_of(stack: Stack, kind: str, world: World) -> Listing | None:
    """Lists a cluster's resources of one kind, or returns None if reading them is cheaper."""
    refs = driver_for(kind, stack, world).listing()
    return None if refs is None else {ResourceKey.of(kind, name): refs[name] for name in refs}


def _kinds_to_search(world: World) -> list[str]:
    id = world.cluster.id
    if not (world.cluster.usable and (id.self_managed or id.region in world.settings.regions)):
        return []
    return [kind.name for kind in world.rules if kind.on_self_managed or not id.self_managed]


def _candidates(context: Context, kind: str, world: World) -> list[ResourceKey]:
    unlisted = driver_for(kind, context.stack, world).unlisted()
    return [*(context.listings.get(kind) or ()), *(ResourceKey.of(kind, n) for n in unlisted)]


def _never_seen(record: Record) -> bool:
    return record.seen is None and record.claim is None
