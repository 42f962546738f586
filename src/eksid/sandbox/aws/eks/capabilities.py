"""Capabilities (ACK, Argo CD and kro), and the access entries that EKS makes for their roles."""

import uuid

from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.eks import access_policies, entries
from eksid.sandbox.aws.eks.state import Context, in_use, invalid, not_found, timestamps

_POLICIES = {
    "ACK": "AmazonEKSACKPolicy",
    "ARGOCD": "AmazonEKSArgoCDClusterPolicy",
    "KRO": "AmazonEKSKROPolicy",
}
_SUMMARY = ("capabilityName", "arn", "type", "status", "version", "createdAt", "modifiedAt")


def create(ctx: Context) -> Json:
    """Answers CreateCapability."""
    cluster = ctx.writable_cluster()
    name, kind, role = (ctx.params[each] for each in ("capabilityName", "type", "roleArn"))
    if kind not in _POLICIES:
        raise invalid(f"The type must be one of [{', '.join(_POLICIES)}].")
    if not cluster.has_entries:
        raise invalid("Capabilities need the authentication mode API or API_AND_CONFIG_MAP.")
    if f"::{ctx.call.account}:role/" not in role or not ctx.visible_principal(role):
        raise invalid("The roleArn must be a role in the cluster's account.")
    if name in cluster.capabilities or kind in (c["type"] for c in cluster.capabilities.values()):
        raise in_use("The cluster already has a capability of this name or type.")
    arn = cluster.child_arn("capability", kind.lower(), name, str(uuid.uuid4()))
    doc = cluster.capabilities[name] = cluster.taggable[arn] = {
        "arn": arn,
        "status": "CREATING",
        "version": "1.0.0-eks-1",
        "health": {"issues": []},
        "tags": {},
        **timestamps(),
        **{key: value for key, value in ctx.params.items() if key != "clientRequestToken"},
    }
    if made := entries.add_for_eks(ctx, cluster, role, "STANDARD"):
        made.for_capability = True
    entry = cluster.entries[role]
    access_policies.grant(ctx, entry, _POLICIES[kind])
    if kind == "ARGOCD":
        namespace = doc.get("configuration", {}).get("argoCd", {}).get("namespace", "argocd")
        access_policies.grant(ctx, entry, "AmazonEKSArgoCDPolicy", [namespace])
    ctx.clock.after(0, lambda: doc.update(status="ACTIVE"))
    return {"capability": doc}


def describe(ctx: Context) -> Json:
    """Answers DescribeCapability."""
    return {"capability": _find(ctx)}


def list_all(ctx: Context) -> Json:
    """Answers ListCapabilities."""
    capabilities = ctx.cluster().capabilities
    return ctx.page("capabilities", capabilities, lambda doc: {key: doc[key] for key in _SUMMARY})


def delete(ctx: Context) -> Json:
    """Answers DeleteCapability. An entry that EKS made goes with its role's last capability."""
    cluster, doc = ctx.cluster(), _find(ctx)
    del cluster.capabilities[doc["capabilityName"]], cluster.taggable[doc["arn"]]
    entry = cluster.entries.get(doc["roleArn"])
    shared = any(other["roleArn"] == doc["roleArn"] for other in cluster.capabilities.values())
    if entry and entry.for_capability and not shared:
        entries.remove(cluster, entry)
    return {"capability": doc | {"status": "DELETING"}}


def _find(ctx: Context) -> Json:
    name = ctx.params["capabilityName"]
    if doc := ctx.cluster().capabilities.get(name):
        return doc
    raise not_found(f"No capability found for name: {name}.")
