"""A way in is one thing that a live resource gives: a role, a policy's scope, a group or a name."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from eksid.api.access.irsa import AskedIrsa
from eksid.api.access.live import Resource, overdue
from eksid.api.access.origins import Beginnings, Origin, origin_of
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.rules import Entries, default_username
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.asks import Access, Ask
from eksid_core.model.clusters import ClusterId
from eksid_core.model.policies import policy_group
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.text import matches
from eksid_core.planning.grants import Grant
from eksid_core.planning.principals import Reading
from eksid_core.planning.resources import Spec
from eksid_core.planning.revocations import REVOKED
from eksid_core.planning.trust.verdicts import evaluate, irsa_request

Kind = Literal["pod-identity", "irsa", "access", "group", "username", "node"]
Owner = Literal["eksid", "add-on", "aws", "other"]
EVERYWHERE = "*"
_Part = tuple[Kind, str, str | None]  # with its subject and namespace


@dataclass(frozen=True)
class Way:
    account: str
    region: str
    cluster: str
    principal: str
    kind: Kind
    subject: str
    namespace: str | None  # a name or a pattern; None where the cluster's own RBAC decides
    owner: Owner
    dead: str | None = None  # why
    target_role: str | None = None
    created: datetime | None = None
    grants: tuple[Origin, ...] = ()
    caveat: str | None = None  # it is revoked or foreign, or its trust is too wide or unclear
    code: str | None = None  # of `dead` or `caveat`
    fix: str | None = None

    @property
    def cluster_id(self) -> ClusterId:
        return ClusterId(self.account, self.region, self.cluster)

    def may_reach(self, namespace: str) -> bool:
        return self.namespace is None or matches(self.namespace, namespace)


def ways_of(
    resource: Resource,
    cluster: ClusterId,
    dead: Reason,
    caveat: Reason,
    began: Beginnings,
    at: datetime | None = None,
) -> Iterator[Way]:
    """Yields what the resource gives. With `at`, access that is overdue by then says so."""
    live = resource.live
    grants = resource.record.grants if resource.record else ()
    owner: Owner = "eksid" if resource.ours else "add-on" if live.addon else "other"
    by_aws = _made_by_aws(resource)
    for kind, subject, namespace in _parts(resource.name, live.spec):
        from_aws = (kind, subject, namespace) in by_aws
        behind = [
            grant
            for grant in grants
            if grant.placed
            and grant.arn == resource.principal
            and _part(grant.ask) == (kind, subject)
        ]
        why = caveat if caveat.code == REVOKED else _lateness(behind, at) or caveat
        yield Way(
            cluster.account,
            cluster.region,
            cluster.name,
            resource.principal,
            kind,
            subject,
            namespace,
            owner="aws" if from_aws else owner,
            dead=dead.text or None,
            target_role=live.spec.target_role_arn if isinstance(live.spec, Association) else None,
            created=live.created,
            grants=tuple(origin_of(grant, cluster, began) for grant in behind),
            caveat=why.text or None,
            code=dead.code or why.code or None,
            fix=dead.fix or None,
        )


def irsa_way(asked: AskedIrsa, role: Reading, began: Beginnings, at: datetime) -> Way | None:
    """None if the role's trust refuses it. It is ours only if eksid wrote the statement."""
    cluster, record = asked.cluster.id, asked.record
    verdict = evaluate(role.trust, irsa_request(asked.cluster.provider_arn, asked.subject))
    if verdict.refuses:
        return None
    granted = [g for g in record.grants if g.placed or g.state in ("active", "external")]
    why = _lateness(granted, at) or verdict.caveat
    return Way(
        cluster.account,
        cluster.region,
        cluster.name,
        role.identity.arn,
        "irsa",
        asked.subject,
        asked.subject.partition("/")[0],
        owner="eksid" if record.claim else "other",
        grants=tuple(origin_of(grant, cluster, began) for grant in granted),
        caveat=why.text or None,
        code=why.code or None,
    )


def _lateness(grants: list[Grant], at: datetime | None) -> Reason:
    """A caveat, if every grant behind a way in is overdue."""
    late = at and grants and all(grant.is_overdue(at) for grant in grants)
    return overdue(grants[0].reason) if late else NO_REASON


def _part(ask: Ask) -> tuple[str, str]:
    """What EKS shows of an ask. It knows a custom policy only as a group."""
    if isinstance(ask, Access) and ask.custom:
        return "group", policy_group(ask.policy, ask.namespace)
    return ask.kind, ask.subject


def _made_by_aws(resource: Resource) -> set[_Part]:
    name, spec = resource.name, resource.live.spec
    if not (isinstance(spec, Entry) and spec.service):
        return set()
    added = Entries().made_by_people(name, spec)
    return set(_parts(name, spec)) - set(_parts(name, added) if added else ())


def _parts(name: str, spec: Spec) -> Iterator[_Part]:
    if not isinstance(spec, Entry):
        yield "pod-identity", name, name.partition("/")[0]
        return
    for policy, scope in spec.policies.items():
        for namespace in scope or (None,):
            yield "access", Access(policy, namespace).subject, namespace or EVERYWHERE
    for group in spec.groups:
        yield "group", group, None
    if spec.type != "STANDARD":
        yield "node", spec.type, None
    # RBAC can bind a username, so even an entry with nothing else is a way in.
    elif spec.username != default_username(name) or not (spec.policies or spec.groups):
        yield "username", spec.username, None
