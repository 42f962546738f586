"""What a kind of resource tells the planner about itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from eksid_core.model.asks import Ask
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles, ClusterSetting
from eksid_core.model.principals import Identity
from eksid_core.model.reasons import Reason
from eksid_core.model.settings import Settings
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Live, Record, Spec, Step
from eksid_core.planning.world import World

S = TypeVar("S", bound=Spec)

Records = Mapping[ResourceKey, Record]
Asked = dict[ResourceKey, list[Grant]]  # a defaultdict

IN_USE = "in-use"  # the source of a grant that only keeps a resource for those who rely on it


class Rules(ABC, Generic[S]):
    """A kind's pure half. Only the abstract methods have no default."""

    name: str  # the first part of a resource's key
    title: str
    asks: tuple[str, ...]  # the kinds of ask that it serves
    on_self_managed = False  # whether a cluster outside EKS can have it
    outlives_cluster = False
    permanent = False  # never undone, since AWS cannot or others depend on it
    takes_tags = True
    # It is part of a principal, which sweeps read anyway, so `outdated` stands in for a listing.
    in_principal = False
    gives_access = False  # so one that someone else makes is foreign access, and is watched
    # AWS refuses a second one of the same name, and says when each was made. So a new one needs
    # no look before its create call.
    refuses_duplicates = False
    deleted_by_name = True  # otherwise by its `ref`, which only a read or a reply can give
    adoptable = True  # by `eksid adopt`, and so also given up by `eksid release`

    # ---- From grants to steps ----

    @abstractmethod
    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        """Which resource of this kind serves the grant."""

    @abstractmethod
    def merge(self, grants: Sequence[Grant]) -> S:
        """The resource that these grants add up to. Those that it does not satisfy have lost."""

    @abstractmethod
    def satisfies(self, spec: S, grant: Grant) -> bool: ...

    @abstractmethod
    def steps(self, name: str, have: S | None, want: S, asked: Sequence[Grant]) -> list[Step]:
        """The writes that turn `have` into `want`, those that take access away first."""

    @abstractmethod
    def describe(self, spec: S) -> str: ...

    def excludes_others(self, grant: Grant) -> str:
        """If the grant wins over every other kind of ask for its resource: the rule, in words."""
        return ""

    def tied(self, grants: Sequence[Grant]) -> list[Grant]:
        """The grants with the best claim to a resource that can serve only one principal."""
        return []

    def gives(self, spec: S, grant: Grant) -> bool:
        """Whether the resource may give any of the grant's access, even if not all as asked."""
        return True

    def named(self, name: str) -> str:
        return f"{self.title} {name}".strip()

    def deletion(self, name: str) -> Step:
        return Step("delete", f"delete {self.named(name)}")

    def setting_asks(self, setting: ClusterSetting, cluster: Cluster) -> Iterable[tuple[str, Ask]]:
        """The asks that depend on the cluster, each after its principal's ARN."""
        return ()

    def cluster_grants(self, world: World) -> Iterable[Grant]:
        """The grants that the cluster has by itself, with no mapping or setting."""
        return ()

    # ---- What stands in the way ----

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        """The grant, marked with the prerequisite that it lacks, if it lacks one.

        What it has in force stays, unless it comes back as no longer wanted.
        """
        return None

    def switched_off(self, settings: Settings) -> str | None:
        """The stack parameter, if any, that withholds the right to write this kind."""
        return None

    def retired(self, settings: Settings) -> bool:
        """Whether this kind is now left to the user, along with whatever eksid made of it."""
        return False

    def readable(self, settings: Settings) -> bool:
        """Whether this process can describe the kind. Otherwise it plans from the record."""
        return True

    # ---- What it rests on ----
    # A pass has no order. A resource is not wanted until what it rests on is recorded, and stays
    # wanted while something rests on it. `needs_whole_pass` then asks for another pass.

    def rests_on(self, grant: Grant, applied: AppliedFiles) -> Iterable[Grant]:
        """Every grant of another kind that this one could need."""
        return ()

    def expand(self, grant: Grant, world: World) -> Iterator[Grant]:
        """A wanted grant, with any caveat, and the grants of other kinds that it needs now."""
        yield grant

    def prerequisites(self, cluster: Cluster) -> Iterable[ResourceKey]:
        """The records that `add_cluster_wide` must see, whatever a pass is about."""
        return ()

    def add_cluster_wide(
        self, asked: Asked, records: Records, world: World, *, whole: bool
    ) -> None:
        """Adds to `asked` what the cluster as a whole needs. Kinds go in the registry's order."""

    def needs_whole_pass(self, old: Record, new: Record) -> bool:
        """Whether this change of record lets a whole pass do something that it could not before."""
        return False

    def stops_sharing(self, old: Record, new: Record) -> bool:
        """Whether the resource has stopped needing what it shares with the rest of its kind."""
        return False

    def uses_shared(self, record: Record, world: World) -> bool:
        """Whether the resource still needs that. After the last, a whole pass removes it."""
        return False

    def foresee(self, name: str, world: World, *, exists: bool) -> World:
        """The world once the resource is made or removed, if other grants depend on that."""
        return world

    # ---- Resources that exist ----

    def outdated(self, name: str, seen: Live, world: World) -> bool:
        """Whether the principal has changed since the resource was last seen in it."""
        return False

    def given_by_others(self, name: str, grant: Grant, world: World) -> bool:
        """Whether a part of the principal that eksid cannot remove gives the grant's access."""
        return False

    def reduces(self, have: S, want: S) -> bool:
        """Whether turning `have` into `want` could take some access away."""
        return False

    def dead(self, live: Live, identity: Identity) -> bool:
        """Whether someone else's resource was made for an earlier principal of the same name."""
        return False

    def principals_of(self, grant: Grant) -> Iterable[str]:
        """The ARNs of the principals whose revocation ends the grant."""
        return [grant.arn]

    def is_admin(self, spec: S) -> bool:
        """Whether the resource makes its principal an administrator of the cluster."""
        return False

    def shared_part(self, name: str, spec: S) -> Grant | None:
        """If something outside eksid could rely on the resource: a grant that would keep it."""
        return None

    def principal_of(self, name: str, spec: S) -> str:
        """The ARN of the role or user that the resource is for, if it says."""
        return ""

    def principals_in(self, name: str, spec: S) -> Iterable[str]:
        """Like `principals_of`, for a resource that has no grant."""
        return [self.principal_of(name, spec)]

    def why_never_adopted(self, spec: S) -> str | None:
        return None

    def made_by_people(self, name: str, spec: S) -> S | None:
        """Returns `spec` without what an AWS service made, or None if that leaves nothing."""
        return spec


class RuleBook:
    """The rules of every kind."""

    def __init__(self, kinds: Iterable[Rules[Any]]) -> None:
        self._by_name = {kind.name: kind for kind in kinds}
        self._by_ask = {ask: kind for kind in self for ask in kind.asks}

    def __iter__(self) -> Iterator[Rules[Any]]:
        return iter(self._by_name.values())

    def of(self, key: ResourceKey) -> Rules[Any]:
        return self._by_name[key.kind]

    def knows(self, key: ResourceKey) -> bool:
        """False for a kind that a later release has added."""
        return key.kind in self._by_name

    def serving(self, ask: Ask) -> Rules[Any]:
        return self._by_ask[ask.kind]

    def kind_serving(self, ask: str) -> str:
        """Returns the name of the kind of resource for a kind of ask, or nothing."""
        return self._by_ask[ask].name if ask in self._by_ask else ""

    def key_of(self, grant: Grant, issuer: str | None = None) -> ResourceKey:
        """The key of the resource that serves a grant, on the cluster with this issuer."""
        kind = self.serving(grant.ask)
        return ResourceKey.of(kind.name, kind.resource_name(grant, issuer))

    def keys_for(self, grant: Grant, applied: AppliedFiles, cluster: Cluster) -> set[ResourceKey]:
        """Every resource that the grant could touch."""
        possible = (grant, *self.serving(grant.ask).rests_on(grant, applied))
        return {self.key_of(each, cluster.issuer) for each in possible}

    def takes(self, cluster: ClusterId, ask: Ask) -> bool:
        """A cluster outside EKS has only some kinds, so `all` asks nothing else of it."""
        return not cluster.self_managed or self.serving(ask).on_self_managed


def awaiting(grant: Grant, what: str, world: World) -> Grant:
    """Marks a grant that rests on another of our writes."""
    if world.settings.enforcing:
        return grant.marked("pending", Reason("waiting", f"Waiting for {what}."))
    text = f"The stack's Mode is report, so it is no use waiting for {what}."
    return grant.marked("blocked", Reason("report-mode", text, "Set Mode=enforce."))
