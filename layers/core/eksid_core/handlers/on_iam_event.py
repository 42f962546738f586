"""The function for IAM's events. It reads the principal that changed, and stores what it asks."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from eksid_core.adapters.aws import Later
from eksid_core.adapters.events import Envelope
from eksid_core.controller import ingest
from eksid_core.controller.iam_events import facts_in
from eksid_core.handlers.runtime import Runtime
from eksid_core.model.principals import is_collection, is_local, principal_key
from eksid_core.store.queue import RefreshPrincipal
from eksid_core.store.table import UnreadableItem

runtime = Runtime("on_iam_event")
logger = runtime.logger

_NAMES = {"roleName": "role", "userName": "user", "newUserName": "user"}
_GROUP_NAMES = {"groupName": "group", "newGroupName": "group"}


def principals_in(event: Envelope) -> list[str]:
    """Returns the keys of the principals that an event is about.

    When a user joins or leaves a group, that is the user alone, however large the group.
    """
    # AcquireRole takes the name from a template, so only its response has it.
    if is_local(made := principal_key("role", event.text("responseElements", "role", "roleName"))):
        return [made]
    for fields in (_NAMES, _GROUP_NAMES):
        keys = [principal_key(kind, event.parameter(field)) for field, kind in fields.items()]
        if valid := [key for key in keys if is_local(key) or is_collection(key)]:
            return valid
    raise ValueError(f"{event.name} names no role, user or group in detail.requestParameters.")


@logger.inject_lambda_context
def handler(raw: object, context: LambdaContext) -> None:
    """Reads each principal that one event names, or queues a job to read it."""
    try:
        event = Envelope.read(raw)
        if runtime.ignores(event):
            return
        keys = principals_in(event)
    except ValueError as error:
        runtime.malformed("event", error)
        return
    with runtime.correlated(event.cause):
        for key in keys:
            job = RefreshPrincipal(event.account, key, event.cause, facts=facts_in(event))
            # Only the reconcile function lists members, or enters another account.
            if is_collection(key) or event.account != runtime.stack.settings.account:
                runtime.stack.queue.send([job])
                continue
            try:
                principal, found = ingest.refresh_principal(runtime.stack, job)
            except UnreadableItem:
                continue  # it has alarmed, and the sweep after its repair reads the principal
            except Later as error:
                # Lambda would try only twice more. The queue outlasts a spell of throttling.
                runtime.stack.queue.send([job], ingest.REFRESH_AGAIN_AFTER[0])
                logger.warning("Could not read a principal yet", principal=key, reason=str(error))
                continue
            if not found:
                logger.info("IAM has no such principal", event=event.name, principal=key)
                continue
            errors = [e for each in principal.tag_sets for e in each.errors] if principal else []
            log = logger.warning if errors else logger.info
            log("Read a principal", event=event.name, principal=key, invalid_tags=errors)
