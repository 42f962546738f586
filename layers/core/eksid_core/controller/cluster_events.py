"""Works out which cluster, and which resource on it, an event is about."""

import re
from dataclasses import replace

from eksid_core.adapters.events import Envelope
from eksid_core.kinds import KINDS
from eksid_core.model.clusters import CLUSTER_NAME, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.planning.resources import OWNER_TAG
from eksid_core.planning.work import Work
from eksid_core.stack import Stack

_EKS_ARN = re.compile(
    rf"arn:[a-z-]+:eks:[a-z0-9-]+:\d{{12}}:([a-z-]+)/({CLUSTER_NAME})(/.*)?", re.ASCII
)
_ABOUT_THE_CLUSTER = (
    "CreateCluster",
    "DeleteCluster",
    "UpdateClusterConfig",
    "CreateNodegroup",
    "DeleteNodegroup",
    "CreateFargateProfile",
    "DeleteFargateProfile",
)
_LONGEST_KEY = 800


def work_for(event: Envelope, stack: Stack) -> list[tuple[ClusterId, Work]]:
    """Returns the work that the event calls for, with the cluster of each piece.

    Raises `ValueError` if the event does not name what it should.
    """
    for kind in KINDS:
        if (found := kind.driver.outside_clusters(event, stack.store)) is not None:
            return [
                (id, _describe(ResourceKey.of(kind.rules.name, name), event)) for id, name in found
            ]
    if event.region not in stack.settings.regions:
        return []
    if event.name in ("TagResource", "UntagResource"):
        return _tagged(event)
    cluster = ClusterId(event.account, event.region, _cluster_name(event))
    return [(cluster, _on_cluster(event))]


def _tagged(event: Envelope) -> list[tuple[ClusterId, Work]]:
    type, name = _parts(event.arn_parameter("resourceArn"))
    cluster = ClusterId(event.account, event.region, name)
    if type == "cluster":
        return [(cluster, Work(event.cause, whole=True, depth="list"))]
    # Only the owner tag matters on a resource, and its ARN does not give its key.
    ours = type and type in {kind.driver.arn_type for kind in KINDS}
    if ours and OWNER_TAG in str(event.detail.get("requestParameters")):
        return [(cluster, Work(event.cause, whole=True, depth="describe"))]
    return []


def _on_cluster(event: Envelope) -> Work:
    listing = Work(event.cause, whole=True, depth="list")
    if event.name in _ABOUT_THE_CLUSTER or event.name == event.detail_type:
        return listing
    for kind in KINDS:
        name = kind.driver.named_in(event)
        if name is not None and name.isascii() and len(name) < _LONGEST_KEY:
            return _describe(ResourceKey.of(kind.rules.name, name), event)
    # An add-on has associations of its own, which may take or free a service account.
    return listing if event.name.endswith("Addon") else replace(listing, depth="describe")


def _describe(key: ResourceKey, event: Envelope) -> Work:
    return Work(event.cause, keys=(key,), depth="describe", urgent=True)


def _parts(arn: str) -> tuple[str, str]:
    parts = _EKS_ARN.fullmatch(arn)
    return (parts[1], parts[2]) if parts else ("", "")


def _cluster_name(event: Envelope) -> str:
    # The shape of EKS's own events is not documented, so any likely place will do.
    details = [value for value in event.detail.values() if isinstance(value, str)]
    names = [event.parameter("name"), event.parameter("clusterName")]
    names += [_parts(arn)[1] for arn in (*event.resources, *details)]
    names += [event.text("clusterName"), event.text("name")]
    for name in names:
        if re.fullmatch(CLUSTER_NAME, name, re.ASCII):
            return name
    raise ValueError(f"{event.name} names no cluster in its resources or its detail.")
