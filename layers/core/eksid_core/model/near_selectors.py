"""Finds what a selector that matches no cluster was probably meant to be."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from eksid_core.model.clusters import AUTO, Cluster
from eksid_core.model.reasons import Reason
from eksid_core.model.selectors import Exclusion, Selector, Term
from eksid_core.model.text import alike, matches, misspelt, words

NEAR_MATCH = "near-match"
_KIND_OF_KEY = {"cluster": "name"}


def near_match(selector: Selector, clusters: Iterable[Cluster]) -> Reason | None:
    """Returns a suggestion if the selector matches no cluster, and would after a small correction.

    A selector may be for a cluster that is still to come, so pr-125 is not taken for pr-124.
    """
    existing = [cluster for cluster in clusters if not cluster.gone]
    if any(map(selector.matches, existing)):
        return None
    terms = (_corrected(t, existing) if isinstance(t, Term) else t for t in selector.terms)
    meant = Selector(tuple(dict.fromkeys(terms)))
    if not any(map(meant.matches, existing)):
        return None
    return Reason(NEAR_MATCH, f"No cluster matches {selector}.", f"Did you mean {meant}?")


def idle_exclusions(
    selector: Selector, clusters: Iterable[Cluster]
) -> dict[Exclusion, Exclusion | None]:
    """Returns each exclusion that fits no cluster, with a near one that would exclude some."""
    existing = [cluster for cluster in clusters if not cluster.gone]
    idle = [term for term in selector.excluded if not any(map(term.holds, existing))]
    selected = [cluster for cluster in existing if selector.matches(cluster)] if idle else []
    meant = {term: _corrected(term, selected) for term in idle}
    return {Exclusion(t): Exclusion(near) if near != t else None for t, near in meant.items()}


def _corrected(term: Term, clusters: Sequence[Cluster]) -> Term:
    """Returns the nearest term that holds for a cluster, or else `term`."""
    if any(map(term.holds, clusters)):
        return term
    uses = Counter(actual for cluster in clusters for actual in _terms_of(cluster))
    near = [actual for actual in uses if _is_near(term, actual)]
    return min(near, key=lambda t: (t.value != term.value, -uses[t], t), default=term)


def _terms_of(cluster: Cluster) -> Iterator[Term]:
    yield Term("name", value=cluster.id.name)
    yield Term("region", value=cluster.id.region)
    yield Term("account", value=cluster.id.account)
    if cluster.auto_mode:
        yield Term("compute", value=AUTO)
    yield from (Term("tag", key, value) for key, value in cluster.tags.items() if value)


def _is_near(written: Term, actual: Term) -> bool:
    key, value, its_key, its_value = (
        text.lower() for text in (written.key, written.value, actual.key, actual.value)
    )
    same = matches(value, its_value)
    if written.kind == "tag" and actual.kind == "tag":
        return _variant(key, its_key) and (same or _variant(value, its_value))
    if written.kind == "tag":
        return same and _KIND_OF_KEY.get(key, key) == actual.kind
    if written.kind == actual.kind:
        return same or _mistyped(value, its_value)
    if written.kind == "name" and actual.kind == "tag":
        return same or _variant(value, its_value) or words(value) == words(f"{its_key} {its_value}")
    return written.kind == "name" and same


def _mistyped(one: str, other: str) -> bool:
    """Whether one name is a slip for the other. Short parts, as in use1 and usw1, may be meant."""
    return misspelt(one, other) or (sorted(one) == sorted(other) and alike(one, other))


def _variant(one: str, other: str) -> bool:
    """Whether one word of a tag is the other, mistyped or abbreviated, as prd is production."""
    single = len(words(one)) == len(words(other)) == 1 and max(len(one), len(other)) > 3
    return one == other or _mistyped(one, other) or (single and alike(one, other))
