"""The links of a Pod Identity grant: PassableRoles, the role's trust, and the agent."""

from collections.abc import Iterator

from eksid_core.kinds.agent.explain import agent_link, fargate_link
from eksid_core.kinds.association.rules import trust_for
from eksid_core.kinds.explanation import (
    Case,
    KindLinks,
    Link,
    broken,
    ok,
    pods_advice,
    refusal,
    trusted,
)
from eksid_core.kinds.trust.rules import pod_remedy, verdict_on
from eksid_core.model.asks import PodIdentity
from eksid_core.model.principals import account_of
from eksid_core.model.reasons import NOT_PASSABLE, Reason


def _passable(case: Case) -> Link | None:
    if case.obstacle and case.obstacle.reason.code in (NOT_PASSABLE, "foreign-role"):
        return case.obstacle_link("passable")
    text = "The role is within the stack's PassableRoles."
    return ok("passable", text) if case.reading else None


def _trust(case: Case) -> Link | None:
    if case.reading is None:
        fix = "Create it, or associate another role."
        return broken("trust", Reason("no-such-principal", "The role does not exist.", fix))
    verdict = verdict_on(case.grant.ask, case.reading.trust, case.world)
    if not verdict.refuses:
        return trusted(verdict)
    if case.mapping is None or case.obstacle is None:
        return broken("trust", verdict.refusal(pod_remedy(case.grant.ask, verdict)))
    ours = case.recorded_for(trust_for(case.grant)) if case.obstacle.state == "pending" else None
    return (
        refusal("trust", ours) if ours and ours.state == "blocked" else case.obstacle_link("trust")
    )


def _pod_advice(case: Case) -> Iterator[str]:
    ask = case.grant.ask
    assert isinstance(ask, PodIdentity)
    yield pods_advice(case)
    if ask.target_role_arn:
        target = ask.target_role_arn
        trust = "" if case.facts.stack.admits(account_of(target)) else ", which must trust it"
        actions = "sts:AssumeRole and sts:TagSession"
        yield f"Not checked: this role must be allowed {actions} on {target}{trust}."
    if ask.policy:
        yield "The association's session policy narrows what the role may do."
    yield "If a pod is wired for its role and has no credentials, its AWS SDK may be too old."


LINKS = KindLinks((_passable,), (_trust,), (fargate_link, agent_link), _pod_advice)
