"""Warns of pods that no Pod Identity agent serves, to which an association gives nothing."""

from collections import defaultdict
from collections.abc import Iterable

from eksid_core.adapters.aws import AwsFailure
from eksid_core.kinds.agent.faults import agent_fault, fargate_fault
from eksid_core.model.clusters import ClusterId
from eksid_core.readiness.rows import Row
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key


def agent_warnings(stack: Stack, rows: Iterable[Row]) -> list[str]:
    """Returns warnings for the clusters whose ready associations may not reach their pods.

    They are only warnings, since EKS knows neither of an agent that Helm installed nor where a
    pod runs.
    """
    namespaces: dict[ClusterId, set[str]] = defaultdict(set)
    for row in rows:
        if row.cluster_id and row.ready and row.kind in ("pod-identity", "pod-identity-agent"):
            own = {row.subject.partition("/")[0]} if row.kind == "pod-identity" else set()
            namespaces[row.cluster_id] |= own
    found = stack.pool.map(lambda id: _warnings(stack, id, namespaces[id]), sorted(namespaces))
    return [warning for warnings in found for warning in warnings]


def _warnings(stack: Stack, id: ClusterId, namespaces: set[str]) -> list[str]:
    cluster = stack.store.clusters(id.account).get(cluster_sort_key(id))
    if cluster is None:
        return []
    warnings = []
    try:
        eks = stack.eks(id.account, id.region)
        if fault := agent_fault(eks, cluster, str(id)):
            warnings.append(str(fault))
        profiles = eks.fargate_profiles(id.name) if namespaces else []
        for namespace in sorted(namespaces):
            if found := fargate_fault(profiles, namespace):
                warnings.append(f"{id}: {found[0]}")
    except AwsFailure as error:
        warnings.append(f"Could not check whether pods on {id} can use Pod Identity: {error}")
    return warnings
