"""What teams do with `eksid grant`. Each starts where the function knows who has called."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from eksid_core.model.causes import Cause
from eksid_core.requests import actions
from eksid_core.requests.callers import NotAllowed
from eksid_core.requests.messages import AskMessage
from eksid_core.store.table import UnreadableItem
from tests.simulation.asked import TeamRequest, account_and_name, key_of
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
        answer = _requester(history, caller.identity).ask(message)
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


def repair(history):
    """Ends each request that the table has in an earlier version, and forgets those it lacks."""
    versions, kept = history.model.requests, []
    known = {each.id: each for each in versions.now}
    for account in history.fleets:
        for id, stored in _stored(history, account).items():
            if id in known and stored.expires == ending(known[id].request) and not stored.ended_by:
                kept.append(known[id])
            else:
                _requester(history, stored.caller).end(id)
    versions.add(tuple(kept))


def _stored(history, account):
    stored = history.stack.store.files.requests(account).read_all()
    return {each.id: each for each in stored.requests.values()}


def _requester(history, caller):
    cause = Cause("grant", caller.arn, uuid.uuid4().hex, datetime.now(UTC))
    return actions.Requester(history.stack, caller, cause)
