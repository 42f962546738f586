"""Stores a revocation and sees it through, lists those in force, and lifts them."""

import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from eksid.api.connection import Connection
from eksid.api.errors import READ_ERRORS, Failed
from eksid.api.fleet import recorded_arns
from eksid.api.mappings.proposals import check_format
from eksid.api.operate.wait import TimedOut
from eksid.api.revoke.matches import Match, MatchedRequest, find, requests_under
from eksid.api.revoke.overrides import ordered
from eksid.api.revoke.remaining import ClusterOutcome, RemainingAccess, survey
from eksid_core.adapters.progress import busy
from eksid_core.adapters.retries import attempts
from eksid_core.controller.sweep import WHOLE_ACCOUNT
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import command
from eksid_core.model.names import check_path, near_names, refuse_ambiguous
from eksid_core.model.results import NotInJson
from eksid_core.model.revocations import REVOCATION, Revocation, parse_target
from eksid_core.model.text import Invalid
from eksid_core.planning.work import work_for_revocation
from eksid_core.requests.endings import end_revoked
from eksid_core.stack import Stack

_POLLS_FOR_A_FRESH_TRY = 12  # about 15 s, in which a cluster that was out of reach may answer


@dataclass(frozen=True)
class RevocationPlan:
    """A revocation that is not stored yet, with whom it would hit."""

    principal: str
    reason: str
    foreign: bool
    matches: list[Match]
    warnings: list[str]
    requests: list[MatchedRequest]
    revocation: NotInJson[Revocation]
    connection: NotInJson[Connection]
    unmatched: NotInJson[bool]  # everything was read, and nothing has the name and the path


@dataclass(frozen=True)
class Revoked:
    """What a revocation has removed, and what still works."""

    principal: str
    reason: str
    foreign: bool
    matches: list[Match]
    warnings: list[str]
    requests: list[MatchedRequest]
    clusters: list[ClusterOutcome]  # those with anything to report
    sessions: list[RemainingAccess]  # what still works everywhere
    failures: list[str]
    unmatched: NotInJson[bool]

    @property
    def needs_attention(self) -> bool:
        """Whether access is left that eksid does not end, or the name may be mistyped."""
        return self.unmatched or any(
            left.certain for each in self.clusters for left in each.still_works
        )


@dataclass(frozen=True)
class InForce:
    """A stored revocation."""

    principal: str
    reason: str
    foreign: bool
    by: str
    since: datetime | None


@dataclass(frozen=True)
class Revocations:
    """The revocations in force."""

    revocations: list[InForce]
    failures: list[str]


@dataclass(frozen=True)
class Reinstatement:
    """The revocations that `reinstate` lifts."""

    reinstated: list[InForce]
    requests: list[MatchedRequest]  # they end, since stolen credentials may have made them
    lifting: NotInJson[list[Revocation]]
    connection: NotInJson[Connection]


def plan(connection: Connection, revocation: Revocation, written: str = "") -> RevocationPlan:
    """Finds whom the revocation would hit, and stores nothing. It warns of a wrong path."""
    check_format(connection)
    with busy("Looking for matches"):
        found = find(connection.stack, revocation)
    warnings = [*found.warnings, *(f"There may be more matches. {each}" for each in found.unread)]
    if unmatched := not (found.matches or found.unread):
        warnings.append(
            f"eksid finds nothing named {revocation.written}, so check the name. The revocation "
            "would cover whatever gets that name later."
        )
    try:
        check_path(written, (match.principal for match in found.matches))
    except Invalid as error:
        unmatched = not found.unread
        warnings.append(f"A revocation follows the name, whatever the path. {error}")
    asked = revocation.written, revocation.reason, revocation.foreign, found.matches
    return RevocationPlan(*asked, warnings, found.requests, revocation, connection, unmatched)


def revoke(connection: Connection, planned: RevocationPlan, timeout: float) -> Revoked:
    """Stores the revocation, waits for the stack, and reports what is left."""
    stack = connection.stack
    revocation = _store(connection, planned.revocation)
    try:
        unfinished = _see_through(stack, revocation, timeout)
        arns = [match.principal for match in planned.matches]
        clusters, sessions, failures = survey(stack, revocation, arns, unfinished)
    except READ_ERRORS as error:
        raise Failed(
            "The revocation is stored, and the stack acts on it. To see what is left, run this "
            f"command again. It could not follow the stack's work: {error}"
        ) from error
    asked = planned.principal, planned.reason, revocation.foreign, planned.matches
    found = clusters, sessions, failures
    return Revoked(*asked, planned.warnings, planned.requests, *found, planned.unmatched)


def _store(connection: Connection, revocation: Revocation) -> Revocation:
    stack, written = connection.stack, revocation.written
    cause = connection.cause(f"revoke {written}", uuid.uuid4().hex, "revoke")
    revocation = replace(revocation, cause=cause)
    with suppress(*READ_ERRORS):  # revoking again must not take --foreign back
        earlier = stack.store.files.overrides.current().revocations
        if any(each.foreign and each.target == revocation.target for each in earlier):
            revocation = replace(revocation, foreign=True)
    detail = f"Revoked{' with --foreign' if revocation.foreign else ''}: {revocation.reason}"
    history = ordered(stack, revocation.cause, "revocation", written, detail)
    stack.store.files.overrides.revoke(revocation, history)
    return revocation


def _see_through(stack: Stack, revocation: Revocation, timeout: float) -> dict[ClusterId, str]:
    """Returns the clusters whose work is not done, each with why.

    A note is done under the cluster's lease, so after every pass that began before the revocation.
    A cluster that is not listed here yet will read the revocation in its first pass.
    """
    ids = [id for account in stack.accounts() for id in stack.store.cluster_ids(account)]
    work = work_for_revocation(revocation.cause, foreign=revocation.foreign)
    stack.request((id, each) for id in ids for each in work)
    stuck: dict[ClusterId, str] = {}
    polls = attempts(TimedOut(), seconds=timeout, first_pause=0.25, longest_pause=2)
    with suppress(TimedOut), busy("Revoking"):
        for number, _ in enumerate(polls):
            working = stack.pool.map(partial(_has_work, stack, revocation), ids)
            ids = [id for id, has_work in zip(ids, working, strict=True) if has_work]
            stuck = _out_of_reach(stack, ids) if number >= _POLLS_FOR_A_FRESH_TRY else {}
            if len(stuck) == len(ids):
                break
    return {id: stuck.get(id, f"The stack did not finish in {timeout:g} s.") for id in ids}


def _has_work(stack: Stack, revocation: Revocation, id: ClusterId) -> bool:
    if not revocation.foreign:
        return bool(stack.store.revoking(id))
    # The search may leave a backlog, and what it finds is removed by another whole pass.
    return any(
        note.revoking or (not note.backlog if note.whole else note.cause == revocation.cause)
        for note in stack.store.work(id).values()
    )


def _out_of_reach(stack: Stack, ids: list[ClusterId]) -> dict[ClusterId, str]:
    """The clusters that the stack says it cannot read, with why. Waiting would not help them."""
    found: dict[ClusterId, str] = {}
    for account in {id.account for id in ids}:
        report = stack.store.account_reports(account).get(WHOLE_ACCOUNT)
        shut = report.failure if report and report.unreachable else ""
        unread = {each.id: each.read_failure for each in stack.store.clusters(account).values()}
        found |= {
            id: why for id in ids if id.account == account and (why := shut or unread.get(id))
        }
    return found


def in_force(stack: Stack) -> Revocations:
    """Returns the stored revocations."""
    with stack.store.table.watching() as unreadable:
        stored = stack.store.files.overrides.current().revocations
    failures = [item.gap for item in unreadable if item.sk.startswith(REVOCATION)]
    return Revocations([_shown(each) for each in stored], failures)


def _shown(revocation: Revocation) -> InForce:
    cause = revocation.cause
    return InForce(
        revocation.written, revocation.reason, revocation.foreign, cause.caller, cause.time
    )


def plan_reinstatement(connection: Connection, written: str) -> Reinstatement:
    """Finds the revocation of exactly this target, or else the one narrower that it includes."""
    stack, target = connection.stack, parse_target(written)
    every = stack.store.files.overrides.current().revocations
    exact = [each for each in every if each.target == target.target]
    lifting = exact or [each for each in every if target.includes(each)]
    for wider in every:
        if wider.includes(target) and wider not in lifting:
            raise Invalid(
                f"{target.written} comes under the revocation of {wider.written}. Revoke by ARN "
                f"whoever must stay out, then run `{command('reinstate', wider.written)}`."
            )
    if not lifting:
        near = near_names(target.name, (each.name for each in every))
        raise Invalid(f"{target.written} is not revoked.{near} See `{command('revoke --list')}`.")
    refuse_ambiguous(target.written, (each.written for each in lifting))
    check_path(written, recorded_arns(stack, written))
    requests = [each for id in stack.accounts() for each in requests_under(stack, lifting, id)]
    return Reinstatement([_shown(each) for each in lifting], requests, lifting, connection)


def reinstate(connection: Connection, planned: Reinstatement) -> Reinstatement:
    """Lifts the planned revocations. It first ends the requests that they have stopped."""
    stack = connection.stack
    for each in planned.lifting:
        cause = connection.cause(f"reinstate {each.written}", uuid.uuid4().hex)
        end_revoked(stack, [each], cause)
        history = ordered(stack, cause, "reinstatement", each.written, "No longer revoked.")
        stack.store.files.overrides.reinstate(each, cause, history)
    return planned
