"""Reads or changes one custom policy's objects in one cluster, when `reconcile` asks.

It is a function of its own so that the one role that is cluster admin can do nothing else, and
so that it alone need join a VPC.
"""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from eksid_core.adapters import kubernetes
from eksid_core.adapters.aws import Later, Refused
from eksid_core.handlers.runtime import Runtime
from eksid_core.kinds.rbac.driver import RbacCommand, RbacReply
from eksid_core.kinds.rbac.objects import PolicyObjects
from eksid_core.planning.resources import Live

runtime = Runtime("rbac", spoke_role="rbac")
logger = runtime.logger


@logger.inject_lambda_context
def handler(event: object, context: LambdaContext) -> dict[str, Any]:
    """Carries out one `RbacCommand`, and returns an `RbacReply`."""
    return _answer(event).model_dump(mode="json")


def _answer(event: object) -> RbacReply:
    try:
        command = RbacCommand.model_validate(event)
    except ValueError as error:
        runtime.malformed("order", error)
        return RbacReply(outcome="refused", reason="The RBAC function could not read its order.")
    try:
        with runtime.stack.members.rechecking(command.cluster.account):
            reply = RbacReply(outcome="done", live=_carry_out(command))
    except Later as error:
        reply = RbacReply(outcome="later", reason=str(error))
    except Refused as error:
        reply = RbacReply(outcome="refused", reason=_reason(error, command), for_now=error.for_now)
    logger.info(
        "Answered",
        cluster=str(command.cluster),
        policy=command.policy,
        action=command.action,
        scope=command.scope,
        outcome=reply.outcome,
        reason=reply.reason,
    )
    return reply


def _reason(error: Refused, command: RbacCommand) -> str:
    """Returns why the command was refused, with a further fix for a member account.

    A spoke's role keeps its name when it is made again, and its old entry stops working.
    """
    settings, cluster = runtime.stack.settings, command.cluster
    if not error.for_now or cluster.account == settings.account:
        return str(error)
    return (
        f"{error} If the spoke's role is newer than that entry, delete the entry and eksid makes "
        f"it again: `aws eks delete-access-entry --region {cluster.region} --cluster-name "
        f"{cluster.name} --principal-arn {settings.spoke_role(cluster.account, 'rbac')}`."
    )


def _carry_out(command: RbacCommand) -> Live | None:
    with kubernetes.connect(runtime.stack.aws(command.cluster.account), command.cluster) as api:
        objects = PolicyObjects(api, command.policy, command.installation)
        match command.action:
            case "create" | "update" if command.want:
                objects.define(command.want)
            case "set-policy" if command.want:
                objects.bind(command.want, command.scope)
            case "remove-policy":
                objects.unbind(command.scope)
            case "delete":
                objects.prune()
        try:
            return objects.observe()
        except Refused as error:
            if command.action == "observe":
                raise
            # A refusal would say that nothing has changed.
            raise Later(str(error)) from error
