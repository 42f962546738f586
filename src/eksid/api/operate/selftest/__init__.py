"""Proves an installation: tags a temporary role, and watches EKS follow."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

import boto3
from botocore.exceptions import ClientError

from eksid.api.connection import Connection
from eksid.api.errors import READ_ERRORS, Failed
from eksid.api.fleet import FleetReader
from eksid.api.mappings.proposals import check_format
from eksid.api.operate.doctor import installation
from eksid.api.operate.selftest import heartbeat
from eksid.api.operate.selftest.report import SelftestReport, SelftestStep
from eksid.api.operate.selftest.trial import SET, Trial, other_trials, role_for
from eksid.api.operate.selftest.watching import STACK_REFUSED, Watch, diagnosis, polls, timed_out
from eksid_core import __version__
from eksid_core.adapters.aws import Aws
from eksid_core.adapters.progress import busy
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import some
from eksid_core.model.reasons import Reason
from eksid_core.model.results import NotInJson
from eksid_core.model.text import Invalid, show_time
from eksid_core.planning.work import Work
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key
from eksid_core.store.queue import RefreshPrincipal
from eksid_core.store.table import UnreadableItem

LONGEST_TIMEOUT = 3600  # seconds
_ALLOW_THE_CALLER = (
    "If AWS denied access, use a role with the rights in docs/deployment.md. If it has them, look "
    "for an SCP or a permissions boundary that denies the call, or that demands a path "
    "(--role-prefix) or a boundary (--permissions-boundary)."
)


@dataclass(frozen=True)
class SelftestPlan:
    """What a selftest would make, and where."""

    cluster: ClusterId
    role: str  # its ARN
    permissions_boundary: str | None
    name: str  # of the file and the namespace
    other_runs: list[str]  # each is cleaned up, unless it is under way
    timeout: float
    trial: NotInJson[Trial]
    callers: NotInJson[Mapping[str, Aws]]  # the caller's own rights, by account
    connection: NotInJson[Connection]


def plan_selftest(
    connection: Connection,
    cluster: str,
    role_prefix: str | None,
    boundary: str | None,
    member_session: boto3.Session | None,
    timeout: float,
) -> SelftestPlan:
    """Chooses the cluster and names the role. It changes nothing."""
    stack, settings = connection.stack, connection.stack.settings
    if not 0 < timeout <= LONGEST_TIMEOUT:
        raise Invalid(f"--timeout: give more than 0 seconds, and at most {LONGEST_TIMEOUT}.")
    check_format(connection)
    id, callers = _the_cluster(stack, cluster), {settings.account: stack.home}
    if member_session:
        member = Aws(member_session)
        callers[member.client("sts", settings.region).get_caller_identity()["Account"]] = member
    if id.account not in callers:
        raise Invalid(
            f"{id} is in a member account, where eksid's roles cannot create a role. Pass "
            f"--member-profile with credentials of your own for {id.account}."
        )
    name, iam = f"{SET}-{uuid.uuid4().hex[:8]}", f"arn:{settings.partition}:iam::{id.account}"
    role = role_for(name, role_prefix, iam, settings.passable_roles)
    if boundary and not boundary.startswith("arn:"):
        boundary = f"{iam}:policy/{boundary}"
    trial = Trial(name, id, role, settings.partition)
    others = [other.name for other in other_trials(stack) if other.cluster.account in callers]
    return SelftestPlan(id, trial.arn, boundary, name, others, timeout, trial, callers, connection)


def _the_cluster(stack: Stack, written: str) -> ClusterId:
    named = [id for id in FleetReader().clusters(stack, written) if not id.self_managed]
    if not named:
        raise Invalid(f"--cluster: {written} is self-managed. Name an EKS cluster.")
    if named[1:]:
        raise Invalid(f"--cluster: name one of {some([str(id) for id in named])}.")
    return named[0]


def run_selftest(plan: SelftestPlan) -> SelftestReport:
    """Runs the selftest, and cleans up after it."""
    steps = _Run(plan).everything()
    passed = all(step.ok for step in steps)
    return SelftestReport(passed, __version__, str(plan.cluster), plan.role, steps)


class _Stop(Exception):
    """A step has failed, and is on record."""


class _Run:
    def __init__(self, plan: SelftestPlan) -> None:
        self.plan, self.connection, self.stack = plan, plan.connection, plan.connection.stack
        self.steps: list[SelftestStep] = []
        self.made_role = False

    def everything(self) -> list[SelftestStep]:
        with heartbeat.beating(self.stack, self.plan.name):
            others = {other.name: other for other in other_trials(self.stack)}
            with busy("Checking on other runs"):
                stopped = heartbeat.stopped(self.stack, others)
            for name in sorted(stopped):
                if others[name].cluster.account in self.plan.callers:
                    self._clean_up("clean-up-earlier-run", others[name], just_made=False)
            try:
                with suppress(_Stop):
                    self._prove()
                # Inside the `try`, so that an interrupted clean-up is done again.
                self._clean_up("clean-up", self.plan.trial, just_made=self.made_role)
            except BaseException as interruption:
                self._clean_up("clean-up", self.plan.trial, just_made=self.made_role)
                if reasons := self.steps[-1].reasons:
                    raise Failed("\n".join(map(str, reasons))) from interruption
                raise
        return self.steps

    def _prove(self) -> None:
        plan, trial = self.plan, self.plan.trial
        aws, role = plan.callers[plan.cluster.account], {"RoleName": trial.role_name}
        with self._step("mode") as reasons:
            findings = installation.mode(self.connection)
            reasons += [Reason(f.code, f.message, f.fix) for f in findings if f.status != "ok"]
        with self._step("guardrail"):
            trial.store_file(self.connection)
        with self._step("role"):
            self.made_role = True  # also if the call is interrupted
            try:
                created = trial.create_role(aws, plan.permissions_boundary)
            except ClientError:
                self.made_role = False
                raise
        with self._step("worker") as reasons:
            reasons += self._first_pass()

        def watch(kinds: list[str], *, tagged: bool) -> list[str]:
            since = created - timedelta(minutes=1)
            with self._step("watch", shown=False):
                steps = Watch(
                    self.connection, aws, trial, since, plan.timeout, kinds, tagged
                ).steps()
            self.steps += [steps[kind] for kind in kinds]
            return [kind for kind in kinds if steps[kind].brought_by]

        # If this run is killed, its access ends by itself.
        ends = created.replace(microsecond=0) + timedelta(hours=1, seconds=5 * int(plan.timeout))
        tags = trial.tags | {"eksid/expires": show_time(ends)}
        with self._step("tag"):
            listed = [{"Key": key, "Value": value} for key, value in tags.items()]
            aws.client("iam").tag_role(**role, Tags=listed)
        if granted := watch(list(trial.resources), tagged=True):
            with self._step("untag"):
                aws.client("iam").untag_role(**role, TagKeys=list(tags))
            watch(granted, tagged=False)

    def _first_pass(self) -> list[Reason]:
        """Shows that a worker runs, and that the stack knows the cluster, which events need."""
        id, store = self.plan.cluster, self.stack.store
        cause = self.connection.cause("selftest", self.plan.name)
        self.stack.request([(id, Work(cause, whole=True, depth="list"))])
        for _ in polls(self.plan.timeout):
            done = all(note.cause != cause for note in store.work(id).values())
            known = store.clusters(id.account).get(cluster_sort_key(id))
            if done and not (known and known.read_failure):
                return []
        if known and known.read_failure:
            return [Reason("unreadable", known.read_failure, STACK_REFUSED)]
        return [timed_out("a worker", self.plan.timeout), *diagnosis(self.connection, id.account)]

    def _clean_up(self, step: str, trial: Trial, *, just_made: bool) -> None:
        """Deletes a run's role and file. If the role stays, so does the file, which records it."""
        account = trial.cluster.account
        aws, cause = self.plan.callers[account], self.connection.cause("selftest", trial.name)
        with suppress(_Stop), self._step(step) as reasons:
            text = f"The role {trial.arn}, its access or the file {trial.name} may be left."
            reasons.append(Reason("left-behind", text, "Remove the cause, and run this again."))
            trial.delete_role(aws, just_made=just_made)
            trial.delete_file(self.connection)
            # Another guardrail may cover the role, and the event of its deletion may not come.
            self.stack.queue.send([RefreshPrincipal(account, trial.principal, cause, number=1)])
            if any(not trial.in_eks(aws) for _ in polls(self.plan.timeout)):
                reasons.clear()
            else:
                text = f"The role {trial.arn} is deleted, but EKS still lists its access."
                fix = "The stack keeps trying. `eksid status --attention` says what stops it."
                reasons[:] = [Reason("left-behind", text, fix)]

    @contextmanager
    def _step(self, name: str, *, shown: bool = True) -> Iterator[list[Reason]]:
        """Records a step, which fails if a call does, or if it gives any reason."""
        reasons: list[Reason] = []
        try:
            with busy(f"Selftest: {name}"):
                yield reasons
        except UnreadableItem as error:
            reasons.append(error.reason)
        except READ_ERRORS as error:
            reasons.append(
                Reason("caller-refused", " ".join(str(error).split()), _ALLOW_THE_CALLER)
            )
        if reasons or shown:
            self.steps.append(SelftestStep(name, not reasons, reasons=reasons))
        if reasons:
            raise _Stop
