"""Makes up a few clusters that stand for all that a selector could ever match."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.selectors import Aspect, Selector, by_aspect
from eksid_core.model.text import Invalid, matches_any, overlap

_MOST = 10_000
# Values for what a selector leaves open. They begin, end and read differently, so that only a
# pattern such as * fits them all. A trait that is left open is simply absent.
_OPEN = {
    "name": ("other", "Z", "7"),
    "region": ("eu-west-1", "us-east-2", "ap-south-1", "xx-new-9"),
}


class _Limits:
    """What a selector asks of each aspect of a cluster."""

    def __init__(self, selector: Selector) -> None:
        self.included, self.excluded = by_aspect(selector.included), by_aspect(selector.excluded)

    def accepts(self, aspect: Aspect, value: str | None) -> bool:
        if value is None:
            return aspect not in self.included
        included = matches_any(self.included.get(aspect, ["*"]), value)
        return included and not matches_any(self.excluded.get(aspect, ()), value)


def possible_clusters(
    selector: Selector, others: Iterable[Selector], account: str
) -> Iterator[Cluster]:
    """Yields clusters that `selector`, which has no pattern, matches in an account.

    Whichever cluster it matches, one of these is matched by no more of `others` than that is.
    """
    asked, rest = _Limits(selector), [_Limits(each) for each in dict.fromkeys(others)]
    aspects = [("name", ""), ("region", ""), ("account", "")]
    aspects += [aspect for each in (asked, *rest) for aspect in (*each.included, *each.excluded)]
    # Two clusters that the same selectors still match have the same fate, so one is kept.
    found: dict[frozenset[int], dict[Aspect, str | None]] = {frozenset(range(len(rest))): {}}
    for aspect in dict.fromkeys(aspects):
        narrowed: dict[frozenset[int], dict[Aspect, str | None]] = {}
        values = [account] if aspect[0] == "account" else asked.included.get(aspect)
        for value in values or _open_values(aspect, rest):
            fitting = {i for i, each in enumerate(rest) if each.accepts(aspect, value)}
            for matching, chosen in found.items() if asked.accepts(aspect, value) else ():
                narrowed.setdefault(matching & fitting, chosen | {aspect: value})
            if len(narrowed) > _MOST:
                raise Invalid(f"{selector} has too many combinations to check. Split it into sets.")
        found = narrowed
    for chosen in found.values():
        id = ClusterId(*(str(chosen.pop((kind, ""))) for kind in ("account", "region", "name")))
        arn = f"arn:aws:eks:{id.region}:{account}:cluster/{id.name}"
        traits = {key: value for (_, key), value in chosen.items()}
        yield Cluster(id, arn, datetime.min.replace(tzinfo=UTC)).with_traits(traits)


def _open_values(aspect: Aspect, others: Sequence[_Limits]) -> Iterator[str | None]:
    """Yields values that few of the others accept: unlikely ones, and those that they exclude."""
    yield from _OPEN.get(aspect[0], [None])
    excluded: dict[str, None] = {}
    for pattern in dict.fromkeys(p for each in others for p in each.excluded.get(aspect, ())):
        sharing = (
            [p for p in excluded if "*" in p and overlap(p, pattern)] if "*" in pattern else []
        )
        excluded |= dict.fromkeys([pattern, *(_both(pattern, other) for other in sharing)])
        if len(excluded) > _MOST:
            raise Invalid(
                "The guardrails exclude too many overlapping patterns to check. Use fewer."
            )
    yield from dict.fromkeys(p.replace("*", filler) for p in excluded for filler in _OPEN["name"])


def _both(one: str, other: str) -> str:
    """Returns a pattern whose texts fit both of these patterns, which overlap."""
    ours, theirs = one.split("*"), other.split("*")
    start, end = (max(ours[at], theirs[at], key=len) for at in (0, -1))
    return "*".join([start, *ours[1:-1], *theirs[1:-1], end])
