"""Reads or changes one custom policy's objects in one cluster, when `reconcile` asks.

It is a function of its own so that the one role that is cluster admin can do nothing else, and
so that it alone need join a VPC.
"""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from eksid_core.adapters import kubernetes
from eksid_core.adapters.aws import Later, Refused
from eksid_core.handlers.runtime import Runtime
from eksid_core.kinds.rbac.driver import Order, Reply
from eksid_core.kinds.rbac.objects import PolicyObjects
from eksid_core.planning.resources import Live

runtime = Runtime("rbac", spoke_role="rbac")
logger = runtime.logger


@logger.inject_lambda_context
def handler(event: object, context: LambdaContext) -> dict[str, Any]:
    return _answer(event).model_dump(mode="json")


def _answer(event: object) -> Reply:
    try:
        order = Order.model_validate(event)
    except ValueError as error:
        runtime.malformed("order", error)
        return Reply(outcome="refused", reason="The RBAC function could not read its order.")
    try:
        with runtime.stack.members.rechecking(order.cluster.account):
            reply = Reply(outcome="done", live=_carry_out(order))
    except Later as error:
        reply = Reply(outcome="later", reason=str(error))
    except Refused as error:
        reply = Reply(outcome="refused", reason=_reason(error, order), for_now=error.for_now)
    logger.info(
        "Answered",
        cluster=str(order.cluster),
        policy=order.policy,
        action=order.action,
        scope=order.scope,
        outcome=reply.outcome,
        reason=reply.reason,
    )
    return reply


def _reason(error: Refused, order: Order) -> str:
    """A spoke's role keeps its name when it is made again, and its old entry stops working."""
    settings, cluster = runtime.stack.settings, order.cluster
    if not error.for_now or cluster.account == settings.account:
        return str(error)
    return (
        f"{error} If the spoke's role is newer than that entry, delete the entry and eksid makes "
        f"it again: `aws eks delete-access-entry --region {cluster.region} --cluster-name "
        f"{cluster.name} --principal-arn {settings.spoke_role(cluster.account, 'rbac')}`."
    )


def _carry_out(order: Order) -> Live | None:
    with kubernetes.connect(runtime.stack.aws(order.cluster.account), order.cluster) as api:
        objects = PolicyObjects(api, order.policy, order.installation)
        match order.action:
            case "create" | "update" if order.want:
                objects.define(order.want)
            case "set-policy" if order.want:
                objects.bind(order.want, order.scope)
            case "remove-policy":
                objects.unbind(order.scope)
            case "delete":
                objects.prune()
        try:
            return objects.observe()
        except Refused as error:
            if order.action == "observe":
                raise
            # A refusal would say that nothing has changed.
            raise Later(str(error)) from error
