"""Finds what a revocation has removed, and what still works, by fresh reads of EKS and IAM."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from eksid.api.access.irsa import trusted_irsa
from eksid.api.access.live import describe_cluster, read_access
from eksid.api.access.model import Resource, by_resource
from eksid.api.errors import READ_ERRORS
from eksid.api.fleet import FleetReader
from eksid_core.adapters.aws import translated
from eksid_core.kinds import ACCESS, RULES
from eksid_core.model import commands
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import account_of, key_of_arn, permission_set_of
from eksid_core.model.revocations import Revocation
from eksid_core.model.text import show_time
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.principals import Reading
from eksid_core.planning.revocations import REVOKED
from eksid_core.planning.rules import Records
from eksid_core.planning.trust import statements as trust
from eksid_core.readiness.rows import left_behind
from eksid_core.stack import Stack
from eksid_core.store.partitions import sortable

_CLOCKS_DIFFER = timedelta(minutes=5)  # at most, or AWS refuses the caller's signature
NOT_REMOVED = "not-removed"


@dataclass(frozen=True)
class RemovedAccess:
    """Access that the history says the revocation has removed."""

    principal: str
    kind: str
    subject: str


@dataclass(frozen=True)
class RemainingAccess:
    """Something that still works, or may, with the command that ends it."""

    kind: str  # docs/cli.md lists them
    principal: str | None
    text: str
    command: str

    @property
    def certain(self) -> bool:
        """Whether eksid has seen it. Of the rest it can only warn."""
        return self.kind not in ("sessions", "pods", "aws-auth")


@dataclass(frozen=True)
class ClusterOutcome:
    """What a revocation has removed from one cluster, and what is left there."""

    account: str
    region: str
    cluster: str
    gone: list[RemovedAccess]
    still_works: list[RemainingAccess] = field(default_factory=list)

    @property
    def id(self) -> ClusterId:
        return ClusterId(self.account, self.region, self.cluster)


def survey(
    stack: Stack, revocation: Revocation, arns: Iterable[str], unfinished: Mapping[ClusterId, str]
) -> tuple[list[ClusterOutcome], list[RemainingAccess], list[str]]:
    """Returns each cluster that has anything to report, the sessions, and the failures."""
    fleet = FleetReader()
    ids, failures = fleet.clusters(stack), fleet.failures
    lines = _history(stack, revocation)
    removed = {e.principal for each in lines.values() for e in each if e.action == "revoked"}
    principals = sorted(filter(revocation.covers, {*arns, *removed}))
    look = _Look(stack, fleet, revocation, lines, _roles(stack, principals, fleet), unfinished)
    outcomes = fleet.map(look.at, ids, "Checking clusters").values()
    left = [(each.id, one) for each in outcomes for one in each.still_works]
    failures += [f"{id}: {one.text}" for id, one in left if one.kind in ("unreached", NOT_REMOVED)]
    failures += left_behind(stack, lambda row: revocation.covers(row.principal or ""))
    found = {one.principal for _, one in left if one.principal}
    sessions = [_sessions(arn) for arn in sorted(filter(revocation.covers, {*principals, *found}))]
    return [each for each in outcomes if each.gone or each.still_works], sessions, failures


def _history(stack: Stack, revocation: Revocation) -> dict[ClusterId, list[HistoryEntry]]:
    cause, lines = revocation.cause, defaultdict(list)
    since = cause.time or datetime.now(UTC)
    for account in stack.accounts():
        for _, line in stack.store.history(account).items((sortable(since - _CLOCKS_DIFFER), "~")):
            # An association also goes if its target role is revoked, and then names another role.
            caused = line.cause == cause
            covered = revocation.covers(line.principal) or revocation.covers(line.requester)
            if (covered and (caused or line.time >= since)) or (caused and line.code == REVOKED):
                lines[ClusterId(line.account, line.region, line.cluster)].append(line)
    return dict(lines)


def _roles(stack: Stack, arns: Iterable[str], fleet: FleetReader) -> dict[str, Reading]:
    """Reads each role that is in one of the stack's accounts."""
    found = {}
    for arn in arns:
        account = account_of(arn)
        with fleet.noting(f"The trust policy of {arn}"):
            ours = ":role/" in arn and stack.admits(account)
            if ours and (role := stack.iam(account).read(key_of_arn(arn, account))):
                found[arn] = role
    return found


@dataclass(frozen=True)
class _Look:
    stack: Stack
    fleet: FleetReader
    revocation: Revocation
    lines: Mapping[ClusterId, list[HistoryEntry]]
    roles: Mapping[str, Reading]
    unfinished: Mapping[ClusterId, str]

    def at(self, id: ClusterId) -> ClusterOutcome:
        records = self.stack.store.read_records(id)
        evicted = {key for key, each in records.items() if each.foreign and each.foreign.removals}
        gone = [
            RemovedAccess(line.principal, line.kind, line.subject)
            for line in self.lines.get(id, ())
            if line.action == "revoked"
            or (line.action == "changed" and ResourceKey.of(line.kind, line.subject) in evicted)
        ]
        outcome = ClusterOutcome(id.account, id.region, id.name, list(dict.fromkeys(gone)))
        left: list[RemainingAccess] = []
        why = self.unfinished.get(id)
        try:
            with translated():
                if cluster := describe_cluster(self.stack, id):
                    left += self._resources(cluster, records)
                    left += self._not_removed(cluster, records)
                    left += self._in_iam(cluster, outcome.gone)
        except READ_ERRORS as error:
            why = f"It could not be checked: {error}"
        # Pods go last, or their successors would get credentials from what is left.
        left += _pods(outcome.gone, id)
        return replace(outcome, still_works=[*left, *([self._unreached(why)] if why else [])])

    def _kubectl(self, id: ClusterId) -> str:
        """Returns kubectl with the context that `aws eks update-kubeconfig` makes."""
        arn = f"arn:{self.stack.settings.partition}:eks:{id.region}:{id.account}:cluster/{id.name}"
        return shlex.join(["kubectl", "--context", id.name if id.self_managed else arn])

    def _unreached(self, why: str) -> RemainingAccess:
        text = f"{why} Access may remain. The stack revokes it as soon as it can. To check again:"
        again = (self.revocation.written, "--reason", self.revocation.reason)
        return RemainingAccess("unreached", None, text, commands.command("revoke", *again))

    def _resources(self, cluster: Cluster, records: Records) -> Iterator[RemainingAccess]:
        if not cluster.usable:
            return
        covers = self.revocation.covers

        def may_concern(key: ResourceKey, ref: str) -> bool:
            """Only a describe says whose an association is, but the table knows eksid's own."""
            if arn := ACCESS[key.kind].principal_in(key.name):
                return covers(arn)
            record = records.get(key)
            known = record and record.claim and not record.doing and record.seen
            if not known or known.ref != ref:
                return True
            return any(map(covers, RULES.of(key).principals_in(key.name, known.spec)))

        found, _ = read_access(self.stack, cluster, self.fleet.calls(cluster.id), may_concern)
        for resource, access in by_resource(found):
            if arn := next(filter(covers, access[0].roles), None):
                yield _remaining(cluster.id, resource, arn, self.stack.store.installation())
        if cluster.authentication_mode != "API" and not cluster.id.self_managed:
            text = "aws-auth is in force, and eksid cannot see it. Take out any row for this name:"
            edit = f"{self._kubectl(cluster.id)} -n kube-system edit configmap aws-auth"
            yield RemainingAccess("aws-auth", None, text, edit)

    def _not_removed(self, cluster: Cluster, records: Records) -> Iterator[RemainingAccess]:
        """Yields what only the records show: what is outside EKS, or was requested for others."""
        covers = self.revocation.covers
        for record in (record for record in records.values() if RULES.knows(record.key)):
            in_eks = record.key.kind in ACCESS
            for grant in record.grants:
                if grant.placed and (not in_eks if covers(grant.arn) else covers(grant.requester)):
                    text = f"eksid has not removed the {_named(record.key)}. {grant.reason}"
                    command = commands.command("explain", grant.arn, "--cluster", cluster.id)
                    yield RemainingAccess(NOT_REMOVED, grant.arn, text, command)

    def _in_iam(self, cluster: Cluster, gone: list[RemovedAccess]) -> Iterator[RemainingAccess]:
        for arn, role in self.roles.items():
            policy = role.trust
            if any((each.principal, each.kind) == (arn, "irsa") for each in gone):
                # IAM may still show the statements that eksid has just removed.
                policy = trust.without_ours(policy, self.stack.store.installation())
            if any(trusted_irsa([cluster], [replace(role, trust=policy)])):
                text = (
                    f"The trust policy of {arn} admits service accounts of {cluster.id.name}. "
                    "Save the policy as trust.json without those statements, then:"
                )
                command = (
                    f"aws iam update-assume-role-policy --role-name {_name(arn)} "
                    "--policy-document file://trust.json"
                )
                yield RemainingAccess("irsa-trust", arn, text, command)


def _named(key: ResourceKey) -> str:
    return RULES.of(key).named(key.name)


def _name(arn: str) -> str:
    return shlex.quote(arn.rpartition("/")[2])


def _remaining(id: ClusterId, resource: Resource, arn: str, installation: str) -> RemainingAccess:
    live, what = resource.live, _named(resource.key)
    if resource.record:
        why = next((str(g.reason) for g in resource.record.grants if g.placed), "")
        kind, text = NOT_REMOVED, f"eksid has not removed the {what}. {why}".strip()
    elif live.addon:
        addon = live.addon.split("/")[2]
        kind, text = "add-on", f"The {what} belongs to the add-on {addon}."
    elif live.is_tagged_by(installation):
        kind, text = "orphan", f"The {what} has eksid's owner tag, but no record."
    else:
        kind, text = "foreign", f"The {what} is someone else's."
    return RemainingAccess(
        kind, arn, text, shlex.join(resource.kind.removal(id, resource.key.name, live))
    )


def _pods(gone: Iterable[RemovedAccess], id: ClusterId) -> Iterator[RemainingAccess]:
    had_pods = ("pod-identity", "irsa", "association")
    for arn, subject in sorted({(g.principal, g.subject) for g in gone if g.kind in had_pods}):
        text = f"Running pods of {subject} keep their credentials until those expire."
        where = ["--cluster", id, "--namespace", subject.partition("/")[0]]
        where += ["--principal", arn] if arn else []
        where += ["--context", id.name] if id.self_managed else []
        yield RemainingAccess("pods", arn, text, commands.command("pods --restart", *where))


def _sessions(arn: str) -> RemainingAccess:
    account = account_of(arn)
    text = f"Credentials of {arn} still work in AWS, and open kubectl connections stay open."
    if permission_set_of(arn):  # IAM lets only Identity Center change such a role
        text += " Delete its users' sessions in Identity Center, and take the assignment away:"
        command = (
            "aws sso-admin delete-account-assignment --instance-arn INSTANCE --permission-set-arn "
            f"SET --target-type AWS_ACCOUNT --target-id {account} --principal-type USER "
            "--principal-id USER"
        )
        return RemainingAccess("sessions", arn, text, command)
    kind, policy = "user", "DenyAll"
    deny: dict[str, object] = {"Effect": "Deny", "Action": "*", "Resource": "*"}
    if ":role/" in arn:
        kind, policy = "role", "AWSRevokeOlderSessions"
        deny["Condition"] = {"DateLessThan": {"aws:TokenIssueTime": show_time(datetime.now(UTC))}}
    document = shlex.quote(json.dumps({"Version": "2012-10-17", "Statement": [deny]}))
    command = (
        f"aws iam put-{kind}-policy --{kind}-name {_name(arn)} --policy-name {policy} "
        f"--policy-document {document}"
    )
    return RemainingAccess(
        "sessions", arn, f"{text} To stop the credentials, in {account}:", command
    )
