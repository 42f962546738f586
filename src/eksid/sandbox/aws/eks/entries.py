"""Access entries."""

import re
import uuid

from eksid.sandbox.aws.call import AwsError, Json
from eksid.sandbox.aws.callers import Caller
from eksid.sandbox.aws.eks.state import (
    Cluster,
    Context,
    Entry,
    in_use,
    invalid,
    invalid_request,
    not_found,
    now,
    over_limit,
    timestamps,
)
from eksid.sandbox.aws.iam import Principal

# The username and groups that EKS gives each kind of node.
_NODE_TYPES = {
    "EC2_LINUX": ("system:node:{{EC2PrivateDNSName}}", ["system:nodes"]),
    "EC2_WINDOWS": (
        "system:node:{{EC2PrivateDNSName}}",
        ["system:nodes", "eks:kube-proxy-windows"],
    ),
    "FARGATE_LINUX": ("system:node:{{SessionName}}", ["system:nodes", "system:node-proxier"]),
    "EC2": ("system:node:{{SessionName}}", ["system:nodes"]),
    "HYBRID_LINUX": ("system:node:{{SessionName}}", ["system:nodes"]),
    "HYPERPOD_LINUX": ("system:node:hyperpod-{{SessionName}}", ["system:nodes"]),
}
_ROOT = re.compile(r"arn:(aws[a-z-]*):iam::(\d{12}):root")
_RESERVED_PREFIXES = ("system:", "eks:", "aws:", "amazon:", "iam:")


def create(ctx: Context) -> Json:
    """Answers CreateAccessEntry."""
    cluster = _with_entries(ctx.writable_cluster())
    arn, kind = ctx.params["principalArn"], ctx.params.get("type") or "STANDARD"
    root = _ROOT.fullmatch(arn)
    who = Principal(root[1], root[2], "user", "root") if root else Principal.from_arn(arn)
    if not who:
        raise _invalid_principal()
    if ":role/aws-service-role/" in arn:
        raise invalid(
            "The caller is not allowed to modify access entries with a principalArn value "
            "of a Service Linked Role"
        )
    if kind == "STANDARD":
        identity = _standard_identity(arn, ctx.params)
    else:
        _check_node_entry(ctx, who, kind)
        identity = _node_identity(kind)
    if arn in cluster.entries:
        raise in_use("The specified access entry resource is already in use on this cluster.")
    found = ctx.visible_principal(arn)
    if not (found or root) and (who.account == ctx.call.account or ctx.iam.knows(who.account)):
        raise _invalid_principal()
    if len(cluster.entries) >= ctx.quotas.entries_per_cluster:
        raise over_limit(ctx.quotas.entries_per_cluster, "access entries per cluster")
    entry = _add(cluster, arn, who, found, {"type": kind, **identity, **ctx.given("tags")})
    return {"accessEntry": entry.doc}


def add_for_eks(ctx: Context, cluster: Cluster, arn: str, kind: str) -> Entry | None:
    """Adds an entry that EKS makes by itself, unless one is there or the cluster takes none."""
    who = Principal.from_arn(arn)
    if not who or not cluster.has_entries or arn in cluster.entries:
        return None
    identity = _standard_identity(arn, {}) if kind == "STANDARD" else _node_identity(kind)
    return _add(cluster, arn, who, ctx.iam.current(who), {"type": kind, **identity})


def describe(ctx: Context) -> Json:
    """Answers DescribeAccessEntry."""
    return {"accessEntry": find(ctx, ctx.readable_cluster()).doc}


def list_all(ctx: Context) -> Json:
    """Answers ListAccessEntries."""
    policy = ctx.params.get("associatedPolicyArn")
    return ctx.page(
        "accessEntries",
        _with_entries(ctx.readable_cluster()).entries,
        lambda entry: entry.doc["principalArn"],
        keep=lambda entry: not policy or policy in entry.policies,
    )


def update(ctx: Context) -> Json:
    """Answers UpdateAccessEntry. A field that is left out goes back to its default."""
    doc = find(ctx, ctx.writable_cluster()).doc
    if doc["type"] != "STANDARD":
        raise standard_only()
    doc.update(_standard_identity(doc["principalArn"], ctx.params), modifiedAt=now())
    return {"accessEntry": doc}


def delete(ctx: Context) -> Json:
    """Answers DeleteAccessEntry."""
    cluster = ctx.writable_cluster()
    remove(cluster, find(ctx, cluster))
    return {}


def remove(cluster: Cluster, entry: Entry) -> None:
    """Removes an entry from the cluster."""
    del cluster.entries[entry.doc["principalArn"]], cluster.taggable[entry.doc["accessEntryArn"]]


def find(ctx: Context, cluster: Cluster) -> Entry:
    """Returns the entry that the call names, or raises EKS's error."""
    if entry := _with_entries(cluster).entries.get(ctx.params["principalArn"]):
        return entry
    raise not_found(
        "The specified principalArn could not be found. "
        "You can view your available access entries with 'list-access-entries'."
    )


def standard_only() -> AwsError:
    """Returns the error for an operation that a node's entry does not allow."""
    return invalid(
        'This operation can only be performed on Access Entries with a type of "STANDARD".'
    )


def _add(cluster: Cluster, arn: str, who: Principal, found: Json | None, fields: Json) -> Entry:
    name = re.split("[:/]", arn)[-1]
    entry_arn = cluster.child_arn("access-entry", who.kind, who.account, name, str(uuid.uuid4()))
    doc = cluster.taggable[entry_arn] = {
        "clusterName": cluster.name,
        "principalArn": arn,
        "accessEntryArn": entry_arn,
        "tags": {},
        **timestamps(),
        **fields,
    }
    entry = cluster.entries[arn] = Entry(doc, found[f"{who.kind.title()}Id"] if found else None)
    return entry


def _with_entries(cluster: Cluster) -> Cluster:
    if not cluster.has_entries:
        raise invalid_request(
            "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] "
            "to perform this operation."
        )
    return cluster


def _standard_identity(arn: str, params: Json) -> Json:
    groups, username = params.get("kubernetesGroups", []), params.get("username", "")
    for prefix in _RESERVED_PREFIXES:
        for group in groups:
            if group.startswith(prefix):
                raise invalid(
                    f"The kubernetes group name {group} is invalid, it cannot start with {prefix}"
                )
        if username.startswith(prefix):
            raise invalid(f"The username {username} is invalid, it cannot start with {prefix}")
    before, session_name, _ = username.partition("{{SessionName")
    if session_name and ":" not in before:
        raise invalid("The username must have a colon before {{SessionName}}.")
    default = Caller(arn, "{{SessionName}}" if ":role/" in arn else None).session_arn
    return {"kubernetesGroups": groups, "username": username or default}


def _node_identity(kind: str) -> Json:
    username, groups = _NODE_TYPES[kind]
    return {"kubernetesGroups": list(groups), "username": username}


def _check_node_entry(ctx: Context, who: Principal, kind: str) -> None:
    if kind not in _NODE_TYPES:
        raise invalid(f"The type must be one of [STANDARD, {', '.join(_NODE_TYPES)}].")
    if who.kind != "role" or who.account != ctx.call.account:
        raise invalid(f"An entry of type {kind} needs a role in the cluster's account.")
    if ctx.params.get("kubernetesGroups") or ctx.params.get("username"):
        raise invalid(f"An entry of type {kind} takes no username or kubernetesGroups.")


def _invalid_principal() -> AwsError:
    return invalid("The specified principalArn is invalid: invalid principal.")
