"""How a kind's resources appear in `who`, `review`, `diff` and `revoke`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from eksid_core.kinds.driver import Reader
from eksid_core.model.asks import Ask
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.settings import Settings
from eksid_core.planning.resources import Live, Spec
from eksid_core.planning.trust.verdicts import Verdict

S = TypeVar("S", bound=Spec)
EVERYWHERE = "*"


class Session(NamedTuple):
    """The settings of the AWS session that a pod gets."""

    policy: str | None = None
    tags: bool | None = None
    workload_identity: str | None = None


class Permission(NamedTuple):
    """One thing that a resource gives its principal, such as a policy in a namespace."""

    kind: str
    subject: str
    namespace: str | None = None  # a name or a pattern; None where the cluster's RBAC decides
    target_role: str | None = None
    session: Session = Session()
    implied: bool = False  # it comes with the others unasked, so `who` leaves it out


class KindAccess(ABC, Generic[S]):
    """Describes the access that a kind gives. Its rules' `principal_of` says to whom."""

    reader: type[Reader]
    # AWS ties the resource to the principal's id, so a recreated principal does not get in.
    bound_to_id = False

    @abstractmethod
    def permissions(self, name: str, spec: S) -> Iterable[Permission]:
        """Returns all that the resource gives, and at least one thing that is not implied."""

    @abstractmethod
    def removal(self, cluster: ClusterId, name: str, live: Live) -> list[str]:
        """Returns the words of a command that removes the resource by hand."""

    def shown_as(self, ask: Ask) -> tuple[str, str]:
        """Returns the kind and subject of the permission that an ask becomes."""
        return ask.kind, ask.subject

    def principal_in(self, name: str) -> str | None:
        """Returns the principal's ARN if the name tells it, which lets a filter skip the read."""
        return None

    def namespace_in(self, name: str) -> str | None:
        """Returns the only namespace that the resource reaches, if the name tells it."""
        return None

    def trust_verdict(
        self, name: str, spec: S, policy: str, cluster: Cluster, settings: Settings
    ) -> Verdict | None:
        """Returns what the role's trust policy says to the resource, if it has a say."""
        return None


def eks_command(verb: str, cluster: ClusterId, *arguments: str) -> list[str]:
    """Returns the words of an `aws eks` command on the cluster."""
    place = "--region", cluster.region, "--cluster-name", cluster.name
    return ["aws", "eks", verb, *place, *arguments]
