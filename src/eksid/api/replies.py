"""Answers a repeated read with AWS's first reply, so that all of a plan rests on the same facts."""

import pickle
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from botocore.awsrequest import AWSResponse, HTTPHeaders

_READS = ("Describe", "List", "Get", "BatchGet", "Query")
_SERVICES = ("eks", "iam", "dynamodb")
_AWAITED = "eksid_reply"  # in the context of the call that others may be waiting for


class Replies:
    """Keeps the replies to its clients' reads, failures too, while a `kept` block runs."""

    def __init__(self) -> None:
        self._kept: dict[object, Future[bytes]] | None = None

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Makes each read only once. The block must not write, or wait for a change."""
        outer = self._kept
        self._kept = {} if outer is None else outer
        try:
            yield
        finally:
            self._kept = outer

    def attach(self, client: Any) -> None:
        """Makes the client ask here first, and report each reply."""
        if (service := client.meta.service_model.service_name) in _SERVICES:
            events = client.meta.events
            events.register("before-call", partial(self._recall, uuid.uuid4()))
            # First, since botocore goes on to decode IAM's policies in place.
            events.register_first(f"after-call.{service}", self._keep)
            events.register("after-call-error", self._fail)

    def _recall(
        self, client: object, model: Any, params: dict[str, Any], context: dict[str, Any], **_: Any
    ) -> tuple[AWSResponse, Any] | None:
        if (kept := self._kept) is None or not model.name.startswith(_READS):
            return None
        key, mine = (client, model.name, params["url"], repr(params["body"])), Future[bytes]()
        if (first := kept.setdefault(key, mine)) is not mine:
            status, reply = pickle.loads(first.result())
            if not reply.get("UnprocessedKeys"):  # which the caller must be able to ask for again
                return AWSResponse(params["url"], status, HTTPHeaders(), None), reply
            return None
        context[_AWAITED] = mine
        return None

    def _keep(self, http_response: Any, parsed: Any, context: dict[str, Any], **_: Any) -> None:
        if _AWAITED in context:
            context.pop(_AWAITED).set_result(pickle.dumps((http_response.status_code, parsed)))

    def _fail(self, exception: Exception, context: dict[str, Any], **_: Any) -> None:
        if _AWAITED in context:
            context.pop(_AWAITED).set_exception(exception)
