"""Commands that wait for the stack. In tests the stack runs only when it is told to."""

import time
from datetime import UTC, datetime

from eksid_core.readiness import new_associations


def while_waiting(monkeypatch, sandbox, *, skip_delays=True):
    """Runs the stack's work wherever a command would sleep."""

    def sleep(seconds):
        if sandbox._runner._running.total():  # the stack's functions retry by the same policy
            time.sleep(seconds)
        elif skip_delays:
            sandbox.settle()
        else:
            sandbox.run_ready()

    monkeypatch.setattr("eksid_core.adapters.retries.sleep", sleep)


def age_associations(monkeypatch):
    """Makes gates find every association old, so that none waits 10 seconds."""
    monkeypatch.setattr(new_associations, "aws_time", lambda _: datetime.max.replace(tzinfo=UTC))
