"""`diff`: the access that one cluster has and another lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from eksid.api.access.one_cluster import ClusterAccess, LiveAccess, read_cluster
from eksid.api.access.ways import Kind, Owner
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.rules import default_username
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.names import cluster_labels, count, some
from eksid_core.model.policies import policy_of_group
from eksid_core.model.principals import is_foreign, key_of_arn
from eksid_core.model.results import NotInJson
from eksid_core.model.text import Invalid
from eksid_core.stack import Stack


@dataclass(frozen=True)
class Access:
    """One thing that a principal gets on a cluster. It is the same whoever made it."""

    principal: str
    kind: Kind
    subject: str
    owner: Owner = field(compare=False)
    temporary: bool  # it expires, or eksid is going to remove it
    target_role: str | None = None
    session_policy: str | None = None
    session_tags: bool | None = None
    workload_identity: str | None = None
    custom_policy: str | None = None  # what the group stands for: rules, or a ClusterRole


@dataclass(frozen=True)
class Side:
    account: str
    region: str
    name: str
    only_here: list[Access]
    label: NotInJson[str]  # the shortest name that tells it from the other


@dataclass(frozen=True)
class Comparison:
    same: bool | None  # None: something could not be read, or aws-auth alone decides
    first: Side
    second: Side
    shared: int
    not_compared: list[str]
    failures: list[str]

    @property
    def needs_attention(self) -> bool:
        return not self.same


def diff(stack: Stack, first: str, second: str) -> Comparison:
    one, other = (read_cluster(stack, name, all_irsa=True) for name in (first, second))
    if one.cluster.id == other.cluster.id:
        raise Invalid(f"{first!r} and {second!r} are both {one.cluster.id}. Name two clusters.")
    labels = cluster_labels((one.cluster.id, other.cluster.id))

    def side(read: ClusterAccess, only_here: set[Access]) -> Side:
        id = read.cluster.id
        return Side(id.account, id.region, id.name, _listed(only_here), labels[id])

    with stack.store.table.watching() as unreadable:
        ones, others = set(_access(stack, one)), set(_access(stack, other))
    gaps = [*one.failures, *other.failures, *(item.gap for item in unreadable)]
    failures = list(dict.fromkeys(gaps))
    unseen = ones == others and "CONFIG_MAP" in {
        e.cluster.authentication_mode for e in (one, other)
    }
    return Comparison(
        same=None if failures or unseen else ones == others,
        first=side(one, ones - others - _implied(ones, others)),
        second=side(other, others - ones - _implied(others, ones)),
        shared=len(ones & others - _implied(ones, set())),
        not_compared=[
            *(gap for each in (one, other) for gap in _gaps(each, labels[each.cluster.id])),
            "Kubernetes RBAC, which decides what a group or a username may do.",
        ],
        failures=failures,
    )


def _access(stack: Stack, read: ClusterAccess) -> Iterator[Access]:
    policies = stack.store.files.applied(read.cluster.id.account).access_policies
    for access in (each for live in read.live if not live.dead for each in _given_by(live)):
        policy = access.kind == "group" and policies.get(policy_of_group(access.subject)[0])
        yield (
            replace(access, custom_policy=policy.rules or policy.cluster_role) if policy else access
        )
    for way in read.irsa:
        temporary = way.owner == "eksid" and all(grant.expires for grant in way.grants)
        yield Access(way.principal, way.kind, way.subject, way.owner, temporary)


def _given_by(live: LiveAccess) -> Iterator[Access]:
    spec, first = live.resource.live.spec, live.ways[0]
    if isinstance(spec, Association):
        yield Access(
            first.principal,
            first.kind,
            first.subject,
            first.owner,
            not live.lasts(),
            spec.target_role_arn,
            spec.policy,
            not spec.disable_session_tags,
            spec.workload_identity,
        )
    elif isinstance(spec, Entry):
        parts = {(way.kind, way.subject) for way in live.ways}
        if spec.type == "STANDARD":
            parts.add(("username", spec.username))
        else:  # a node's groups come with its type
            parts = {part for part in parts if part[0] != "group"}
        for kind, subject in parts:
            yield Access(first.principal, kind, subject, first.owner, not live.lasts(kind, subject))


def _implied(these: set[Access], those: set[Access]) -> set[Access]:
    """Default usernames, unless they are all that an entry has, or the other cluster's differs."""
    with_more = {each.principal for each in these if each.kind in ("access", "group")}
    renamed = {e.principal for e in those if e.kind == "username" and not _is_default_username(e)}
    unremarkable = with_more - renamed
    return {each for each in these if _is_default_username(each) and each.principal in unremarkable}


def _is_default_username(access: Access) -> bool:
    return access.kind == "username" and access.subject == default_username(access.principal)


def _listed(access: set[Access]) -> list[Access]:
    return sorted(access, key=lambda each: (each.principal, each.kind, each.subject))


def _gaps(read: ClusterAccess, label: str) -> Iterator[str]:
    cluster = read.cluster
    if cluster.id.self_managed:
        yield f"All but IRSA on {label}, which is self-managed."
    elif cluster.authentication_mode != "API":
        yield f"aws-auth, which is in force on {label}. `eksid import --check` reads it."
    if dead := sum(each.dead for each in read.live):
        yield f"{count(dead, 'dead resource')} on {label}, which `eksid who` lists."
    principals = sorted({each.resource.principal for each in read.live})
    if foreign := [arn for arn in principals if is_foreign(key_of_arn(arn, cluster.id.account))]:
        whose = some(foreign, "principal")
        yield f"Whether {label}'s entries for other accounts' principals are dead: {whose}."
