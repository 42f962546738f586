"""Turns each change of an input into work for the clusters that it touches."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain

from eksid_core.controller.ingest import LAST_ROUTINE
from eksid_core.controller.reading import readable_files
from eksid_core.kinds import RULES
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.principals import Principal, is_collection, is_foreign
from eksid_core.model.requests import AccessRequest
from eksid_core.planning.self_managed import declared_ids
from eksid_core.planning.trust.statements import signed_by_eksid
from eksid_core.planning.work import (
    InputSnapshot,
    Work,
    changed_collections,
    changed_principals,
    work_for_files,
    work_for_node_role,
    work_for_principals,
    work_for_request,
    work_for_revocation,
)
from eksid_core.stack import Stack
from eksid_core.store.overrides import Override
from eksid_core.store.partitions import Approval
from eksid_core.store.queue import RefreshPrincipal, RouteApply
from eksid_core.store.table import UnreadableItem


class Router:
    """Notes work for a batch of changed principals and requests, then wakes each cluster once.

    Made after the batch was written, so a cluster that it misses will find the principals itself.
    """

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._applied = cache(stack.store.files.applied)
        self._clusters = cache(stack.store.known_clusters)
        self._work: list[tuple[ClusterId, Work]] = []
        self._to_search: dict[ClusterId, Cause] = {}

    def principal_changed(self, old: Principal | None, new: Principal | None, cause: Cause) -> None:
        """Collects work for the clusters that the principal's mappings reach, or used to."""
        principal = new or old
        if principal is None or new == old:
            return
        key, applied = principal.key, self._applied(principal.account)
        before, after = (
            InputSnapshot(RULES, applied, {key: old}),
            InputSnapshot(RULES, applied, {key: new}),
        )
        clusters, unreadable = self._clusters(principal.account)
        self._work += [(id, Work(cause, whole=True)) for id in unreadable]
        self._work += [
            (cluster.id, work)
            for cluster in clusters
            if (work := work_for_principals(cluster, [key], before, after, cause))
        ]
        if key in applied.node_policy_keys and new and new.identity != (old and old.identity):
            self._work += [
                (c.id, work) for c in clusters if (work := work_for_node_role(c, key, after, cause))
            ]
        # A held administrator asks for nothing any more, and its hold ends with it.
        if old and old.identity and not (new and new.has_id(old.identity.id)):
            self._work += [(c.id, Work(cause, whole=True)) for c in clusters if c.admin_held]
        # A caller's requests end with it.
        if old and old.identity != (new.identity if new else None):
            made = (request for request in applied.requests.in_force if request.caller.key == key)
            selectors = {request.selector for request in made}
            reached = (c for c in clusters if any(selector.matches(c) for selector in selectors))
            self._work += [(cluster.id, Work(cause, whole=True)) for cluster in reached]
        # An IRSA grant that is ending lasts for as long as someone else's statement admits it.
        if old and old.trust != (new.trust if new else "") and not signed_by_eksid(old.trust):
            trusted = (
                cluster
                for cluster in clusters
                if cluster.issuer and cluster.provider_arn in old.trust
            )
            self._work += [(cluster.id, Work(cause, whole=True)) for cluster in trusted]
        # It may hold an orphan, and the sweep's own search may have come before this news.
        if old is None and cause.kind == "deep-sweep" and signed_by_eksid(principal.trust):
            self._to_search |= {cluster.id: cause for cluster in clusters}

    def request_changed(self, request: AccessRequest) -> None:
        """Collects work for a request that was made, renewed or ended, even with no files."""
        stack, account = self._stack, request.role.account
        applied, _ = readable_files(stack, account)
        clusters, unreadable = self._clusters(account)
        self._work += [(id, Work(request.cause, whole=True)) for id in unreadable]
        self._work += [
            (cluster.id, work)
            for cluster in clusters
            if (work := work_for_request(cluster, request, RULES, applied))
        ]
        # A pass reads one that the table lacks, but not one that it has under an earlier id.
        ids = {principal.key: principal.id for principal in (request.caller, request.role)}
        stack.queue.send(
            RefreshPrincipal(account, key, request.cause, number=1)
            for key, known in stack.store.known_principals(account, ids).items()
            if not (request.ended_by or known.has_id(ids[key]))
        )

    def finish(self) -> None:
        """Notes the collected work, and wakes its clusters."""
        for id, cause in self._to_search.items():
            self._work.append((id, Work(cause, whole=True, depth="search")))
        # Cluster by cluster, so that a worker that is already there finds its notes all at once.
        self._stack.request(sorted(self._work, key=lambda each: each[0]))


def files_changed(stack: Stack, job: RouteApply) -> None:
    """Routes the change in the stack's own account, and queues the same for each of the others."""
    home, reached = stack.settings.account, stack.accounts()
    with suppress(UnreadableItem):
        sides = [file for side in _sides(stack, job) for file in side.values() if file]
        reached = [id for id in reached if any(file.applies_to(id, home) for file in sides)]
    stack.queue.send(replace(job, account=account) for account in reached if account != home)
    if home in reached:
        route(stack, job)


def _sides(stack: Stack, job: RouteApply) -> list[dict[str, MappingsFile | None]]:
    """Returns the changed files by name, first as they were and then as they are."""
    files = stack.store.files
    revisions = {
        name: (old.revision if old else None, new.revision if new else None)
        for name, (old, new) in files.applies([job.apply])[job.apply].changes().items()
    }
    models = files.models(filter(None, chain(*revisions.values())))
    return [
        {name: models.get(pair[side] or "") for name, pair in revisions.items()} for side in (0, 1)
    ]


def route(stack: Stack, job: RouteApply) -> None:
    """Notes work for the clusters of one account that a change of files touches."""
    files, account = stack.store.files, job.account
    current = files.current()
    try:
        sides = [{n: f for n, f in (current | side).items() if f} for side in _sides(stack, job)]
    except UnreadableItem:
        # The apply has replaced something unreadable, so anything may have changed.
        stack.request((id, Work(job.cause, whole=True)) for id in stack.store.cluster_ids(account))
        return
    was, now = (files.applied(account, side) for side in sides)
    if was == now:
        return
    changed = [key for key in changed_principals(was, now) if not is_foreign(key)]
    collections = changed_collections(was, now)
    reread = was.vocabulary != now.vocabulary
    known = stack.store.known_principals(account, None if collections or reread else changed)
    # One that has not been read is taken as absent, which is enough to say where it matters.
    principals = {key: known.get(key, Principal(account, key)) for key in changed}
    principals |= {
        k: principal for k, principal in known.items() if {*principal.member_of} & {*collections}
    }
    before, after = InputSnapshot(RULES, was, principals), InputSnapshot(RULES, now, principals)
    clusters, unreadable = stack.store.known_clusters(account)
    stack.request((id, Work(job.cause, whole=True)) for id in unreadable)
    stack.request(
        (cluster.id, work)
        for cluster in clusters
        if (work := work_for_files(cluster, before, after, job.cause))
    )
    stack.request(
        (id, Work(job.cause, whole=True, depth="list"))
        for id in sorted(declared_ids(was, stack.settings) | declared_ids(now, stack.settings))
        if was.self_managed.get(id.name) != now.self_managed.get(id.name)
    )
    # This pins or unpins even those whose mappings reach no cluster yet.
    stale = [key for key in changed if (key in was.mappings) != (key in now.mappings)]
    stale += [key for key in collections if (key in was.collections) != (key in now.collections)]
    stale += [
        key
        for key, principal in known.items()
        if reread and now.tag_sets(principal.tags, principal.tag_sets) != principal.tag_sets
    ]
    stack.queue.send(
        RefreshPrincipal(account, key, job.cause, number=LAST_ROUTINE) for key in stale
    )


def approved(stack: Stack, approval: Approval) -> None:
    """Notes a whole pass for each cluster that the approved hold covers."""
    stack.request((cluster, Work(approval.cause, whole=True)) for cluster in approval.clusters)


def overridden(stack: Stack, override: Override) -> None:
    """Notes work after a revocation or a temporary grant has begun or ended."""
    cause, grant = override.cause, override.grant
    accounts = [id for id in stack.accounts() if grant is None or id in grant.accounts]
    if override.revocation or (grant and grant.ended_by):
        ids = [id for account in accounts for id in stack.store.cluster_ids(account)]
        foreign = bool(override.revocation and override.revocation.foreign)
        work = work_for_revocation(cause, foreign=foreign)
        stack.request((id, piece) for id in ids for piece in work)
        return
    for account in accounts:
        clusters, unreadable = stack.store.known_clusters(account)
        ids = [c.id for c in clusters if grant is None or grant.mapping.selector.matches(c)]
        stack.request((id, Work(cause, whole=True)) for id in (*ids, *unreadable))
        if grant and is_collection(key := grant.mapping.principal.key(account)):
            stack.queue.send([RefreshPrincipal(account, key, cause, number=LAST_ROUTINE)])
