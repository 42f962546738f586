"""The function for EKS's events. It notes what has changed on a cluster, and wakes the cluster."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from eksid_core.adapters.events import Envelope
from eksid_core.controller.cluster_events import work_for
from eksid_core.handlers.runtime import Runtime

runtime = Runtime("on_cluster_event")
logger, stack = runtime.logger, runtime.stack


@logger.inject_lambda_context
def handler(raw: object, context: LambdaContext) -> None:
    """Notes the work that one event calls for."""
    try:
        event = Envelope.read(raw)
        work = [] if runtime.ignores(event) else work_for(event, stack)
    except ValueError as error:
        runtime.malformed("event", error)
        return
    if work:
        with runtime.correlated(event.cause):
            stack.request(work)
            logger.info("Noted work", event=event.name, clusters=[str(id) for id, _ in work])
