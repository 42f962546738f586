"""Walks from a request to its live resource, and stops at the first broken link."""

import json
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace

from eksid.api.explain.answers import Chain
from eksid.api.explain.resource import described, resource_link
from eksid.api.explain.selectors import selector_link, written_in
from eksid.api.explain.strays import stray_tags
from eksid_core.kinds import kind_named
from eksid_core.kinds.explanation import Case, Check, Link, broken, ok, refusal, wait_for
from eksid_core.model.asks import Access, Ask, Group, Irsa, PodIdentity
from eksid_core.model.policies import short_name
from eksid_core.model.reasons import Reason
from eksid_core.model.text import show_time
from eksid_core.planning.checks import expire
from eksid_core.planning.mappings import ResolvedMapping, invalid_tags
from eksid_core.planning.pauses import pause_of
from eksid_core.planning.revocations import withdrawn
from eksid_core.planning.trust.statements import ANNOTATION


def follow(case: Case) -> Chain:
    own = kind_named(case.desired.key.kind).links
    reasons = map(_unless_kept, (_request, _strays, _selector, _revocation, _expiry, _guardrail))
    means = (_hold, _cluster, *own.to_make, *own.before, _prerequisite, _conflict)
    return _walk(case, (*reasons, *means, resource_link, *own.after))


def follow_unasked(case: Case) -> Chain:
    """For a live resource that serves no grant. The case's grant only describes it."""
    own = kind_named(case.desired.key.kind).links
    return _walk(case, (_unasked, *own.before, *own.after))


def invalid_tags_link(request: ResolvedMapping) -> Link:
    fix = "Correct the role's tags. Until then they keep what they had, and gain nothing."
    return broken("request", replace(invalid_tags(request.errors), fix=fix), "invalid")


def _walk(case: Case, checks: Iterable[Check]) -> Chain:
    grant, links = case.grant, []
    chain = Chain((), grant.arn, grant.ask.kind, grant.ask.subject, grant.source)
    chain = replace(chain, cluster=case.world.cluster.id)
    if isinstance(grant.ask, Irsa):
        chain = replace(chain, annotation=(ANNOTATION, grant.arn))
    for link in filter(None, (check(case) for check in checks)):
        links.append(link)
        if link.verdict == "broken":
            return replace(chain, links=tuple(links), notes=_lingering(case))
    advice = tuple(kind_named(case.desired.key.kind).links.advice(case))
    made = case.live.created if case.live else None
    return replace(chain, links=tuple(links), notes=advice, made=made)


def _lingering(case: Case) -> tuple[str, ...]:
    if leaving := case.among(case.desired.leaving):
        why = f" {leaving.reason}" if not leaving.wanted else ""
        return (f"The stack has not revoked it yet.{why} {wait_for(leaving)}",)
    return ()


def _unless_kept(check: Check) -> Check:
    """A hold or a freeze keeps a grant whose reason has gone, so the chain goes on."""

    def lenient(case: Case) -> Link | None:
        link, decided = check(case), case.decided
        kept = decided and decided.wanted and (decided.hold or case.desired.paused)
        if link and link.verdict == "broken" and kept:
            return Link(link.name, "note", link.text)
        return link

    return lenient


def _unasked(case: Case) -> Link:
    assert case.live is not None
    text = f"{described(case, case.live)} Nothing in eksid is served by it."
    return Link("resource", "note", text, state="unmanaged")


def _request(case: Case) -> Link:
    request = case.request
    if request is None:
        text = f"Nothing asks for it any more; {case.grant.source} did."
        return broken(
            "request",
            Reason("not-asked", text, "If it is still needed, ask for it again."),
            "pending",
        )
    if request.errors:
        return invalid_tags_link(request)
    if case.grant.state == "blocked":
        return refusal("request", case.grant)
    through = f", through {case.grant.via}" if case.grant.via else ""
    why = f" {case.grant.reason}" if case.grant.reason.code == "temporary" else ""
    return ok("request", f"Asked for by {request.source}{through}.{why}")


def _strays(case: Case) -> Link | None:
    strays = " ".join(map(str, stray_tags(case.world.principals.get(case.grant.principal))))
    return Link("tags", "note", strays) if strays and case.grant.from_tags else None


def _selector(case: Case) -> Link | None:
    if case.request is None or case.request.selector is None:
        return None
    return selector_link(case.request, case.world.cluster)


def _revocation(case: Case) -> Link | None:
    taken_away = withdrawn(case.grant, case.world.applied.overrides, case.world.rules)
    return refusal("revocation", taken_away) if taken_away else None


def _expiry(case: Case) -> Link | None:
    grant = case.grant
    if grant.expires is None or case.request is None:
        return None
    if not grant.expired(case.world.now):
        return ok("expiry", f"It lasts until {show_time(grant.expires)}.")
    fix = f"Put a later time in {written_in(case.request, 'expires')}, or remove the request."
    return replace(refusal("expiry", expire(grant)), fix=fix)


def _guardrail(case: Case) -> Link | None:
    asked = case.asked
    if asked is None or case.request is None or not asked.from_tags:
        return None
    if asked.state != "denied":
        return ok("guardrail", f"Allowed by {asked.rule}.")
    link = refusal("guardrail", asked)
    if asked.reason.code == "node-role" or case.reading is None:
        return link  # no guardrail could allow it
    role = case.reading.identity.path_and_name
    guardrail = {
        "name": re.sub(r"[^a-z0-9]+", "-", role.rpartition("/")[2].lower()).strip("-") or "role",
        "roles": [role],
        "clusters": str(case.request.selector),
        **_allowance(asked.ask),
    }
    fix = f"An administrator can add this under guardrails, and apply it: {json.dumps(guardrail)}"
    return replace(link, fix=fix)


def _hold(case: Case) -> Link | None:
    held, recorded = case.decided, case.recorded
    if held is None or not held.hold:
        return None
    if recorded is None or recorded.hold != held.hold:
        fix = "Run `eksid sync`, so that the stack records the hold. Then ask again for its id."
    else:
        outcome = "let it be revoked" if held.wanted else "grant it"
        fix = f"To {outcome}, run `eksid approve {shlex.quote(held.hold)}`."
    return refusal("hold", held, fix)


def _cluster(case: Case) -> Link:
    cluster, pause = case.world.cluster, pause_of(case.world)
    if pause is None:
        return ok("cluster", f"The cluster is {cluster.status}.")
    state, reason = pause
    if case.decided and case.decided.wanted:
        return Link("cluster", "note", reason.text)
    fix = "" if reason.fix else f"eksid acts once it is ready. {wait_for(case.grant)}"
    return refusal("cluster", case.grant.marked(state, reason), fix)


def _prerequisite(case: Case) -> Link | None:
    """Whatever planning requires of a kind, and the kind's own links have not covered."""
    if case.desired.paused or case.only_checked:
        return None
    stopped = case.obstacle
    return refusal("prerequisite", stopped) if stopped else None


def _conflict(case: Case) -> Link | None:
    decided = None if case.only_checked else case.decided
    return refusal("conflict", decided) if decided and not decided.wanted else None


def _allowance(ask: Ask) -> dict[str, object]:
    """The fields of a guardrail that allows this and no more."""
    match ask:
        case PodIdentity(namespace=namespace):
            return {"namespaces": [namespace], "podIdentity": True}
        case Irsa(namespace=namespace):
            return {"namespaces": [namespace], "irsa": True}
        case Access(policy, None):
            return {"clusterAccess": [short_name(policy)]}
        case Access(policy, namespace):
            return {"namespaces": [namespace], "access": [short_name(policy)]}
        case Group(name):
            return {"groups": [name]}
    return {}
