"""The `Sandbox` class, through which people and tests use the fake AWS and the stack."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TextIO
from wsgiref.types import StartResponse, WSGIEnvironment

from moto.iam.models import iam_backends
from moto.utilities.utils import get_partition
from werkzeug import Response

from eksid.sandbox.aws import DEFAULT_ACCOUNT, FakeAws, serve
from eksid.sandbox.aws.callers import ADMINISTRATOR, in_iam
from eksid.sandbox.clients import Clients
from eksid.sandbox.stack.deployment import Deployment, Records
from eksid.sandbox.stack.logs import Logs
from eksid.sandbox.stack.queues import messages_in
from eksid.sandbox.stack.runner import Runner, UnsettledError
from eksid.sandbox.stack.template import (
    QUEUE,
    Place,
    StackError,
    Template,
    default_template,
    read,
    resolve,
)
from eksid.sandbox.stack.updates import Updates
from eksid.sandbox.wiring import Wiring

ACCOUNT = DEFAULT_ACCOUNT
REGION = "us-east-1"
STACK = "eksid"

_REGIONS = {
    "aws": "us-east-1,eu-west-1",
    "aws-cn": "cn-north-1,cn-northwest-1",
    "aws-us-gov": "us-gov-west-1,us-gov-east-1",
}
_WORK_LIMIT = 50_000
_SETTLE_SECONDS = 300


@dataclass(frozen=True)
class DeadLetter:
    """A message in a dead-letter queue."""

    queue: str  # its logical id
    body: str
    attributes: dict[str, str]


class Sandbox:
    """A local AWS with eksid deployed in it.

    It serves from the moment it is made until `close`, or the end of a `with` block. moto's state
    belongs to the process, so making or resetting a sandbox empties any other.
    """

    def __init__(
        self,
        port: int = 0,
        parameters: Mapping[str, str] | None = None,
        latency_ms: float = 0,
        create_seconds: float = 2,
        iam_lag_seconds: float = 0,
        drop_events: float = 0.0,
        background: bool = True,
        *,
        region: str = REGION,
        log_to: TextIO | None = None,
        template: Path | None = None,
    ) -> None:
        if not 0 <= drop_events <= 1:
            raise StackError(f"The share of events to drop is from 0 to 1, not {drop_events}.")
        self._template = template or default_template()
        self._parameters = dict(parameters or {})
        self._settings = (latency_ms, create_seconds, iam_lag_seconds, drop_events)
        self._background = background
        self._first_region = region
        self._records = Records(Logs(log_to))
        self._installations = 0
        self.aws = FakeAws()
        self._wiring = Wiring(
            self.aws,
            self._records,
            lambda call: self.client("iam", call.region, call.account),
            Updates(self._template, lambda: self.client("s3"), self._install),
        )

        self.region = region
        self.events = self._wiring.events
        self.published = self._wiring.published
        self.logs = self._records.logs.lines
        self.failures = self._records.failures
        self.denied = self._records.audit.denied
        self.used = self._records.audit.used

        self._runner = Runner(self.aws, background=background)
        self._runner.on_tick = self._wiring.fire_schedules
        self.server = serve(self._respond, port)
        self.url = self.server.url
        self._clients = Clients(self.aws, self.url)
        self._runner.start()
        try:
            self.reset()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Waits for running work, and stops the server."""
        self._runner.stop()
        self.server.stop()
        self._clients.close()

    # ---- Reaching it ----

    def environment(self) -> dict[str, str]:
        """Returns the variables that point any AWS client here, as an administrator."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": ADMINISTRATOR,
            "AWS_SECRET_ACCESS_KEY": ADMINISTRATOR,
            "AWS_REGION": self.region,
            "AWS_DEFAULT_REGION": self.region,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def credentials(self, policy_arn: str, role: str | None = None) -> dict[str, str]:
        """Returns the variables of a role that has a managed policy of the stack or of a spoke.

        `role` is a name with its path, such as ci/payments/deploy, and by default the policy's
        name. A role that is missing is made in the policy's account, without an event.
        """
        owners = (it for it in self._wiring.templates() if policy_arn in it.outputs.values())
        if (template := next(owners, None)) is None:
            raise StackError(f"No stack has the policy {policy_arn}.")
        role, place = role or policy_arn.rpartition("/")[2], template.place
        arn, (path, _, name) = place.arn("iam", f"role/{role}"), f"/{role}".rpartition("/")
        with self.aws.lock:
            iam = iam_backends[place.account][place.partition]
            if not in_iam(arn):
                iam.create_role(name, "{}", f"{path}/", None, "", [], "3600")
            iam.attach_role_policy(policy_arn, name)
        return self.aws.credentials(arn)

    def client(self, service: str, region: str | None = None, account: str = ACCOUNT) -> Any:
        """Returns an administrator's boto3 client. It does not retry, so errors show at once."""
        return self._clients.get(service, region or self.region, account)

    # ---- Running work ----

    @property
    def drop_events(self) -> float:
        """The share of events that never reach the rules."""
        return self._wiring.drop_events

    @drop_events.setter
    def drop_events(self, share: float) -> None:
        self._wiring.drop_events = share

    def settle(self, *, limit: int = _WORK_LIMIT, timeout: float = _SETTLE_SECONDS) -> None:
        """Runs all queued work, skipping its delays, until none is left."""
        self._runner.drain(skip_delays=True, limit=limit, timeout=timeout)

    def run_ready(self) -> None:
        """Runs what is due now, and what that makes due. Delayed work stays queued."""
        self._runner.drain(skip_delays=False, limit=_WORK_LIMIT, timeout=_SETTLE_SECONDS)

    def step(self) -> bool:
        """Runs one due invocation on this thread. Returns False if there is none."""
        return self._runner.step()

    def skip(self, seconds: float) -> None:
        """Brings delayed work and the fake's transitions nearer, and runs nothing."""
        self._runner.skip(seconds)

    def deliver(self, event: dict[str, Any]) -> list[str]:
        """Offers an event to the rules, and returns the logical ids of those that took it."""
        return self._deployed().rules.deliver(event)

    def fire(self, rule_logical_id: str) -> None:
        """Queues a scheduled rule's targets."""
        self._deployed().rules.fire(rule_logical_id)

    def invoke(self, function_logical_id: str, payload: Any) -> Any:
        """Runs a function on this thread. Returns its result, or raises `FunctionError`."""
        functions = self._deployed().functions
        if function_logical_id not in functions:
            known = ", ".join(functions)
            raise StackError(f"No function is called {function_logical_id}. Try {known}.")
        return functions[function_logical_id].invoke(payload)

    # ---- Looking at what happened ----

    @property
    def outputs(self) -> dict[str, str]:
        """The stack's outputs, by name."""
        return self._deployed().template.outputs

    def calls(self) -> dict[str, int]:
        """Returns the functions' calls since this was last asked, counted by action."""
        return dict(sorted(self._wiring.take_calls().items()))

    def dead_letters(self) -> list[DeadLetter]:
        """Returns the stack's dead letters, then those of the spokes."""
        queues = [(each.logical_id, each.arn) for each in self._deployed().dead_letter_queues()]
        for spoke in self._wiring.organization.spokes.values():
            queues += [(f"Spoke{each.logical_id}", each.arn) for each in spoke.of_type(QUEUE)]
        with self.aws.lock:
            return [
                DeadLetter(
                    name,
                    message.body,
                    {k: v.get("StringValue", "") for k, v in message.message_attributes.items()},
                )
                for name, arn in queues
                for message in messages_in(arn)
            ]

    # ---- The stack's life ----

    def deploy(self, parameters: Mapping[str, str] | None = None) -> None:
        """Installs the stack again after `delete_stack`. Its resources get new names."""
        if self._wiring.deployment:
            raise StackError(f"Stack {STACK} already exists. Update or delete it.")
        declared = read(self._template).get("Parameters", {})
        partition = get_partition(self.region)
        defaults = {
            "PassableRoles": f"arn:{partition}:iam::*:role/*",
            "Regions": _REGIONS.get(partition, ""),
        }
        defaults = {name: value for name, value in defaults.items() if name in declared}
        suffix = f"-{self._installations + 1}" if self._installations else ""
        place = Place(STACK, ACCOUNT, self.region, self.url, partition, suffix)
        values = defaults | self._parameters | dict(parameters or {})
        self._install(resolve(self._template, place, values))
        self._installations += 1

    def update_stack(self, parameters: Mapping[str, str]) -> None:
        """Changes the given parameters. Queued work stays, and functions start afresh."""
        old = self._deployed().template
        self._install(resolve(self._template, old.place, old.parameters | dict(parameters)))

    def delete_stack(self) -> None:
        """Deletes the stack, but for the resources that its template retains."""
        with self._runner.paused():
            self._deployed().delete()
            self._wiring.deployment, self._runner.sources = None, ()

    def reset(self, parameters: Mapping[str, str] | None = None, region: str | None = None) -> None:
        """Empties the account and deploys a new stack, with the first settings and hooks."""
        with self._runner.paused():
            self._wiring.deployment, self._runner.sources, self._installations = None, (), 0
            aws = self.aws
            aws.reset()
            self._wiring.reset()
            self.region = region or self._first_region
            aws.latency_ms, aws.create_seconds, aws.iam_lag_seconds = self._settings[:3]
            self.drop_events = self._settings[3]
            for record in (self.logs, self.failures, self.denied, self.used):
                record.clear()
        self.deploy(parameters)

    def _install(self, template: Template) -> None:
        with self._runner.paused():
            deployment = Deployment(template, self.aws, self._records, self._wiring.deployment)
            self._wiring.deployment, self._runner.sources = deployment, deployment.sources
            # An init borrows os.environ, which must not happen behind the caller's back.
            for function in deployment.functions.values() if self._background else ():
                with suppress(Exception):  # as on Lambda, invoking it reports the failure
                    function.initialise()

    def _deployed(self) -> Deployment:
        if self._wiring.deployment is None:
            raise StackError(f"Stack {STACK} has been deleted. Deploy it again.")
        return self._wiring.deployment

    # ---- Other accounts ----

    @property
    def members(self) -> dict[str, str]:
        """The organization's accounts and their states, such as ACTIVE. Change it at will."""
        return self._wiring.organization.members

    def deploy_spoke(
        self, account: str, region: str, parameters: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Creates or updates a spoke, and returns its outputs. Parameters follow the stack's."""
        hub = self._deployed().template
        path = default_template().parent / "stacks" / "spoke.yaml"
        declared = read(path)["Parameters"]
        shared = {k: v for k, v in (hub.parameters | hub.outputs).items() if k in declared}
        place = Place(f"{STACK}-spoke", account, region, self.url, get_partition(region))
        template = resolve(path, place, shared | dict(parameters or {}))
        self._wiring.organization.install(account, region, template)
        for function in self._wiring.organization.functions.values() if self._background else ():
            function.initialise()
        return template.outputs

    def delete_spoke(self, account: str, region: str) -> None:
        """Deletes the spoke of one account and region."""
        if (account, region) not in self._wiring.organization.spokes:
            raise StackError(f"Account {account} has no spoke in {region}.")
        self._wiring.organization.install(account, region, None)

    # ---- Serving ----

    def _respond(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not environ["PATH_INFO"].startswith("/_sandbox/"):
            return self.aws(environ, start_response)
        status, body = self._control(environ["REQUEST_METHOD"], environ["PATH_INFO"])
        response = Response(f"{json.dumps(body)}\n", status, mimetype="application/json")
        return response(environ, start_response)

    def _control(self, method: str, path: str) -> tuple[int, Mapping[str, object]]:
        if (method, path) == ("GET", "/_sandbox/calls"):
            return 200, self.calls()
        if (method, path) == ("POST", "/_sandbox/settle"):
            try:
                self.settle()
            except UnsettledError as error:
                return 504, {"settled": False, "error": str(error)}
            return 200, {"settled": True}
        return 404, {"error": "There are POST /_sandbox/settle and GET /_sandbox/calls."}
