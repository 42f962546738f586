"""One history: an installation, the changes that happen to it, and its recoveries."""

import time
from contextlib import contextmanager

import pytest
import time_machine
from moto.moto_api._internal import mock_random

from eksid.api.connection import connect
from eksid.api.operate import sync
from eksid_core.readiness import status
from tests.simulation import bench, commands, outsiders, settings, tables, users
from tests.simulation.asked import HUB, MEMBER, Parameters, key_of
from tests.simulation.faults import KINDS, REPLICA_SECONDS, Faults
from tests.simulation.inputs import CALLER, REGIONS, ROLES, SSO_ROLES, START, USER
from tests.simulation.judge import Judge
from tests.simulation.model import Model
from tests.support.fleet import Fleet

MINUTE, HOUR = 60, 3600
# How many invocations run before the next change, and within how many seconds.
_PAUSES = ((0, 0), (1, 0), (2, 0), (2, 0), (4, 15), (12, 0), (12, 900))


@contextmanager
def history_in(sandbox, areas, seen, tell):
    """The block's end checks all the promises."""
    with time_machine.travel(START, tick=False) as clock, pytest.MonkeyPatch.context() as patches:
        history = History(sandbox, areas, clock, patches, seen, tell)
        yield history
        history.finish()


class History:
    def __init__(self, sandbox, areas, clock, patches, seen, tell):
        self.sandbox, self.areas, self.clock = sandbox, areas, clock
        self.tell = lambda text: tell(f"{time.strftime('%H:%M:%S', time.gmtime())} {text}")
        bench.ids.seed(0)
        mock_random.seed(0)
        if "as if large" in areas:
            bench.as_if_large(patches)
        self.regions = dict(REGIONS)
        if "members" in areas:  # the member has the cluster green, and roles named like the hub's
            self.regions["green"] = REGIONS["blue"]
        settings.install(self)
        self.fleet = Fleet(sandbox, None, None)
        self.fleets = {HUB: self.fleet}
        if "members" in areas:
            self.fleets[MEMBER] = Fleet(sandbox, None, None, MEMBER)
        self.roles = self._in_each_account(ROLES)
        self.sso_roles = self._in_each_account(SSO_ROLES * ("permission sets" in areas))
        self.callers = self._in_each_account([CALLER] * ("requests" in areas))
        self.model = Model((*REGIONS, "lab"), (*self.roles, *self.sso_roles, *self.callers, USER))
        self.faults = Faults(sandbox, clock, patches, seen)
        self.judge = Judge(sandbox, self.model, self.faults, self.tell)
        if "as if large" in areas:
            self.judge.due.most_lost = 1
        self.model.holds_gains = "trusted cluster tags" not in areas
        self.reconnect()
        self.frozen = set()
        self.in_transition = set()  # the clusters that EKS is still creating or deleting
        self.applies = []  # the id of each that can be rolled back, and the files that it replaced
        self.backup = None
        self.unrecorded = []  # eksid's resources with no owner tag that the table has forgotten
        self.damaged = self.files_lost = False
        self.touched = set()  # the entries and associations that outsiders have lately changed
        self.needs_deep_sweep = False  # something has happened that no listing shows
        self._lines_read = set()

    def _in_each_account(self, names):
        return [key_of(account, name) for account in self.fleets for name in names]

    def fleet_of(self, cluster):
        return self.fleets.get(MEMBER, self.fleet) if cluster == "green" else self.fleet

    def is_ready(self, cluster):
        return self.model.clusters[cluster].now and cluster not in self.in_transition

    def wait_for(self, cluster):
        while cluster in self.in_transition:
            self.faults.let_pass(5 * MINUTE)
            self.sandbox.aws.tick()

    def rows(self):
        return status.status(self.stack, None, None, attention=False).grants

    def reconnect(self):
        """A new command remembers nothing of the table."""
        self.connection = connect("eksid")
        self.stack = self.connection.stack

    def install(self, file, roles, green=None):
        """Makes the first file, roles and clusters, and lets the stack settle without faults."""
        if "organization" in self.areas:
            self.sweep("RoutineSweep")  # which finds the member
        self.fleet.iam.create_group(GroupName="devs")
        for fleet in self.fleets.values() if "node policies" in self.areas else ():
            users.prepare_for_nodes(fleet)
        commands.apply(self, platform=file)
        for key, request in (roles | dict.fromkeys(self.callers)).items():
            users.set_role(self, key, request)
        users.set_user(self, in_group=True)
        self.clock.shift(1)
        for name, env in (("blue", "prod"), ("green", green)):
            users.set_cluster(self, name, env)
            if "node policies" in self.areas:
                users.set_nodes(self, name, "workers")
        self.faults.settle()
        if {"paths", "teams"} & {*self.areas}:  # a role at a path has come after the file
            self.approve([row for row in self.rows() if row.hold])
            self.faults.settle()
        if "old clusters" in self.areas:
            self.clock.shift(2 * HOUR)
        if "routine sweeps" in self.areas:
            self.sweep("RoutineSweep")  # which leaves the digests that later ones rely on
        self.judge.settled()
        if "tables" in self.areas:
            tables.back_up(self)

    def happen(self, change, *arguments, overlapping=True, **named):
        """Makes a change amid its own mix of faults, and lets the stack do some of its work."""
        faults, dice = self.faults, self.faults.dice
        faults.choose([kind for kind in KINDS if dice.random() < 0.4])
        faults.seen["changes"] += 1
        self.clock.shift(1)

        def made():
            self.clock.shift(1)  # IAM's creation dates are whole seconds
            if "foreign access" in self.areas:
                self.judge.foreign.look(self.judge.fleet()[1])
            inside = " inside a worker's call," * bool(faults.workers)
            self.tell(
                f"  {change.__name__}{arguments} {named or ''}{inside} {sorted(faults.kinds)}"
            )
            change(self, *arguments, **named)

        faults.interrupt(made) if overlapping and dice.random() < 0.6 else made()
        faults.run(*dice.choice(_PAUSES))
        self.judge.check()
        if not (self.damaged or self.model.table_in_doubt) and dice.random() < 0.3:
            self.judge.check_active_rows(self.rows(), swept=False)

    # ---- While faults last ----

    def is_troubled(self):
        """Whether something lasts that can keep access from ending."""
        typos = any(each.now and each.now.mistyped for each in self.model.principals.values())
        changed = self.model.parameters.now != Parameters()
        return bool(self.faults.outages or self.frozen or typos or changed)

    def watch(self, hours=0):
        """Lets time pass with the lasting faults on, and checks what eksid says meanwhile.

        One sweep learns of what events missed, and one 20 minutes later counts what is overdue.
        The schedules' other turns are left out: eksid must do with these.
        """
        self.tell(f"  watching, and again after {hours} hours" if hours else "  watching")
        self.faults.seen["watches"] += 1
        self.faults.choose(())
        self.faults.let_pass(4 * MINUTE)  # IAM stops lagging
        lingering = self.judge.lingering()
        for pause in (17 * MINUTE, *[hours * HOUR] * bool(hours)):
            if pause < HOUR:
                self._scheduled_sweep()
            transitions = set(self.in_transition)
            self.faults.let_pass(pause)
            if pause >= HOUR:
                self.tell("  hours later")
            self._scheduled_sweep()
            if not self.damaged:
                rows = self.rows()
                self.judge.check_lingering(lingering, rows, self._can_work_on)
                self.judge.check_active_rows(rows, swept=not transitions)
                self.judge.check_due_holds(rows, self._can_work_on)

    def _scheduled_sweep(self):
        self.judge.check()
        self.judge.metrics.clear()
        for rule in ("ExpirySweep", "RoutineSweep"):
            self.sandbox.fire(rule)
        self.faults.let_pass(3 * MINUTE)
        self.judge.check()

    def _can_work_on(self, cluster):
        account = self.fleet_of(cluster).account
        is_paused = cluster in self.frozen or cluster in self.in_transition
        enforces = self.model.parameters.now.mode == "enforce"
        return enforces and not is_paused and not self.judge.hidden(account)

    def approve(self, rows):
        for hold in sorted({row.hold for row in rows}):
            self.tell(f"  approve {hold}")
            self.judge.approved([row for row in rows if row.hold == hold])
            sync.approve(self.connection, hold)

    # ---- Once faults stop ----

    def sweep(self, rule="DeepSweep"):
        self.judge.check()
        self.judge.metrics.clear()
        self.sandbox.fire(rule)
        self.faults.settle()

    def recover(self):
        self.tell("  recovery")
        self.faults.choose(())
        self.faults.outages.clear()
        outsiders.stop_admitting_pods(self)
        if self.model.parameters.now != Parameters():
            settings.change(self, **vars(Parameters()))
        if self.damaged:
            self.faults.settle()
            tables.repair(self)
        if self.frozen and (revocations := self.model.orders.now.revocations):
            self.sweep()
            self.judge.check_revocations(*revocations)
        for name in sorted(self.frozen):
            users.freeze(self, name, False)
        self.faults.settle()
        if "routine sweeps" in self.areas and not self.needs_deep_sweep:
            self.faults.seen["recoveries by a routine sweep"] += 1
            self.clock.shift(900)
            self.sweep("RoutineSweep")
        else:
            self.sweep()
        self.needs_deep_sweep = False
        self.touched.clear()
        self.judge.check()
        self._approve_holds()
        self.judge.check()
        self.judge.check_history(self._new_lines())
        self.judge.check_fleet(list(self._claims()))
        self.clock.shift(REPLICA_SECONDS)  # so that no later read shows an earlier version

    def finish(self):
        if self.is_troubled():
            self.watch()
        self.recover()
        self.judge.writes.clear()
        self.sweep()
        self.judge.check()
        assert not self.judge.writes, f"A settled fleet got writes: {self.judge.writes}"

    def _approve_holds(self):
        rows = self.rows()
        self.judge.check_due_holds(rows, self._can_work_on)
        for _ in range(5):  # letting one last admin go can leave another as the last
            if not (held := [row for row in rows if row.hold]):
                break
            self.judge.check_holds(held)
            self.approve(held)
            self.faults.settle()
            rows = self.rows()
        self.judge.check_active_rows(rows, swept=True)

    def _new_lines(self):
        lines = {k: v for id in self.fleets for k, v in self.stack.store.history(id).items()}
        new = [line for key, line in lines.items() if key not in self._lines_read]
        self._lines_read |= lines.keys()
        return new

    def _claims(self):
        store = self.stack.store
        for cluster in (each for id in self.fleets for each in store.clusters(id).values()):
            yield from ((cluster, r.key) for r in store.records(cluster.id).values() if r.claim)
