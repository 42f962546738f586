"""Says which terms of a selector a cluster fails."""

from collections import defaultdict

from eksid_core.kinds.explanation import Link, broken, ok
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import TEMPORARY
from eksid_core.model.reasons import Reason
from eksid_core.model.selectors import Selector, Term
from eksid_core.model.text import nearest
from eksid_core.planning.mappings import ResolvedMapping


def selector_link(request: ResolvedMapping, cluster: Cluster) -> Link:
    assert request.selector is not None
    misses = failures(request.selector, cluster)
    if not misses:
        return ok("selector", f"The cluster matches {request.selector}.")
    reason = Reason(
        "no-match",
        f"The cluster does not match {request.selector}: {misses}.",
        f"Change {written_in(request, 'clusters')} to take in this cluster"
        + (", or change the cluster's tags." if request.selector.tag_keys else "."),
    )
    return broken("selector", reason, "unmatched")


def written_in(request: ResolvedMapping, field: str) -> str:
    origin, _, rest = request.source.partition("/")
    if origin == "file":
        file, _, mapping = rest.partition("/")
        return f"{field} of the mapping {mapping} in the file {file}"
    if request.source.startswith(TEMPORARY):
        return f"the options of a new `eksid grant`, like {rest},"
    return f"the role's tag eksid/{field}" + (f"/{rest} (or eksid/{field})" if rest else "")


def failures(selector: Selector, cluster: Cluster) -> str:
    alternatives: dict[tuple[str, str], list[Term]] = defaultdict(list)
    for term in selector.terms:
        alternatives[term.kind, term.key].append(term)
    return "; ".join(
        f"it needs {' or '.join(map(str, terms))}, and {_actual(terms[0], cluster)}"
        for terms in alternatives.values()
        if not any(term.holds(cluster) for term in terms)
    )


def _actual(term: Term, cluster: Cluster) -> str:
    if term.kind == "name":
        return "has another name"
    if term.kind != "tag":
        return f"is in {term.kind} {getattr(cluster.id, term.kind)}"
    if term.key in cluster.tags:
        return f"has {term.key}={cluster.tags[term.key]}"
    near = nearest(term.key, cluster.tags)
    return f"has no tag {term.key}" + (f" (it has {near}={cluster.tags[near]})" if near else "")
