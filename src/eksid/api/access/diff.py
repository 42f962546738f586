"""Finds the access that one cluster has and another lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from eksid.api.access.inventory import Inventory, Question, one_cluster
from eksid.api.access.model import Owner, by_resource
from eksid_core.model.clusters import Cluster
from eksid_core.model.commands import command
from eksid_core.model.names import cluster_labels, count, some
from eksid_core.model.policies import policy_of_group
from eksid_core.model.principals import is_foreign, key_of_arn
from eksid_core.model.results import NotInJson
from eksid_core.model.text import Invalid
from eksid_core.stack import Stack


@dataclass(frozen=True)
class ComparedAccess:
    """The part of an `Access` that two clusters can share. It is the same whoever made it."""

    principal: str
    kind: str
    subject: str
    owner: Owner = field(compare=False)
    temporary: bool  # it expires, or eksid is going to remove it
    target_role: str | None = None
    session_policy: str | None = None
    session_tags: bool | None = None
    workload_identity: str | None = None
    custom_policy: str | None = None  # what the group stands for: rules, or a ClusterRole
    implied: NotInJson[bool] = field(default=False, compare=False)


@dataclass(frozen=True)
class Side:
    """One of the two clusters, with the access that only it has."""

    account: str
    region: str
    name: str
    only_here: list[ComparedAccess]
    label: NotInJson[str]  # the shortest name that tells it from the other


@dataclass(frozen=True)
class Comparison:
    """How two clusters' access differs."""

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
    """Subtracts each cluster's inventory from the other's."""
    read = [one_cluster(stack, Question(name, whole_iam=True)) for name in (first, second)]
    (one, _), (other, _) = read
    if one.id == other.id:
        raise Invalid(f"{first!r} and {second!r} are both {one.id}. Name two clusters.")
    labels = cluster_labels((one.id, other.id))

    def side(cluster: Cluster, these: set[ComparedAccess], those: set[ComparedAccess]) -> Side:
        # A default username is worth a line only where the other cluster has another.
        subjects = {(each.principal, each.kind): each.subject for each in those}
        only = [
            each
            for each in these - those
            if not each.implied
            or subjects.get((each.principal, each.kind), each.subject) != each.subject
        ]
        only.sort(key=lambda each: (each.principal, each.kind, each.subject))
        id = cluster.id
        return Side(id.account, id.region, id.name, only, labels[id])

    with stack.store.table.watching() as unreadable:
        ones, others = (set(_working(stack, *each)) for each in read)
    gaps = [gap for _, inventory in read for gap in inventory.failures]
    failures = list(dict.fromkeys([*gaps, *(item.gap for item in unreadable)]))
    unseen = ones == others and "CONFIG_MAP" in (one.authentication_mode, other.authentication_mode)
    return Comparison(
        same=None if failures or unseen else ones == others,
        first=side(one, ones, others),
        second=side(other, others, ones),
        shared=sum(each in others and not each.implied for each in ones),
        not_compared=[
            *(gap for each in read for gap in _not_compared(*each, labels[each[0].id])),
            "Kubernetes RBAC, which decides what a group or a username may do.",
        ],
        failures=failures,
    )


def _working(stack: Stack, cluster: Cluster, inventory: Inventory) -> Iterator[ComparedAccess]:
    policies = stack.store.files.applied(cluster.id.account).access_policies
    for each in (*inventory.access, *inventory.implied):
        policy = policies.get(policy_of_group(each.subject)[0]) if each.kind == "group" else None
        if not each.dead:
            yield ComparedAccess(
                *(each.principal, each.kind, each.subject, each.owner, each.temporary),
                each.target_role,
                *each.session,
                custom_policy=(policy.rules or policy.cluster_role) if policy else None,
                implied=each.implied,
            )


def _not_compared(cluster: Cluster, inventory: Inventory, label: str) -> Iterator[str]:
    if cluster.id.self_managed:
        yield f"All but IRSA on {label}, which is self-managed."
    elif cluster.authentication_mode != "API":
        yield f"aws-auth, which is in force on {label}. `{command('import --check')}` reads it."
    if dead := by_resource(each for each in inventory.access if each.dead):
        yield f"{count(len(dead), 'dead resource')} on {label}, which `{command('who')}` lists."
    principals = sorted({each.principal for each in inventory.access if each.resource})
    if foreign := [arn for arn in principals if is_foreign(key_of_arn(arn, cluster.id.account))]:
        whose = some(foreign, "principal")
        yield f"Whether {label}'s entries for other accounts' principals are dead: {whose}."
