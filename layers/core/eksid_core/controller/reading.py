"""Runs the first stage of a pass, which reads the cluster and what the table says about it."""

from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from eksid_core.adapters.aws import AwsFailure, side_by_side
from eksid_core.controller import ingest
from eksid_core.controller.context import Context
from eksid_core.kinds import RULES
from eksid_core.model.asks import ADMIN
from eksid_core.model.clusters import NODE_GROUPS, Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Principal, is_local
from eksid_core.model.reasons import NO_REASON, UNREADABLE_ITEM, Reason
from eksid_core.planning.holds.gains import with_open_retag
from eksid_core.planning.principals import claimants, is_unread
from eksid_core.planning.resources import Record
from eksid_core.planning.revocations import withdrawn
from eksid_core.planning.rules import Records
from eksid_core.planning.self_managed import declared_cluster
from eksid_core.planning.stages import Inputs
from eksid_core.planning.work import CheckDepth, Scope, Work
from eksid_core.planning.world import Unreadable, World
from eksid_core.stack import Stack
from eksid_core.store.queue import RefreshPrincipal
from eksid_core.store.table import Partition, UnreadableItem

_ITEM_LOST = Reason(UNREADABLE_ITEM, "The table has lost the principal, and IAM has not answered.")


@dataclass(frozen=True)
class Principals:
    """The principals that a pass found, and those that it could not read."""

    found: Mapping[str, Principal]
    unreadable: Mapping[str, Reason] = field(default_factory=dict)
    complete: bool = True  # False if IAM should be asked again


# Takes an account's files, the keys that a pass needs or None for all, and the pass's records.
PrincipalSource = Callable[[AppliedFiles, Set[str] | None, Records], Principals]


def read(
    stack: Stack,
    cluster: Cluster,
    scope: Scope,
    source: PrincipalSource,
    applied: AppliedFiles | None = None,
) -> Inputs:
    """Loads the files, principals and records that a pass over this scope needs.

    `applied` stands in for the applied files, to preview a change of them.
    """
    store, account = stack.store, cluster.id.account
    applied, no_files = (applied, NO_REASON) if applied else readable_files(stack, account)
    applied = applied.with_clusters([] if cluster.gone else [cluster.id])
    if any(note.revoking and not note.keys for note in scope.notes):
        scope = _with_withdrawn(scope, store.read_records(cluster.id), applied)
    scope = scope if scope.whole else _with_rivals(scope, store.records(cluster.id), applied)
    needed = {key for kind in RULES for key in kind.prerequisites(cluster)}
    stored, skipped = store.records(cluster.id).read(None if scope.whole else scope.keys | needed)
    records = {record.key: record for record in stored.values() if RULES.knows(record.key)}

    asking = scope.principals | claimants(scope.keys, records.values(), applied)
    wanted = None if scope.whole else asking | applied.requests.callers_for(asking)
    principals = Principals({}) if no_files else source(applied, wanted, records)
    if scope.whole:
        asking |= principals.found.keys() | applied.mappings.keys()
    # What other resources rest on is left alone while one of those is unknown.
    unknown = {ResourceKey(item.sk) for item in skipped} | (needed if skipped else set())
    unknown |= {key for key in map(ResourceKey, (*scope.keys, *stored)) if not RULES.knows(key)}
    unreadable = Unreadable(no_files, principals.unreadable, unknown)
    cluster = with_open_retag(cluster, records)
    world = world_of(stack, cluster, applied, principals.found, unreadable, store.identity.hold())
    return Inputs(world, scope, records, asking, principals.complete)


def readable_files(stack: Stack, account: str) -> tuple[AppliedFiles, Reason]:
    """Returns the applied files. If they are unreadable, returns only the revocations, and why."""
    try:
        return stack.store.files.applied(account), NO_REASON
    except UnreadableItem as item:
        overrides, _ = stack.store.files.besides_files(account)
        return AppliedFiles(account, (), replace(overrides, grants=())), item.reason


def world_of(
    stack: Stack,
    cluster: Cluster,
    applied: AppliedFiles,
    principals: Mapping[str, Principal],
    unreadable: Unreadable,
    table_hold: str = "",
) -> World:
    """Returns all that the planner may know about one cluster, as of now."""
    store = stack.store
    return World(
        RULES,
        stack.settings,
        store.installation(),
        applied,
        cluster,
        principals,
        store.approvals(cluster.id.account).sort_keys(),
        datetime.now(UTC),
        unreadable,
        table_hold,
    )


def _with_withdrawn(scope: Scope, records: Records, applied: AppliedFiles) -> Scope:
    """Returns the scope with the resources that revocations take access from.

    Only now, under the lease, is it certain that no earlier pass is adding to them.
    """
    keys = tuple(
        key
        for key, record in records.items()
        if any(withdrawn(grant, applied.overrides, RULES) for grant in record.grants)
    )
    return Scope(tuple(replace(n, keys=n.keys or keys) if n.revoking else n for n in scope.notes))


def _with_rivals(scope: Scope, records: Partition[Record], applied: AppliedFiles) -> Scope:
    """Returns the scope with both the association and the IRSA of each requested service account.

    A request's association gives way to IRSA, so a pass about either must judge both.
    """

    def pods_of(key: ResourceKey) -> tuple[str, str]:
        return RULES.of(key).pods_of(key.name) if RULES.knows(key) else ("", "")

    requested = applied.requests.service_accounts
    contested = {s: key for key in sorted(scope.keys) if (s := pods_of(key)[0]) in requested}
    if not contested:
        return scope
    irsa = ResourceKey.of(RULES.kind_serving("irsa"))
    keys = {ResourceKey.of(RULES.kind_serving("pod-identity"), subject) for subject in contested}
    keys |= set(map(ResourceKey, records.sort_keys((irsa, f"{irsa}~"))))
    rivals = ((key, *pods_of(key)) for key in sorted(keys - scope.keys))
    notes = (
        Work(scope.cause(contested[subject]), keys=(key,), principals=(role,))
        for key, subject, role in rivals
        if subject in contested
    )
    return Scope((*scope.notes, *notes))


def stored_principals(context: Context, scope: Scope) -> PrincipalSource:
    """Returns a source that reads principals from the table.

    A principal that has a mapping or a grant, and no item, is read from IAM first.
    """
    stack = context.stack

    def source(applied: AppliedFiles, keys: Set[str] | None, records: Records) -> Principals:
        items, skipped = stack.store.principals(applied.account).read(keys and filter(None, keys))
        found = {key: known.principal for key, known in items.items() if known.principal}
        unreadable = {item.sk: item.reason for item in skipped}
        named = applied.named if keys is None else keys
        unread = {key for key in named if is_unread(key, found.get(key), applied)}
        granted = [g for record in records.values() for g in record.grants if g.in_force]
        lost = {g.principal for g in granted if is_local(g.principal)} - items.keys()
        admins = {g.principal: g for g in granted if g.ask == ADMIN and g.principal in lost}
        failed = []

        def refresh(key: str) -> Principal | None:
            with suppress(AwsFailure):
                if context.has_time():
                    job = RefreshPrincipal(applied.account, key, scope.cause(), number=1)
                    return ingest.refresh_principal(stack, job, admins.get(key)).principal
            failed.append(key)
            return None

        refreshed = stack.pool.map(refresh, sorted((unread | lost) - unreadable.keys()))
        found |= {principal.key: principal for principal in refreshed if principal}
        unreadable |= dict.fromkeys(lost & {*failed}, _ITEM_LOST)
        return Principals(found, unreadable, complete=not failed)

    return source


def read_cluster(
    stack: Stack,
    id: ClusterId,
    known: Cluster | None,
    depth: CheckDepth,
    applied: AppliedFiles | None = None,
) -> Cluster | None:
    """Returns the cluster as it is now, or None if it does not exist.

    It asks EKS. A self-managed cluster comes from `applied`, by default the applied files.
    """
    if id.self_managed:
        applied = applied or stack.store.files.applied(id.account)
        live = declared_cluster(id, applied, stack.settings, known)
    else:
        eks = stack.eks(id.account, id.region)
        node_roles: Callable[[], dict[str, str]] = partial(eks.node_roles, id.name)
        with side_by_side() as threads:
            if known and known.usable and depth != "nothing":
                node_roles = threads.submit(node_roles).result
            live = eks.cluster(id)
    if live is None:
        return None
    same = known if known and known.created == live.created else None
    if same is not None:
        live = replace(
            live,
            tags=same.tags,
            auto_mode=same.auto_mode,
            retagged=same.retagged,
            accepted_tags=same.accepted_tags,
            admin_held=same.admin_held,
            removing_foreign_since=same.removing_foreign_since,
            unread=same.unread,
        ).after_retag(live.traits, datetime.now(UTC))
    if id.self_managed:
        return live
    groups = {name: role for name, role in same.node_roles.items() if name} if same else {}
    is_news = same is None or same.status != live.status
    unread = dict(live.unread)
    if live.usable and (depth != "nothing" or is_news):
        try:
            groups = node_roles()
            unread.pop(NODE_GROUPS, None)
        except AwsFailure as error:
            # The groups from the last look will do: revocations must not wait for this one.
            if is_news:
                raise
            unread.setdefault(NODE_GROUPS, str(error))
    return replace(live, node_roles=live.node_roles | groups, unread=unread)
