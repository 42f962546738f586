"""How one kind of resource is listed, observed and written."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from typing import Any, Generic, TypeVar

from eksid_core.adapters.aws import Aws, Missing, translated
from eksid_core.adapters.events import Envelope
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.planning.resources import OWNER_TAG, Live, Spec, Step
from eksid_core.planning.world import World
from eksid_core.stack import Stack
from eksid_core.store.partitions import Store

S = TypeVar("S", bound=Spec)


class Reader(ABC):
    """Reads one kind of resource on one cluster. It needs no stack."""

    def __init__(self, aws: Callable[[], Aws], cluster: Cluster) -> None:
        self._aws = aws  # entering another account is a call, so it waits until it is needed
        self.cluster = cluster

    @property
    def aws(self) -> Aws:
        return self._aws()

    @property
    def eks(self) -> Any:
        return self.aws.client("eks", self.cluster.id.region)

    @property
    def on_cluster(self) -> dict[str, str]:
        return {"clusterName": self.cluster.id.name}

    def listing(self) -> Mapping[str, str] | None:
        """Returns each resource's `ref` by name, or None if reading is cheaper than listing."""
        return None

    def observe(self, name: str, ref: str = "") -> Live | None:
        """Returns the resource as AWS has it, or None if it does not exist."""
        with suppress(Missing), translated():
            return self._read(name, ref)
        return None

    @abstractmethod
    def _read(self, name: str, ref: str) -> Live | None:
        """Reads one resource. If there is none, returns None or lets AWS's error through."""


class Driver(Reader, Generic[S]):
    """Reads and writes one kind of resource on one cluster. Making one calls nothing.

    A new kind writes `_read`, `_create`, `_change` and `_delete`. The rest has defaults.
    """

    arn_type = ""  # what its ARNs have before the cluster's name, if it is tagged through EKS

    def __init__(self, stack: Stack, world: World) -> None:
        super().__init__(lambda: stack.aws(world.cluster.id.account), world.cluster)
        self.stack = stack
        self.world = world
        self.account = world.cluster.id.account
        self.installation = world.installation

    @staticmethod
    def named_in(event: Envelope) -> str | None:
        """Returns the name of the resource that an EKS call changed, if it is of this kind."""
        return None

    @staticmethod
    def outside_clusters(event: Envelope, store: Store) -> list[tuple[ClusterId, str]] | None:
        """Returns the cluster and name of each resource of this kind that an IAM call changed."""
        return None

    @property
    def iam(self) -> Any:
        return self.aws.client("iam")

    @property
    def tags(self) -> dict[str, str]:
        """Returns the tags that mark a new resource as this installation's."""
        return {OWNER_TAG: self.installation}

    def unlisted(self) -> Collection[str]:
        """Returns the names under which an orphan could be found, for a kind with no listing."""
        return ()

    def dependents(self, name: str, spec: S) -> list[str]:
        """Returns what relies on the resource, outside eksid."""
        return []

    def has_admin_besides(self, going: Set[ResourceKey]) -> bool:
        """Whether a person would still be cluster-admin once these resources are gone."""
        return False

    def find_orphan(self, name: str, ref: str = "") -> Live | None:
        """Reads a resource that nothing asks for and that has no claim."""
        return self.observe(name, ref)

    def find_leftover(self, name: str, ref: str = "") -> Live | None:
        """Reads someone else's resource that an ending grant rests on."""
        return self.observe(name, ref)

    def apply(self, step: Step, name: str, want: S | None, live: Live | None) -> Live | None:
        """Takes one step, and returns the resource as that leaves it."""
        if step.action == "delete":
            assert live is not None
            with suppress(Missing), translated():
                self._delete(name, live)
            return None
        if step.action == "tag":
            assert live is not None
            self.mark(live, ours=True)
            return replace(live, owner=self.installation)
        assert want is not None
        with translated():
            return (
                self._create(name, want) if live is None else self._change(step, name, want, live)
            )

    def mark(self, live: Live, *, ours: bool) -> None:
        """Puts the owner tag on a resource, or takes it off."""
        with translated():
            if ours:
                self.eks.tag_resource(resourceArn=live.arn, tags=self.tags)
            else:
                self.eks.untag_resource(resourceArn=live.arn, tagKeys=[OWNER_TAG])

    def reclaim(self, name: str) -> None:
        """Restores what the table must hold, besides a claim, for an orphan to be ours again."""

    @abstractmethod
    def _create(self, name: str, want: S) -> Live | None:
        """Creates the resource with `self.tags`. Returns None if AWS finishes it later."""

    def _change(self, step: Step, name: str, want: S, live: Live) -> Live | None:
        """Takes one of the steps from `Rules.steps` on a resource that exists."""
        raise TypeError(f"{type(self).__name__} is never changed.")

    def _delete(self, name: str, live: Live) -> None:
        """Deletes the resource. AWS's error for one that is already gone is ignored."""
        raise TypeError(f"{type(self).__name__} is never deleted.")


def owner_in(found: Mapping[str, Any]) -> str | None:
    """Returns the value of the owner tag in EKS's description of a resource."""
    owner: str | None = (found.get("tags") or {}).get(OWNER_TAG)
    return owner
