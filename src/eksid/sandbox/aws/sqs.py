"""SQS, with long polls that leave the lock free while they wait."""

import json
import time
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

from moto.core.request import Request
from moto.sqs.models import Queue
from moto.sqs.responses import SQSResponse
from werkzeug import Response

from eksid.sandbox.aws import moto_services
from eksid.sandbox.aws.call import Call

_LONGEST_WAIT = 20
_LOOKS_PER_SECOND = 20


def handle(call: Call, request: Request, lock: AbstractContextManager[object]) -> Response:
    """Answers an SQS call."""
    params, looks = call.params, 0
    wait = params.get("WaitTimeSeconds", 0)
    if call.operation == "ReceiveMessage" and 0 <= wait <= _LONGEST_WAIT:
        params, looks = {**params, "WaitTimeSeconds": 0}, wait * _LOOKS_PER_SECOND
    while True:
        with lock, _uncounted() if call.operation.startswith("Send") else nullcontext():
            response = moto_services.dispatch(SQSResponse(), request, params)
        if not looks or response.status_code != 200 or _has_messages(response):
            return response
        looks -= 1
        time.sleep(1 / _LOOKS_PER_SECOND)


def _uncounted() -> AbstractContextManager[object]:
    """Turns off moto's message counts, which it takes three times for each message sent."""
    counts = [name for name in vars(Queue) if name.startswith("approximate_number")]
    return patch.multiple(Queue, **dict.fromkeys(counts, 0))  # type: ignore[call-overload,no-any-return]


def _has_messages(response: Response) -> bool:
    body = response.get_data()
    return b"<Message>" in body if body.startswith(b"<") else bool(json.loads(body).get("Messages"))
