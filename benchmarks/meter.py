"""Counts what passes through the sandbox: calls, DynamoDB capacity, and when the last write was."""

import json
import math
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from eksid.sandbox.aws import AwsError

READS = ("Describe", "List", "Get")
COLUMNS = ("EKS calls", "IAM calls", "Read units", "Write units", "Seconds")
LARGEST_ITEM = 100_000


@dataclass
class Usage:
    calls: Counter = field(default_factory=Counter)
    read_units: int = 0
    write_units: int = 0
    largest_item: int = 0
    started: float = field(default_factory=time.perf_counter)
    last_write: float = 0.0
    last_call: float = 0.0  # to EKS
    sandbox_cpu: float = 0.0  # seconds spent on answering calls, whoever made them
    sandbox_cpu_at_last_write: float = 0.0

    def of(self, *services):
        return sum(n for action, n in self.calls.items() if action.partition(":")[0] in services)

    @property
    def writes(self):
        return sum(n for action, n in self.calls.items() if _is_write(action))

    @property
    def seconds(self):
        """To the last write, or with none, to the last call."""
        return max((self.last_write or self.last_call) - self.started, 0)

    @property
    def figures(self):
        """One for each of COLUMNS."""
        seconds = f"{self.seconds:.1f}"
        return self.of("eks"), self.of("iam"), self.read_units, self.write_units, seconds


def _is_write(action):
    service, _, operation = action.partition(":")
    return service in ("eks", "iam") and not operation.startswith(READS)


def _size(item):
    """As DynamoDB counts it: names and values, with binary at its decoded length."""
    total = 0
    for name, typed in item.items():
        ((kind, value),) = typed.items()
        length = len(str(value)) if kind != "B" or isinstance(value, bytes) else len(value) * 3 // 4
        total += len(name) + length
    return total


class Meter:
    """Sandbox middleware. It meters the stack's functions, or whatever `counts` says."""

    def __init__(self, sandbox):
        self.counts = lambda call: ":role/" in call.caller
        self.usage = Usage()
        self._sizes = {}  # a delete or an overwrite is billed by the old item too
        self._lock = threading.Lock()
        self._thread = threading.local()
        sandbox.aws.middleware.append(self)

    def restart(self):
        self.usage = Usage()
        return self.usage

    def __call__(self, call, proceed):
        if counted := self.counts(call):
            with self._lock:
                self.usage.calls[call.action] += 1
        response = proceed()
        with self._lock:
            # Each connection has a thread, which does nothing but read and answer its calls.
            before, self._thread.cpu = getattr(self._thread, "cpu", 0), time.thread_time()
            self.usage.sandbox_cpu += self._thread.cpu - before
            if not counted:
                return response
            if call.service == "eks":
                self.usage.last_call = time.perf_counter()
            if _is_write(call.action):
                self.usage.last_write = time.perf_counter()
                self.usage.sandbox_cpu_at_last_write = self.usage.sandbox_cpu
            if call.service == "dynamodb":
                self._capacity(call, json.loads(response.get_data()))
        return response

    def _capacity(self, call, reply):
        usage, params = self.usage, call.params
        if call.operation == "Query":
            usage.read_units += max(math.ceil(sum(map(_size, reply.get("Items", ()))) / 4096), 1)
        elif call.operation == "GetItem":
            usage.read_units += max(math.ceil(_size(reply.get("Item", {})) / 4096), 1)
        elif call.operation == "BatchGetItem":
            ((table, asked),) = params["RequestItems"].items()
            found = reply["Responses"][table]
            usage.read_units += sum(math.ceil(_size(item) / 4096) for item in found)
            usage.read_units += len(asked["Keys"]) - len(found)
        elif call.operation == "BatchWriteItem":
            (requests,) = params["RequestItems"].values()
            for each in requests:
                self._write(each.get("PutRequest", {}).get("Item") or each["DeleteRequest"]["Key"])
        elif call.operation == "TransactWriteItems":
            for each in params["TransactItems"]:
                self._write(each["Put"]["Item"], times=2)
        elif call.operation != "DescribeTable":
            self._write(params.get("Item") or params["Key"])

    def _write(self, item, times=1):
        key, size = (item["pk"]["S"], item["sk"]["S"]), _size(item)
        self.usage.write_units += times * math.ceil(max(size, self._sizes.get(key, 0)) / 1024)
        self.usage.largest_item = max(self.usage.largest_item, size)
        self._sizes[key] = size


class Throttle:
    """Sandbox middleware that lets the stack make so many EKS calls a second."""

    def __init__(self, per_second):
        self.per_second = per_second
        self.refused = 0
        self._tokens, self._at = float(per_second), time.monotonic()
        self._lock = threading.Lock()

    def __call__(self, call, proceed):
        if call.service == "eks" and ":role/" in call.caller:
            with self._lock:
                now = time.monotonic()
                earned = (now - self._at) * self.per_second
                self._tokens, self._at = min(self._tokens + earned, self.per_second), now
                if self._tokens < 1:
                    self.refused += 1
                    raise AwsError("TooManyRequestsException", "Too Many Requests", 429)
                self._tokens -= 1
        return proceed()
