"""Runs the stage of a pass that writes to AWS."""

from collections.abc import Set
from typing import Any

from eksid_core.adapters.aws import AwsFailure, Later, Refused
from eksid_core.controller.context import Context, failure_of
from eksid_core.kinds import driver_for
from eksid_core.kinds.driver import Driver
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import is_foreign
from eksid_core.model.reasons import Reason
from eksid_core.planning.changes import Change, as_recorded
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.resources import Step
from eksid_core.planning.results import NOT_STARTED, Failure, Result
from eksid_core.planning.stages import Inputs, Plan
from eksid_core.store.queue import RefreshPrincipal

_UNCONFIRMED = Failure(
    "pending", Reason("waiting", "Waiting for IAM to confirm who the principal is.")
)


def apply(context: Context, plan: Plan, confirmed: Set[str]) -> dict[ResourceKey, Result]:
    """Takes the plan's steps in AWS, and returns the result for each resource.

    `confirmed` is the answer of `confirm`, which the pass has only just called.
    """
    world, scope = plan.inputs.world, plan.inputs.scope
    changes = [planned.change for planned in plan.changes if planned.applies]

    def one(change: Change) -> Result:
        if not context.has_time():
            return Result(change.live, failure=NOT_STARTED)
        # A refusal that has been waited out once is not IAM's lag, unless something has changed.
        refusal = change.desired.record.refusal
        old_news = refusal and refusal.want == change.want and scope.only_checks(change.key)
        return _take_steps(
            change,
            driver_for(change.key.kind, context.stack, world),
            confirmed=all(grant.principal in confirmed for grant in change.desired.wanted),
            patient=context.patient and not old_news,
        )

    results = context.stack.pool.map(one, changes)
    return {change.key: result for change, result in zip(changes, results, strict=True)}


def binding(plan: Plan) -> list[DesiredResource]:
    """Returns the resources on which the plan gives a principal access."""
    changes = (planned.change for planned in plan.changes if planned.applies)
    return [change.desired for change in changes if any(step.binds for step in change.steps)]


def confirm(context: Context, resources: list[DesiredResource], inputs: Inputs) -> set[str]:
    """Returns the principals that still have the id in the table, and so may get access.

    It queues a fresh read of any that have changed.
    """
    stack, account = context.stack, inputs.world.cluster.id.account
    expected = {
        grant.principal: grant.principal_id for resource in resources for grant in resource.wanted
    }
    local = {key: id for key, id in expected.items() if not is_foreign(key)}
    if not local:
        return set(expected)
    try:
        changed = context.roster.changed(stack.iam(account), account, local)
    except AwsFailure:
        return expected.keys() - local.keys()
    cause = inputs.scope.cause()
    stack.queue.send(RefreshPrincipal(account, key, cause, number=1) for key in sorted(changed))
    return expected.keys() - changed


def _take_steps(change: Change, driver: Driver[Any], *, confirmed: bool, patient: bool) -> Result:
    live, name = change.live, change.key.name
    done: list[Step] = []
    failure = None
    steps = list(change.steps)
    while steps:
        step = steps.pop(0)
        try:
            if step.binds and not confirmed:
                failure = _UNCONFIRMED
            else:
                known = live or (as_recorded(change.desired) if step.action == "delete" else None)
                live = driver.apply(step, name, change.want, known)
                done.append(step)
                continue
        except Later as error:
            return Result(live, tuple(done), failure_of(error, patient=patient), certain=False)
        except Refused as error:
            failure = failure or failure_of(error, patient=patient)
        if step.or_delete:
            steps = [change.desired.rules.deletion(name)]
        elif step.action in ("create", "delete"):
            break  # the rest depends on it; one policy's refusal, though, does not stop the next
    return Result(live, tuple(done), failure)
