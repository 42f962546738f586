"""The entry point of the Python API."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeVar

import boto3

from eksid.api.access.diff import Comparison, diff
from eksid.api.access.inventory import Inventory, Question, who
from eksid.api.access.past.inventory import PastInventory, who_at
from eksid.api.access.review.findings import Review
from eksid.api.access.review.review import review
from eksid.api.choices import (
    DEFAULT_RESTART_TIMEOUT,
    DEFAULT_SELFTEST_TIMEOUT,
    DEFAULT_STACK,
    DEFAULT_WAIT,
    UNUSED_DAYS,
)
from eksid.api.connection import Connection, connect, users_session
from eksid.api.errors import AccessDenied, Error, InvalidInput, StackNotFound, public_errors
from eksid.api.explain import explain
from eksid.api.explain.answers import Explanation
from eksid.api.generate.issuer import IssuerSetup, issuer
from eksid.api.generate.rbac import Manifests, rbac
from eksid.api.mappings import files, proposals
from eksid.api.mappings.files import Deleted, FileHistory, FileList, FileText
from eksid.api.mappings.paths import Paths, read_valid
from eksid.api.migrate import ownership
from eksid.api.migrate.coverage import Coverage, check_aws_auth
from eksid.api.migrate.ownership import OwnershipPlan
from eksid.api.migrate.sources import read_aws_auth
from eksid.api.migrate.transfers import release
from eksid.api.operate import history, wait
from eksid.api.operate.doctor import Diagnosis, examine
from eksid.api.operate.selftest import SelftestPlan, plan_selftest, run_selftest
from eksid.api.operate.selftest.report import SelftestReport
from eksid.api.operate.sync import Approved, Sweep, approve, sync
from eksid.api.plan import saved_plans
from eksid.api.plan.plans import Plan, plan_of
from eksid.api.plan.tags import plan_asked, read_asked, refuse_if_supposed
from eksid.api.pods import probe as probes
from eksid.api.pods.report import Pods, pods
from eksid.api.pods.restart import Restart, plan_restart, restart
from eksid.api.revoke import delivery, revocations, temporary
from eksid.api.revoke.revocations import Reinstatement
from eksid.api.team import requests, view
from eksid.api.team.functions import Team
from eksid_core.adapters.progress import Progress, busy, reporting_to
from eksid_core.model.revocations import parse_target
from eksid_core.model.text import checked_reason
from eksid_core.readiness.status import Status, status
from eksid_core.readiness.verdict import Readiness, Selection
from eksid_core.readiness.waiting import Deadline, check_timeout

T = TypeVar("T")


@dataclass
class Installation:
    """One eksid stack. Without a session, it uses the ordinary AWS environment."""

    stack: str = DEFAULT_STACK
    session: boto3.Session | None = None
    progress: Progress | None = field(default=None, kw_only=True)

    def status(
        self, *, cluster: str | None = None, principal: str | None = None, attention: bool = False
    ) -> Status:
        """Returns every grant, with its state and the reason."""
        return self._own_or_team(
            lambda connection: status(connection.stack, cluster, principal, attention),
            partial(view.status, cluster, principal, attention),
        )

    def plan(
        self,
        paths: Paths | None = None,
        *,
        set: str | None = None,
        prune: bool = False,
        move: bool = False,
        repair: bool = False,
        deep: bool = False,
        role: str | None = None,
        tags: Collection[str] = (),
        terraform: str | PathLike[str] | None = None,
        account: str | None = None,
    ) -> Plan:
        """Returns what applying files or directories would change, or else what is still to do.

        It plans as if `role` had `tags` (each KEY=VALUE), and the `terraform` plan were applied.
        """
        with public_errors(), reporting_to(self.progress):
            proposals.check_options(set, prune=prune)
            asked = read_asked(role, tags, terraform, account)
            contents = (
                read_valid(paths or ()) if paths is not None or set or move or repair else None
            )
        with self._connected() as connection:
            proposal = None
            if contents:
                proposal = proposals.to_apply(
                    connection.stack, contents, set or "", prune=prune, move=move, repair=repair
                )
            if asked:
                return plan_asked(connection, proposal, asked, account, deep=deep)
            return plan_of(connection, proposal, deep=deep)

    def save_plan(self, plan: Plan, path: str | PathLike[str]) -> None:
        """Writes a plan to a file, for `load_plan`."""
        with public_errors():
            refuse_if_supposed(plan)
            saved_plans.save(plan, Path(path))

    def load_plan(self, path: str | PathLike[str]) -> Plan:
        """Reads a saved plan. Raises `StalePlan` if it would now do more than it showed."""
        with self._connected() as connection:
            return saved_plans.load(connection, Path(path))

    def plan_rollback(self, id: str | None = None) -> Plan:
        """Plans to put back the files that an apply changed: by default, the last apply."""
        with self._connected() as connection:
            return plan_of(connection, proposals.to_roll_back(connection.stack, id))

    def apply(self, plan: Plan) -> files.Applied:
        """Stores the planned files in one step. The stack does the rest; `wait` sees it through."""
        with self._connected(planned=plan.connection) as connection:
            refuse_if_supposed(plan)
            return files.apply(connection, plan)

    def files(self) -> FileList:
        """Lists the applied files."""
        with self._connected() as connection:
            return FileList(files.listed(connection.stack))

    def file(self, name: str) -> FileText:
        """Returns an applied file's text."""
        with self._connected() as connection:
            return files.text_of(connection.stack, name)

    def file_history(self, name: str | None = None) -> FileHistory:
        """Lists the latest applies, or those of them that changed this file."""
        with self._connected() as connection:
            return files.past_applies(connection.stack, name)

    def plan_delete(self, name: str) -> Plan:
        """Plans to delete an applied file."""
        with self._connected() as connection:
            stack = connection.stack
            catalog = files.catalog_with(stack, name)
            return plan_of(
                connection, proposals.propose(stack, f"delete {name}", {name: None}, catalog)
            )

    def delete(self, plan: Plan) -> Deleted:
        """Deletes the planned file. The stack then revokes what it granted."""
        with self._connected(planned=plan.connection) as connection:
            return files.delete(connection, plan)

    def wait(
        self,
        *,
        cluster: str | None = None,
        principal: str | None = None,
        namespace: str | None = None,
        timeout: float = 1200,
        probe: bool = False,
        context: str | None = None,
    ) -> Readiness:
        """Forces a fresh pass, and returns when the stack has no more to do.

        With `probe`, it goes on until dry runs show that new pods are wired for their roles.
        """
        if context is not None and not probe:
            raise InvalidInput("--context is for --probe. Add that, or leave it out.")
        with public_errors(), reporting_to(self.progress):
            selection = Selection(cluster or None, principal or None, namespace)
            clusters = probes.Connections(self.stack, self.session, context) if probe else None
            check_timeout(timeout)
            deadline = Deadline(timeout)
            result = self._waited(selection, deadline)
            return probes.probe(result, clusters, deadline) if clusters else result

    def _waited(self, selection: Selection, deadline: Deadline) -> Readiness:
        with reporting_to(self.progress), busy("Waiting"):
            return self._own_or_team(
                partial(wait.with_own_rights, selection, deadline),
                partial(wait.as_team, selection, deadline),
            )

    def sync(self, *, deep: bool = False) -> Sweep:
        """Starts a sweep, and returns once its work is queued."""
        with self._connected() as connection:
            return sync(connection, deep)

    def approve(self, hold: str) -> Approved:
        """Lets the changes that are held under this id go ahead."""
        with self._connected() as connection:
            return approve(connection, hold)

    def plan_revocation(
        self, principal: str, *, reason: str, foreign: bool = False
    ) -> revocations.RevocationPlan:
        """Plans a revocation. What cannot be read in a few seconds is only a warning."""
        with public_errors():
            asked = replace(parse_target(principal), reason=checked_reason(reason), foreign=foreign)
        with self._connected() as connection:
            return revocations.plan(connection, asked, principal)

    def revoke(
        self, plan: revocations.RevocationPlan, *, timeout: float = DEFAULT_WAIT
    ) -> revocations.Revoked:
        """Stores the revocation and waits. A cluster that is not done by then is in `failures`."""
        with self._connected(planned=plan.connection) as connection:
            return revocations.revoke(connection, plan, timeout)

    def revocations(self) -> revocations.Revocations:
        """Lists the revocations in force."""
        with self._connected() as connection:
            return revocations.in_force(connection.stack)

    def plan_reinstatement(self, principal: str) -> Reinstatement:
        """Finds the revocations that `reinstate` would lift."""
        with self._connected() as connection:
            return revocations.plan_reinstatement(connection, principal)

    def reinstate(self, plan: Reinstatement) -> Reinstatement:
        """Lifts the planned revocations."""
        with self._connected(planned=plan.connection) as connection:
            return revocations.reinstate(connection, plan)

    def plan_grant(
        self,
        *,
        principal: str | None = None,
        role: str | None = None,
        user: str | None = None,
        permission_set: str | None = None,
        clusters: str | None,
        access: str | Iterable[str] = (),
        pod_identity: str | Iterable[str] = (),
        irsa: str | Iterable[str] = (),
        groups: str | Iterable[str] = (),
        duration: str | None,
        reason: str | None,
    ) -> temporary.GrantPlan:
        """Plans a temporary grant to one role, user or permission set.

        For a team it is a request, and raises `RequestRefused` unless a guardrail allows it.
        """
        with public_errors():
            request = temporary.read_request(
                {
                    "principal": principal,
                    "role": role,
                    "user": user,
                    "permission-set": permission_set,
                },
                clusters=clusters,
                access=access,
                pod_identity=pod_identity,
                irsa=irsa,
                groups=groups,
                length=duration,
                reason=reason,
            )
        return self._own_or_team(
            partial(delivery.foreseen, request=request), partial(requests.plan, request)
        )

    def grant(
        self,
        plan: temporary.GrantPlan,
        *,
        wait: bool = False,
        timeout: float = DEFAULT_WAIT,
    ) -> delivery.Granted:
        """Stores the grant, and its time starts. With `wait`, it sees the grant through."""
        seconds = timeout if wait else None
        if wait:
            with public_errors():
                check_timeout(timeout)
        return self._own_or_team(
            lambda connection: delivery.grant(connection, plan, seconds),
            partial(requests.grant, plan, seconds),
            plan.connection,
        )

    def temporary_grants(self) -> temporary.TemporaryGrants:
        """Lists the temporary grants and requests in force. A team gets only its own."""
        return self._own_or_team(lambda own: temporary.in_force(own.stack), requests.in_force)

    def temporary_grant(self, id: str) -> temporary.Temporary:
        """Returns the one of them with this id."""
        with public_errors():
            return temporary.named(id, self.temporary_grants())

    def end_grant(
        self, id: str, *, wait: bool = False, timeout: float = DEFAULT_WAIT
    ) -> delivery.Ended:
        """Ends a temporary grant or a request now. With `wait`, it sees the access go."""
        before = []
        if wait:
            with public_errors():
                check_timeout(timeout)
            with suppress(Error):  # no failed read may delay the end
                before = self.status(principal=self.temporary_grant(id).by_name).grants
        over = self._own_or_team(partial(temporary.end, id=id), partial(requests.end, id))
        return delivery.seen_out(over, before, timeout if wait else None, self._waited)

    def plan_adoption(
        self,
        *,
        cluster: str | None = None,
        principal: str | None = None,
        prune: bool = False,
        orphans: bool = False,
        owner: str | None = None,
        dry_run: bool = False,
    ) -> OwnershipPlan:
        """Plans to take over resources that a mapping asks for.

        With `dry_run`, it needs only the operator's role in member accounts.
        """
        with public_errors():
            judge = ownership.adoption_judge(prune, orphans, owner)
        # A search for orphans lists the whole account, which only the operator's role may do.
        with (
            self._connected("operator" if dry_run or orphans else "administrator") as connection,
            connection.stack.store.table.without_gaps(),
        ):
            return ownership.plan(connection, "adopt", judge, cluster, principal, orphans=orphans)

    def adopt(self, plan: OwnershipPlan) -> OwnershipPlan:
        """Takes over the planned resources."""
        with self._connected("administrator", plan.connection) as connection:
            return ownership.carry_out(connection, "adopt", plan)

    def plan_release(
        self,
        *,
        cluster: str | None = None,
        principal: str | None = None,
        everything: bool = False,
        ending: bool = False,
        dry_run: bool = False,
    ) -> OwnershipPlan:
        """Plans to give resources up."""
        if not (cluster or principal or everything):
            raise InvalidInput("Say what to release: --cluster, --principal or --all.")
        with (
            self._connected("operator" if dry_run else "administrator") as connection,
            connection.stack.store.table.without_gaps(),
        ):
            return ownership.plan(connection, "release", release, cluster, principal, ending=ending)

    def release(self, plan: OwnershipPlan) -> OwnershipPlan:
        """Gives up the planned resources, and leaves them as they are."""
        with self._connected("administrator", plan.connection) as connection:
            return ownership.carry_out(connection, "release", plan)

    def history(
        self,
        *,
        cluster: str | None = None,
        principal: str | None = None,
        since: str | datetime | None = None,
        until: str | datetime | None = None,
        limit: int | None = None,
    ) -> history.History:
        """Returns each grant, change, refusal and revocation, oldest first."""
        with public_errors():
            between = history.period(since, until)
        with self._connected() as connection:
            return history.history(connection.stack, cluster, principal, between, limit)

    def doctor(self) -> Diagnosis:
        """Checks the installation."""
        with self._connected() as connection, connection.replies.kept(), busy("Checking"):
            return Diagnosis(list(examine(connection)))

    def plan_selftest(
        self,
        cluster: str,
        *,
        role_prefix: str | None = None,
        permissions_boundary: str | None = None,
        member_session: boto3.Session | None = None,
        timeout: float = DEFAULT_SELFTEST_TIMEOUT,
    ) -> SelftestPlan:
        """Plans a selftest. A member account's cluster needs `member_session`, in that account."""
        with self._connected() as connection:
            return plan_selftest(
                connection, cluster, role_prefix, permissions_boundary, member_session, timeout
            )

    def selftest(self, plan: SelftestPlan) -> SelftestReport:
        """Runs the selftest. A step that fails is in the report, and raises nothing."""
        with self._connected(planned=plan.connection):
            return run_selftest(plan)

    @contextmanager
    def _connected(
        self, spoke_role: str = "operator", planned: Connection | None = None
    ) -> Iterator[Connection]:
        """Finds the stack afresh, unless a plan was made on the very same connection."""
        with public_errors(), reporting_to(self.progress):
            arguments = (self.stack, self.session, spoke_role)
            found = planned if planned and planned.made_from == arguments else connect(*arguments)
            if planned and planned.outputs["QueueUrl"] != found.outputs["QueueUrl"]:
                raise InvalidInput("This plan was made for another installation. Plan again.")
            yield found

    def _own_or_team(
        self,
        own: Callable[[Connection], T],
        team: Callable[[Team], T],
        planned: Connection | None = None,
    ) -> T:
        """Runs `own` with the caller's rights. If those fall short, `team` asks the functions."""
        outputs = None
        try:
            with self._connected(planned=planned) as connection:
                outputs = connection.outputs
                return own(connection)
        except (StackNotFound, AccessDenied) as denial:
            with public_errors(), reporting_to(self.progress):
                return team(Team(self.stack, self.session or users_session(), outputs, denial))

    def explain(
        self,
        role: str | None = None,
        *,
        principal: str | None = None,
        cluster: str | None = None,
        service_account: str | None = None,
    ) -> Explanation:
        """Says why a principal, a cluster or a service account has or lacks each grant.

        `role` is `principal`, by position.
        """
        if role is not None and principal is not None:
            raise InvalidInput("Name the principal once.")
        role = principal if role is None else role
        return self._own_or_team(
            lambda connection: explain(connection.stack, role, cluster, service_account),
            partial(view.explain, role, cluster, service_account),
        )

    def who(
        self,
        *,
        cluster: str | None = None,
        principal: str | None = None,
        namespace: str | None = None,
    ) -> Inventory:
        """Returns who can get into the clusters, through eksid or not."""
        with self._connected() as connection:
            return who(connection.stack, Question(cluster, principal, namespace))

    def pods(
        self,
        *,
        cluster: str | None = None,
        namespace: str | None = None,
        principal: str | None = None,
        context: str | None = None,
        attention: bool = False,
        read_env_from: bool = False,
    ) -> Pods:
        """Returns whether running pods have their credentials. It uses the caller's kubeconfig."""
        question = Question(cluster, principal, namespace)
        with self._connected() as connection:
            return pods(connection.stack, question, context, attention, read_env_from)

    def plan_restart(
        self,
        *,
        cluster: str | None = None,
        namespace: str | None = None,
        principal: str | None = None,
        context: str | None = None,
        read_env_from: bool = False,
    ) -> Restart:
        """Plans to replace the pods that a restart would cure, or that hold a revoked role."""
        found = self.pods(
            cluster=cluster,
            namespace=namespace,
            principal=principal,
            context=context,
            read_env_from=read_env_from,
        )
        with reporting_to(self.progress):
            return plan_restart(found, revoked=principal is not None)

    def restart(self, plan: Restart, *, timeout: float = DEFAULT_RESTART_TIMEOUT) -> Restart:
        """Replaces the planned pods. A replacement that is no better is in `failures`."""
        with reporting_to(self.progress):
            return restart(plan, timeout)

    def who_at(
        self,
        time: str | datetime,
        *,
        cluster: str | None = None,
        principal: str | None = None,
        namespace: str | None = None,
    ) -> PastInventory:
        """Returns who could get in at a past time. `unknown` says what eksid cannot know."""
        with public_errors():
            at = history.past_time(time, "--at")
        with self._connected() as connection:
            return who_at(connection, at, Question(cluster, principal, namespace))

    def review(
        self,
        *,
        cluster: str | None = None,
        principal: str | None = None,
        unused_days: int = UNUSED_DAYS,
    ) -> Review:
        """Reviews access. What could not be read is among the findings."""
        with self._connected() as connection:
            return review(connection.stack, Question(cluster, principal), unused_days)

    def diff(self, first: str, second: str) -> Comparison:
        """Returns the access that one cluster has and the other lacks, through eksid or not."""
        with self._connected() as connection:
            return diff(connection.stack, first, second)

    def check_aws_auth(self, path: str | PathLike[str], *, cluster: str) -> Coverage:
        """Checks whether the cluster's access entries cover each row of an aws-auth ConfigMap."""
        with public_errors():
            config_map = read_aws_auth(Path(path))
        with self._connected() as connection:
            return check_aws_auth(connection.stack, config_map, cluster)

    def rbac(self, *, cluster: str | None = None) -> Manifests:
        """Returns the Kubernetes manifests of the custom access policies that are in use."""
        with self._connected() as connection, connection.stack.store.table.without_gaps():
            return rbac(connection.stack, cluster)

    def issuer(self, name: str, *, service_accounts: Iterable[str] = ()) -> IssuerSetup:
        """Returns a self-managed cluster's API server flags, and a trust policy to go with them."""
        with self._connected() as connection:
            return issuer(connection.stack, name, service_accounts)
