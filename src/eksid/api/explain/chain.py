"""Lists a grant's links, from its mapping to its live resource, up to the first broken one."""

import itertools
import json
import math
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta

from eksid.api.access.origins import descriptions
from eksid.api.explain.answers import Chain
from eksid.api.explain.resource import described, resource_link
from eksid.api.explain.selectors import selector_link, written_in
from eksid.api.explain.strays import stray_tags
from eksid_core.kinds import kind_named
from eksid_core.kinds.explanation import Case, Link, broken, ok, refusal, wait_for
from eksid_core.kinds.outsiders import Outsiders, outsider_of
from eksid_core.model.arns import Arn
from eksid_core.model.asks import Access, Ask, Group, Irsa, PodIdentity
from eksid_core.model.commands import for_this_stack
from eksid_core.model.policies import short_name
from eksid_core.model.reasons import Reason
from eksid_core.model.text import show_duration, show_time
from eksid_core.planning.checks import CheckedGrant
from eksid_core.planning.digests import fingerprint
from eksid_core.planning.grants import Grant
from eksid_core.planning.mappings import ResolvedMapping, invalid_tags
from eksid_core.planning.near_guardrails import is_passable, near_guardrail_fix, paths_allowing
from eksid_core.planning.world import World


def follow(case: Case) -> Chain:
    """Returns the chain of a grant that is asked for, or was."""
    return _chain(case, _links(case))


def follow_unasked(case: Case) -> Chain:
    """Returns the chain of a live resource that serves no grant. `case.grant` only describes it."""
    assert case.live is not None
    own = kind_named(case.desired.key.kind).links
    text = f"{described(case, case.live)} Nothing in eksid is served by it."
    first = Link("resource", "note", text, state="unmanaged")
    if reason := case.desired.record.foreign_reason(case.live):
        first = broken("resource", reason, "unmanaged")
    links = (link(case) for link in (*own.before, _outsider, *own.after))
    return _chain(case, itertools.chain([first], links))


def invalid_tags_link(mapping: ResolvedMapping) -> Link:
    """Returns the broken link of a tag set that has errors."""
    fix = "Correct the role's tags. Until then they keep what they had, and gain nothing."
    return broken("request", replace(invalid_tags(mapping.errors), fix=fix), "invalid")


def _chain(case: Case, found: Iterable[Link | None]) -> Chain:
    """Takes links until one is broken, so that nothing is read for those after it."""
    grant, own = case.grant, kind_named(case.desired.key.kind).links
    chain = Chain((), grant.arn, grant.ask.kind, grant.ask.subject, grant.source)
    chain = replace(chain, cluster=case.world.cluster.id, annotation=own.annotation(grant))
    for link in filter(None, found):
        chain = replace(chain, links=(*chain.links, link))
        if link.verdict == "broken":
            return replace(chain, notes=_not_revoked_yet(case))
    if case.needs_no_resource and case.obstacle and not chain.state:
        link = ok("resource", case.obstacle.reason.text, case.obstacle.state)
        chain = replace(chain, links=(*chain.links, link))
    made = case.live.created if case.live else None
    return replace(chain, notes=tuple(own.advice(case)), made=made)


def _links(case: Case) -> Iterator[Link | None]:
    own, decided, paused = (
        kind_named(case.desired.key.kind).links,
        case.decided,
        case.desired.paused,
    )
    # A hold or a freeze keeps a grant whose reason has gone, so the chain goes on.
    kept = decided and decided.wanted and (decided.hold or paused)
    for link in _mapping_links(case):
        yield Link(link.name, "note", link.text) if kept and link.verdict == "broken" else link
    yield from (link(case) for link in (_hold, _cluster, *own.to_make, *own.before))
    if not paused:
        yield case.obstacle_link("prerequisite")
    if not case.needs_no_resource:
        yield (
            refusal("conflict", decided) if decided and not decided.wanted else resource_link(case)
        )
    yield from (link(case) for link in (_outsider, *own.after))


def _outsider(case: Case) -> Link | None:
    """Returns the link for a target role, or a principal of another account, if it is in doubt."""
    if outsider_of(case.grant) is None:
        return None
    made = case.live.created if case.live else None
    fault, doubt = Outsiders(case.facts.stack).judge(case.grant, case.world.cluster, made)
    name = "target" if isinstance(case.grant.ask, PodIdentity) else "principal"
    if fault:
        return broken(name, fault, "blocked" if case.mapping else "")
    gap = doubt.text if doubt.code == "not-checked" else ""
    return Link(name, "unknown", doubt.text, gap=gap) if doubt else None


def _mapping_links(case: Case) -> Iterator[Link]:
    """Yields what asks for the grant, and then the results of the planner's checks."""
    grant, mapping = case.grant, case.mapping
    yield _request(case)
    if grant.from_tags and (strays := [*stray_tags(case.world.principals.get(grant.principal))]):
        yield Link("tags", "note", " ".join(map(str, strays)))
    if mapping and mapping.selector:
        yield selector_link(mapping, case.world, case.facts.stack)
    if mapping and (checked := case.checked):
        rule = checked.grant.rule
        says = {
            "expiry": grant.expires and f"It lasts until {show_time(grant.expires)}.",
            "guardrail": rule and f"Allowed by {rule}.{_description(case, rule)}",
        }
        yield from (ok(name, text) for name in checked.passed if (text := says.get(name)))
        if checked.failed:
            link = refusal(checked.failed, checked.grant)
            yield replace(link, fix=_exact_fix(checked, mapping, case.world) or link.fix)


def _request(case: Case) -> Link:
    grant = case.grant
    if case.mapping is None:
        text = f"Nothing asks for it any more; {grant.source} did."
        if grant.requester:
            text = f"{grant.source}, by {grant.requester}, is over."
        fix = "If it is still needed, ask for it again."
        return broken("request", Reason("not-asked", text, fix), "pending")
    if case.mapping.errors:
        return invalid_tags_link(case.mapping)
    if grant.state == "blocked":
        return refusal("request", grant)
    through = f", through {grant.via}" if grant.via else ""
    why = f" {grant.reason}" if grant.reason.code in ("temporary", "requested") else ""
    why += _description(case, grant.source)
    return ok("request", f"Asked for by {grant.source}{through}.{why}")


def _description(case: Case, source_or_rule: str) -> str:
    text = descriptions(case.world.applied.files).get(source_or_rule)
    return f" {text}" if text else ""


def _exact_fix(checked: CheckedGrant, mapping: ResolvedMapping, world: World) -> str:
    """Returns the field to change or the guardrail to add, if either would pass the check."""
    if checked.failed == "expiry":
        return f"Put a later time in {written_in(mapping, 'expires')}, or remove the request."
    grant = checked.grant
    if checked.failed != "guardrail" or grant.reason.code in ("node-role", "ask-again"):
        return ""
    if grant.from_request:
        return f"Ask for what a guardrail allows. {_new_guardrail(grant, mapping, world)}"
    steps = near_guardrail_fix(grant, world) or _new_guardrail(grant, mapping, world)
    # A new path is offered only if it is passable.
    if is_passable(grant, grant.arn, world) or paths_allowing(grant, world):
        return steps
    return f"First add {grant.arn} to the stack's PassableRoles. {steps}"


def _new_guardrail(grant: Grant, mapping: ResolvedMapping, world: World) -> str:
    role, account = Arn.parse(grant.arn).path_and_name, world.applied.account
    if re.search(r"\*|\{\w*\}", role):
        return "A guardrail would read this path as a pattern. Create the role under a plain one."
    # Each ask gets a name of its own, since a file refuses two guardrails of one name.
    stem = re.sub(r"[^a-z0-9]+", "-", role.rpartition("/")[2].lower()).strip("-")[:40] or "role"
    allows = {"roles": [role], "clusters": str(mapping.selector), **_allowance(grant.ask)}
    if request := world.applied.requests.by_source.get(grant.source):
        hours = timedelta(hours=math.ceil((request.expires - request.asked) / timedelta(hours=1)))
        caller = Arn.parse(grant.requester).resource
        allows |= {"requesters": [caller], "maxDuration": show_duration(hours)}
    guardrail = json.dumps({"name": f"{stem}-{fingerprint(allows)[:4]}", **allows})
    where = "" if account == world.settings.account else f" in a file whose accounts has {account}"
    return f"An administrator can add this under guardrails{where}, and apply it: {guardrail}"


def _allowance(ask: Ask) -> dict[str, object]:
    """Returns the fields of a guardrail that allows this and no more."""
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
    if case.desired.pause is None:
        return ok("cluster", f"The cluster is {case.world.cluster.status}.")
    state, reason = case.desired.pause
    if case.decided and case.decided.wanted:
        return Link("cluster", "note", reason.text)
    fix = "" if reason.fix else f"eksid acts once it is ready. {wait_for(case.grant)}"
    return refusal("cluster", case.grant.marked(state, reason), fix)


def _not_revoked_yet(case: Case) -> tuple[str, ...]:
    if leaving := case.among(case.desired.leaving):
        why = f" {leaving.reason}" if not leaving.wanted else ""
        return (f"The stack has not revoked it yet.{why} {for_this_stack(wait_for(leaving))}",)
    return ()
