"""Explains why the pods of a service account have credentials, or have none."""

import shlex
from dataclasses import replace

from eksid.api.explain.answers import Chain
from eksid.api.explain.chain import follow, follow_unasked
from eksid.api.explain.facts import ClusterFacts
from eksid.api.explain.near import Neighbours
from eksid.api.explain.requests import lately_over
from eksid_core.kinds import RULES
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.explanation import Case, broken
from eksid_core.model.asks import Irsa, PodIdentity, parse_pod_identity
from eksid_core.model.commands import command
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import key_of_arn
from eksid_core.model.reasons import Reason
from eksid_core.planning.grants import Grant


def explain_service_account(ask: PodIdentity, facts: ClusterFacts) -> list[Chain]:
    """Returns the chains of the service account's association and IRSA grants on one cluster."""
    key = RULES.key_of(Grant("", ask))
    has_associations = RULES.takes(facts.id, ask)
    readable = has_associations and facts.world.cluster.usable
    live = facts.live(key) if readable else None
    spec = live.spec if live and isinstance(live.spec, Association) else None
    holders = [key_of_arn(spec.role_arn, facts.id.account)] if spec else []
    cases = _cases(facts, key, holders) if has_associations else []
    neighbours = Neighbours(facts, ask.subject)
    irsa = _irsa_cases(facts, ask.subject, neighbours.asking_for_irsa(here=True))
    unasked = not cases and not irsa and spec is None
    if unasked:
        cases = _cases(facts, key, neighbours.asking()) if has_associations else []
        irsa = _irsa_cases(facts, ask.subject, neighbours.asking_for_irsa(here=False))
    chains = [follow(case) for case in cases + irsa]

    # The pod gets what the association says, whatever eksid was asked for.
    if spec and not any(_serves(spec, case) for case in cases):
        chains.append(unasked_association(facts, key, spec))
    if unasked and all(chain.state == "unmatched" for chain in chains):
        chains.insert(0, _unasked(ask, facts, neighbours))
    return chains


def unasked_association(facts: ClusterFacts, key: ResourceKey, spec: Association) -> Chain:
    """Returns the chain of a live association that serves no grant."""
    ask = replace(
        parse_pod_identity(key.name),
        target_role_arn=spec.target_role_arn,
        disable_session_tags=spec.disable_session_tags,
        policy=spec.policy,
    )
    holder = key_of_arn(spec.role_arn, facts.id.account)
    grant = Grant("", ask, holder, spec.role_arn)
    return follow_unasked(Case(facts, facts.resources({key}, [holder])[key], grant))


def is_served(case: Case) -> bool:
    """Whether the grant's own chain shows its resource."""
    return bool((case.recorded and case.recorded.placed) or (case.decided and case.decided.wanted))


def _irsa_cases(facts: ClusterFacts, subject: str, roles: list[str]) -> list[Case]:
    keys = {role: facts.key_of(Grant("", Irsa(subject), role)) for role in roles}
    return [case for role, key in keys.items() for case in _cases(facts, key, [role])]


def _serves(spec: Association, case: Case) -> bool:
    if case.recorded and case.recorded.placed:
        return True
    decided = case.decided
    return bool(decided and decided.wanted and case.desired.rules.satisfies(spec, decided))


def _cases(facts: ClusterFacts, key: ResourceKey, also: list[str]) -> list[Case]:
    """Returns the resource's grants here. Those whose selectors miss count only among `also`."""
    account, desired = facts.account, facts.resources({key}, also)[key]
    here = {g.id: g for g in (*desired.leaving, *desired.grants)}
    cases = [
        Case(facts, desired, grant, mapping)
        for principal in sorted({*also, *(grant.principal for grant in here.values())})
        for mapping in account.mappings(principal, account.fresh.get(principal))
        for grant in mapping.grants
        if facts.key_of(grant) == key and (grant.id in here or (principal in also and not here))
    ]
    asked = {case.grant.id for case in cases}
    return cases + [Case(facts, desired, grant) for id, grant in here.items() if id not in asked]


def _unasked(ask: PodIdentity, facts: ClusterFacts, neighbours: Neighbours) -> Chain:
    kind = "irsa" if facts.id.self_managed else ask.kind
    tags = (
        shlex.quote(f"Key=eksid/{key},Value={value}")
        for key, value in (("clusters", facts.id.name), (kind, ask.subject))
    )
    reason = Reason(
        "not-asked",
        "Nothing asks for IRSA for this service account, and a self-managed cluster has only that."
        if facts.id.self_managed
        else "Nothing asks for this service account on this cluster, and it has no association.",
        "Map it in a file, or tag a role, keeping any values that these tags have: "
        f"`aws iam tag-role --role-name ROLE --tags {' '.join(tags)}`",
    )
    link = broken("request", reason, "unrequested")
    lag = (
        "A role tagged a moment ago may not be known yet: "
        f"run `{command('explain ROLE')}` or `{command('sync')}`."
    )
    over = lately_over(
        facts.account,
        lambda request: (
            request.selector.matches(facts.world.cluster)
            and any(each.subject == ask.subject for each in request.asks)
        ),
    )
    notes = (*over, *neighbours.hints(), lag)
    return Chain((link,), "", kind, ask.subject, notes=notes, cluster=facts.id)
