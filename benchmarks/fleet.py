"""A sandbox with a meter, and ways to fill it."""

import os
from contextlib import contextmanager

import yaml

from benchmarks.meter import Meter
from eksid.api.connection import connect
from eksid.sandbox import Sandbox
from tests.external.deployed.support import environment
from tests.support.fleet import OPEN_GUARDRAIL, Fleet, store_file


class MeteredFleet(Fleet):
    def __init__(self, sandbox):
        super().__init__(sandbox, folder=None, capsys=None)
        self.meter = Meter(sandbox)
        self.stack = connect("eksid").stack

    def store(self, name, **fields):
        """What `eksid apply` does once its plan is confirmed."""
        text = yaml.safe_dump({"version": 1, "name": name, **fields})
        store_file(self.stack.store.files, name, text)

    def settle(self):
        self.sandbox.settle(limit=1_000_000, timeout=3600)

    def measure(self, act):
        """What the stack does about `act`, later looks included."""
        usage = self.meter.restart()
        act()
        self.settle()
        self.meter.restart()
        return usage

    def measure_events_of(self, act):
        """Holds back the events that `act` causes, and starts the clock as it delivers them."""
        seen = len(self.sandbox.events)
        with self.events_lost():
            act()
        events = list(self.sandbox.events)[seen:]
        return self.measure(lambda: [self.sandbox.deliver(event) for event in events])

    def count(self, cluster):
        return len(self._list(cluster, "list_pod_identity_associations", "associations"))

    def check_unharmed(self):
        """A function that overran its timeout is among the failures."""
        sandbox = self.sandbox
        # A call that timed out may still arrive, and count towards the next measurement.
        unpublished = [line for line in sandbox.logs if "UnpublishedEvents" in line]
        harm = (sandbox.failures, sandbox.denied, sandbox.dead_letters(), unpublished)
        assert not any(harm), harm


@contextmanager
def running(**options):
    sealed = environment()
    os.environ.clear()
    os.environ.update(sealed)
    with Sandbox(create_seconds=0, **options) as sandbox:
        os.environ.update(sandbox.environment())
        fleet = MeteredFleet(sandbox)
        fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL])
        fleet.settle()
        yield fleet
        fleet.check_unharmed()


def say_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
