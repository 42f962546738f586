"""Lambda's queue of asynchronous invocations: two retries, then the function's dead letters."""

import json
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from eksid.sandbox.aws import FakeAws
from eksid.sandbox.stack.functions import Function, FunctionError
from eksid.sandbox.stack.policies import Need
from eksid.sandbox.stack.queues import send
from eksid.sandbox.stack.runner import Work

_RETRY_SECONDS = (60, 120)


@dataclass
class _Invocation:
    function_arn: str
    event: Any
    retries: int = 0
    due: float = 0


class Invocations:
    """The asynchronous invocations that wait to run."""

    concurrency = 8

    def __init__(self, aws: FakeAws) -> None:
        self.functions: Mapping[str, Function] = {}  # by ARN; a stack update replaces them
        self._aws = aws
        self._waiting: list[_Invocation] = []
        self._lock = threading.Lock()

    def add(self, function_arn: str, event: Any) -> None:
        with self._lock:
            self._waiting.append(_Invocation(function_arn, event))

    def take(self) -> Work | None:
        with self._lock:
            for index, invocation in enumerate(self._waiting):
                if invocation.due <= time.time():
                    return partial(self._run, self._waiting.pop(index))
        return None

    def wait(self) -> float | None:
        with self._lock:
            return min((each.due - time.time() for each in self._waiting), default=None)

    def skip(self, seconds: float) -> None:
        with self._lock:
            for invocation in self._waiting:
                invocation.due -= seconds + 0.001

    def _run(self, invocation: _Invocation) -> None:
        if (function := self.functions.get(invocation.function_arn)) is None:
            return
        try:
            function.invoke(invocation.event)
        except FunctionError as error:
            arn = function.dead_letter_arn
            if invocation.retries < len(_RETRY_SECONDS):
                invocation.due = time.time() + _RETRY_SECONDS[invocation.retries]
                invocation.retries += 1
                with self._lock:
                    self._waiting.append(invocation)
            elif arn and function.role.use(Need("sqs:SendMessage", arn)):
                reason = {"ErrorCode": "200", "ErrorMessage": error.payload["errorMessage"][:1024]}
                send(self._aws, arn, json.dumps(invocation.event), reason)
