"""Clusters, as eksid last saw them."""

from collections.abc import Mapping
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
COMPUTE = ""  # in `Cluster.traits`, where no tag has this key
AUTO = "auto"
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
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
    # The traits that it had before a retag, until nothing that the retag does is held any more.
    accepted_tags: dict[str, str] | None = None
    # A cluster-admin entry may be held there, so a new one is worth a whole pass.
    admin_held: bool = False
    # When `foreignAccess: remove` took effect. What is older waits for an approval.
    removing_foreign_since: AwareDatetime | None = None
    read_failure: Annotated[str, Field(alias="trouble")] = ""  # why it could not be read last time
    # Why some of it could not be read, by kind of resource. Sweeps read those kinds in full.
    unread: dict[str, str] = field(default_factory=dict)
    hybrid_nodes: bool = False  # it admits nodes from outside AWS

    _required = required_when_stored("tags", "auto_mode", "node_roles")

    @property
    def traits(self) -> dict[str, str]:
        """What selectors read and the cluster's owner can change: its tags, and Auto Mode.

        A change of either counts as a retag.
        """
        return self.tags | {COMPUTE: AUTO} if self.auto_mode else self.tags

    def has(self, traits: Mapping[str, str | None]) -> bool:
        """Whether it has these traits, and lacks those that are None."""
        own = self.traits
        return all(own.get(key) == value for key, value in traits.items())

    def with_traits(self, traits: Mapping[str, str | None]) -> Self:
        """Returns the cluster as it would be with only these traits."""
        tags = {key: value for key, value in traits.items() if value is not None}
        return replace(self, auto_mode=tags.pop(COMPUTE, None) == AUTO, tags=tags)

    def after_retag(self, traits: dict[str, str], now: datetime) -> Self:
        """Returns the cluster with these traits, and with a note of any that they replace."""
        if traits == self.traits:
            return self
        accepted = self.traits if self.accepted_tags is None else self.accepted_tags
        # A self-managed cluster's tags come from a file, whose plan showed what they give.
        foreseen = self.id.self_managed or now - self.created < _NEW_FOR or accepted == traits
        changed = self.with_traits(traits)
        return replace(changed, retagged=True, accepted_tags=None if foreseen else accepted)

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
    def never_read(self) -> bool:
        """Whether it is only a stand-in, whose traits are unknown."""
        return self.status == UNREADABLE and self.created == _LONG_AGO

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
    return Cluster(id, arn, _LONG_AGO, UNREADABLE)
