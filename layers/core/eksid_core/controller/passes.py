"""Runs one pass over one cluster. docs/architecture.md describes the stages."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from eksid_core.adapters.aws import side_by_side
from eksid_core.controller.applying import apply, binding, confirm
from eksid_core.controller.context import Context
from eksid_core.controller.observing import decide, observe
from eksid_core.controller.reading import read, stored_principals
from eksid_core.controller.recording import record_plan, record_results
from eksid_core.model.clusters import Cluster
from eksid_core.planning.changes import is_plainly_new
from eksid_core.planning.digests import Digest, digest_of
from eksid_core.planning.remaining import RemainingWork, remaining_work
from eksid_core.planning.results import Failure
from eksid_core.planning.rules import Records
from eksid_core.planning.stages import Inputs, make_plan, to_describe
from eksid_core.planning.work import PASS_SIZE, Scope


@dataclass(frozen=True)
class Pass:
    """A finished pass."""

    inputs: Inputs
    records: Records  # as it left them
    remaining: RemainingWork
    digest: Digest | None  # if it found the whole cluster settled
    failed_reads: Mapping[str, Failure]  # by kind


def run_pass(
    context: Context, cluster: Cluster, scope: Scope, is_current: Callable[[], bool]
) -> Pass | None:
    """Brings the resources in scope into line with what is asked for, and records the result.

    Returns None, with nothing written, if AWS is needed and `cluster` is no longer current.
    """
    inputs = read(context.stack, cluster, scope, stored_principals(context, scope))
    decision = decide(context, inputs)
    due, confirming = to_describe(decision, {}), None
    with side_by_side() as threads:
        if due and all(is_plainly_new(desired, scope, inputs.world) for desired in due):
            # No other call comes before the creates, so IAM is asked as early as EKS.
            confirming = threads.submit(confirm, context, due, inputs)
        # Work that changes nothing in AWS is settled from the table, at the cost of no call.
        if due and not is_current():
            return None
        observation = observe(context, decision, limit=PASS_SIZE)
        plan = make_plan(observation)
        confirming = confirming or threads.submit(confirm, context, binding(plan), inputs)
        claimed = record_plan(context, plan)  # first, so that a crash among the steps loses nothing
    results = apply(context, plan, confirming.result())
    records = record_results(context, plan, claimed, results)
    remaining = remaining_work(plan, results, records)
    digest = None if results or remaining else digest_of(observation, context.listings, records)
    return Pass(inputs, records, remaining, digest, observation.failed_reads)
