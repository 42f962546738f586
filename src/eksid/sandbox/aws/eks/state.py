"""EKS's state and common errors. Each resource is kept as the document that Describe returns."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sortedcontainers import SortedDict

from eksid.sandbox.aws import paging
from eksid.sandbox.aws.call import AwsError, Call, Json
from eksid.sandbox.aws.clock import Clock
from eksid.sandbox.aws.iam import Directory, Principal
from eksid.sandbox.aws.quotas import Quotas

T = TypeVar("T")

_PAGE_LIMIT = 100


@dataclass
class Entry:
    """An access entry, with its policies."""

    doc: Json
    principal_id: str | None  # None where IAM could not be asked
    policies: SortedDict[str, Json] = field(default_factory=SortedDict)
    for_nodegroup: bool = False
    for_fargate: bool = False
    for_capability: bool = False


@dataclass
class Cluster:
    """A cluster, with the resources in it."""

    doc: Json
    admin: str | None  # the creator, if they asked for an entry
    entries: SortedDict[str, Entry] = field(default_factory=SortedDict)
    associations: SortedDict[str, Json] = field(default_factory=SortedDict)  # by namespace/name
    associations_by_id: dict[str, Json] = field(default_factory=dict)
    nodegroups: SortedDict[str, Json] = field(default_factory=SortedDict)
    fargate_profiles: SortedDict[str, Json] = field(default_factory=SortedDict)
    addons: SortedDict[str, Json] = field(default_factory=SortedDict)
    capabilities: SortedDict[str, Json] = field(default_factory=SortedDict)
    updates: SortedDict[str, Json] = field(default_factory=SortedDict)
    taggable: dict[str, Json] = field(default_factory=dict)  # by ARN
    replies: dict[tuple[str, str], str] = field(default_factory=dict)  # by operation and token

    @property
    def name(self) -> str:
        return str(self.doc["name"])

    @property
    def has_entries(self) -> bool:
        return bool(self.doc["accessConfig"]["authenticationMode"] != "CONFIG_MAP")

    def child_arn(self, kind: str, *path: str) -> str:
        return f"{self.doc['arn'].rpartition(':')[0]}:{'/'.join((kind, self.name, *path))}"


@dataclass(frozen=True)
class Context:
    """The call that an EKS operation answers, and the state that it works on."""

    call: Call
    clusters: SortedDict[str, Cluster]  # of the caller's account and region
    iam: Directory
    quotas: Quotas
    clock: Clock
    transition_seconds: float
    emit: Callable[[Json], None]
    creation_time: Callable[[], float]

    @property
    def params(self) -> Json:
        return self.call.params

    @property
    def cluster_name(self) -> str:
        return str(self.params.get("clusterName") or self.params.get("name", ""))

    def cluster(self) -> Cluster:
        if cluster := self.clusters.get(self.cluster_name):
            return cluster
        raise not_found(f"No cluster found for name: {self.cluster_name}.")

    def readable_cluster(self) -> Cluster:
        """Returns the call's cluster, if it is up. AWS does not say what works before then."""
        return self._cluster_unless("CREATING")

    def writable_cluster(self) -> Cluster:
        return self._cluster_unless("CREATING", "DELETING")

    def _cluster_unless(self, *statuses: str) -> Cluster:
        cluster = self.cluster()
        if (status := cluster.doc["status"]) in statuses:
            raise invalid_request(f"Cluster {cluster.name} is in {status} state, not ACTIVE.")
        return cluster

    def visible_principal(self, arn: str) -> Json | None:
        """Returns the role or user with exactly this ARN, path included, as IAM now shows it."""
        who = Principal.from_arn(arn)
        found = self.iam.visible(who) if who else None
        return found if found and found["Arn"] == arn else None

    def page(
        self, name: str, items: SortedDict[str, T], show: Callable[[T], object], **select: Any
    ) -> Json:
        size = self.params.get("maxResults", _PAGE_LIMIT)
        if size > _PAGE_LIMIT:
            raise invalid(f"maxResults must be between 1 and {_PAGE_LIMIT}.")
        try:
            found, token = paging.page(items, self.params.get("nextToken"), size, **select)
        except paging.BadTokenError:
            raise invalid("The specified nextToken is invalid.") from None
        return {name: [show(item) for item in found], "nextToken": token}

    def given(self, *names: str) -> Json:
        return {name: self.params[name] for name in names if name in self.params}


def now() -> float:
    """Returns the time in seconds, to the millisecond."""
    return round(time.time(), 3)


def timestamps() -> Json:
    """Returns the time fields of a new resource."""
    return dict.fromkeys(("createdAt", "modifiedAt"), now())


def invalid(message: str) -> AwsError:
    return AwsError("InvalidParameterException", message)


def invalid_request(message: str) -> AwsError:
    return AwsError("InvalidRequestException", message)


def not_found(message: str) -> AwsError:
    return AwsError("ResourceNotFoundException", message, 404)


def in_use(message: str) -> AwsError:
    return AwsError("ResourceInUseException", message, 409)


def over_limit(limit: int, what: str) -> AwsError:
    return AwsError("ResourceLimitExceededException", f"The limit of {limit} {what} is reached.")
