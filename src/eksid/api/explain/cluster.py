"""What does this cluster have by its settings, or by itself?"""

from eksid.api.explain.answers import Chain
from eksid.api.explain.chain import follow
from eksid.api.explain.facts import ClusterFacts
from eksid.api.explain.targets import on_named
from eksid_core.kinds.explanation import Case, ok
from eksid_core.planning.mappings import ResolvedMapping, setting_grants
from eksid_core.planning.world import World
from eksid_core.stack import Stack


def explain_cluster(stack: Stack, cluster: str, failures: list[str]) -> list[Chain]:
    return on_named(stack, cluster, _on_cluster, failures)


def cluster_requests(world: World) -> list[ResolvedMapping]:
    """A request for each grant that comes from no principal's mapping, whatever its kind."""
    cluster, rules = world.cluster, world.rules
    return [
        ResolvedMapping(grant.source, grant.arn, setting.selector, (grant,))
        for file, setting in world.applied.cluster_settings
        for grant in setting_grants(file, setting, cluster, rules)
    ] + [
        ResolvedMapping(grant.source, grant.arn, None, (grant,))
        for kind in rules
        for grant in kind.cluster_grants(world)
    ]


def _on_cluster(facts: ClusterFacts) -> list[Chain]:
    world = facts.world
    asked = [
        (world.rules.key_of(grant, world.cluster.issuer), grant, request)
        for request in cluster_requests(world)
        for grant in request.grants
    ]
    resources = facts.resources({key for key, _, _ in asked}, [""])
    chains = [follow(Case(facts, resources[key], grant, request)) for key, grant, request in asked]
    nothing = ok("request", "No cluster setting asks for anything here.")
    return chains or [Chain((nothing,), cluster=facts.id)]
