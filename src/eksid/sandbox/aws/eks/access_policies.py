"""Access policies, and their association with entries."""

from sortedcontainers import SortedDict

from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.eks import entries
from eksid.sandbox.aws.eks.state import Context, Entry, invalid, not_found, now, over_limit

_NAMES = (
    "AIDevOpsAgentAccessPolicy",
    "AWSBackupFullAccessPolicyForBackup",
    "AWSBackupFullAccessPolicyForRestore",
    "AWSBatchClusterPolicy",
    "AmazonEKSACKPolicy",
    "AmazonEKSAdminPolicy",
    "AmazonEKSAdminViewPolicy",
    "AmazonEKSArgoCDClusterPolicy",
    "AmazonEKSArgoCDPolicy",
    "AmazonEKSAutoNodePolicy",
    "AmazonEKSBlockStorageClusterPolicy",
    "AmazonEKSBlockStoragePolicy",
    "AmazonEKSClusterAdminPolicy",
    "AmazonEKSComputeClusterPolicy",
    "AmazonEKSComputePolicy",
    "AmazonEKSEditPolicy",
    "AmazonEKSEventPolicy",
    "AmazonEKSHybridPolicy",
    "AmazonEKSKROPolicy",
    "AmazonEKSLoadBalancingClusterPolicy",
    "AmazonEKSLoadBalancingPolicy",
    "AmazonEKSNetworkingClusterPolicy",
    "AmazonEKSNetworkingPolicy",
    "AmazonEKSSecretAdminPolicy",
    "AmazonEKSSecretReaderPolicy",
    "AmazonEKSViewPolicy",
    "AmazonEMRJobPolicy",
)


def list_all(ctx: Context) -> Json:
    """Answers ListAccessPolicies."""
    names = SortedDict({name: name for name in _NAMES})
    return ctx.page("accessPolicies", names, lambda name: {"name": name, "arn": _arn(ctx, name)})


def associate(ctx: Context) -> Json:
    """Answers AssociateAccessPolicy."""
    entry, arn = entries.find(ctx, ctx.writable_cluster()), ctx.params["policyArn"]
    name = arn.removeprefix(_arn(ctx, ""))
    if name == arn:
        raise invalid("The policyArn parameter format is not valid")
    if name not in _NAMES:
        raise not_found("The specified policyArn could not be found.")
    kind = entry.doc["type"]
    if kind != "STANDARD" and (kind, name) != ("EC2", "AmazonEKSAutoNodePolicy"):
        raise entries.standard_only()
    scope = ctx.params["accessScope"]
    namespaces = scope.get("namespaces", [])
    if scope.get("type") != ("namespace" if namespaces else "cluster"):
        raise invalid("accessScope must be cluster with no namespaces, or namespace with some.")
    if arn not in entry.policies and len(entry.policies) >= ctx.quotas.policies_per_entry:
        raise over_limit(ctx.quotas.policies_per_entry, "access policies per entry")
    association = grant(ctx, entry, name, namespaces)
    return {**ctx.given("clusterName", "principalArn"), "associatedAccessPolicy": association}


def grant(ctx: Context, entry: Entry, name: str, namespaces: list[str] | None = None) -> Json:
    """Associates a policy with an entry. Doing so again replaces the scope."""
    arn = _arn(ctx, name)
    association = entry.policies.setdefault(arn, {"policyArn": arn, "associatedAt": now()})
    scope = {"type": "namespace" if namespaces else "cluster", "namespaces": namespaces or []}
    association.update(accessScope=scope, modifiedAt=now())
    return association


def disassociate(ctx: Context) -> Json:
    """Answers DisassociateAccessPolicy."""
    entry = entries.find(ctx, ctx.writable_cluster())
    if entry.policies.pop(ctx.params["policyArn"], None) is None:
        raise not_found("The specified policyArn is not associated with this access entry.")
    return {}


def list_associated(ctx: Context) -> Json:
    """Answers ListAssociatedAccessPolicies."""
    policies = entries.find(ctx, ctx.readable_cluster()).policies
    found = ctx.page("associatedAccessPolicies", policies, lambda association: association)
    return {**ctx.given("clusterName", "principalArn"), **found}


def _arn(ctx: Context, name: str) -> str:
    return f"arn:{ctx.call.partition}:eks::aws:cluster-access-policy/{name}"
