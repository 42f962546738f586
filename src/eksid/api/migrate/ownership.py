"""Plans and carries out `adopt` and `release`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from eksid.api.connection import Connection
from eksid.api.fleet import FleetReader
from eksid.api.migrate import transfers
from eksid.api.migrate.handover import hand_over
from eksid.api.migrate.transfers import Handover
from eksid.api.operate.wait import refresh_principals
from eksid.api.plan.preview import preview_clusters
from eksid_core.adapters.progress import progress
from eksid_core.controller.reading import world_of
from eksid_core.controller.sweep import clusters_of, read_principals
from eksid_core.kinds import RULES, driver_for
from eksid_core.model.asks import ADMIN
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import command
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.names import (
    check_names_one,
    cluster_labels,
    names_cluster,
    names_principal,
    no_such_principal,
)
from eksid_core.model.reasons import Reason
from eksid_core.model.results import NotInJson
from eksid_core.model.text import Invalid
from eksid_core.planning.changes import Change, is_ours
from eksid_core.planning.resources import Record
from eksid_core.planning.work import CheckDepth
from eksid_core.planning.world import Unreadable, World
from eksid_core.readiness.rows import recorded_account
from eksid_core.stack import Stack

Verb = Literal["adopt", "release"]
Judge = Callable[[Change, World], Handover | None]

_REFRESH_SECONDS = 300


@dataclass(frozen=True)
class HandoverRow:
    """A resource to adopt or release, or why it is left as it is."""

    account: str
    region: str
    cluster: str
    resource: str
    obstacle: str | None  # why it is left as it is
    code: str | None  # of the obstacle
    steps: list[str]  # what eksid will do with it next
    warnings: list[str]
    title: NotInJson[str]


@dataclass(frozen=True)
class OwnershipPlan:
    """What `adopt` or `release` would do or, once `done`, has done."""

    resources: list[HandoverRow]
    done: bool
    failures: list[str]
    hints: NotInJson[list[str]]  # why nothing was found
    verb: NotInJson[Verb]
    orphans: NotInJson[bool]
    handovers: NotInJson[list[tuple[World, list[Handover]]]]  # those with no obstacle
    connection: NotInJson[Connection]

    @property
    def possible(self) -> int:
        return sum(not each.obstacle for each in self.resources)

    @property
    def needs_attention(self) -> bool:
        return any(each.obstacle or not self.done for each in self.resources)


def adoption_judge(prune: bool, orphans: bool, owner: str | None) -> Judge:
    """Returns the function that decides whether, and how, `adopt` takes each resource."""
    if owner is not None and not (orphans and owner):
        raise Invalid(f"--owner needs --orphans, and an id from `{command('doctor')}`.")

    def judge(change: Change, world: World) -> Handover | None:
        if orphans:
            return transfers.recovery(change, world, owner=owner or world.installation)
        return transfers.adoption(change, world, prune=prune)

    return judge


def plan(
    connection: Connection,
    verb: Verb,
    judge: Judge,
    cluster: str | None,
    principal: str | None,
    *,
    orphans: bool = False,
    ending: bool = False,
) -> OwnershipPlan:
    """Finds the resources to adopt or release, and changes nothing."""
    stack = connection.stack
    found: list[tuple[World, list[Handover]]] = []
    failures: list[str] = []
    clusters: list[ClusterId] = []
    searched: list[tuple[str, str]] = []
    depth: CheckDepth = "list" if verb == "adopt" else "search"
    if orphans or (verb == "release" and not principal):
        depth = "describe"
    doubted = partial(_is_doubted, verb, principal)
    for account in stack.accounts():
        applied = stack.store.files.applied(account)
        if orphans:
            # After a restore the table is out of date. `carry_out` refreshes its principals.
            here = clusters_of(stack, account, failures, applied)
            applied = applied.with_clusters(here)
            known = {key: new for key, _, new in read_principals(stack, applied) if new}
        else:
            # The table's principals, not IAM's: the stack would delete what it knows no reason for.
            here = [each.id for each in stack.store.clusters(account).values()]
            known = stack.store.known_principals(account)
        clusters += here
        named = [id for id in here if names_cluster(cluster, id)]
        for each in preview_clusters(stack, named, applied, known, depth, failures, doubted):
            searched += [who for change in each.changes for who in _principals(change)]
            handovers = [
                handover
                for change in each.changes
                if any(names_principal(principal, *who) for who in _principals(change))
                and (not ending or transfers.is_ending(change.desired.record))
                and (handover := judge(change, each.world))
            ]
            if handovers:
                found.append((each.world, _sparing_the_last_admin(stack, each.world, handovers)))
    for account in stack.former_accounts() if verb == "release" else ():
        for former, records in recorded_account(stack, account, left=True).clusters:
            placed = [(r, (g.arn, g.via)) for r in records for g in r.grants if g.placed]
            clusters.append(former.id)
            searched += [who for _, who in placed]
            chosen = {r.key: r for r, who in placed if names_principal(principal, *who)}
            chosen = {k: r for k, r in chosen.items() if not ending or transfers.is_ending(r)}
            if chosen and names_cluster(cluster, former.id):
                world = world_of(stack, former, AppliedFiles(account, ()), {}, Unreadable())
                found.append((world, [transfers.forgetting(each) for each in chosen.values()]))
    FleetReader(failures).choose(cluster, clusters)
    check_names_one(principal or "", searched)
    hints = []
    if principal and not any(names_principal(principal, *who) for who in searched):
        hints.append(no_such_principal(principal, searched))
    labels = cluster_labels(world.cluster.id for world, _ in found)
    resources = [_resource(world.cluster.id, h, labels) for world, each in found for h in each]
    possible = [(world, [h for h in each if not h.obstacle]) for world, each in found]
    return OwnershipPlan(resources, False, failures, hints, verb, orphans, possible, connection)


def _is_doubted(verb: Verb, principal: str | None, record: Record, world: World) -> bool:
    """Whether to describe a resource, even if the listing agrees with its record."""
    if not record.grants:
        return verb == "release"
    if principal:
        return any(names_principal(principal, g.arn, g.via) for g in record.grants)
    return bool(world.table_hold) or not is_ours(record, record.seen, world)


def _sparing_the_last_admin(
    stack: Stack, world: World, handovers: list[Handover]
) -> list[Handover]:
    """Leaves alone the administrators that eksid would remove, unless the cluster has another."""
    going = frozenset(each.key for each in handovers if each.ends_an_admin and not each.obstacle)
    driver = driver_for(RULES.serving(ADMIN).name, stack, world)
    if not going or driver.has_admin_besides(going):
        return handovers
    text = "eksid would take cluster-admin from it, and the cluster has no other administrator."
    obstacle = Reason("last-admin", text, "Give a principal cluster-admin in a mapping first.")
    return [replace(each, obstacle=obstacle) if each.key in going else each for each in handovers]


def carry_out(connection: Connection, verb: Verb, plan: OwnershipPlan) -> OwnershipPlan:
    """Adopts or releases the plan's resources, one cluster at a time."""
    if plan.verb != verb:
        raise Invalid(f"This is a plan to {plan.verb}. Pass it to {plan.verb}().")
    if not plan.possible:
        return plan
    stack, cause, failures = connection.stack, connection.cause(verb), list(plan.failures)
    if plan.orphans:
        for account in sorted({world.cluster.id.account for world, _ in plan.handovers}):
            refresh_principals(plan.connection.stack, account, cause, _REFRESH_SECONDS)
    for world, handovers in progress(plan.handovers, len(plan.handovers), verb.title()):
        failures += hand_over(stack, world, handovers, cause)
    return replace(plan, done=True, failures=failures)


def _principals(change: Change) -> list[tuple[str, str]]:
    """The ARN, and the group or permission set, of each principal that the resource is for."""
    blocked = (grant for grant in change.desired.grants if grant.state == "blocked")
    grants = (*change.desired.wanted, *change.desired.leaving, *blocked)
    kind, name = RULES.of(change.key), change.key.name
    shown = kind.principal_of(name, change.live.spec) if change.live else ""
    return [(grant.arn, grant.via) for grant in grants] or [(shown, "")]


def _resource(id: ClusterId, handover: Handover, labels: dict[ClusterId, str]) -> HandoverRow:
    key, steps = handover.key, [step.text for step in handover.steps]
    title = f"{RULES.of(key).title} {key.name} on {labels[id]}"
    obstacle, warnings = str(handover.obstacle) or None, list(handover.warnings)
    code = handover.obstacle.code or None
    return HandoverRow(id.account, id.region, id.name, key, obstacle, code, steps, warnings, title)
