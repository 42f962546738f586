"""Checks for the Pod Identity agent, without which an association gives a pod nothing."""

from collections.abc import Iterable

from eksid_core.adapters.aws import AwsFailure
from eksid_core.kinds.agent.rules import AGENT, HEALTHY_ADDON
from eksid_core.model.clusters import ClusterId
from eksid_core.model.reasons import Reason
from eksid_core.readiness.rows import Row
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key


def agent_warnings(stack: Stack, rows: Iterable[Row]) -> list[str]:
    """Returns a warning for each cluster whose ready associations may lack the agent.

    They are only warnings, since EKS does not know of an agent that Helm installed.
    """
    clusters = {row.cluster_id for row in rows if row.kind == "pod-identity" and row.ready}
    found = stack.pool.map(lambda id: _warning(stack, id), sorted(filter(None, clusters)))
    return [warning for warning in found if warning]


def _warning(stack: Stack, id: ClusterId) -> str | None:
    cluster = stack.store.clusters(id.account).get(cluster_sort_key(id))
    if cluster is None or cluster.auto_mode:  # Auto Mode has the agent built in
        return None
    try:
        fault = agent_fault(stack, id, str(id))
    except AwsFailure as error:
        return f"Could not check whether {id} has the add-on {AGENT}: {error}"
    return str(fault) if fault else None


def agent_fault(stack: Stack, id: ClusterId, label: str) -> Reason | None:
    """Returns what is wrong with the cluster's agent add-on, or None if it is healthy."""
    status = stack.eks(id.account, id.region).addon_status(id.name, AGENT)
    addon = f"--region {id.region} --cluster-name {id.name} --addon-name {AGENT}"
    if status is None:
        return Reason(
            "no-agent",
            f"{label} lacks the add-on {AGENT}. Unless the agent was installed another way, its "
            "pods get no Pod Identity credentials.",
            f"Set podIdentityAgent in clusterSettings, or: aws eks create-addon {addon}",
        )
    if status not in HEALTHY_ADDON:
        return Reason(
            "agent-unhealthy",
            f"The add-on {AGENT} on {label} is {status}, so its pods may get no credentials.",
            f"Its health says why: aws eks describe-addon {addon}",
        )
    return None
