"""Plays Lambda: initialises a function once, then runs its handler in this process."""

import importlib.util
import json
import logging
import os
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import boto3

from eksid.sandbox.aws import FakeAws
from eksid.sandbox.aws.moto_services import shared_loader
from eksid.sandbox.stack.logs import Logs
from eksid.sandbox.stack.policies import Need, Role
from eksid.sandbox.stack.template import ALIAS, Resource, Template, text

# The environment and sys.modules belong to the whole process.
_INITIALISING = threading.RLock()


class FunctionError(Exception):
    """An invocation failed. The handler's own exception is the cause."""

    def __init__(self, function: str, payload: dict[str, Any]) -> None:
        super().__init__(f"{function}: {payload['errorType']}: {payload['errorMessage']}")
        self.payload = payload


@dataclass(frozen=True)
class Context:
    """The context object that Lambda passes to a handler."""

    function_name: str
    invoked_function_arn: str
    memory_limit_in_mb: str
    log_group_name: str
    deadline: float
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    function_version: str = "$LATEST"
    log_stream_name: str = "sandbox"
    identity: None = None
    client_context: None = None
    tenant_id: None = None

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self.deadline - time.monotonic()) * 1000))


class Function:
    """One function of a template, with its role and environment."""

    def __init__(
        self,
        resource: Resource,
        template: Template,
        role: Role,
        aws: FakeAws,
        logs: Logs,
        failures: list[FunctionError],
    ) -> None:
        properties = resource.properties
        self.logical_id = resource.logical_id
        self.name = resource.name
        self.arn = resource.arn
        self.role = role
        self.timeout = float(properties.get("Timeout", 3))
        self.dead_letter_arn: str | None = properties.get("DeadLetterQueue", {}).get("TargetArn")
        self._properties = properties
        self._place = template.place
        self._directory = template.directory / properties.get("CodeUri", self.name)
        aliases = (each.properties for each in template.of_type(ALIAS))
        self.qualifiers = {"", "$LATEST"}
        self.qualifiers |= {each["Name"] for each in aliases if each["FunctionName"] == self.name}
        self._logger_name = f"eksid.{self._directory.name}"
        self._log_group = properties.get("LoggingConfig", {}).get("LogGroup")
        self._aws = aws
        self._logs = logs
        self._failures = failures
        self._handler: Callable[[Any, Context], Any] | None = None

    def invoke(self, event: Any, qualifier: str = "") -> Any:
        payload = json.dumps(event)
        group = self._log_group or f"/aws/lambda/{self.name}"
        for action in ("logs:CreateLogStream", "logs:PutLogEvents"):
            self.role.use(
                Need(action, self._place.arn("logs", f"log-group:{group}:log-stream:sandbox"))
            )
        try:
            return self._run(json.loads(payload), group, qualifier)
        except Exception as cause:
            report = {
                "errorType": type(cause).__name__,
                "errorMessage": str(cause),
                "stackTrace": traceback.format_exception(cause),
            }
            line = {"level": "ERROR", "message": "Invocation failed", "function_name": self.name}
            self._logs.write(json.dumps(line | report) + "\n")
            error = FunctionError(self.logical_id, report)
            self._failures.append(error)
            raise error from cause

    def initialise(self) -> Callable[[Any, Context], Any]:
        with _INITIALISING:
            if self._handler is None:
                with self._logs.capture(), _isolated(self._environment()):
                    self._handler = self._import()
            return self._handler

    def _run(self, event: Any, log_group: str, qualifier: str) -> Any:
        handler = self.initialise()
        memory = text(self._properties.get("MemorySize", 128))
        arn = f"{self.arn}:{qualifier}" if qualifier else self.arn
        context = Context(self.name, arn, memory, log_group, time.monotonic() + self.timeout)
        self._logs.adopt(self._logger_name)
        with self._logs.capture():
            result = handler(event, context)
        # A thread cannot be stopped, so an overrun counts as a failure once it ends.
        if time.monotonic() > context.deadline:
            raise TimeoutError(f"Task timed out after {self.timeout:.2f} seconds")
        return json.loads(json.dumps(result))

    def _environment(self) -> dict[str, str]:
        declared = self._properties.get("Environment", {}).get("Variables", {})
        return {
            **{name: text(value) for name, value in declared.items()},
            **self._aws.credentials(self.role.arn),
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_DEFAULT_REGION": self._place.region,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self._place.endpoint,
            "AWS_LAMBDA_FUNCTION_NAME": self.name,
            "AWS_REGION": self._place.region,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def _import(self) -> Callable[[Any, Context], Any]:
        for name in [name for name in list(sys.modules) if name.startswith("eksid_core.handlers")]:
            del sys.modules[name]
        # Otherwise `from eksid_core import handlers` would find the old package.
        vars(sys.modules["eksid_core"]).pop("handlers", None)
        # Powertools configures a logger once per process, and would keep the last one's keys.
        logger = logging.getLogger(self._logger_name)
        logger.handlers.clear()
        for mark in ("init", "powertools_handler"):
            vars(logger).pop(mark, None)

        file, _, attribute = self._properties["Handler"].rpartition(".")
        path = self._directory / f"{file}.py"
        spec = importlib.util.spec_from_file_location(f"eksid_function_{self.logical_id}", path)
        if spec is None or spec.loader is None:
            raise ImportError(f"Cannot load {path}")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        if "Code" in self._properties:
            exec(compile(self._properties["Code"]["ZipFile"], f"{file}.py", "exec"), vars(module))
        else:
            spec.loader.exec_module(module)
        handler: Callable[[Any, Context], Any] = getattr(module, attribute)
        return handler


@contextmanager
def _isolated(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets a function's variables and hides the user's, which could lead it to real AWS."""
    hidden = {
        name: os.environ.pop(name)
        for name in list(os.environ)
        if name.startswith(("AWS_", "EKSID_", "POWERTOOLS_")) or name in variables
    }
    os.environ.update(variables)
    try:
        with (
            patch.object(boto3, "DEFAULT_SESSION", None),
            patch("botocore.session.create_loader", shared_loader),
        ):
            yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(hidden)
