"""The function for the table's stream. It notes work for the clusters that an input touches."""

from base64 import b64decode
from functools import partial
from typing import Any, TypeVar

from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes.dynamo_db_stream_event import DynamoDBRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from eksid_core.controller import routing
from eksid_core.handlers.batches import StreamBatch
from eksid_core.handlers.runtime import Runtime
from eksid_core.model.causes import Cause
from eksid_core.model.requests import AccessRequest
from eksid_core.store.files import HEAD, Head
from eksid_core.store.overrides import Override
from eksid_core.store.partitions import Approval, KnownPrincipal
from eksid_core.store.queue import RouteApply
from eksid_core.store.requests import CHANGES
from eksid_core.store.table import UnreadableItem, decode

runtime = Runtime("on_mapping_change")
logger, stack = runtime.logger, runtime.stack
home = stack.settings.account

T = TypeVar("T")


def image(change: dict[str, Any], which: str, shape: type[T]) -> T | None:
    """Returns the old or the new value in a stream record, or None if there is none."""
    if not (item := change.get(which)):
        return None
    with stack.store.table.reading(item):
        if "B" in item["body"]:
            item = item | {"body": {"B": b64decode(item["body"]["B"])}}
        return decode(item, shape)


def route(change: dict[str, Any], router: routing.Router) -> Cause | None:
    """Turns one changed input into work, and returns its cause.

    A deletion needs no work, since an item is deleted only once it has outlived its use.
    """
    match change["Keys"]["pk"]["S"].removeprefix("input#").partition("#")[0]:
        case "principals":
            if now := image(change, "NewImage", KnownPrincipal):
                was = image(change, "OldImage", KnownPrincipal)
                before = was.principal if was else None
                router.principal_changed(before, now.principal, now.cause)
                if now.lost_edit:
                    logger.error("Undid an edit to a trust policy", role=change["Keys"]["sk"]["S"])
                    runtime.count({"TrustEditsLost": 1})
                return now.cause
        case "files" if change["Keys"]["sk"]["S"] == HEAD:
            if head := image(change, "NewImage", Head):
                routing.files_changed(stack, RouteApply(home, head.cause, head.applies[0]))
                return head.cause
        case "overrides":
            if override := image(change, "NewImage", Override):
                routing.overridden(stack, override)
                return override.cause
        case "requests" if change["Keys"]["sk"]["S"] != CHANGES:
            if request := image(change, "NewImage", AccessRequest):
                router.request_changed(request)
                return request.ended_by or request.cause
        case "approvals":
            if approval := image(change, "NewImage", Approval):
                routing.approved(stack, approval)
                return approval.cause
    return None


def handle_record(record: DynamoDBRecord, router: routing.Router) -> None:
    """Routes one record of the stream. If this raises, the stream delivers it again."""
    change = record.raw_event["dynamodb"]
    try:
        cause = route(change, router)
    except UnreadableItem:
        return  # it has alarmed, and must not hold up the stream; sweeps make up for it
    except Exception:
        logger.exception("Could not route a change", keys=change.get("Keys"))
        raise
    if cause:
        with runtime.correlated(cause):
            logger.info("Routed a change", cause=cause.what, input=change["Keys"]["sk"]["S"])


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> PartialItemFailureResponse:
    """Routes a batch of the table's stream, and returns the records that failed."""
    try:
        StreamBatch.model_validate(event)
    except ValueError as error:
        runtime.malformed("event", error)
        return {"batchItemFailures": []}
    router = routing.Router(stack)
    batch = BatchProcessor(EventType.DynamoDBStreams, raise_on_entire_batch_failure=False)
    with batch(event["Records"], partial(handle_record, router=router)):
        batch.process()
    router.finish()
    return batch.response()
