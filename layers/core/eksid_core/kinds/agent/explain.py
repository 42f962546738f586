"""The links that say whether an agent serves a grant's pods."""

from dataclasses import replace

from eksid_core.adapters.aws import AwsFailure
from eksid_core.adapters.eks import Eks
from eksid_core.kinds.agent.faults import agent_fault, fargate_fault
from eksid_core.kinds.agent.rules import AGENT, ASKS_FOR_AGENT
from eksid_core.kinds.explanation import Case, Link, broken, ok


def agent_link(case: Case) -> Link:
    """Returns whether the cluster's nodes have a working agent."""
    cluster = case.world.cluster
    eks = _eks(case)
    fault = agent_fault(eks, cluster, eks.addon(cluster.id.name, AGENT))
    if fault is None:
        if cluster.auto_mode and not _eks(case).addon(cluster.id.name, AGENT):
            text = f"Auto Mode has the agent built in. Other nodes would need the add-on {AGENT}."
            return ok("agent", text)
        return ok("agent", f"The add-on {AGENT} is installed.")
    if fault.code == "no-agent" and any(
        ASKS_FOR_AGENT in setting.asks and setting.selector.matches(cluster)
        for _, setting in case.world.applied.cluster_settings
    ):
        fix = "clusterSettings asks for it already: run `eksid sync`, then see `eksid status`."
        fault = replace(fault, fix=fix)
    unmet = case.grant.ask == ASKS_FOR_AGENT and fault.code != "no-agent"
    return broken("agent", fault, "blocked" if unmet else "")


def fargate_link(case: Case) -> Link | None:
    """Returns a link if a Fargate profile takes pods of the association's namespace."""
    try:
        profiles = _eks(case).fargate_profiles(case.world.cluster.id.name)
    except AwsFailure as error:  # a spoke of 0.1.0 may not list them
        text = f"The Fargate profiles could not be read: {error}"
        return Link("fargate", "unknown", text, gap=str(error))
    found = fargate_fault(profiles, case.grant.ask.subject.partition("/")[0])
    if found is None:
        return None
    reason, every_pod = found
    return broken("fargate", reason) if every_pod else Link("fargate", "note", str(reason))


def _eks(case: Case) -> Eks:
    id = case.world.cluster.id
    return case.facts.stack.eks(id.account, id.region)
