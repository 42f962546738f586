"""Ends requests for good, so that no later change gives access which nobody has asked for again.

A pass only denies, for as long as its inputs say so. The commands here store that as final.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from eksid_core.controller.reading import world_of
from eksid_core.model.causes import Cause
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.principals import Principal
from eksid_core.model.requests import AccessRequest, Part, Requests, part_of
from eksid_core.model.revocations import Revocation
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.mappings import request_mapping
from eksid_core.planning.world import Unreadable, World
from eksid_core.stack import Stack
from eksid_core.store.table import Item, UnreadableItem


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


def _cut_back_in(
    stack: Stack, before: Mapping[str, MappingsFile], cause: Cause, account: str
) -> None:
    files, store = stack.store.files, stack.store.files.requests(account)
    if not (requests := store.current().in_force(datetime.now(UTC))).in_force:
        return
    clusters = [cluster for cluster in stack.store.clusters(account).values() if not cluster.gone]
    sides = [replace(files.applied(account, side), requests=requests) for side in (before, None)]
    were, are = ([world_of(stack, c, side, {}, Unreadable()) for c in clusters] for side in sides)
    for request in requests.in_force:
        had, has = _judged(request, were), _judged(request, are)
        lost = sorted(part for part in had if had[part].wanted and not has[part].wanted)
        if not lost:
            continue
        cut, what = replace(request, lost=(*request.lost, *lost)), "Cut back"
        if not any(grant.wanted for grant in has.values()):
            cut, what = replace(request, ended_by=cause), "Ended"
        history = ordered(stack, cut, cause, f"{what}. {has[lost[0]].reason.text}")
        store.put(cut, history, only_over=request)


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
