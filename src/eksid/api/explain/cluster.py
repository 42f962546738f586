"""Explains what a cluster has by its settings, or by itself."""

from collections.abc import Iterator

from eksid.api.explain.answers import Chain
from eksid.api.explain.chain import follow
from eksid.api.explain.facts import ClusterFacts
from eksid_core.kinds.explanation import Case, broken, ok
from eksid_core.planning.mappings import cluster_mappings
from eksid_core.planning.placements import orphan_reason


def explain_cluster(facts: ClusterFacts) -> list[Chain]:
    """Returns a chain for each of the cluster's own grants, and for what no grant explains."""
    asked = [(facts.key_of(g), g, m) for m in cluster_mappings(facts.world) for g in m.grants]
    resources = facts.resources({key for key, _, _ in asked}, [""])
    chains = [follow(Case(facts, resources[key], grant, mapping)) for key, grant, mapping in asked]
    chains += _unexplained(facts)
    nothing = ok("request", "No cluster setting asks for anything here.")
    return chains or [Chain((nothing,), cluster=facts.id)]


def _unexplained(facts: ClusterFacts) -> Iterator[Chain]:
    """Yields the orphans, and the foreign access that needs attention, which are still there."""
    rules = facts.world.rules
    for record in facts.stack.store.records(facts.id).values():
        key, foreign = record.key, record.foreign
        if record.orphan and rules.knows(key):
            source, link = "orphan", broken("resource", orphan_reason(rules.of(key)), "conflict")
        elif foreign and foreign.state in ("reported", "held"):
            state = "held" if foreign.state == "held" else "conflict"
            source, link = "foreign", broken("resource", foreign.reason, state)
        else:
            continue
        if live := facts.live(key):
            principal = rules.of(key).principal_of(key.name, live.spec)
            yield Chain((link,), principal, key.kind, key.name, source, cluster=facts.id)
