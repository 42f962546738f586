"""What administrators do with the CLI. Each stores what the command would, without its plan."""

import json
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from eksid.api import Failed, Installation
from eksid.api.mappings import proposals
from eksid.api.mappings.reader import read_mappings
from eksid.api.revoke import revocations, temporary
from eksid_core.model.revocations import parse_target
from eksid_core.model.text import Invalid
from eksid_core.store.files import HEAD, Content
from eksid_core.store.table import UnreadableItem
from tests.simulation import requests
from tests.simulation.asked import Cluster, Temporary
from tests.simulation.inputs import ROLES, USER, as_document, ending, subjects
from tests.simulation.users import from_today
from tests.support.fleet import arn

# ---- Files ----


def apply(history, **files):
    """Applies the files in one step. None deletes one."""
    today = {name: file and _from_today(history, file) for name, file in files.items()}
    apply_unchanged(history, today)


def _from_today(history, file):
    return replace(file, mappings=tuple((w, from_today(history, r)) for w, r in file.mappings))


def apply_unchanged(history, files):
    repair_files(history)
    before = dict(history.model.files.now)
    if changes := {name: file for name, file in files.items() if file != before.get(name)}:
        contents = {name: file and _content(history, name, file) for name, file in changes.items()}
        catalog = history.stack.store.files.catalog()
        _store(history, proposals.propose(history.stack, "apply", contents, catalog), changes)


def roll_back(history, how_far):
    repair_files(history)
    if history.applies:
        id, replaced = history.applies[-1 - how_far % len(history.applies)]
        before = dict(history.model.files.now)
        if changes := {name: file for name, file in replaced.items() if file != before.get(name)}:
            _store(history, proposals.to_roll_back(history.stack, id), changes)


def repair_files(history):
    """Applies today's files again, if the table has lost any, or has older ones."""
    if not history.files_lost:
        return
    history.reconnect()
    history.files_lost = False
    history.applies.clear()
    stack, catalog = history.stack, history.stack.store.files.catalog()
    contents = {name: _content(history, name, file) for name, file in history.model.files.now}
    if HEAD in catalog.unreadable:
        proposal = proposals.to_apply(stack, contents, "", prune=False, move=False, repair=True)
    else:
        contents = dict.fromkeys(catalog.pointers) | contents
        proposal = proposals.propose(stack, "apply", contents, catalog)
    proposals.store(history.connection, proposal)


def _content(history, name, file):
    text = json.dumps(as_document(name, file, custom="custom policies" in history.areas))
    return Content(read_mappings(text.encode(), name), text)


def _store(history, proposal, changes):
    model, before = history.model, dict(history.model.files.now)
    # The apply starts with this too. It can find a cluster that eksid did not know last time.
    proposals.finish_last_apply(history.stack, proposal.catalog)
    requests.after_an_apply(history, None)
    after = {name: file for name, file in (before | changes).items() if file}
    model.files.add(tuple(sorted(after.items())))
    if "self-managed" in history.areas:
        lab = next((file.lab for file in after.values() if file.lab), None)
        issuer = f"{history.sandbox.outputs['IssuerUrl']}/lab"
        model.clusters["lab"].add(lab and Cluster("lab", issuer, lab[0], key=lab[1]))
    if len(changes) > 1:
        with history.faults.working_meanwhile():
            cause = proposals.store(history.connection, proposal)
    else:
        cause = proposals.store(history.connection, proposal)
    requests.after_an_apply(history, tuple(before.items()))
    history.applies.append((cause.event_id, {name: before.get(name) for name in changes}))


# ---- Revocations ----


def revoke(history, revocation, *, waiting=False):
    """With `waiting`, it runs the whole command, and checks it if it reports success."""
    orders = history.model.orders
    same = [each for each in orders.now.revocations if _written(each) == _written(revocation)]
    in_force = replace(revocation, foreign=any(each.foreign for each in (revocation, *same)))
    others = [each for each in orders.now.revocations if each not in same]
    orders.add(replace(orders.now, revocations=(*others, in_force)))
    asked = replace(parse_target(_written(revocation)), reason="Leaked", foreign=in_force.foreign)
    if not waiting:
        revocations._store(history.connection, asked)
        history.judge.revoked_at.setdefault(in_force, time.time())
        return
    plan = revocations.RevocationPlan(
        "", "", asked.foreign, [], [], [], asked, history.connection, False
    )
    report = revocations.revoke(history.connection, plan, timeout=60)
    history.judge.revoked_at.setdefault(in_force, time.time())
    if not (report.failures or report.needs_attention):
        history.faults.seen["revocations seen through"] += 1
        history.judge.check_revocations(in_force)


def reinstate(history, revocation):
    orders = history.model.orders
    with suppress(Invalid):  # a wider revocation covers it
        plan = revocations.plan_reinstatement(history.connection, _written(revocation))
        others = tuple(each for each in orders.now.revocations if each != revocation)
        requests.end_revoked(history, [revocation])
        orders.add(replace(orders.now, revocations=others))
        history.judge.revoked_at.pop(revocation, None)
        revocations.reinstate(history.connection, plan)


def _written(revocation):
    if revocation.account:
        return arn(revocation.name, account=revocation.account)
    return revocation.name


# ---- Temporary grants ----


def grant(history, who, request):
    """It ends at a midnight, as everything in the model does."""
    request = from_today(history, request)
    whom = {"role" if who in ROLES else "user" if who == USER else "permission-set": who}
    kinds = ("access", "pod-identity", "irsa", "groups")
    asks = {kind.replace("-", "_"): subjects(request, kind) for kind in kinds}
    asked = temporary.read_request(
        whom, clusters=request.clusters, **asks, length="1h", reason="Fix"
    )
    # It refuses if it finds no cluster, no principal or no files, or the principal is revoked.
    with suppress(Invalid, UnreadableItem):
        plan = temporary.plan(history.connection, asked)
        length = ending(request) - datetime.now(UTC).replace(microsecond=0)
        plan = replace(plan, request=replace(asked, length=length))
        made = temporary.grant(history.connection, plan)
        orders, given = history.model.orders, Temporary(made.id, who, request, made.accounts)
        orders.add(replace(orders.now, grants=(*orders.now.grants, given)))
        history.faults.seen["temporary grants"] += 1


def end_grant(history, given):
    if f"grant/{given.id}" in dict(history.stack.store.files.overrides.current().unreadable):
        with pytest.raises(Failed, match="is damaged"):
            temporary.end(history.connection, given.id)
        return
    orders = history.model.orders
    others = tuple(each for each in orders.now.grants if each != given)
    orders.add(replace(orders.now, grants=others))
    if given.request.last_day >= history.model.day:
        temporary.end(history.connection, given.id)


def repair_orders(history):
    """Makes the table's revocations today's again, and ends the grants that were ended."""
    orders, connection = history.model.orders, history.connection
    stored = history.stack.store.files.overrides.current()
    lifted = revocations.Reinstatement([], [], stored.revocations, connection)
    revocations.reinstate(connection, lifted)
    for each in orders.now.revocations:
        revoke(history, each)
    for id in sorted({g.id for g in stored.grants} - {g.id for g in orders.now.grants}):
        temporary.end(connection, id)
    kept = tuple(each for each in orders.now.grants if each.id in {g.id for g in stored.grants})
    orders.add(replace(orders.now, grants=kept))


# ---- Letting go ----


def release(history, cluster, role):
    """Releases the role's entry and associations on the cluster, once eksid has caught up."""
    history.recover()
    if not (history.is_ready(cluster) and history.model.principals[role].now):
        return
    history.tell(f"  release {role} on {cluster}")
    installation, before = Installation(), history.judge.fleet()[0]
    report = installation.release(installation.plan_release(cluster=cluster, principal=role))
    assert not report.failures, report.failures
    for resource, found in history.judge.fleet()[0].items():
        if before[resource].tagged and not found.tagged:
            history.faults.seen["released resources"] += 1
            history.judge.ours.discard(found.id)
            history.model.disturbed(resource)
