"""Managed node groups, which are ready as soon as their creation has been answered."""

import uuid

from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.eks import entries
from eksid.sandbox.aws.eks.state import Cluster, Context, in_use, invalid, not_found, timestamps
from eksid.sandbox.aws.iam import Principal


def create(ctx: Context) -> Json:
    """Answers CreateNodegroup."""
    cluster, name = ctx.writable_cluster(), ctx.params["nodegroupName"]
    if name in cluster.nodegroups:
        raise in_use(f"NodeGroup already exists with name {name} and cluster name {cluster.name}")
    role = Principal.from_arn(ctx.params["nodeRole"])
    if not role or role.kind != "role":
        raise invalid("The provided nodeRole is invalid.")
    arn = cluster.child_arn("nodegroup", name, str(uuid.uuid4()))
    doc = cluster.nodegroups[name] = cluster.taggable[arn] = {
        "nodegroupArn": arn,
        "status": "CREATING",
        "version": cluster.doc["version"],
        "capacityType": "ON_DEMAND",
        "amiType": "AL2023_x86_64_STANDARD",
        "scalingConfig": {"minSize": 1, "maxSize": 2, "desiredSize": 2},
        "health": {"issues": []},
        "tags": {},
        **timestamps(),
        **{name: value for name, value in ctx.params.items() if name != "clientRequestToken"},
    }
    add_entry(ctx, cluster, doc)
    ctx.clock.after(0, lambda: doc.update(status="ACTIVE"))
    return {"nodegroup": doc}


def add_entry(ctx: Context, cluster: Cluster, nodegroup: Json) -> None:
    """Adds the access entry of the node group's role."""
    kind = "EC2_WINDOWS" if nodegroup["amiType"].startswith("WINDOWS") else "EC2_LINUX"
    if entry := entries.add_for_eks(ctx, cluster, nodegroup["nodeRole"], kind):
        entry.for_nodegroup = True


def describe(ctx: Context) -> Json:
    """Answers DescribeNodegroup."""
    return {"nodegroup": _find(ctx)}


def list_all(ctx: Context) -> Json:
    """Answers ListNodegroups."""
    return ctx.page("nodegroups", ctx.cluster().nodegroups, lambda doc: doc["nodegroupName"])


def delete(ctx: Context) -> Json:
    """Answers DeleteNodegroup."""
    doc, cluster = _find(ctx), ctx.cluster()
    del cluster.nodegroups[doc["nodegroupName"]], cluster.taggable[doc["nodegroupArn"]]
    entry = cluster.entries.get(doc["nodeRole"])
    shared = any(other["nodeRole"] == doc["nodeRole"] for other in cluster.nodegroups.values())
    if entry and entry.for_nodegroup and not shared:
        entries.remove(cluster, entry)
    return {"nodegroup": doc | {"status": "DELETING"}}


def _find(ctx: Context) -> Json:
    name = ctx.params["nodegroupName"]
    if ctx.cluster_name not in ctx.clusters:
        raise not_found("The requested resource does not exist.")
    if doc := ctx.cluster().nodegroups.get(name):
        return doc
    raise not_found(f"No node group found for name: {name}.")
