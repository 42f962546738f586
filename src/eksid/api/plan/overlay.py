"""Alters a stack's readings of IAM and EKS, so that the planner can judge what is not there yet."""

from collections.abc import Mapping
from typing import Protocol

from eksid_core.adapters.eks import Eks
from eksid_core.adapters.iam import Iam
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.planning.principals import Reading
from eksid_core.stack import Stack


class Alterations(Protocol):
    """The changes to make to what IAM and EKS show."""

    @property
    def new_clusters(self) -> Mapping[ClusterId, Cluster]:
        """The clusters to add. Each counts unless EKS has a cluster of that id."""

    def readings(self, account: str, actual: Mapping[str, Reading]) -> Mapping[str, Reading]: ...

    def cluster(self, actual: Cluster) -> Cluster: ...


class AlteredStack(Stack):
    """A stack that reads IAM and EKS through some `Alterations`."""

    def __init__(self, actual: Stack, alterations: Alterations) -> None:
        vars(self).update(vars(actual))  # the same clients, table and pool
        self.alterations = alterations
        self.readings: dict[str, dict[str, Reading]] = {}  # by account, once it has been read

    def iam(self, account: str) -> Iam:
        return _Iam(self, account)

    def eks(self, account: str, region: str) -> Eks:
        return _Eks(self, account, region)

    def invents(self, cluster: Cluster) -> bool:
        """Whether the cluster is one that EKS does not have yet."""
        new = self.alterations.new_clusters.get(cluster.id)
        return new is not None and new.created == cluster.created


class _Iam(Iam):
    def __init__(self, stack: AlteredStack, account: str) -> None:
        super().__init__(stack.aws(account).client("iam"))
        self._stack, self._account = stack, account

    def read_all(self) -> dict[str, Reading]:
        stack, account = self._stack, self._account
        if account not in stack.readings:
            stack.readings[account] = dict(stack.alterations.readings(account, super().read_all()))
        return stack.readings[account]

    def role(self, key: str) -> Reading | None:
        return self.read_all().get(key)


class _Eks(Eks):
    def __init__(self, stack: AlteredStack, account: str, region: str) -> None:
        super().__init__(stack.aws(account).client("eks", region))
        self._alterations = stack.alterations
        new = stack.alterations.new_clusters
        self._new = {id.name: new[id] for id in new if (id.account, id.region) == (account, region)}

    def cluster_names(self) -> list[str]:
        return sorted({*super().cluster_names(), *self._new})

    def cluster(self, id: ClusterId) -> Cluster | None:
        actual = super().cluster(id)
        return self._alterations.cluster(actual) if actual else self._new.get(id.name)

    def node_roles(self, cluster: str) -> dict[str, str]:
        is_new = cluster in self._new and cluster not in super().cluster_names()
        return {} if is_new else super().node_roles(cluster)
