"""An `Access` is one thing that AWS lets a principal do, with its resource, owner and origin."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, Self

from eksid_core.kinds import ACCESS, RULES
from eksid_core.kinds.access import KindAccess, Session
from eksid_core.model.clusters import ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import Identity
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.results import NotInJson
from eksid_core.model.text import matches
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Live, Record
from eksid_core.planning.revocations import REVOKED

Owner = Literal["eksid", "add-on", "aws", "other"]
Name = tuple[str | None, str | None]  # an ARN, and a group or permission set that it came through


@dataclass(frozen=True)
class Resource:
    """A resource in AWS that gives access, with what the table knows of it."""

    key: ResourceKey
    live: Live
    record: Record | None = None  # only if it is ours
    foreign: Reason = NO_REASON  # what a setting or a revocation makes of it, if it is not
    to_be_removed: bool = False  # it is not ours, and eksid removes it sooner or later

    @property
    def kind(self) -> KindAccess[Any]:
        return ACCESS[self.key.kind]

    def is_for_an_earlier(self, identity: Identity) -> bool:
        """Whether AWS tied it to a deleted principal that had this one's name."""
        claim = self.record.claim if self.record else None
        if claim and claim.principal_id:
            return self.kind.bound_to_id and claim.principal_id != identity.id
        return self.kind.bound_to_id and identity.is_newer_than(self.live.created)


@dataclass(frozen=True)
class Origin:
    """A grant behind some access, and who made it."""

    source: str
    guardrail: str | None = None
    expires: datetime | None = None
    # These come from history, which is not kept for ever.
    caller: str | None = None
    cause: str | None = None
    event_id: str | None = None
    granted: datetime | None = None
    requester: str | None = None  # the role or user whose request it is
    description: str | None = None  # its mapping's or guardrail's, in today's files


@dataclass(frozen=True)
class Access:
    """One thing that AWS lets a principal do on a cluster, through eksid or not."""

    account: str
    region: str
    cluster: str
    principal: str
    kind: str  # pod-identity, irsa, access, group, username or node
    subject: str
    namespace: str | None  # a name or a pattern; None where the cluster's own RBAC decides
    owner: Owner
    dead: str | None = None  # why it lets nobody in
    target_role: str | None = None
    created: datetime | None = None
    grants: tuple[Origin, ...] = ()
    caveat: str | None = None  # it is revoked or foreign, or its trust is too wide or unclear
    code: str | None = None  # of `dead` or `caveat`
    fix: str | None = None
    resource: NotInJson[Resource | None] = None  # IRSA has none: it is part of a trust policy
    behind: NotInJson[tuple[Grant, ...]] = ()  # the grants that `grants` describes
    session: NotInJson[Session] = Session()  # noqa: RUF009 (a tuple)
    implied: NotInJson[bool] = False  # it comes with the rest of its resource, unasked

    @property
    def cluster_id(self) -> ClusterId:
        return ClusterId(self.account, self.region, self.cluster)

    @property
    def roles(self) -> tuple[str, ...]:
        """The principal, and then any role that its pods go on to assume."""
        return (self.principal, self.target_role) if self.target_role else (self.principal,)

    @property
    def names(self) -> set[Name]:
        """All that `--principal` can find it by. A group finds only what the group gives."""
        through = {(grant.arn, grant.via) for grant in self.behind if grant.via}
        return {*((arn, None) for arn in self.roles), *through}

    @property
    def temporary(self) -> bool:
        """Whether it expires, or eksid is going to remove it."""
        resource = self.resource
        if self.owner != "eksid":
            return bool(resource and resource.to_be_removed)
        record = resource.record if resource and self.implied else None
        return self.code == REVOKED or not any(
            grant.in_force and not (grant.expires or grant.going or grant.state == "held")
            for grant in (record.grants if record else self.behind)
        )

    def may_reach(self, namespace: str) -> bool:
        """Whether it reaches the namespace, or RBAC could let it."""
        return self.namespace is None or matches(self.namespace, namespace)

    def with_caveat(self, caveat: Reason) -> Self:
        """Returns it with this caveat in place of its own, if there is one."""
        return replace(self, caveat=caveat.text, code=caveat.code) if caveat else self


def access_by(resource: Resource, id: ClusterId) -> Iterator[Access]:
    """Yields all that the resource gives, before IAM and the history have been asked."""
    kind, rules = resource.kind, RULES.of(resource.key)
    name, live, record = resource.key.name, resource.live, resource.record
    if not (principal := rules.principal_of(name, live.spec)):
        return
    owner: Owner = "eksid" if record else "add-on" if live.addon else "other"
    added = rules.made_by_people(name, live.spec)
    by_people = {each[:2] for each in kind.permissions(name, added)} if added else set()
    placed = [g for g in record.grants if g.placed and g.arn == principal] if record else []
    for each in kind.permissions(name, live.spec):
        yield Access(
            *(id.account, id.region, id.name, principal, each.kind, each.subject, each.namespace),
            owner=owner if each[:2] in by_people else "aws",
            target_role=each.target_role,
            created=live.created,
            resource=resource,
            behind=tuple(grant for grant in placed if kind.shown_as(grant.ask) == each[:2]),
            session=each.session,
            implied=each.implied,
        ).with_caveat(resource.foreign)


def by_resource(access: Iterable[Access]) -> list[tuple[Resource, list[Access]]]:
    """Groups one cluster's access by the resource that gives it, leaving IRSA out."""
    groups: dict[ResourceKey, tuple[Resource, list[Access]]] = {}
    for each in access:
        if each.resource:
            groups.setdefault(each.resource.key, (each.resource, []))[1].append(each)
    return list(groups.values())
