"""What a revocation has removed, and what still works, from fresh reads of EKS and IAM."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from eksid.api.access.live import Resource, read_resources
from eksid.api.errors import READ_ERRORS
from eksid_core.adapters.aws import translated
from eksid_core.adapters.progress import progress
from eksid_core.controller.sweep import clusters_of
from eksid_core.kinds import RULES
from eksid_core.kinds.association.spec import Association
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import key_of_arn, permission_set_of
from eksid_core.model.revocations import Revocation
from eksid_core.model.text import show_time
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.resources import Record
from eksid_core.planning.revocations import REVOKED
from eksid_core.planning.rules import Records
from eksid_core.planning.trust import statements as trust
from eksid_core.readiness.rows import left_behind
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key, sortable

_CLUSTERS_AT_ONCE = 8
_CLOCKS_DIFFER = timedelta(minutes=5)  # at most, or AWS refuses the caller's signature
NOT_REMOVED = "not-removed"


@dataclass(frozen=True)
class Gone:
    principal: str
    kind: str
    subject: str


@dataclass(frozen=True)
class Leftover:
    kind: str  # docs/cli.md lists them
    principal: str | None
    text: str
    command: str  # that ends it

    @property
    def certain(self) -> bool:
        """False for what eksid cannot see, and so can only warn of."""
        return self.kind not in ("sessions", "pods", "aws-auth")


@dataclass(frozen=True)
class ClusterOutcome:
    account: str
    region: str
    cluster: str
    gone: list[Gone]
    still_works: list[Leftover] = field(default_factory=list)

    @property
    def id(self) -> ClusterId:
        return ClusterId(self.account, self.region, self.cluster)


def survey(
    stack: Stack, revocation: Revocation, arns: Iterable[str], unfinished: Mapping[ClusterId, str]
) -> tuple[list[ClusterOutcome], list[Leftover], list[str]]:
    """Returns each cluster that has anything to report, the sessions, and the failures."""
    failures: list[str] = []
    ids = [id for account in stack.accounts() for id in clusters_of(stack, account, failures)]
    lines = _history(stack, revocation)
    removed = {e.principal for each in lines.values() for e in each if e.action == "revoked"}
    principals = sorted(filter(revocation.covers, {*arns, *removed}))
    look = _Look(stack, revocation, lines, _trusts(stack, principals, failures), unfinished)
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
        outcomes = list(progress(pool.map(look.at, ids), len(ids), "Checking clusters"))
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
            if (revocation.covers(line.principal) and (caused or line.time >= since)) or (
                caused and line.code == REVOKED
            ):
                lines[ClusterId(line.account, line.region, line.cluster)].append(line)
    return dict(lines)


def _trusts(stack: Stack, arns: Iterable[str], failures: list[str]) -> dict[str, str]:
    """The trust policy of each role that is in one of the stack's accounts."""
    found = {}
    for arn in arns:
        account = arn.split(":")[4]
        try:
            if ":role/" in arn and stack.admits(account):
                reading = stack.iam(account).read(key_of_arn(arn, account))
                found[arn] = reading.trust if reading else ""
        except READ_ERRORS as error:
            failures.append(f"The trust policy of {arn}: {error}")
    return found


@dataclass(frozen=True)
class _Look:
    stack: Stack
    revocation: Revocation
    lines: Mapping[ClusterId, list[HistoryEntry]]
    trusts: Mapping[str, str]
    unfinished: Mapping[ClusterId, str]

    def at(self, id: ClusterId) -> ClusterOutcome:
        records = self.stack.store.read_records(id)
        evicted = {key for key, each in records.items() if each.foreign and each.foreign.removals}
        gone = [
            Gone(line.principal, line.kind, line.subject)
            for line in self.lines.get(id, ())
            if line.action == "revoked"
            or (line.action == "changed" and ResourceKey.of(line.kind, line.subject) in evicted)
        ]
        outcome = ClusterOutcome(id.account, id.region, id.name, list(dict.fromkeys(gone)))
        left, why = list(_pods(outcome.gone)), self.unfinished.get(id)
        try:
            with translated():
                if cluster := self._cluster(id):
                    left += self._in_eks(cluster, records)
                    left += self._in_iam(cluster, records, outcome.gone)
        except READ_ERRORS as error:
            why = f"It could not be checked: {error}"
        return replace(outcome, still_works=[*left, *([self._unreached(why)] if why else [])])

    def _cluster(self, id: ClusterId) -> Cluster | None:
        if id.self_managed:
            return self.stack.store.clusters(id.account).get(cluster_sort_key(id))
        return self.stack.eks(id.account, id.region).cluster(id)

    def _unreached(self, why: str) -> Leftover:
        text = f"{why} Access may remain. The stack revokes it as soon as it can. To check again:"
        again = ["eksid", "revoke", self.revocation.written, "--reason", self.revocation.reason]
        return Leftover("unreached", None, text, shlex.join(again))

    def _in_eks(self, cluster: Cluster, records: Records) -> Iterator[Leftover]:
        if cluster.id.self_managed or not cluster.usable:
            return

        def may_concern(key: ResourceKey, ref: str) -> bool:
            """Only a describe says whose an association is, but the table knows eksid's own."""
            if key.name.startswith("arn:"):
                return self.revocation.covers(key.name)
            record = records.get(key)
            known = record and record.claim and not record.doing and record.seen
            return not known or known.ref != ref or bool(self._revoked_in(known.spec))

        installation = self.stack.store.installation()
        for resource in read_resources(self.stack, cluster, may_concern):
            arn = self._revoked_in(resource.live.spec) or resource.principal
            if self.revocation.covers(arn):
                yield _resource(cluster.id, resource, arn, installation)
        if cluster.authentication_mode != "API":
            text = "aws-auth is in force, and eksid cannot see it. Take out any row for this name:"
            yield Leftover("aws-auth", None, text, "kubectl -n kube-system edit configmap aws-auth")

    def _revoked_in(self, spec: object) -> str | None:
        roles = (spec.role_arn, spec.target_role_arn) if isinstance(spec, Association) else ()
        return next((arn for arn in roles if arn and self.revocation.covers(arn)), None)

    def _in_iam(self, cluster: Cluster, records: Records, gone: list[Gone]) -> Iterator[Leftover]:
        for record in records.values():
            if not RULES.knows(record.key) or RULES.of(record.key).gives_access:
                continue
            for grant in record.grants:
                if grant.placed and self.revocation.covers(grant.arn):
                    text = f"eksid has not removed the {_named(record)}. {grant.reason}"
                    command = f"eksid explain {shlex.quote(grant.arn)} --cluster {cluster.id}"
                    yield Leftover(NOT_REMOVED, grant.arn, text, command)
        issuer = cluster.provider_arn.partition(":oidc-provider")[2]
        for arn, policy in self.trusts.items() if cluster.issuer else ():
            if any((each.principal, each.kind) == (arn, "irsa") for each in gone):
                # IAM may still show the statements that eksid has just removed.
                policy = trust.without_ours(policy, self.stack.store.installation())
            allowed = [each for each in trust.statements(policy) if each.get("Effect") == "Allow"]
            if f'{issuer}"' in json.dumps([each.get("Principal") for each in allowed]):
                text = (
                    f"The trust policy of {arn} admits this cluster's service accounts. Save the "
                    "policy as trust.json without those statements, then:"
                )
                command = (
                    f"aws iam update-assume-role-policy --role-name {_name(arn)} "
                    "--policy-document file://trust.json"
                )
                yield Leftover("irsa-trust", arn, text, command)


def _named(record: Record) -> str:
    return RULES.of(record.key).named(record.key.name)


def _name(arn: str) -> str:
    return shlex.quote(arn.rpartition("/")[2])


def _resource(id: ClusterId, resource: Resource, arn: str, installation: str) -> Leftover:
    live, what = resource.live, RULES.of(resource.key).named(resource.name)
    verb, which = "delete-access-entry", ["--principal-arn", resource.name]
    if isinstance(live.spec, Association):
        verb, which = "delete-pod-identity-association", ["--association-id", live.ref]
    if resource.record:
        why = next((str(g.reason) for g in resource.record.grants if g.placed), "")
        kind, text = NOT_REMOVED, f"eksid has not removed the {what}. {why}".strip()
    elif live.addon:
        addon = live.addon.split("/")[2]
        kind, text = "add-on", f"The {what} belongs to the add-on {addon}."
        verb, which = "update-addon", ["--addon-name", addon, "--pod-identity-associations", "[]"]
    elif live.is_tagged_by(installation):
        kind, text = "orphan", f"The {what} has eksid's owner tag, but no record."
    else:
        kind, text = "foreign", f"The {what} is someone else's."
    place = ["--region", id.region, "--cluster-name", id.name]
    return Leftover(kind, arn, text, shlex.join(["aws", "eks", verb, *place, *which]))


def _pods(gone: Iterable[Gone]) -> Iterator[Leftover]:
    had_pods = ("pod-identity", "irsa", "association")
    for arn, subject in sorted({(g.principal, g.subject) for g in gone if g.kind in had_pods}):
        namespace, _, name = subject.partition("/")
        text = f"Running pods of {subject} keep their credentials until those expire."
        selector = f"spec.serviceAccountName={name}"
        command = ["kubectl", "-n", namespace, "delete", "pods", "--field-selector", selector]
        yield Leftover("pods", arn, text, shlex.join(command))


def _sessions(arn: str) -> Leftover:
    account = arn.split(":")[4]
    text = f"Credentials of {arn} still work in AWS, and open kubectl connections stay open."
    if permission_set_of(arn):  # IAM lets only Identity Center change such a role
        text += " Delete its users' sessions in Identity Center, and take the assignment away:"
        command = (
            "aws sso-admin delete-account-assignment --instance-arn INSTANCE --permission-set-arn "
            f"SET --target-type AWS_ACCOUNT --target-id {account} --principal-type USER "
            "--principal-id USER"
        )
        return Leftover("sessions", arn, text, command)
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
    return Leftover("sessions", arn, f"{text} To stop the credentials, in {account}:", command)
