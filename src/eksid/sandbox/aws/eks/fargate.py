"""Fargate profiles, which are ready as soon as their creation has been answered."""

import uuid

from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.eks import entries
from eksid.sandbox.aws.eks.state import Cluster, Context, in_use, invalid, not_found, now
from eksid.sandbox.aws.iam import Principal


def create(ctx: Context) -> Json:
    """Answers CreateFargateProfile."""
    cluster, name = ctx.writable_cluster(), ctx.params["fargateProfileName"]
    if name in cluster.fargate_profiles:
        raise in_use("A Fargate Profile already exists with this name in this cluster.")
    role = Principal.from_arn(ctx.params["podExecutionRoleArn"])
    if not role or role.kind != "role":
        raise invalid("The provided podExecutionRoleArn is invalid.")
    arn = cluster.child_arn("fargateprofile", name, str(uuid.uuid4()))
    doc = cluster.fargate_profiles[name] = cluster.taggable[arn] = {
        "fargateProfileArn": arn,
        "status": "CREATING",
        "createdAt": now(),
        "subnets": cluster.doc["resourcesVpcConfig"].get("subnetIds", []),
        "selectors": [],
        "health": {"issues": []},
        "tags": {},
        **{name: value for name, value in ctx.params.items() if name != "clientRequestToken"},
    }
    add_entry(ctx, cluster, doc)
    ctx.clock.after(0, lambda: doc.update(status="ACTIVE"))
    return {"fargateProfile": doc}


def add_entry(ctx: Context, cluster: Cluster, profile: Json) -> None:
    """Adds the access entry of the profile's pod execution role."""
    if entry := entries.add_for_eks(ctx, cluster, profile["podExecutionRoleArn"], "FARGATE_LINUX"):
        entry.for_fargate = True


def describe(ctx: Context) -> Json:
    """Answers DescribeFargateProfile."""
    return {"fargateProfile": _find(ctx)}


def list_all(ctx: Context) -> Json:
    """Answers ListFargateProfiles."""
    profiles = ctx.cluster().fargate_profiles
    return ctx.page("fargateProfileNames", profiles, lambda doc: doc["fargateProfileName"])


def delete(ctx: Context) -> Json:
    """Answers DeleteFargateProfile."""
    cluster, doc = ctx.cluster(), _find(ctx)
    profiles, role = cluster.fargate_profiles, doc["podExecutionRoleArn"]
    del profiles[doc["fargateProfileName"]], cluster.taggable[doc["fargateProfileArn"]]
    entry = cluster.entries.get(role)
    shared = any(other["podExecutionRoleArn"] == role for other in profiles.values())
    if entry and entry.for_fargate and not shared:
        entries.remove(cluster, entry)
    return {"fargateProfile": doc | {"status": "DELETING"}}


def _find(ctx: Context) -> Json:
    name = ctx.params["fargateProfileName"]
    if doc := ctx.cluster().fargate_profiles.get(name):
        return doc
    raise not_found(f"No Fargate Profile found with name: {name}.")
