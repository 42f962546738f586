"""Explains what a cluster has by its settings, or by itself."""

from eksid.api.explain.answers import Chain
from eksid.api.explain.chain import follow
from eksid.api.explain.facts import ClusterFacts
from eksid_core.kinds.explanation import Case, ok
from eksid_core.planning.mappings import cluster_mappings


def explain_cluster(facts: ClusterFacts) -> list[Chain]:
    """Returns a chain for each of the cluster's own grants."""
    asked = [(facts.key_of(g), g, m) for m in cluster_mappings(facts.world) for g in m.grants]
    resources = facts.resources({key for key, _, _ in asked}, [""])
    chains = [follow(Case(facts, resources[key], grant, mapping)) for key, grant, mapping in asked]
    nothing = ok("request", "No cluster setting asks for anything here.")
    return chains or [Chain((nothing,), cluster=facts.id)]
