"""One deployed stack: its functions, and everything that feeds them."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from eksid.sandbox.aws import FakeAws
from eksid.sandbox.stack import resources
from eksid.sandbox.stack.functions import Function, FunctionError
from eksid.sandbox.stack.invocations import Invocations
from eksid.sandbox.stack.logs import Logs
from eksid.sandbox.stack.patterns import check_patterns
from eksid.sandbox.stack.policies import Audit, Role, roles_of
from eksid.sandbox.stack.queues import QueuePoller
from eksid.sandbox.stack.rules import Rules, register_rules
from eksid.sandbox.stack.runner import Source
from eksid.sandbox.stack.streams import Position, StreamPoller, stream_records
from eksid.sandbox.stack.template import FUNCTION, QUEUE, Resource, StackError, Template, text


@dataclass
class Records:
    """The functions' logs, permission checks and failures, which outlive a deployment."""

    logs: Logs
    audit: Audit = field(default_factory=Audit)
    failures: list[FunctionError] = field(default_factory=list)


class Deployment:
    """A deployed stack. Making one creates the stack or, given the previous one, updates it.

    Everything is checked before anything changes, so a refused update leaves the stack as it was.
    """

    def __init__(
        self, template: Template, aws: FakeAws, records: Records, previous: "Deployment | None"
    ) -> None:
        check_patterns(template)
        self.template = template
        self.status = "UPDATE_COMPLETE" if previous else "CREATE_COMPLETE"
        self.created: datetime = previous.created if previous else datetime.now(UTC)
        self.invocations: Invocations = previous.invocations if previous else Invocations(aws)
        self._positions: dict[str, Position] = previous._positions if previous else {}
        self._aws = aws
        self.roles = roles_of(template, records.audit)
        self.functions = {
            each.logical_id: Function(
                each, template, self._role_of(each), aws, records.logs, records.failures
            )
            for each in template.of_type(FUNCTION)
        }
        self.rules = Rules(template, aws, self.invocations)
        self._pollers = [
            self._poller(mapping)
            for mapping in template.of_type("AWS::Lambda::EventSourceMapping")
            if text(mapping.properties.get("Enabled")) != "false"
        ]
        with aws.lock:
            old = previous.template if previous else None
            resources.converge(old, template)
            register_rules(old, template)
        self.invocations.functions = {each.arn: each for each in self.functions.values()}

    @property
    def sources(self) -> list[Source]:
        # Streams before queues: the order in which work flows, so that bursts coalesce.
        pollers = sorted(self._pollers, key=lambda each: isinstance(each, QueuePoller))
        return [self.invocations, *pollers]

    def delete(self) -> None:
        with self._aws.lock:
            resources.converge(self.template, None)
            register_rules(self.template, None)

    def function(self, name: str) -> Function | None:
        """Returns the function with that name or ARN, or None."""
        return next((it for it in self.functions.values() if name in (it.name, it.arn)), None)

    def dead_letter_queues(self) -> list[Resource]:
        queues = self.template.of_type(QUEUE)
        arns = {
            *self.rules.dead_letter_arns(),
            *(each.dead_letter_arn for each in self.functions.values()),
            *(each.dead_letter_arn for each in self._pollers if isinstance(each, StreamPoller)),
            *(it.properties.get("RedrivePolicy", {}).get("deadLetterTargetArn") for it in queues),
        }
        return [queue for queue in queues if queue.arn in arns]

    def _role_of(self, function: Resource) -> Role:
        role = self.roles.get(function.properties.get("Role", ""))
        if role is None or "Events" in function.properties:
            raise StackError(
                f"The sandbox does not expand SAM's shorthand. Give {function.logical_id} a Role "
                "from this template, and write its Events as rules or event source mappings."
            )
        return role

    def _poller(self, mapping: Resource) -> QueuePoller | StreamPoller:
        name, source = mapping.properties["FunctionName"], mapping.properties["EventSourceArn"]
        if (function := self.function(name)) is None:
            raise StackError(f"{mapping.logical_id} names {name}, which is not in the template.")
        poller: QueuePoller | StreamPoller
        if ":sqs:" in source:
            poller = QueuePoller(mapping, function, self._aws)
        else:
            poller = StreamPoller(mapping, function, self._aws, self._position(mapping, source))
        # Lambda checks these when it creates the mapping.
        if missing := [need.action for need in poller.needs if not function.role.allows(need)]:
            raise StackError(
                f"{mapping.logical_id} cannot read {source}: "
                f"{function.role.logical_id} lacks {', '.join(missing)}."
            )
        return poller

    def _position(self, mapping: Resource, stream: str) -> Position:
        with self._aws.lock:
            records = stream_records(stream)
        table = stream.partition("/stream/")[0]
        if records is None and all(it.arn != table for it in self.template.resources.values()):
            raise StackError(f"{mapping.logical_id} cannot read {stream}: there is no such stream.")
        latest = mapping.properties.get("StartingPosition") == "LATEST"
        start = Position(len(records or []) if latest else 0)
        return self._positions.setdefault(f"{mapping.logical_id} {stream}", start)
