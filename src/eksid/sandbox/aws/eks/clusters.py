"""Clusters and their lifecycle."""

import base64
import re
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from botocore.loaders import Loader

from eksid.sandbox.aws import events
from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.eks import access_policies, entries, fargate, nodegroups
from eksid.sandbox.aws.eks.state import (
    Cluster,
    Context,
    in_use,
    invalid,
    invalid_request,
    not_found,
    now,
)
from eksid.sandbox.aws.iam.principals import EKS_ROLE

_MODES = ("CONFIG_MAP", "API_AND_CONFIG_MAP", "API")
_UPDATE_TYPES = {
    "accessConfig": "AccessConfigUpdate",
    "computeConfig": "AutoModeUpdate",
    "storageConfig": "AutoModeUpdate",
    "kubernetesNetworkConfig": "AutoModeUpdate",
    "resourcesVpcConfig": "EndpointAccessUpdate",
    "logging": "LoggingUpdate",
    "upgradePolicy": "UpgradePolicyUpdate",
    "zonalShiftConfig": "ZonalShiftConfigUpdate",
    "remoteNetworkConfig": "RemoteNetworkConfigUpdate",
    "deletionProtection": "DeletionProtectionUpdate",
}


def create(ctx: Context) -> Json:
    """Answers CreateCluster."""
    call, name = ctx.call, ctx.cluster_name
    if not re.fullmatch(r"[0-9A-Za-z][A-Za-z0-9_-]{0,99}", name):
        raise invalid("The name parameter contains invalid characters.")
    if name in ctx.clusters:
        raise in_use(f"Cluster already exists with name: {name}")
    access = ctx.params.get("accessConfig", {})
    mode = access.get("authenticationMode", "CONFIG_MAP")
    if mode not in _MODES:
        raise invalid(f"Invalid authentication mode {mode}.")
    _check_auto_mode(ctx, mode)
    wants_admin = access.get("bootstrapClusterCreatorAdminPermissions", True)
    if mode == "CONFIG_MAP" and not wants_admin:
        raise invalid(
            "bootstrapClusterCreatorAdminPermissions must be true if the mode is CONFIG_MAP."
        )
    doc = {
        "name": name,
        "arn": f"arn:{call.partition}:eks:{call.region}:{call.account}:cluster/{name}",
        "createdAt": ctx.creation_time(),
        "status": "CREATING",
        "version": "1.34",
        "platformVersion": "eks.1",
        "certificateAuthority": {},
        "deletionProtection": False,
        "tags": {},
        **ctx.given("version", "roleArn", "tags", "encryptionConfig", *_UPDATE_TYPES),
        "accessConfig": {"authenticationMode": mode},
        "resourcesVpcConfig": {
            "endpointPublicAccess": True,
            "endpointPrivateAccess": False,
            "publicAccessCidrs": ["0.0.0.0/0"],
            **ctx.params["resourcesVpcConfig"],
        },
    }
    cluster = ctx.clusters[name] = Cluster(doc, call.caller if wants_admin else None)
    cluster.taggable[doc["arn"]] = doc

    def finish() -> None:
        cluster_id = uuid.uuid4().hex.upper()
        domain = _domains()[call.partition]
        issuer = f"https://oidc.eks.{call.region}.{domain}/id/{cluster_id}"
        doc["identity"] = {"oidc": {"issuer": issuer}}
        # A reserved domain, so that a client of the fake can never reach a real host.
        doc["endpoint"] = f"https://{cluster_id}.gr7.{call.region}.eks.invalid"
        doc["certificateAuthority"] = {"data": base64.b64encode(cluster_id.encode()).decode()}
        _add_first_entries(ctx, cluster)
        _add_auto_mode_entry(ctx, cluster)
        doc["status"] = "ACTIVE"

    _begin(ctx, cluster, "CREATING", "Creation", finish, {})
    # Only this reply says whether the creator gets an entry.
    access = {"authenticationMode": mode, "bootstrapClusterCreatorAdminPermissions": wants_admin}
    return {"cluster": doc | {"accessConfig": access}}


@cache
def _domains() -> dict[str, str]:
    """Returns each partition's DNS suffix."""
    return {
        p["id"]: p["outputs"]["dnsSuffix"] for p in Loader().load_data("partitions")["partitions"]
    }


def describe(ctx: Context) -> Json:
    """Answers DescribeCluster."""
    return {"cluster": ctx.cluster().doc}


def list_all(ctx: Context) -> Json:
    """Answers ListClusters."""
    return ctx.page("clusters", ctx.clusters, lambda cluster: cluster.name)


def update_config(ctx: Context) -> Json:
    """Answers UpdateClusterConfig."""
    cluster, changes = ctx.writable_cluster(), ctx.given(*_UPDATE_TYPES)
    types = {_UPDATE_TYPES[name] for name in changes}
    if len(types) != 1:
        raise invalid("Only one type of update can be allowed." if types else "No changes needed.")
    mode = cluster.doc["accessConfig"]["authenticationMode"]
    _check_auto_mode(ctx, mode)
    params = []
    if "accessConfig" in changes:
        new = changes["accessConfig"].get("authenticationMode")
        if new not in _MODES or _MODES.index(new) != _MODES.index(mode) + 1:
            raise invalid(f"Unsupported authentication mode update from {mode} to {new}")
        params = [{"type": "AuthenticationMode", "value": f'"{new}"'}]
    return _update(ctx, cluster, types.pop(), changes, params)


def update_version(ctx: Context) -> Json:
    """Answers UpdateClusterVersion."""
    params = [{"type": "Version", "value": ctx.params["version"]}]
    return _update(ctx, ctx.writable_cluster(), "VersionUpdate", ctx.given("version"), params)


def describe_update(ctx: Context) -> Json:
    """Answers DescribeUpdate."""
    if update := ctx.cluster().updates.get(ctx.params["updateId"]):
        return {"update": update}
    raise not_found(f"No update found for ID: {ctx.params['updateId']}")


def list_updates(ctx: Context) -> Json:
    """Answers ListUpdates."""
    return ctx.page("updateIds", ctx.cluster().updates, lambda update: update["id"])


def delete(ctx: Context) -> Json:
    """Answers DeleteCluster."""
    cluster = ctx.cluster()
    if cluster.doc.get("deletionProtection"):
        raise invalid_request("Cluster has deletion protection enabled.")
    if cluster.nodegroups:
        raise in_use("Cluster has nodegroups attached")
    if cluster.fargate_profiles:
        raise in_use("Cluster has Fargate profiles attached")
    if cluster.capabilities:
        raise in_use("Cluster has capabilities attached")
    _check_not_updating(cluster)
    if cluster.doc["status"] != "DELETING":
        _begin(ctx, cluster, "DELETING", "Deletion", lambda: ctx.clusters.pop(cluster.name), {})
    return {"cluster": cluster.doc}


def _update(ctx: Context, cluster: Cluster, kind: str, changes: Json, params: list[Json]) -> Json:
    _check_not_updating(cluster)
    update_id = str(uuid.uuid4())
    update = cluster.updates[update_id] = {
        "id": update_id,
        "status": "InProgress",
        "type": kind,
        "params": params,
        "createdAt": now(),
        "errors": [],
    }

    def finish() -> None:
        doc, had_entries = cluster.doc, cluster.has_entries
        for name, value in changes.items():
            doc[name] = doc.get(name, {}) | value if isinstance(value, dict) else value
        if not had_entries:
            _add_first_entries(ctx, cluster)
        if "computeConfig" in changes:
            _add_auto_mode_entry(ctx, cluster)
        doc["status"], update["status"] = "ACTIVE", "Successful"

    _begin(ctx, cluster, "UPDATING", "Update", finish, {"updateType": kind})
    return {"update": update}


def _begin(
    ctx: Context,
    cluster: Cluster,
    status: str,
    noun: str,
    finish: Callable[[], object],
    detail: Json,
) -> None:
    def announce(stage: str) -> None:
        ctx.emit(events.cluster_lifecycle(cluster.doc["arn"], f"{noun} {stage}", dict(detail)))

    def end() -> None:
        if cluster.doc["status"] == status:  # a cluster can be deleted while it is being created
            finish()
            announce("Succeeded")

    cluster.doc["status"] = status
    ctx.clock.after(0, lambda: announce("Started"))
    ctx.clock.after(ctx.transition_seconds, end)


def _add_first_entries(ctx: Context, cluster: Cluster) -> None:
    """Adds the entries that EKS makes by itself once a cluster can have any."""
    if not cluster.has_entries:
        return
    if cluster.admin and (entry := entries.add_for_eks(ctx, cluster, cluster.admin, "STANDARD")):
        access_policies.grant(ctx, entry, "AmazonEKSClusterAdminPolicy")
    _add_service_entry(ctx, cluster)
    for nodegroup in cluster.nodegroups.values():
        nodegroups.add_entry(ctx, cluster, nodegroup)
    for profile in cluster.fargate_profiles.values():
        fargate.add_entry(ctx, cluster, profile)


def _add_service_entry(ctx: Context, cluster: Cluster) -> None:
    """Adds the entry of EKS's own role, with the call that CloudTrail records for it.

    AWS would also create that role. Here an account has it only if someone makes it.
    """
    call, policy = ctx.call, "AmazonEKSEventPolicy"
    arn = f"arn:{call.partition}:iam::{call.account}:{EKS_ROLE}"
    if not ctx.visible_principal(arn):
        return
    if entry := entries.add_for_eks(ctx, cluster, arn, "STANDARD"):
        entry.doc["username"] = "eks:managed"
        made = access_policies.grant(ctx, entry, policy)
        named = {"clusterName": cluster.name, "principalArn": arn}
        asked = named | {"policyArn": made["policyArn"], "accessScope": {"type": "cluster"}}
        own = replace(call, operation="AssociateAccessPolicy", params=asked, caller=arn)
        ctx.emit(events.call_by_eks(own, named | {"associatedAccessPolicy": made}))


def _add_auto_mode_entry(ctx: Context, cluster: Cluster) -> None:
    compute = cluster.doc.get("computeConfig", {})
    role = compute.get("enabled") and compute.get("nodeRoleArn")
    if role and (entry := entries.add_for_eks(ctx, cluster, role, "EC2")):
        access_policies.grant(ctx, entry, "AmazonEKSAutoNodePolicy")


def _check_auto_mode(ctx: Context, mode: str) -> None:
    if ctx.params.get("computeConfig", {}).get("enabled") and mode == "CONFIG_MAP":
        raise invalid(
            "EKS Auto Mode is only supported for API_AND_CONFIG_MAP or API authentication modes."
        )


def _check_not_updating(cluster: Cluster) -> None:
    if cluster.doc["status"] == "UPDATING":
        raise in_use(f"Cluster {cluster.name} currently has an update in progress.")
