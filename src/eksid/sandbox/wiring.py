"""Joins the fake AWS to the stack: who may call what, which calls it answers, where events go."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from werkzeug import Response

from eksid.sandbox.aws import DEFAULT_ACCOUNT, AwsError, Call, FakeAws, reply
from eksid.sandbox.aws.callers import in_iam
from eksid.sandbox.aws.signatures import invalid_token
from eksid.sandbox.stack import api, topics
from eksid.sandbox.stack.deployment import Deployment, Records
from eksid.sandbox.stack.functions import Function
from eksid.sandbox.stack.organization import Organization, default_bus
from eksid.sandbox.stack.permissions import needs_of, refusal
from eksid.sandbox.stack.policies import Need, Role, holder_of
from eksid.sandbox.stack.role_stacks import RoleStacks
from eksid.sandbox.stack.template import Template
from eksid.sandbox.stack.updates import Updates


class Wiring:
    """The fake's middleware and listener, which authorise calls and pass events to the stack."""

    def __init__(
        self, aws: FakeAws, records: Records, iam: Callable[[Call], Any], updates: Updates
    ) -> None:
        self.deployment: Deployment | None = None
        self.organization = Organization(aws, records, DEFAULT_ACCOUNT)
        self.drop_events = 0.0
        self.events: list[dict[str, Any]] = []
        self.published: list[dict[str, Any]] = []
        self._role_stacks = RoleStacks(iam)
        self._updates = updates
        self._aws = aws
        self._records = records
        self._calls: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._dice = random.Random()

    def reset(self) -> None:
        """Forgets the stack and its past, and becomes the fake's only hooks."""
        self.deployment = None
        self.organization = Organization(self._aws, self._records, DEFAULT_ACCOUNT)
        self._aws.middleware[:] = [self._authorise, self._answer_for_stack]
        self._aws.listeners[:] = [self._on_event]
        self._dice.seed(0)  # the same events are dropped in every run
        self._role_stacks.stacks.clear()
        self._updates.proposed.clear()
        self.events.clear()
        self.published.clear()
        self.take_calls()

    def take_calls(self) -> Counter[str]:
        with self._lock:
            counted, self._calls = self._calls, Counter()
        return counted

    def templates(self) -> list[Template]:
        """Returns what is deployed: the stack, then its spokes."""
        hub = [self.deployment.template] if self.deployment else []
        return [*hub, *self.organization.spokes.values()]

    def fire_schedules(self) -> None:
        if deployment := self.deployment:
            deployment.rules.fire_schedules(time.monotonic())

    def _authorise(self, call: Call, proceed: Callable[[], Response]) -> Response:
        self.organization.check_session(call)
        own = self.deployment.roles.get(call.caller) if self.deployment else None
        if role := own or self.organization.roles.get(call.caller) or self._holder(call):
            with self._lock:
                self._calls[call.action] += 1
            with self._aws.lock:
                needs = self.organization.in_context(needs_of(call))
            for need in needs:
                if not role.use(need):
                    raise refusal(call, need)
        if call.action == "sts:AssumeRole":
            self.organization.check_trust(call)
        return proceed()

    def _holder(self, call: Call) -> Role | None:
        """Returns the caller's rights if it has managed policies of the stack or of a spoke."""
        if self._aws.caller_is_deleted(call):
            raise invalid_token()
        with self._aws.lock:
            attached = list(found.managed_policies) if (found := in_iam(call.caller)) else []
        return holder_of(call.caller, attached, self.templates(), self._records.audit)

    def _answer_for_stack(self, call: Call, proceed: Callable[[], Response]) -> Response:
        if call.action == "cloudformation:DescribeStacks":
            ours = [self.deployment] if self.deployment else []
            return api.describe_stacks(call, [*ours, *self._role_stacks.stacks.values()])
        if call.service == "cloudformation":
            if self.deployment and api.is_about(call, hub := self.deployment.template):
                return reply(call, self._updates.handle(call, hub))
            return reply(call, self._role_stacks.handle(call))
        if call.action == "lambda:Invoke":
            own = self.deployment.functions.values() if self.deployment else ()
            return api.invoke(
                call, [*own, *self.organization.functions.values()], self._invoke_later
            )
        if call.action == "lambda:GetAccountSettings":
            names = ("ConcurrentExecutions", "UnreservedConcurrentExecutions")
            limits = dict.fromkeys(names, self._aws.quotas.concurrent_executions)
            return reply(call, {"AccountLimit": limits})
        if call.action in topics.ACTIONS:
            with self._aws.lock:
                return reply(call, topics.handle(call))
        if call.action == "organizations:ListAccounts":
            return self.organization.list_accounts(call)
        if call.action == "events:PutEvents" and call.account != DEFAULT_ACCOUNT:
            return self._put_from_afar(call, proceed)
        response = proceed()
        if call.action == "events:PutEvents" and response.status_code == 200:
            for event in api.published(call):
                self.published.append(event)
                if deployment := self.deployment:
                    deployment.rules.deliver(event)
        return response

    def _invoke_later(self, function: Function, event: Any) -> None:
        if not self.deployment or function.arn not in self.deployment.invocations.functions:
            raise AwsError("InvalidParameterValueException", "The sandbox queues only the hub's.")
        self.deployment.invocations.add(function.arn, event)

    def _put_from_afar(self, call: Call, proceed: Callable[[], Response]) -> Response:
        """Answers another account's PutEvents, which reaches the hub if its bus policy allows."""
        deployment, entries = self.deployment, call.params.get("Entries", ())
        bus = default_bus(deployment.template.place) if deployment else None
        if not (deployment and bus and any(it.get("EventBusName") == bus for it in entries)):
            return proceed()
        events = list(api.published(call))
        for event in events:
            if not self.organization.may_put(call.caller, bus, event, deployment.template):
                raise refusal(call, Need(call.action, bus))
        for event in events:
            deployment.rules.deliver(event)
        accepted = [{"EventId": event["id"]} for event in events]
        return reply(call, {"FailedEntryCount": 0, "Entries": accepted})

    def _on_event(self, event: dict[str, Any]) -> None:
        self.events.append(event)
        if (deployment := self.deployment) and self._dice.random() >= self.drop_events:
            copies = self.organization.forward(event, deployment.template)
            for _ in range(1 if event["account"] == DEFAULT_ACCOUNT else copies):
                deployment.rules.deliver(event)
