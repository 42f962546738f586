"""Plays EventBridge: matches events to rules, keeps schedules and reaches the targets."""

import json
import re
import time
import uuid
from datetime import UTC, datetime
from typing import Any

from moto.events.models import events_backends

from eksid.sandbox.aws import FakeAws
from eksid.sandbox.stack.invocations import Invocations
from eksid.sandbox.stack.patterns import matches
from eksid.sandbox.stack.policies import like
from eksid.sandbox.stack.queues import send
from eksid.sandbox.stack.template import (
    FUNCTION,
    QUEUE,
    RULE,
    Place,
    Resource,
    StackError,
    Template,
)

_UNITS = {"minute": 60, "hour": 3600, "day": 86400}


def register_rules(old: Template | None, new: Template | None) -> None:
    """Puts a stack's rules where EventBridge's API shows and changes them. Hold moto's lock."""
    if old:
        for rule in old.of_type(RULE):
            _stored(old.place).pop(rule.name, None)
    if new:
        events = events_backends[new.place.account][new.place.region]
        for rule in new.of_type(RULE):
            # moto would send every event to the targets of a schedule that has no pattern.
            pattern = rule.properties.get("EventPattern", {"source": ["aws.events"]})
            events.put_rule(
                rule.name,
                event_pattern=json.dumps(pattern) if isinstance(pattern, dict) else pattern,
                scheduled_expression=rule.properties.get("ScheduleExpression"),
                state=rule.properties.get("State", "ENABLED"),
            )
            events.put_targets(rule.name, "default", rule.properties.get("Targets", []))


def targets_now(aws: FakeAws, place: Place, rule: Resource) -> list[Any]:
    """Returns the rule's targets, or none if it has been disabled or deleted."""
    with aws.lock:
        stored = _stored(place).get(rule.name)
        return list(stored.targets) if stored and stored.state != "DISABLED" else []


def _stored(place: Place) -> Any:
    return events_backends[place.account][place.region].event_buses["default"].rules


class Rules:
    """A template's EventBridge rules."""

    def __init__(self, template: Template, aws: FakeAws, invocations: Invocations) -> None:
        self._template = template
        self._aws = aws
        self._invocations = invocations
        self._rules = {
            rule.logical_id: rule
            for rule in template.of_type(RULE)
            if rule.properties.get("State") != "DISABLED"
        }
        self._targets = {each.arn: each for each in template.of_type(FUNCTION, QUEUE)}
        self._last_fired = dict.fromkeys(self._rules, time.monotonic())

    def deliver(self, event: dict[str, Any]) -> list[str]:
        """Sends an event to the rules that match it, and returns their logical ids."""
        matched = []
        for rule in self._rules.values():
            pattern = rule.properties.get("EventPattern")
            pattern = json.loads(pattern) if isinstance(pattern, str) else pattern
            if pattern and matches(pattern, event):
                self._send(rule, event)
                matched.append(rule.logical_id)
        return matched

    def fire(self, logical_id: str) -> None:
        if logical_id not in self._rules:
            raise StackError(f"No rule is called {logical_id}. Try {', '.join(self._rules)}.")
        rule, place = self._rules[logical_id], self._template.place
        event = {
            "version": "0",
            "id": str(uuid.uuid4()),
            "detail-type": "Scheduled Event",
            "source": "aws.events",
            "account": place.account,
            "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "region": place.region,
            "resources": [rule.arn],
            "detail": {},
        }
        self._send(rule, event)

    def fire_schedules(self, now: float) -> None:
        """Fires each `rate()` whose period has passed by `now`, on the monotonic clock."""
        for logical_id, rule in self._rules.items():
            schedule = rule.properties.get("ScheduleExpression", "")
            rate = re.fullmatch(r"rate\((\d+) (minute|hour|day)s?\)", schedule)
            if rate and now - self._last_fired[logical_id] >= int(rate[1]) * _UNITS[rate[2]]:
                self._last_fired[logical_id] = now
                self.fire(logical_id)

    def dead_letter_arns(self) -> list[str]:
        return [
            target["DeadLetterConfig"]["Arn"]
            for rule in self._rules.values()
            for target in rule.properties.get("Targets", [])
            if "DeadLetterConfig" in target
        ]

    def _send(self, rule: Resource, event: dict[str, Any]) -> None:
        for target in targets_now(self._aws, self._template.place, rule):
            if (receiver := self._targets.get(target["Arn"])) is None:
                continue
            payload = json.loads(target["Input"]) if "Input" in target else event
            if receiver.type == QUEUE:
                send(self._aws, receiver.arn, json.dumps(payload))
            elif self._may_invoke(rule, receiver):
                self._invocations.add(receiver.arn, payload)
            elif "DeadLetterConfig" in target:
                reason = {"ERROR_CODE": "NO_PERMISSIONS", "RULE_ARN": rule.arn}
                send(self._aws, target["DeadLetterConfig"]["Arn"], json.dumps(payload), reason)

    def _may_invoke(self, rule: Resource, function: Resource) -> bool:
        return any(
            permission.properties["FunctionName"] in (function.name, function.arn)
            and permission.properties["Principal"] == "events.amazonaws.com"
            and like(rule.arn, permission.properties.get("SourceArn", "*"))
            for permission in self._template.of_type("AWS::Lambda::Permission")
        )
