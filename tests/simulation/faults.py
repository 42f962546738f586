"""Runs the stack's work, and makes things go wrong meanwhile."""

import random
import re
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

from eksid.sandbox.aws import AwsError, replicas
from eksid.sandbox.stack.functions import Function, FunctionError
from tests.simulation.asked import HUB
from tests.simulation.outages import error_of
from tests.support.fleet import READS

INJECTED = "Injected by the test."
KINDS = ("events", "stale", "stale EKS", "throttling", "lost replies", "deaths")
_MOST_INVOCATIONS = 400
LAGS = (5, 30, 200)  # seconds
REPLICA_SECONDS = 30  # for how long IAM may show again an answer that it has given
EKS_LAG = 8  # seconds, for which EKS may show what a write has replaced


class Died(BaseException):
    """No handler catches it, and every call from a `finally` raises it again."""


@dataclass
class Worker:
    started: float = field(default_factory=time.time)
    dead: bool = False
    troubled: bool = False  # a call has failed, so it may not know what it has done
    # Faults that outlast the SDK's retries, by action.
    spells: dict[str, str] = field(default_factory=dict)
    # Clusters that another worker has changed since this one read their records.
    overtaken: set[str] = field(default_factory=set)


def is_write(call):
    return call.service in ("eks", "iam", "s3") and not call.operation.startswith(READS)


def is_the_stacks(call):
    """In a member account, the CLI has roles too."""
    return ":role/eksid" in call.caller and not call.caller.endswith(
        ("-operator", "-administrator")
    )


def _fail(how, call):
    code, status = error_of(how, call.service)
    raise AwsError(code, INJECTED, status)


class Faults:
    def __init__(self, sandbox, clock, monkeypatch, seen):
        self.sandbox = sandbox
        self.clock = clock
        self.around_write = lambda call, proceed: proceed()
        self.seen = seen
        self.dice = random.Random()
        self.kinds = set()
        self.workers = []
        self.late_events = []
        self.interruption = None
        self.replicas = []
        self.collisions = []
        self.outages = []
        self.eks_replicas = []  # each with the time of the write that made it stale
        self.very_stale_until = 0
        self.heard = set()  # the ids of CloudTrail's events that a function has taken in
        self.handled = {}  # when each was dealt with, unless it was left to the queue
        sandbox.drop_events = 1.0  # they are delivered from here instead
        sandbox.aws.middleware.append(self._call)
        invoke = Function.invoke

        def invoke_as_worker(function, event):
            self.workers.append(Worker())
            try:
                result = invoke(function, event)
                self._note_event(event)
                return result
            except Died:
                report = {"errorType": "Died", "errorMessage": INJECTED}
                raise FunctionError(function.logical_id, report) from None
            finally:
                self.workers.pop()

        monkeypatch.setattr(Function, "invoke", invoke_as_worker)
        monkeypatch.setattr("eksid_core.adapters.retries.sleep", self._sleep)
        monkeypatch.setattr("tenacity.time", SimpleNamespace(monotonic=time.time))

    def _note_event(self, event):
        if id := event.get("detail", {}).get("eventID"):
            self.heard.add(id)
            if event["account"] == HUB and not self.workers[-1].troubled:
                self.handled.setdefault(id, time.time())

    def choose(self, kinds):
        self.kinds = set(kinds)
        self.sandbox.aws.iam_lag_seconds = self.dice.choice(LAGS) * ("stale" in kinds)
        self.seen["stale"] += "stale" in kinds

    def _strikes(self, kind, chance):
        struck = kind in self.kinds and self.dice.random() < chance
        self.seen[kind] += struck
        return struck

    # ---- Running work ----

    def run(self, invocations=_MOST_INVOCATIONS, seconds=0):
        """Runs work that falls due within that time. True if none is left at all."""
        for _ in range(3 * _MOST_INVOCATIONS):
            if not invocations:
                break
            self._deliver_events()
            if self.sandbox.step():
                invocations -= 1
                continue
            wait = self.sandbox._runner._next_wait()
            if wait is None:
                return True
            wait = wait + 0.01 if wait > 0 else 5  # what is due is behind a worker that waits
            if wait > seconds:
                break
            seconds -= wait
            self.clock.shift(wait)
        return False

    def let_pass(self, seconds):
        """Runs the work of that time, and jumps over the idle minutes."""
        end = time.time() + seconds
        self.run(seconds=seconds)
        self.clock.shift(max(0, end - time.time()))

    def settle(self):
        assert self.run(seconds=float("inf")), "The stack never came to rest."

    def interrupt(self, change):
        """Makes the change inside a call of a worker if one runs, and lets others overtake it."""
        self.interruption = change
        if self.dice.random() < 0.3:
            self.sandbox.fire("DeepSweep")  # so that there is a worker to interrupt
        for _ in range(8):
            if self.interruption:
                self.run(1, seconds=15)
        if self.interruption:
            self.interruption = None
            change()

    @contextmanager
    def working_meanwhile(self):
        """Lets the stack work after each write that a command makes to the table."""

        def work(call, proceed):
            response = proceed()
            if "Write" in call.operation and not self.workers:
                self.run(12)
            return response

        self.sandbox.aws.middleware.insert(0, work)
        yield
        self.sandbox.aws.middleware.remove(work)

    def _sleep(self, _):
        if not self.workers:  # a command is waiting for the stack
            self.clock.shift(10)
            self.run(20)

    def _deliver(self, event):
        wiring = self.sandbox._wiring
        local = event["account"] == HUB
        for _ in range(local or wiring.organization.forward(event, wiring.deployment.template)):
            self.sandbox.deliver(event)

    def _deliver_events(self):
        events, self.late_events = [*self.late_events, *self.sandbox.events], []
        self.sandbox.events.clear()
        if "events" in self.kinds:
            self.dice.shuffle(events)
        for event in events:
            if not self._strikes("events", 0.4):
                self._deliver(event)
            elif (fate := self.dice.choice(("dropped", "late", "repeated"))) != "dropped":
                self.late_events.append(event)
                if fate == "repeated":
                    self._deliver(event)

    # ---- One call ----

    def _call(self, call, proceed):
        self.clock.shift(0.002)
        if is_write(call) and self.sandbox.aws.iam_lag_seconds == max(LAGS):
            self.very_stale_until = time.time() + max(LAGS)
        if call.service == "eks" and is_write(call) and "stale EKS" in self.kinds:
            self.eks_replicas.append((time.time(), self.sandbox.aws.eks_replica()))
        if not is_the_stacks(call):
            return proceed()
        worker = self.workers[-1]
        if worker.dead:
            raise Died
        for outage in self.outages:
            if outage.strikes(call):
                worker.troubled = True
                _fail(outage.how, call)
        fault = worker.spells.get(call.action) or self._fault(call)
        worker.troubled |= bool(fault)
        if fault and self.dice.random() < 0.7:
            worker.spells[call.action] = fault
        if fault == "throttling":
            _fail("throttled", call)
        self._overlap(call)
        self._watch_for_collisions(call, worker)
        if call.operation in replicas.READS:
            proceed = self._from_any_eks_replica(call) or proceed
        response = self.around_write(call, proceed) if is_write(call) else proceed()
        if call.operation in ("GetRole", "GetUser", "ListGroupsForUser") and self.kinds:
            response = self._from_any_replica(call, response)
        self._overlap(call)
        worker.dead = self._strikes("deaths", 0.15 if is_write(call) else 0.015)
        if fault:
            raise AwsError("InternalFailure", INJECTED, 500)
        return response

    def _watch_for_collisions(self, call, worker):
        clusters = set(re.findall(r"resources#\d+#[\w-]+#(\w+)", str(call.params)))
        if is_write(call) and "clusterName" in call.params:
            clusters.add(call.params["clusterName"])
        if call.operation in ("Query", "GetItem", "BatchGetItem"):
            worker.overtaken -= clusters
            return
        if clusters & worker.overtaken:
            self.collisions.append(f"{call.action} wrote over another worker in {clusters}")
        for waiting in self.workers[:-1]:
            waiting.overtaken |= clusters

    def _from_any_replica(self, call, response):
        """The sandbox's lag only moves forwards. IAM can also show again what it has replaced."""
        now, asked = time.time(), (call.account, call.operation, call.params)
        self.replicas = [each for each in self.replicas if each[0] > now - REPLICA_SECONDS]
        earlier = [reply for _, question, reply in self.replicas if question == asked]
        self.replicas.append((now, asked, response))
        return self.dice.choice(earlier) if earlier and self._strikes("stale", 0.3) else response

    def _from_any_eks_replica(self, call):
        self.eks_replicas = [it for it in self.eks_replicas if it[0] > time.time() - EKS_LAG]
        if self.eks_replicas and self._strikes("stale EKS", 0.4):
            return partial(self.dice.choice(self.eks_replicas)[1].answer, call)
        return None

    def _fault(self, call):
        if self._strikes("throttling", 0.15 if call.service in ("eks", "iam") else 0.01):
            return "throttling"
        changes = not call.operation.startswith((*READS, "Query", "BatchGet"))
        if changes and self._strikes("lost replies", 0.3 if is_write(call) else 0.02):
            return "lost replies"
        return None

    def _overlap(self, call):
        # Workers share a module here, as they do not on Lambda, and it makes these under a lock.
        if not self.interruption or call.service == "sts" or "revisions#" in str(call.params):
            return
        if self.dice.random() < (0.4 if is_write(call) else 0.2 if call.service == "eks" else 0.01):
            change, self.interruption = self.interruption, None
            self.seen["overlaps"] += 1
            change()
            # Less than any function's timeout, since Lambda would end the one that is waiting.
            self.run(12, seconds=25)
