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
        """Each resource's `ref` by name, or None for a kind that is cheaper to read than list."""
        return None

    def observe(self, name: str, ref: str = "") -> Live | None:
        with suppress(Missing), translated():
            return self._read(name, ref)
        return None

    @abstractmethod
    def _read(self, name: str, ref: str) -> Live | None: ...


class Driver(Reader, Generic[S]):
    """A kind's I/O half. Making one calls nothing."""

    arn_type = ""  # what its ARNs have before the cluster's name, if it is tagged through EKS

    def __init__(self, stack: Stack, world: World) -> None:
        super().__init__(lambda: stack.aws(world.cluster.id.account), world.cluster)
        self.stack = stack
        self.world = world
        self.account = world.cluster.id.account
        self.installation = world.installation

    @staticmethod
    def named_in(event: Envelope) -> str | None:
        """The name of the resource that an EKS call changed, if it is of this kind."""
        return None

    @staticmethod
    def outside_clusters(event: Envelope, store: Store) -> list[tuple[ClusterId, str]] | None:
        """For an IAM call that changed this kind: each cluster it touches, and the name there."""
        return None

    @property
    def iam(self) -> Any:
        return self.aws.client("iam")

    @property
    def tags(self) -> dict[str, str]:
        return {OWNER_TAG: self.installation}

    def unlisted(self) -> Collection[str]:
        """For a kind with no listing: the names under which an orphan could be found."""
        return ()

    def dependents(self, name: str, spec: S) -> list[str]:
        """What relies on the resource, outside eksid."""
        return []

    def has_admin_besides(self, going: Set[ResourceKey]) -> bool:
        """For the kind that serves cluster-admin: whether a person would still get in."""
        return False

    def find_orphan(self, name: str, ref: str = "") -> Live | None:
        """Like `observe`, for a resource that nothing asks for and that has no claim."""
        return self.observe(name, ref)

    def find_leftover(self, name: str, ref: str = "") -> Live | None:
        """Like `observe`, for someone else's resource that an ending grant rests on."""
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
    def _create(self, name: str, want: S) -> Live | None: ...

    def _change(self, step: Step, name: str, want: S, live: Live) -> Live:
        raise TypeError(f"{type(self).__name__} is never changed.")

    def _delete(self, name: str, live: Live) -> None:
        raise TypeError(f"{type(self).__name__} is never deleted.")


def owner_in(found: Mapping[str, Any]) -> str | None:
    owner: str | None = (found.get("tags") or {}).get(OWNER_TAG)
    return owner
