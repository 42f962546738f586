"""What a kind of resource tells the planner about itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from eksid_core.model.asks import Ask
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles, ClusterSetting
from eksid_core.model.reasons import Reason
from eksid_core.model.settings import Settings
from eksid_core.planning.grants import Grant
from eksid_core.planning.hooks import AccessHooks, ApiHooks, DependencyHooks
from eksid_core.planning.resources import Record, Spec, Step
from eksid_core.planning.world import World

S = TypeVar("S", bound=Spec)

Records = Mapping[ResourceKey, Record]
Asked = dict[ResourceKey, list[Grant]]  # a defaultdict

IN_USE = "in-use"  # the source of a grant that only keeps a resource for those who rely on it


class Rules(AccessHooks[S], DependencyHooks[S], ApiHooks, ABC):
    """Merges a kind's grants into a spec, and lists the steps that make it. It does no I/O.

    A new kind sets `name`, `title` and `asks`, and writes `merge`, `steps` and `describe`. The rest
    has defaults. What few kinds need is in the base classes, in `hooks.py`.
    """

    name: str  # the first part of a resource's key
    title: str  # what messages call it
    asks: tuple[str, ...]  # the kinds of ask that it serves
    on_self_managed = False  # whether a cluster outside EKS can have it
    outlives_cluster = False  # whether it stays when its cluster is deleted, as IAM's do
    permanent = False  # never undone, since AWS cannot or others depend on it
    adoptable = True  # by `eksid adopt`, and so also given up by `eksid release`

    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        """Returns the name of the resource that serves the grant."""
        return grant.ask.subject

    @abstractmethod
    def merge(self, grants: Sequence[Grant]) -> S:
        """Returns the spec that these grants add up to. Any that it does not satisfy has lost."""

    def satisfies(self, spec: S, grant: Grant) -> bool:
        """Whether the spec gives all that the grant asks. Override it if `merge` makes a union."""
        return spec == self.merge([grant])

    @abstractmethod
    def steps(self, name: str, have: S | None, want: S, asked: Sequence[Grant]) -> list[Step]:
        """Returns the writes that turn `have` into `want`, those that take access away first."""

    @abstractmethod
    def describe(self, spec: S) -> str:
        """Returns the spec in a few words, for `plan` and `explain`."""

    def named(self, name: str) -> str:
        """Returns the resource's name as messages show it."""
        return f"{self.title} {name}".strip()

    def deletion(self, name: str) -> Step:
        """Returns the step that deletes the resource."""
        return Step("delete", f"delete {self.named(name)}")

    def setting_asks(self, setting: ClusterSetting, cluster: Cluster) -> Iterable[tuple[str, Ask]]:
        """Returns the principal's ARN and the ask, for each ask that depends on the cluster."""
        return ()

    def cluster_grants(self, world: World) -> Iterable[Grant]:
        """Returns the grants that the cluster has by itself, with no mapping or setting."""
        return ()

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        """Returns the grant marked with a prerequisite that it lacks, or None. `explain` shows it.

        What the grant has in force stays, unless it comes back as no longer wanted.
        """
        return None

    def switched_off(self, settings: Settings) -> str | None:
        """Returns words about the stack parameter, if any, that forbids writing this kind."""
        return None

    def reduces(self, have: S, want: S) -> bool:
        """Whether turning `have` into `want` could take some access away."""
        return self.gives_access and have != want


class RuleBook:
    """The rules of every kind."""

    def __init__(self, kinds: Iterable[Rules[Any]]) -> None:
        self._by_name = {kind.name: kind for kind in kinds}
        self._by_ask = {ask: kind for kind in self for ask in kind.asks}

    def __iter__(self) -> Iterator[Rules[Any]]:
        return iter(self._by_name.values())

    def of(self, key: ResourceKey) -> Rules[Any]:
        """Returns the rules of the resource's kind."""
        return self._by_name[key.kind]

    def knows(self, key: ResourceKey) -> bool:
        """Whether the key's kind exists. A later release may have added it."""
        return key.kind in self._by_name

    def serving(self, ask: Ask) -> Rules[Any]:
        """Returns the rules of the kind that serves the ask."""
        return self._by_ask[ask.kind]

    def kind_serving(self, ask: str) -> str:
        """Returns the name of the kind of resource for a kind of ask, or nothing."""
        return self._by_ask[ask].name if ask in self._by_ask else ""

    def key_of(self, grant: Grant, issuer: str | None = None) -> ResourceKey:
        """Returns the key of the resource that serves a grant, on the cluster with this issuer."""
        kind = self.serving(grant.ask)
        return ResourceKey.of(kind.name, kind.resource_name(grant, issuer))

    def keys_for(self, grant: Grant, applied: AppliedFiles, cluster: Cluster) -> set[ResourceKey]:
        """Returns the key of every resource that the grant could touch."""
        possible = (grant, *self.serving(grant.ask).rests_on(grant, applied))
        return {self.key_of(grant, cluster.issuer) for grant in possible}

    def takes(self, cluster: ClusterId, ask: Ask) -> bool:
        """Whether the cluster can have the ask. One outside EKS has only some kinds."""
        return not cluster.self_managed or self.serving(ask).on_self_managed


def awaiting(grant: Grant, what: str, world: World) -> Grant:
    """Marks a grant that rests on another of our writes."""
    if world.settings.enforcing:
        return grant.marked("pending", Reason("waiting", f"Waiting for {what}."))
    text = f"The stack's Mode is report, so it is no use waiting for {what}."
    return grant.marked("blocked", Reason("report-mode", text, "Set Mode=enforce."))
