"""Watches the stack follow a change of the role's tags, and says why it did not."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice

from eksid.api.connection import Connection
from eksid.api.operate.doctor import delivery, installation
from eksid.api.operate.doctor.findings import attempt
from eksid.api.operate.selftest.report import SelftestStep
from eksid.api.operate.selftest.trial import SET, Trial
from eksid.api.operate.sync import sync
from eksid_core.adapters.aws import Aws
from eksid_core.adapters.retries import attempts
from eksid_core.model.causes import Cause
from eksid_core.model.reasons import Reason
from eksid_core.planning.grants import NEEDS_ATTENTION, Grant
from eksid_core.store.partitions import sortable
from eksid_core.store.queue import SweepAccount

STACK_REFUSED = (
    "If AWS denied access, look for an SCP or a permissions boundary that covers the role in the "
    "message. In a member account, also check the spoke's Mode and PassableRoles."
)
_FIXES = {
    "aws-refused": STACK_REFUSED,
    "not-revoked": STACK_REFUSED,
    "not-passable": f"Add a pattern that ends in {SET}-* to that parameter, or pass a "
    "--role-prefix that it admits.",
}


def polls(seconds: float) -> Iterator[None]:
    """Yields at short intervals, until the time is up."""
    with suppress(TimeoutError):
        yield from attempts(TimeoutError(), seconds=seconds, first_pause=0.25, longest_pause=1)


def diagnosis(connection: Connection, account: str) -> list[Reason]:
    """Returns the faults that `doctor` finds on the way from IAM to the workers."""
    checks = {
        "the trail": lambda: islice(delivery.trail(connection, account), 1),  # IAM's comes first
        "the stack's rules": lambda: delivery.rules(connection),
        "the forwarding rule": lambda: delivery.iam_events(connection, account),
        "the stream": lambda: installation.stream(connection),
        "the dead letters": lambda: installation.dead_letters(connection),
    }
    found = (finding for what, check in checks.items() for finding in attempt(what, check))
    return [
        Reason(finding.code, finding.message, finding.fix)
        for finding in found
        if finding.status != "ok"
    ]


def timed_out(what: str, seconds: float) -> Reason:
    """Returns the reason for a wait that was given up."""
    return Reason(
        "timed-out",
        f"Gave up after {seconds:g} s of waiting for {what}.",
        "Run `eksid doctor`, and read the stack's logs. If it is only busy, raise --timeout.",
    )


@dataclass
class Watch:
    """A wait for the stack to act on the tagging, or the untagging, of the trial's role."""

    connection: Connection
    aws: Aws  # the caller's, in the cluster's account
    trial: Trial
    since: datetime  # by AWS's clock
    timeout: float
    kinds: list[str]  # of grant
    tagged: bool
    _started: float = field(default_factory=time.monotonic)
    _done: dict[str, SelftestStep] = field(default_factory=dict)

    @property
    def _call(self) -> str:
        return "TagRole" if self.tagged else "UntagRole"

    def steps(self) -> dict[str, SelftestStep]:
        """Waits, and returns a step for each kind of grant.

        Until the sweep this only reads, so that it starts no work.
        """
        in_time = False
        for _ in polls(self.timeout):
            if in_time := self._look() and self._event_came():
                break
        if in_time:
            return self._done
        what = "was not acted on" if self._event_came() else "did not reach the stack"
        text = f"IAM's {self._call} event {what} within {self.timeout:g} s."
        if len(self._done) < len(self.kinds):
            text += " So the selftest started a sweep."
            self._sweep()
            any(self._look() for _ in polls(self.timeout))
        causes = diagnosis(self.connection, self.trial.cluster.account)
        fix = "Check that the stack's EventBridge rules are enabled, and read its logs."
        missed = [Reason("no-event", text, "" if causes else fix), *causes]
        steps = {}
        for kind in self.kinds:
            late = [timed_out("the sweep", self.timeout), *(g.reason for g in self._grants(kind))]
            step = self._done.get(kind) or SelftestStep(self._name(kind), False, reasons=late)
            steps[kind] = replace(step, ok=False, reasons=[*filter(None, step.reasons), *missed])
        return steps

    def _look(self) -> bool:
        """Notes what has been done or refused. True when nothing is left."""
        store, trial = self.connection.stack.store, self.trial
        action = "granted" if self.tagged else "revoked"
        causes = {
            line.kind: line.cause
            for _, line in store.history(trial.cluster.account).items((sortable(self.since), "~"))
            if (line.principal, line.action) == (trial.arn, action)
        }
        there = trial.in_eks(self.aws) if causes else set()
        for kind in (kind for kind in self.kinds if kind not in self._done):
            if kind in causes and (trial.resources[kind].kind in there) == self.tagged:
                self._done[kind] = self._arrived(kind, causes[kind])
            elif stuck := [g.reason for g in self._grants(kind) if g.state in NEEDS_ATTENTION]:
                reasons = [
                    replace(reason, fix=_FIXES.get(reason.code, reason.fix)) for reason in stuck
                ]
                self._done[kind] = SelftestStep(self._name(kind), False, reasons=reasons)
        return len(self._done) == len(self.kinds)

    def _arrived(self, kind: str, cause: Cause) -> SelftestStep:
        seconds = round(time.monotonic() - self._started, 1)
        step = SelftestStep(self._name(kind), True, seconds, cause=cause.what)
        # IAM's events are slow enough that the look after CreateRole may find the tags.
        calls = (self._call, "CreateRole") if self.tagged else (self._call,)
        if cause.kind == "call" and cause.what in calls:
            return replace(step, brought_by="event")
        return replace(step, brought_by="sweep" if cause.by_sweep else "other")

    def _event_came(self) -> bool:
        """Returns whether the stack got the event, even if other work outran it."""
        store = self.connection.stack.store
        known = store.principals(self.trial.cluster.account).get(self.trial.principal)
        events = [noted.event.what for noted in known.evidence if noted.event] if known else []
        return self._call in (*events, *(step.cause for step in self._done.values()))

    def _grants(self, kind: str) -> tuple[Grant, ...]:
        records = self.connection.stack.store.records(self.trial.cluster)
        record = records.get(self.trial.resources[kind])
        return record.grants if record else ()

    def _name(self, kind: str) -> str:
        return f"{self.trial.resources[kind].kind}-{'created' if self.tagged else 'deleted'}"

    def _sweep(self) -> None:
        stack, account = self.connection.stack, self.trial.cluster.account
        if account == stack.settings.account:
            sync(self.connection, deep=False)
        else:  # a whole sweep may take a quarter of an hour to come to this account
            cause = self.connection.cause("routine sweep", kind="sweep")
            stack.queue.send([SweepAccount(account, cause, False)])
