"""Ends requests for good, so that no later change gives access which nobody has asked for again.

A pass only denies, for as long as its inputs say so. The commands here store that as final.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from eksid_core.adapters.aws import AwsFailure, side_by_side
from eksid_core.controller.reading import read_cluster, world_of
from eksid_core.controller.sweep import clusters_of
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.mappings import AppliedFiles, MappingsFile
from eksid_core.model.principals import Principal
from eksid_core.model.requests import AccessRequest, Part, Requests, part_of
from eksid_core.model.revocations import Revocation
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.mappings import request_mapping
from eksid_core.planning.world import Unreadable, World
from eksid_core.stack import Stack
from eksid_core.store.table import Item, UnreadableItem

_Files = Mapping[str, MappingsFile]


class Loss(NamedTuple):
    """What a change of files takes from a request."""

    request: AccessRequest
    parts: dict[Part, Grant]  # each as it is now refused
    is_all: bool  # nothing is left


def standing(stack: Stack, account: str, requests: Iterable[AccessRequest]) -> Requests:
    """Returns the requests whose caller and role both still exist, and are not revoked."""
    found = Requests(tuple(requests))
    if not found.in_force:
        return found
    known = stack.store.known_principals(account, found.principals)
    revocations = stack.store.files.overrides.current().revocations
    return Requests(
        tuple(r for r in found.in_force if not (r.is_orphaned(known) or r.is_under(revocations)))
    )


def end(
    stack: Stack, request: AccessRequest, cause: Cause, detail: str = "Ended early."
) -> AccessRequest:
    """Ends a request before its time."""
    ended = replace(request, ended_by=cause)
    stack.store.files.requests(request.role.account).put(
        ended, ordered(stack, ended, cause, detail)
    )
    return ended


def end_revoked(stack: Stack, revocations: Sequence[Revocation], cause: Cause) -> None:
    """Ends the requests by or for revoked principals, before these revocations are lifted."""
    for account in stack.accounts() + stack.former_accounts():
        stored = stack.store.files.requests(account).current()
        for request in stored.in_force(datetime.now(UTC)).in_force:
            if request.is_under(revocations):
                end(stack, request, cause, "Ended, since its caller or its role was revoked.")


def cut_back(stack: Stack, apply: str) -> None:
    """Takes from each request what the latest apply, which has this id, has stopped allowing.

    A request that has nothing left is ended. It is safe to run this again.
    """
    files = stack.store.files
    with suppress(UnreadableItem):  # what a damaged file allows, or allowed, is not known
        made = files.applies([apply])[apply]
        changes = made.changes()
        replaced = {n: old.revision for n, (old, _) in changes.items() if old and old.revision}
        models = files.models(replaced.values())
        if any(model.guardrails for model in models.values()):
            before = {name: file for name, file in files.current().items() if name not in changes}
            before |= {name: models[revision] for name, revision in replaced.items()}
            cut = partial(_cut_back_in, stack, before, made.cause)
            list(stack.pool.map(cut, stack.accounts() + stack.former_accounts()))


def _cut_back_in(stack: Stack, before: _Files, cause: Cause, account: str) -> None:
    for request, lost, is_all in losses(stack, account, before):
        cut, what = replace(request, lost=(*request.lost, *sorted(lost))), "Cut back"
        if is_all:
            cut, what = replace(request, ended_by=cause), "Ended"
        history = ordered(stack, cut, cause, f"{what}. {lost[min(lost)].reason.text}")
        stack.store.files.requests(account).put(cut, history, only_over=request)


def losses(
    stack: Stack, account: str, before: _Files, after: _Files | None = None
) -> Iterator[Loss]:
    """Yields what each request loses from one set of files to another, by default today's."""
    files = stack.store.files
    if not (requests := files.requests(account).current().in_force(datetime.now(UTC))).in_force:
        return
    old, new = (replace(files.applied(account, s), requests=requests) for s in (before, after))
    if old.guardrails == new.guardrails:
        return
    clusters, unseen = _clusters_now(stack, new)
    were, are = ([world_of(stack, c, s, {}, Unreadable()) for c in clusters] for s in (old, new))
    for request in requests.in_force:
        had, has = _judged(request, were), _judged(request, are)
        if lost := {part: has[part] for part in had if had[part].wanted and not has[part].wanted}:
            yield Loss(request, lost, not (unseen or any(grant.wanted for grant in has.values())))


def _clusters_now(stack: Stack, applied: AppliedFiles) -> tuple[list[Cluster], list[ClusterId]]:
    """Returns the account's clusters, and those that neither EKS nor the table would show.

    EKS comes first, since a guardrail may be following a retag whose event is still on its way.
    """
    known = {cluster.id: cluster for cluster in stack.store.clusters(applied.account).values()}
    unseen: list[ClusterId] = []

    def read(id: ClusterId) -> Cluster | None:
        try:
            return read_cluster(stack, id, known.get(id), "nothing", applied)
        except AwsFailure:
            unseen.extend({id} - known.keys())
            return known.get(id)

    with side_by_side() as threads:  # not the stack's pool, in which this may run
        found = list(threads.map(read, clusters_of(stack, applied.account, [], applied)))
    return [cluster for cluster in found if cluster and not cluster.gone], unseen


def _judged(request: AccessRequest, worlds: Iterable[World]) -> dict[Part, Grant]:
    """Returns each part of the request as the planner's checks leave it."""
    role, mapping = request.role, request_mapping(request)
    principals = {role.key: Principal(role.account, role.key, role)}
    return {
        part_of(checked.grant.ask, world.cluster.id): checked.grant
        for world in worlds
        for checked in mapping.checked(replace(world, principals=principals))
    }


def ordered(stack: Stack, request: AccessRequest, cause: Cause, detail: str) -> list[Item]:
    """Returns the items of history to write together with a request."""
    line = HistoryEntry(
        datetime.now(UTC),
        "ordered",
        cause,
        request.role.account,
        principal=request.role.arn,
        kind="request",
        subject=request.subjects,
        source=request.source,
        detail=detail,
        requester=request.caller.arn,
    )
    return stack.store.history_items([line])
