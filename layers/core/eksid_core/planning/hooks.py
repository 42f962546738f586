"""The parts of `Rules` that few kinds need. Each default suits a kind that does not."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Identity
from eksid_core.model.settings import Settings
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Live, Record, Spec
from eksid_core.planning.world import World

S = TypeVar("S", bound=Spec)


class AccessHooks(Generic[S]):
    """For a kind whose resources let principals into a cluster, or into a role."""

    gives_access = False  # so one that someone else makes is foreign access, and is watched

    def principal_of(self, name: str, spec: S) -> str:
        """Returns the ARN of the role or user that the resource is for, or an empty string."""
        return ""

    def principals_of(self, grant: Grant) -> Iterable[str]:
        """Returns the ARNs of the principals whose revocation ends the grant."""
        return [grant.arn]

    def principals_in(self, name: str, spec: S) -> Iterable[str]:
        """Returns the ARNs of the principals whose `revoke --foreign` removes the resource."""
        return [self.principal_of(name, spec)]

    def gives(self, spec: S, grant: Grant) -> bool:
        """Whether the resource may give any of the grant's access, even if not all as asked."""
        return True

    def tied(self, grants: Sequence[Grant]) -> list[Grant]:
        """Returns the grants with the best claim, if the resource can serve only one principal."""
        return []

    def pods_of(self, name: str) -> tuple[str, str]:
        """Returns the service account that the resource gives a role, and the role's key.

        Either is empty if the name does not say. Resources for one service account are rivals.
        """
        return "", ""

    def excludes_others(self, grant: Grant) -> str:
        """Returns the rule, in words, if the grant beats every other kind of ask for it."""
        return ""

    def dead(self, live: Live, identity: Identity) -> bool:
        """Whether someone else's resource was made for an earlier principal of the same name."""
        return False

    def is_admin(self, spec: S) -> bool:
        """Whether the resource makes its principal an administrator of the cluster."""
        return False

    def made_by_people(self, name: str, spec: S) -> S | None:
        """Returns `spec` without what an AWS service made, or None if that leaves nothing."""
        return spec

    def why_never_adopted(self, spec: S) -> str | None:
        """Returns why `eksid adopt` must leave this resource alone, if it must."""
        return None

    def fix_by_hand(self, spec: S, grant: Grant, world: World) -> str:
        """Returns how a resource that is never adopted can come to agree with the grant."""
        return "Ask for the same, or use another role."


class DependencyHooks(Generic[S]):
    """For a kind that needs another, or that others need.

    A pass has no order. A resource is not wanted until what it rests on is recorded, and stays
    wanted while something rests on it. `needs_whole_pass` then asks for another pass.
    """

    def rests_on(self, grant: Grant, applied: AppliedFiles) -> Iterable[Grant]:
        """Returns every grant of another kind that this one could need."""
        return ()

    def expand(self, grant: Grant, world: World) -> Iterator[Grant]:
        """Yields a wanted grant, with any caveat, and those of other kinds that it needs now."""
        yield grant

    def prerequisites(self, cluster: Cluster) -> Iterable[ResourceKey]:
        """Returns the keys of the records that `add_cluster_wide` must see in every pass."""
        return ()

    def add_cluster_wide(
        self,
        asked: dict[ResourceKey, list[Grant]],
        records: Mapping[ResourceKey, Record],
        world: World,
        *,
        whole: bool,
    ) -> None:
        """Adds to `asked` what the cluster as a whole needs. Kinds go in the registry's order."""

    def needs_whole_pass(self, old: Record, new: Record) -> bool:
        """Whether this change of record lets a whole pass do something that it could not before."""
        return False

    def stops_sharing(self, old: Record, new: Record) -> bool:
        """Whether the resource has stopped needing what it shares with the rest of its kind."""
        return False

    def uses_shared(self, record: Record, world: World) -> bool:
        """Whether the resource still needs what it shares. A whole pass removes what none needs."""
        return False

    def shared_part(self, name: str, spec: S) -> Grant | None:
        """Returns a grant that keeps the resource, if something outside eksid could rely on it."""
        return None

    def foresee(self, name: str, world: World, *, exists: bool) -> World:
        """Returns the world as it will be once the resource is made or removed, for `plan`."""
        return world


class ApiHooks:
    """For a kind that AWS does not read, tag or delete in the usual way."""

    takes_tags = True  # otherwise the table's claim alone says that it is eksid's
    # It is part of a principal, which sweeps read anyway, so `outdated` stands in for a listing.
    in_principal = False
    # AWS refuses a second one of the same name, and says when each was made. So a new one needs
    # no look before its create call.
    refuses_duplicates = False
    deleted_by_name = True  # otherwise by its `ref`, which only a read or a reply can give

    def retired(self, settings: Settings) -> bool:
        """Whether this kind is now left to the user, along with whatever eksid made of it."""
        return False

    def readable(self, settings: Settings) -> bool:
        """Whether this process can describe the kind. Otherwise it plans from the record."""
        return True

    def outdated(self, name: str, seen: Live, world: World) -> bool:
        """Whether the principal has changed since the resource was last seen in it."""
        return False

    def given_by_others(self, name: str, grant: Grant, world: World) -> bool:
        """Whether a part of the principal that eksid cannot remove gives the grant's access."""
        return False
