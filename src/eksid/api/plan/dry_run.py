"""Runs a pass on one cluster, and stops before it writes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from eksid.api.plan.overlay import AlteredStack
from eksid_core.controller.context import Context
from eksid_core.controller.observing import answers_to, decide, observe
from eksid_core.controller.reading import Principals, read, read_cluster
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import NODE_GROUPS, Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles, MappingsFile
from eksid_core.model.principals import Principal, key_of_arn
from eksid_core.planning.admins import admins, has_news_of_an_admin, keeps_an_admin
from eksid_core.planning.changes import Change, missing_permission
from eksid_core.planning.questions import Answers, Questions
from eksid_core.planning.resources import Record
from eksid_core.planning.rules import Records
from eksid_core.planning.stages import Decision, Inputs, Observation, Plan, Sighting, make_plan
from eksid_core.planning.work import CheckDepth, Scope, Work
from eksid_core.planning.world import World
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key

_PASSES = 3  # the longest chain is a trust statement, its provider, and that issuer's documents


@dataclass(frozen=True)
class ClusterPreview:
    """What the stack would do on one cluster."""

    world: World
    changes: list[Change]  # one for each resource, with or without steps, in the stack's order
    records: list[Record]  # as they would be afterwards
    failure: str = ""  # what could not be read
    admin_lost: datetime | None = None  # when it would be left with no working administrator

    @property
    def cluster(self) -> Cluster:
        return self.world.cluster

    def holds_for(self, applied: AppliedFiles, principals: Mapping[str, Principal]) -> bool:
        """Whether other files and principals differ only in what no pass here would look at."""
        world, cluster = self.world, self.cluster
        if cluster.retagged or _bearing_on(cluster, world.applied) != _bearing_on(cluster, applied):
            return False
        keys: set[str] = set()
        for change in self.changes:
            desired, record = change.desired, change.desired.record
            keys |= {g.principal for g in (*desired.grants, *record.grants, *record.dormant)}
            for live in filter(None, (change.live, record.seen)):
                arn = desired.rules.principal_of(change.key.name, live.spec)
                keys |= {key_of_arn(arn, cluster.id.account)} if arn else set()
        return all(world.principals.get(key) == principals.get(key) for key in keys)


def _bearing_on(cluster: Cluster, applied: AppliedFiles) -> tuple[AppliedFiles, set[str]]:
    """Returns the files without other clusters' mappings, and the node roles that any names."""
    files = (
        replace(file, mappings=tuple(m for m in file.mappings if m.selector.matches(cluster)))
        for file in applied.files
    )
    saying = tuple(file for file in files if file != MappingsFile(file.name, file.accounts))
    return replace(applied, files=saying), applied.node_roles


def current_cluster(
    stack: Stack, id: ClusterId, depth: CheckDepth, applied: AppliedFiles
) -> Cluster | None:
    """Returns the cluster as a pass would find it, or None if neither EKS nor the table has it."""
    known = stack.store.clusters(id.account).get(cluster_sort_key(id))
    live = read_cluster(stack, id, known, depth, applied)
    return replace(known, status="GONE") if known and live is None else live


def preview_cluster(
    stack: Stack,
    cluster: Cluster,
    applied: AppliedFiles,
    principals: Mapping[str, Principal],
    depth: CheckDepth,
    doubted: Callable[[Record, World], bool] = lambda *_: False,
) -> ClusterPreview:
    """Returns what a whole pass, and those after it, would do with these files and principals.

    It describes the resources whose records are `doubted`, besides those that `depth` calls for.
    """
    context, whole = Context(stack), Work(Cause("plan"), whole=True, depth=depth)
    first = read(stack, cluster, Scope((whole,)), lambda *_: Principals(principals), applied)
    keys = tuple(key for key, record in first.records.items() if doubted(record, first.world))
    notes = [replace(whole, whole=False, keys=keys, depth="describe")] if keys else []
    inputs = first = replace(first, scope=Scope((whole, *notes)))
    world, no_groups = inputs.world, cluster.unread.get(NODE_GROUPS)
    failures = [no_groups] if no_groups and cluster.usable else []
    changes: dict[ResourceKey, Change] = {}
    for _ in range(_PASSES):
        decision = decide(context, inputs, partial(_foreseen_answers, stack, first, inputs))
        observation = _observe_after(context, decision, changes, world)
        if observation.complete and isinstance(stack, AlteredStack) and stack.invents(cluster):
            observation = replace(observation, unlisted={})  # there is nothing to list
        plan = make_plan(observation)
        failures += sorted(each.reason.text for each in observation.failed_reads.values())
        for each in plan.changes:
            _add(changes, each.change if each.described else replace(each.change, steps=()))
        inputs, has_sequel = _afterwards(plan)
        if not has_sequel:
            break
    records, failure = list(inputs.records.values()), next(iter(failures), "")
    lost = _admin_lost(stack, first, inputs.records)
    return ClusterPreview(world, list(changes.values()), records, failure, lost)


def _foreseen_answers(stack: Stack, first: Inputs, later: Inputs, questions: Questions) -> Answers:
    """Answers the planner's questions as if the earlier passes had been applied.

    AWS still has the administrators that they would remove, and lacks the new ones.
    """
    had, has = (_admins(each.records, lasting=True).keys() for each in (first, later))
    if questions.admin_besides:
        questions |= Questions(admin_besides=frozenset(had - has))
    answers = answers_to(stack, later, questions)
    return replace(answers, another_admin=True) if has - had else answers


def _admin_lost(stack: Stack, first: Inputs, after: Records) -> datetime | None:
    """Returns when the cluster would be left with no working administrator, holds aside."""
    had, has = _admins(first.records), _admins(after)
    ended, ends = ({end for each in side.values() for end in each} for side in (had, has))
    if None in ends or not first.world.cluster.usable:
        return None
    was_last, last = (max(filter(None, each), default=None) for each in (ended, ends))
    if None not in ended and last == was_last:
        return None
    if answers_to(stack, first, Questions(admin_besides=frozenset(had | has))).another_admin:
        return None
    return last or first.world.now


def _admins(records: Records, *, lasting: bool = False) -> dict[ResourceKey, set[datetime | None]]:
    """Returns when each of eksid's own grants of cluster-admin expires, by resource."""
    found = {
        key: {g.expires for g in admins(record.grants) if g.in_force and not g.ending}
        for key, record in records.items()
    }
    return {key: ends for key, ends in found.items() if (None in ends if lasting else ends)}


def _observe_after(
    context: Context, decision: Decision, earlier: Mapping[ResourceKey, Change], actual: World
) -> Observation:
    """Takes what the earlier passes would write as written, and asks AWS about the rest."""
    stepped = {key: change for key, change in earlier.items() if change.steps}
    made = {k for k, change in stepped.items() if not missing_permission(change, actual)}
    deleted = {key for key in made if stepped[key].want is None}
    # Someone else's trust gives nothing once the provider that it names has been deleted.
    ended = {
        each.key: Sighting(None)
        for each in decision.resources
        if each.lingers
        and any(
            deleted & actual.rules.keys_for(g, actual.applied, actual.cluster) for g in each.leaving
        )
    }
    rest = tuple(each for each in decision.resources if each.key not in stepped)
    observed = observe(context, replace(decision, resources=rest), actual=actual)
    written = tuple(each for each in decision.resources if each.key in made)
    return replace(
        observed,
        decision=replace(decision, resources=observed.decision.resources + written),
        sightings={
            **observed.sightings,
            **{e.key: Sighting(e.record.seen) for e in written},
            **ended,
        },
    )


def _add(changes: dict[ResourceKey, Change], change: Change) -> None:
    """Adds a change's steps after the earlier ones, so that a plan has the stack's order."""
    earlier = changes.get(change.key)
    if change.steps:
        changes.pop(change.key, None)
    if earlier and earlier.steps:
        change = (
            replace(earlier, want=change.want, steps=earlier.steps + change.steps)
            if change.steps
            else earlier
        )
    changes[change.key] = change


def _afterwards(plan: Plan) -> tuple[Inputs, bool]:
    """Returns the next pass's inputs if AWS accepted every step, and whether it could do more."""
    world, records, has_sequel = plan.inputs.world, dict(plan.inputs.records), False
    new_admin = False
    for each in plan.changes:
        key, kind, old = each.change.key, each.change.desired.rules, each.change.desired.record
        new = records[key] = each.record_predicted(plan.inputs.world)
        has_sequel |= each.finds_removal(new)
        has_sequel |= each.change.desired.lingers and kind.stops_sharing(old, new)
        new_admin |= has_news_of_an_admin(old, new)
        if each.described and each.change.steps:
            world = kind.foresee(key.name, world, exists=each.change.want is not None)
            has_sequel |= kind.needs_whole_pass(old, new) or kind.stops_sharing(old, new)
    has_sequel |= new_admin and any(map(keeps_an_admin, records.values()))
    scope = Scope((Work(plan.inputs.scope.cause(), whole=True),))
    records = {key: record for key, record in records.items() if not record.empty}
    following = replace(plan.inputs, world=world, records=records, scope=scope)
    return following, has_sequel or world is not plan.inputs.world
