"""Says which terms of a selector a cluster fails."""

from collections import defaultdict
from dataclasses import replace

from eksid_core.kinds.explanation import Link, broken, ok
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import TEMPORARY
from eksid_core.model.near_selectors import near_match
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import REQUEST
from eksid_core.model.selectors import Exclusion, Selector, Term
from eksid_core.model.text import nearest
from eksid_core.planning.mappings import ResolvedMapping
from eksid_core.planning.world import World
from eksid_core.readiness.elsewhere import elsewhere, recorded_fleet
from eksid_core.stack import Stack


def selector_link(mapping: ResolvedMapping, world: World, stack: Stack) -> Link:
    """Returns the link that says whether the cluster matches the mapping's selector."""
    assert mapping.selector is not None
    cluster = world.cluster
    written = world.applied.per_cluster.get(mapping.source)
    if mapping.selector.matches(cluster):
        return ok("selector", f"The cluster matches {(written or mapping).selector}.")
    if written and written.selector.matches(cluster):
        text = f"Here, the mapping means {written.principal.on(cluster.id.name).written}."
        return broken("selector", Reason("no-match", text, "Ask about that role."), "unmatched")
    if written:
        mapping = replace(mapping, selector=written.selector)
    return _missed(mapping, world, stack)


def _missed(mapping: ResolvedMapping, world: World, stack: Stack) -> Link:
    assert mapping.selector is not None
    cluster = world.cluster
    misses = _misses(mapping.selector, cluster)
    reason = Reason(
        "no-match",
        f"The cluster does not match {mapping.selector}: {misses}.",
        f"Change {written_in(mapping, 'clusters')} to take in this cluster"
        + (", or change the cluster's tags." if any(mapping.selector.trait_keys) else "."),
    )
    if near_match(mapping.selector, [cluster]):  # it may yet be meant for another cluster
        others = [
            c for c in stack.store.clusters(cluster.id.account).values() if c.id != cluster.id
        ]
        others += filter(
            mapping.selector.matches,
            elsewhere(world.applied, mapping.source, recorded_fleet(stack)),
        )
        if near := near_match(mapping.selector, [cluster, *others]):
            fix = f"{near.fix} If so, correct {written_in(mapping, 'clusters')}."
            reason = replace(near, fix=fix)
    return broken("selector", reason, "unmatched")


def written_in(mapping: ResolvedMapping, field: str) -> str:
    """Returns where a user would change this field of the mapping: in a file, tag or option."""
    origin, _, rest = mapping.source.partition("/")
    if origin == "file":
        file, _, name = rest.partition("/")
        return f"{field} of the mapping {name} in the file {file}"
    if mapping.source.startswith((TEMPORARY, REQUEST)):
        return f"the options of a new `eksid grant`, like {rest},"
    return f"the role's tag eksid/{field}" + (f"/{rest} (or eksid/{field})" if rest else "")


def _misses(selector: Selector, cluster: Cluster) -> str:
    if cluster.never_read:
        return "eksid has not been able to read it"
    alternatives: dict[tuple[str, str], list[Term]] = defaultdict(list)
    for term in selector.included:
        alternatives[term.kind, term.key].append(term)
    unmet = [
        f"it needs {' or '.join(map(str, terms))}, and {_actual(terms[0], cluster)}"
        for terms in alternatives.values()
        if not any(term.holds(cluster) for term in terms)
    ]
    unmet += [f"it is excluded by {Exclusion(t)}" for t in selector.excluded if t.holds(cluster)]
    return "; ".join(unmet)


def _actual(term: Term, cluster: Cluster) -> str:
    if term.kind == "name":
        return "has another name"
    if term.kind == "compute":
        return "does not use Auto Mode"
    if term.kind != "tag":
        return f"is in {term.kind} {getattr(cluster.id, term.kind)}"
    if term.key in cluster.tags:
        return f"has {term.key}={cluster.tags[term.key]}"
    near = nearest(term.key, cluster.tags)
    return f"has no tag {term.key}" + (f" (it has {near}={cluster.tags[near]})" if near else "")
