"""Clusters, as eksid last saw them."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from pydantic import AwareDatetime, Field, with_config

from eksid_core.model.arns import Arn
from eksid_core.model.stored import required_when_stored

CLUSTER_NAME = r"[0-9A-Za-z][\w-]{0,99}"  # EKS's rule; match it with re.ASCII
FREEZE_TAG = "eksid/ignore"
UNREADABLE = "UNREADABLE"  # in the place of a status
SELF_MANAGED = "self-managed"  # in the place of a region
NODE_GROUPS = "node groups"  # in `Cluster.unread`
_NEW_FOR = timedelta(hours=1)  # whoever creates a cluster may tag it a little later


@dataclass(frozen=True, order=True)
class ClusterId:
    """A cluster's account, region and name."""

    account: str
    region: str
    name: str

    def __str__(self) -> str:
        return f"{self.account}/{self.region}/{self.name}"

    @property
    def self_managed(self) -> bool:
        return self.region == SELF_MANAGED


@with_config(serialize_by_alias=True)
@dataclass(frozen=True)
class Cluster:
    """A cluster as eksid last read it, with what later passes must know of it."""

    id: ClusterId
    arn: str
    # A recreated cluster has the same ARN; only this tells the two apart.
    created: AwareDatetime
    # EKS's status, or MISSING after one failed look, or GONE while a tombstone remains.
    status: str = "ACTIVE"
    tags: dict[str, str] = field(default_factory=dict)
    authentication_mode: str = "API"
    issuer: str | None = None
    auto_mode: bool = False
    # Role ARNs by node group. Auto Mode's role is under the empty name.
    node_roles: dict[str, str] = field(default_factory=dict)
    # It may still hold grants whose selectors no longer match it.
    retagged: bool = False
    # The tags that it had before a retag, until nothing that the retag does is held any more.
    accepted_tags: dict[str, str] | None = None
    # A cluster-admin entry may be held there, so a new one is worth a whole pass.
    admin_held: bool = False
    # When `foreignAccess: remove` took effect. What is older waits for an approval.
    removing_foreign_since: AwareDatetime | None = None
    read_failure: Annotated[str, Field(alias="trouble")] = ""  # why it could not be read last time
    # Why some of it could not be read, by kind of resource. Sweeps read those kinds in full.
    unread: dict[str, str] = field(default_factory=dict)
    hybrid_nodes: bool = False  # it admits nodes from outside AWS

    _required = required_when_stored("tags", "node_roles")

    def with_tags(self, tags: dict[str, str], now: datetime) -> Self:
        """Returns the cluster with these tags, and with a note of any that they replace."""
        if tags == self.tags:
            return self
        accepted = self.tags if self.accepted_tags is None else self.accepted_tags
        # A self-managed cluster's tags come from a file, whose plan showed what they give.
        foreseen = self.id.self_managed or now - self.created < _NEW_FOR or accepted == tags
        return replace(self, tags=tags, retagged=True, accepted_tags=None if foreseen else accepted)

    @property
    def partition(self) -> str:
        return Arn.parse(self.arn).partition

    @property
    def provider_arn(self) -> str:
        issuer = (self.issuer or "").removeprefix("https://")
        return f"arn:{self.partition}:iam::{self.id.account}:oidc-provider/{issuer}"

    @property
    def usable(self) -> bool:
        return self.status in ("ACTIVE", "UPDATING")

    @property
    def gone(self) -> bool:
        return self.status == "GONE"

    @property
    def in_transition(self) -> bool:
        """Whether the cluster is on its way to being usable, failed or gone."""
        return self.status not in ("ACTIVE", "UPDATING", "FAILED", "GONE")

    @property
    def ignored(self) -> bool:
        return self.tags.get(FREEZE_TAG, "").strip().lower() == "true"

    @property
    def has_access_entries(self) -> bool:
        return self.authentication_mode != "CONFIG_MAP"


def unread_cluster(id: ClusterId, partition: str) -> Cluster:
    """Returns a stand-in for a cluster that EKS lists, but has never let eksid describe."""
    arn = f"arn:{partition}:eks:{id.region}:{id.account}:cluster/{id.name}"
    return Cluster(id, arn, datetime(2000, 1, 1, tzinfo=UTC), UNREADABLE)
