"""Finds the pods that no Pod Identity agent serves, for `explain`, `wait` and `doctor` alike."""

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from eksid_core.adapters.eks import Eks, every
from eksid_core.kinds.agent.rules import AGENT, ON_HYBRID_NODES
from eksid_core.model.clusters import Cluster
from eksid_core.model.reasons import AGENT_NOT_ON_HYBRID, AGENT_UNHEALTHY, Reason

if TYPE_CHECKING:
    from mypy_boto3_eks.type_defs import AddonTypeDef, FargateProfileTypeDef

_HEALTHY = ("ACTIVE", "CREATING", "UPDATING")
_TYPES_THAT_NEED_IT = ("EC2_LINUX", "HYBRID_LINUX", "HYPERPOD_LINUX")
_MOST_ENTRIES = 200  # each is a call, and a gate is waiting
# The layer has no YAML parser. These are the setting's two forms: in braces, and indented.
_HYBRID_IN_YAML = re.compile(
    r"hybrid(-bottlerocket)?:\s*\{(\{[^{}]*\}|[^{}])*?\bcreate: *true"
    r"|^(?P<indent> +)hybrid(-bottlerocket)?: *\n((?P=indent) .*\n)*?(?P=indent) +create: +true",
    re.MULTILINE | re.IGNORECASE,
)


def agent_fault(
    eks: Eks, cluster: Cluster, addon: "AddonTypeDef | None", label: str = ""
) -> Reason | None:
    """Returns why some of the cluster's nodes have no working agent, or None.

    `addon` is the agent's, if it is installed. `label` names the cluster in the text.
    """
    if addon:
        return addon_fault(addon, cluster, label)
    pods = "its pods"
    if cluster.auto_mode:
        if not (nodes := _nodes_outside_auto_mode(eks, cluster)):
            return None
        pods = f"pods on {nodes}, outside Auto Mode,"
    return Reason(
        "no-agent",
        f"{label or 'The cluster'} lacks the add-on {AGENT}. Unless the agent was installed "
        f"another way, such as by Helm, {pods} get no Pod Identity credentials.",
        f"Set podIdentityAgent in clusterSettings, or: {_command('create', cluster)}",
    )


def addon_fault(addon: "AddonTypeDef", cluster: Cluster, label: str = "") -> Reason | None:
    """Returns why the installed add-on does not serve all of the cluster's nodes, or None."""
    on = f" on {label}" if label else ""
    if addon["status"] not in _HEALTHY:
        return Reason(
            AGENT_UNHEALTHY,
            f"The add-on {AGENT}{on} is {addon['status']}, so some pods may get no credentials.",
            f"Its health says why: {_command('describe', cluster)}",
        )
    values = addon.get("configurationValues", "")
    if cluster.hybrid_nodes and not _runs_on_hybrid_nodes(values):
        # An update replaces all the values, and they may hold a proxy's password.
        keep = ", with its present values added" if values.strip("{} \n") else ""
        return Reason(
            AGENT_NOT_ON_HYBRID,
            f"The add-on {AGENT}{on} lacks daemonsets.hybrid.create, so pods on hybrid nodes get "
            "no Pod Identity credentials.",
            f"Set it, or hybrid-bottlerocket for that OS{keep}: {_command('update', cluster)}",
        )
    return None


def _command(verb: str, cluster: Cluster) -> str:
    which = f"--region {cluster.id.region} --cluster-name {cluster.id.name} --addon-name {AGENT}"
    configures = cluster.hybrid_nodes and verb != "describe"
    values = f" --configuration-values '{ON_HYBRID_NODES}'" if configures else ""
    return f"aws eks {verb}-addon {which}{values}"


def _nodes_outside_auto_mode(eks: Eks, cluster: Cluster) -> str | None:
    """Names some nodes that Auto Mode does not manage. Self-managed ones show only as an entry."""
    name = cluster.id.name
    if cluster.hybrid_nodes:
        return "hybrid nodes"
    if group := next(every(eks.client, "list_nodegroups", "nodegroups", clusterName=name), None):
        return f"the node group {group}"
    own = re.compile(rf".*::{cluster.id.account}:role/(?!aws-reserved/|aws-service-role/)")
    arns = every(eks.client, "list_access_entries", "accessEntries", clusterName=name)
    likely_first = sorted(filter(own.match, arns), key=lambda arn: "node" not in arn.lower())
    for arn in likely_first[:_MOST_ENTRIES]:
        if eks.entry_type(name, arn) in _TYPES_THAT_NEED_IT:
            return f"the nodes of the role {arn.rpartition('/')[2]}"
    return None


def _runs_on_hybrid_nodes(values: str) -> bool:
    """Whether the add-on's configuration, in JSON or YAML, turns on a hybrid DaemonSet."""
    try:
        sets = json.loads(values)["daemonsets"]
        return any(sets.get(name, {}).get("create") for name in ("hybrid", "hybrid-bottlerocket"))
    except (ValueError, LookupError, TypeError, AttributeError):
        lines = re.sub(r"""#.*|["']""", "", values).splitlines()
        return bool(_HYBRID_IN_YAML.search("\n".join(filter(str.strip, lines))))


def fargate_fault(
    profiles: "Iterable[FargateProfileTypeDef]", namespace: str
) -> tuple[Reason, bool] | None:
    """Returns why Fargate's pods in the namespace get nothing, and whether that is all its pods."""
    selecting = [
        (sorted(selector.get("labels", {}).items()), profile["fargateProfileName"])
        for profile in profiles
        if profile["status"] in ("CREATING", "ACTIVE")
        for selector in profile.get("selectors", ())
        if fnmatchcase(namespace, selector.get("namespace", ""))
    ]
    if not selecting:
        return None
    labels, name = min(selecting)
    pods = f"pods labelled {','.join(map('='.join, labels))}" if labels else "every pod"
    text = f"Fargate profile {name} takes {pods} in {namespace}. Those cannot use Pod Identity."
    return Reason("fargate-pods", text, "Ask for irsa for those pods."), not labels
