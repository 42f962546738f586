"""Reads clusters from EKS."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from eksid_core.adapters.aws import Missing, translated
from eksid_core.model.clusters import Cluster, ClusterId

if TYPE_CHECKING:
    from mypy_boto3_eks import EKSClient
    from mypy_boto3_eks.type_defs import AddonTypeDef, FargateProfileTypeDef


def every(client: Any, operation: str, field: str, **parameters: Any) -> Iterator[Any]:
    """Yields the items of every page of an EKS listing."""
    pages = client.get_paginator(operation)
    with translated():
        for page in pages.paginate(**parameters, PaginationConfig={"PageSize": 100}):
            yield from page.get(field, ())


class Eks:
    """Reads the clusters of one account and region."""

    def __init__(self, client: "EKSClient") -> None:
        self.client = client

    def cluster_names(self) -> list[str]:
        """Returns the name of every cluster."""
        return list(every(self.client, "list_clusters", "clusters"))

    def cluster(self, id: ClusterId) -> Cluster | None:
        """Returns the cluster as EKS describes it, or None if it does not exist."""
        with suppress(Missing), translated():
            found = self.client.describe_cluster(name=id.name)["cluster"]
            compute = found.get("computeConfig", {})
            return Cluster(
                id,
                found["arn"],
                found["createdAt"],
                found["status"],
                dict(found.get("tags") or {}),
                found.get("accessConfig", {}).get("authenticationMode", "CONFIG_MAP"),
                found.get("identity", {}).get("oidc", {}).get("issuer"),
                auto_mode=compute.get("enabled", False),
                node_roles={"": compute["nodeRoleArn"]} if compute.get("nodeRoleArn") else {},
                hybrid_nodes=bool(found.get("remoteNetworkConfig", {}).get("remoteNodeNetworks")),
            )
        return None

    def endpoint(self, cluster: str) -> str | None:
        """Returns the URL of the cluster's API server, once it has one."""
        with translated():
            return self.client.describe_cluster(name=cluster)["cluster"].get("endpoint")

    def addon(self, cluster: str, addon: str) -> "AddonTypeDef | None":
        """Returns the add-on as EKS describes it, or None if it is not installed."""
        with suppress(Missing), translated():
            return self.client.describe_addon(clusterName=cluster, addonName=addon)["addon"]
        return None

    def entry_type(self, cluster: str, principal: str) -> str | None:
        """Returns the type of the principal's access entry, or None if it has none."""
        with suppress(Missing), translated():
            reply = self.client.describe_access_entry(clusterName=cluster, principalArn=principal)
            return reply["accessEntry"]["type"]
        return None

    def node_roles(self, cluster: str) -> dict[str, str]:
        """Returns the role ARN of each managed node group.

        Each group is described every time, since a new one can take an old name.
        """
        roles = {}
        for name in every(self.client, "list_nodegroups", "nodegroups", clusterName=cluster):
            with suppress(Missing), translated():
                reply = self.client.describe_nodegroup(clusterName=cluster, nodegroupName=name)
                roles[name] = reply["nodegroup"]["nodeRole"]
        return roles

    def fargate_roles(self, cluster: str) -> dict[str, str]:
        """Returns the pod execution role of each Fargate profile."""
        profiles = self.fargate_profiles(cluster)
        return {each["fargateProfileName"]: each["podExecutionRoleArn"] for each in profiles}

    def fargate_profiles(self, cluster: str) -> "list[FargateProfileTypeDef]":
        """Returns each Fargate profile as EKS describes it."""
        profiles = []
        on: Any = {"clusterName": cluster}
        for name in every(self.client, "list_fargate_profiles", "fargateProfileNames", **on):
            with suppress(Missing), translated():
                reply = self.client.describe_fargate_profile(**on, fargateProfileName=name)
                profiles.append(reply["fargateProfile"])
        return profiles
