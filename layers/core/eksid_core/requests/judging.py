"""Tells a caller at once what the planner will make of a request. Only a pass gives access."""

from collections.abc import Set
from dataclasses import replace

from eksid_core.adapters.aws import side_by_side
from eksid_core.controller.context import Context
from eksid_core.controller.observing import answers_to, decide
from eksid_core.controller.reading import Principals, read
from eksid_core.kinds import RULES
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Principal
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
    ended = {key: each for key, each in applied.overrides.ended.items() if key != request.source}
    overrides = replace(applied.overrides, ended=ended)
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
        return [(cluster.id, grant) for grant in grants if grant.source == request.source]

    # Not the stack's pool, for which each of these may wait.
    with side_by_side() as threads:
        return [pair for found in threads.map(judge, on) for pair in found]
