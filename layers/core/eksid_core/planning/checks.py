"""The named checks that a mapping's grant must pass on a cluster.

A pass acts on their result, and `eksid explain` prints it. What a kind of resource needs besides
is its `Rules.obstacle`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from eksid_core.model.asks import Access, Group
from eksid_core.model.clusters import Cluster
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import part_of
from eksid_core.model.selectors import Selector
from eksid_core.model.text import show_time
from eksid_core.planning.grants import Grant
from eksid_core.planning.near_guardrails import near_guardrail_fix, team_refusal
from eksid_core.planning.revocations import GRANT_ENDED, unless_withdrawn
from eksid_core.planning.world import World

ASK_AGAIN = Reason(
    "ask-again",
    "A guardrail allows this again, but an earlier apply took it from the request.",
    "Run the same `eksid grant` again.",
)


@dataclass(frozen=True)
class CheckedGrant:
    """A grant as the checks left it, with the names of those that ran."""

    grant: Grant
    passed: tuple[str, ...]
    failed: str = ""


def run_checks(grant: Grant, world: World) -> CheckedGrant:
    """Runs the checks in order, until one refuses the grant."""
    passed: tuple[str, ...] = ()
    for name, check in _CHECKS.items():
        before, grant = grant, check(grant, world)
        if grant is not before and not grant.wanted:
            return CheckedGrant(grant, passed, failed=name)
        passed += (name,)
    return CheckedGrant(grant, passed)


def expire(grant: Grant) -> Grant:
    """Returns the grant, refused because its time has passed."""
    assert grant.expires is not None
    text = f"Expired at {show_time(grant.expires)}."
    reason = Reason("expired", text, "Remove the request, or give it a later time.")
    return replace(grant.refused("invalid", reason), hold="")


def basis_of(selector: Selector, cluster: Cluster) -> dict[str, str | None]:
    """Returns the cluster's traits on which its match depends, with None for those it lacks."""
    return {key: cluster.traits.get(key) for key in sorted(selector.trait_keys)}


def _unless_expired(grant: Grant, world: World) -> Grant:
    return expire(grant) if grant.expired(world.now) else grant


def _while_requester_exists(grant: Grant, world: World) -> Grant:
    """Returns a request's grant, refused if its caller has been deleted, renamed or moved."""
    request = world.applied.requests.by_source.get(grant.source)
    if request is None or not request.is_orphaned(world.principals):
        return grant
    text = f"The request is over, since its caller {grant.requester} no longer exists."
    return grant.refused("invalid", Reason(GRANT_ENDED, text))


def _within_guardrails(grant: Grant, world: World) -> Grant:
    """Returns a tag's or a request's grant with the guardrail that allows it, or else denied."""
    if not grant.guarded:
        return grant
    request = world.applied.requests.by_source.get(grant.source)
    principal, cluster = world.principals[grant.principal], world.cluster
    assert principal.identity is not None
    is_node_role = (
        principal.node_role
        or (request and request.node_role)
        or grant.arn in cluster.node_roles.values()
        or grant.principal in world.applied.node_roles
    )
    if is_node_role and isinstance(grant.ask, Access | Group):
        text = "This is a node role, and an entry like this would cut its nodes off."
        fix = "Ask for a role of its own." if request else "Tag a role of its own."
        return grant.refused("denied", Reason("node-role", text, fix))
    role = principal.identity.path_and_name
    objections, allowing = [], []
    for file, guardrail in world.applied.guardrails_covering(role):
        stranger = request and guardrail.objection_to_caller(grant.requester, cluster.id.account)
        objection = (
            stranger
            or guardrail.objection(grant.ask, cluster)
            or _objection_to_length(guardrail, grant, world)
        )
        if objection is None:
            basis = grant.basis | basis_of(guardrail.selector, cluster)
            rule = f"{file}/{guardrail.name}"
            allowing.append(replace(grant, rule=rule, basis=basis, edit_trust=guardrail.edit_trust))
            continue
        # One that is for this caller and cluster came nearer, so its objection leads.
        distance = bool(stranger), not guardrail.selector.matches(cluster)
        objections.append((distance, guardrail.name, *objection))
    if allowing and request and part_of(grant.ask, cluster.id) in request.lost:
        return grant.refused("denied", ASK_AGAIN)
    if allowing:
        return max(allowing, key=lambda allowed: allowed.edit_trust)
    near = "" if request else near_guardrail_fix(grant, world)
    refusal = team_refusal(role, world.applied)
    if not objections:
        text = f"No guardrail covers role {role}. {refusal}".strip()
        fix = near or "An administrator can add one to a mappings file and apply it."
        return grant.refused("denied", Reason("no-guardrail", text, fix))
    objections.sort()
    allowed = "; ".join(f'"{name}" allows {allows}' for _, name, _, allows in objections[:3])
    text = f"No guardrail allows {objections[0][2]} for this role ({allowed}). {refusal}".strip()
    fix = "Ask for what it allows, or have an administrator change it." if request else near
    return grant.refused("denied", Reason("outside-guardrail", text, fix))


def _objection_to_length(
    guardrail: Guardrail, grant: Grant, world: World
) -> tuple[str, str] | None:
    if request := world.applied.requests.by_source.get(grant.source):
        # The function that stores a request must not be able to lengthen it by a later start.
        return guardrail.objection_to_request(request.expires - min(request.asked, world.now))
    seen, end = dict(world.principals[grant.principal].expiries_seen), grant.expires
    return guardrail.objection_to_length(end - seen.get(end, world.now) if end else None)


# Each returns the grant itself, an amended one, or a refused one. Users see the names.
_CHECKS: dict[str, Callable[[Grant, World], Grant]] = {
    "revocation": unless_withdrawn,
    "expiry": _unless_expired,
    "requester": _while_requester_exists,
    "guardrail": _within_guardrails,
}
