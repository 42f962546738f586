"""Tells a caller at once what the planner will make of a request. Only a pass gives access."""

from collections.abc import Set
from dataclasses import replace

from eksid_core.adapters.aws import side_by_side
from eksid_core.controller.context import Context
from eksid_core.controller.observing import answers_to, decide
from eksid_core.controller.reading import Principals, read
from eksid_core.kinds import RULES
from eksid_core.model.asks import Irsa, PodIdentity
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Principal
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import AccessRequest, Requests
from eksid_core.planning.grants import Grant
from eksid_core.planning.principals import Reading, observed
from eksid_core.planning.questions import Answers, Questions
from eksid_core.planning.rules import Records
from eksid_core.planning.work import Scope, work_for_request
from eksid_core.stack import Stack


def grants_for(
    stack: Stack, request: AccessRequest, role: Reading, applied: AppliedFiles, on: list[Cluster]
) -> list[tuple[ClusterId, Grant]]:
    """Returns the grants that the clusters' passes would decide on, if the request were stored."""
    others = (other for other in applied.requests.in_force if other.id != request.id)
    overrides = replace(applied.overrides, ended=applied.overrides.ended - {request.source})
    applied = replace(applied, requests=Requests((*others, request)), overrides=overrides)

    def principals(_: AppliedFiles, keys: Set[str] | None, __: Records) -> Principals:
        """Gives the table's principals, with the two that have just been read from IAM."""
        account, caller, key = applied.account, request.caller, request.role.key
        found = stack.store.known_principals(account, keys)
        found.setdefault(caller.key, Principal(account, caller.key))
        found[caller.key] = replace(found[caller.key], identity=caller)
        if now := observed(key, found.get(key), role, applied, set()):
            found[key] = now
        return Principals(found)

    def judge(cluster: Cluster) -> list[tuple[ClusterId, Grant]]:
        def answer(questions: Questions) -> Answers:
            """Answers only what the table can. The other questions are about removals."""
            return answers_to(stack, inputs, Questions(holders_of=questions.holders_of))

        work = work_for_request(cluster, request, RULES, applied)
        inputs = read(stack, cluster, Scope((work,) if work else ()), principals, applied)
        grants = (g for one in decide(Context(stack), inputs, answer).resources for g in one.grants)
        own = [grant for grant in grants if grant.source == request.source]
        return [(cluster.id, grant) for grant in _yielding_to_irsa(stack, cluster.id, own)]

    # Not the stack's pool, for which each of these may wait.
    with side_by_side() as threads:
        return [pair for found in threads.map(judge, on) for pair in found]


def _yielding_to_irsa(stack: Stack, cluster: ClusterId, grants: list[Grant]) -> list[Grant]:
    """Refuses Pod Identity for a service account that another role has through IRSA.

    The two are separate resources, so a pass sees no rivals. But a pod with both gets Pod Identity.
    """
    if not any(isinstance(grant.ask, PodIdentity) for grant in grants):
        return grants
    first = ResourceKey.of(RULES.kind_serving("irsa"))
    records = stack.store.records(cluster).items((first, f"{first}~"))
    irsa = [g for _, record in records for g in record.grants if isinstance(g.ask, Irsa)]
    holders = [g for g in irsa if g.placed or g.state not in ("denied", "invalid")]

    def judged(grant: Grant) -> Grant:
        subject = grant.ask.subject
        rival = next((g for g in holders if g.ask.subject == subject and g.arn != grant.arn), None)
        if not (rival and grant.wanted and isinstance(grant.ask, PodIdentity)):
            return grant
        text = f"{rival.source} gives {subject} to {rival.arn} by IRSA, which this would override."
        return grant.refused("conflict", Reason("outranked", text, "Remove one of the two."))

    return [judged(grant) for grant in grants]
