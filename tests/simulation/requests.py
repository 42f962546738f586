"""What teams do with `eksid grant`. Each starts where the function knows who has called."""

import uuid
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from eksid_core.model.causes import Cause
from eksid_core.model.text import Invalid
from eksid_core.requests import actions
from eksid_core.requests.callers import NotAllowed
from eksid_core.requests.messages import AskMessage
from eksid_core.store.table import UnreadableItem
from tests.simulation.asked import (
    TeamRequest,
    account_and_name,
    allowed_of,
    covering,
    facts_of,
    is_revoked,
    key_of,
)
from tests.simulation.inputs import CALLER, ending, subjects
from tests.simulation.users import from_today


def ask(history, key, request, *, judged=True):
    """Makes or renews a request for the role. It ends at a midnight.

    Unless it is `judged`, it is stored whatever it asks, as a compromised function could do.
    """
    model, (account, role) = history.model, account_and_name(key)
    caller = None if model.has_left(account) else history.stack.iam(account).read(f"role/{CALLER}")
    if caller is None:
        return
    request = from_today(history, request)
    kinds = ("access", "pod-identity", "irsa", "groups")
    asks = {kind.replace("-", "_"): subjects(request, kind) for kind in kinds}
    message = AskMessage(
        nonce=uuid.uuid4().hex,
        role=role,
        clusters=request.clusters,
        duration="until midnight",
        reason="PR 1",
        **asks,
    )
    length = ending(request) - datetime.now(UTC).replace(microsecond=0)
    # It refuses if it finds no cluster, no role or no files, or the caller is revoked.
    with pytest.MonkeyPatch.context() as patches, suppress(NotAllowed, UnreadableItem):
        patches.setattr(actions, "duration", lambda _: length)
        if not judged:
            patches.setattr(actions, "grants_for", lambda *_: [])
        try:
            answer = _requester(history, caller.identity).ask(message)
        except Invalid as error:
            if "is not an access policy" in str(error):  # its file has been deleted
                return
            raise
        history.faults.seen[f"requests: {answer.outcome}"] += 1
        if answer.outcome == "done":
            _note(history, key, answer.requests[0].id, request)


def _note(history, key, id, request):
    """A stale read of IAM may have given the function an earlier role of either name."""
    model, account = history.model, account_and_name(key)[0]
    stored = _stored(history, account)[id]
    caller, role = (
        next(each for each in model.principals[key].all if each and each.id == identity.id)
        for key, identity in ((key_of(account, CALLER), stored.caller), (key, stored.role))
    )
    others = (each for each in model.requests.now if each.id != id)
    model.requests.add((*others, TeamRequest(id, caller, role, request, model.day)))


def end(history, made):
    if stored := _stored(history, made.role.account).get(made.id):
        _requester(history, stored.caller).end(made.id)
        versions = history.model.requests
        versions.add(tuple(each for each in versions.now if each.id != made.id))


def after_an_apply(history, before):
    """Checks what an apply has taken from the requests for good, and tells the model.

    eksid judges by the clusters as it knows them, which may be any of their recent versions.
    Without the files from `before`, it checks nothing.
    """
    model, kept = history.model, []
    is_exact = before is not None and not (history.damaged or model.table_was_lost)
    for made in model.requests.now:
        stored = _stored(history, made.role.account).get(made.id)
        is_ended = stored and stored.ended_by
        lost = _lost(stored) if stored else made.lost
        kept += [] if is_ended else [replace(made, lost=lost | made.lost)]
        if not (stored and is_exact) or is_revoked(made, model.orders.now.revocations):
            continue
        sure, possible, left = _taken(model, made, before)
        assert is_ended or sure <= lost, f"A request could be revived: {made}"
        needless = left or not possible if is_ended else lost - made.lost - possible
        assert not needless, f"A request lost what is still allowed: {made}"
        history.faults.seen["requests cut back"] += bool(is_ended or lost - made.lost)
    if tuple(kept) != model.requests.now:
        model.requests.add(tuple(kept))


def _taken(model, made, before):
    """The parts that the apply has surely taken, may have taken, and has surely left."""

    def parts(cluster, files):
        if not cluster or cluster.account != made.role.account:
            return set()
        asks = allowed_of(made, cluster, covering(files, cluster), model.day)
        return {(cluster.name, ask) for ask in asks if facts_of(ask, cluster, made.role.name)}

    sure, possible, left = set(), set(), set()
    for versions in model.clusters.values():
        has = [parts(each, model.files.now) for each in versions.recent]
        taken = [parts(each, before) - now for each, now in zip(versions.recent, has, strict=True)]
        sure |= set.intersection(*taken)
        possible |= set.union(*taken)
        left |= set.intersection(*has)
    return sure, possible, left


def _lost(stored):
    def written(kind, subject):
        return f"{'groups' if kind == 'group' else kind} {subject}"

    return frozenset((id.rpartition("/")[2], written(*ask)) for id, *ask in stored.lost)


def end_revoked(history, revocations):
    """Tells the model that lifting these revocations ends the requests under them."""
    versions = history.model.requests
    versions.add(tuple(each for each in versions.now if not is_revoked(each, revocations)))


def repair(history):
    """Ends each request that the table has in an earlier version, and forgets those it lacks."""
    versions, kept = history.model.requests, []
    known = {each.id: each for each in versions.now}
    for account in history.fleets:
        for id, stored in _stored(history, account).items():
            if id in known and stored.expires == ending(known[id].request) and not stored.ended_by:
                kept.append(replace(known[id], lost=_lost(stored)))
            else:
                _requester(history, stored.caller).end(id)
    versions.add(tuple(kept))


def _stored(history, account):
    stored = history.stack.store.files.requests(account).read_all()
    return {each.id: each for each in stored.requests.values()}


def _requester(history, caller):
    cause = Cause("grant", caller.arn, uuid.uuid4().hex, datetime.now(UTC))
    return actions.Requester(history.stack, caller, cause)
