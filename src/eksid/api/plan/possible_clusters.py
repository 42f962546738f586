"""Makes up a few clusters that stand for all that a selector could ever match."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.selectors import Selector
from eksid_core.model.text import Invalid, matches_any

_MOST = 10_000
# Values for what a selector leaves open. They begin, end and read differently, so that only a
# pattern such as * fits them all. A tag that is left open is simply absent.
_OPEN = {
    "name": ("other", "Z", "7"),
    "region": ("eu-west-1", "us-east-2", "ap-south-1", "xx-new-9"),
}

Aspect = tuple[str, str]  # a term's kind and key


def possible_clusters(
    selector: Selector, others: Iterable[Selector], account: str
) -> Iterator[Cluster]:
    """Yields clusters that `selector`, which has no pattern, matches in an account.

    Whichever cluster it matches, one of these is matched by no more of `others` than that is.
    """
    asked, patterns = by_aspect(selector), [by_aspect(each) for each in dict.fromkeys(others)]
    if account not in asked.get(("account", ""), [account]):
        return
    choices: dict[Aspect, Iterable[str]] = {(kind, ""): values for kind, values in _OPEN.items()}
    choices |= asked | {("account", ""): [account]}
    # Two clusters that the same selectors still match have the same fate, so one is kept.
    possible = frozenset(i for i, each in enumerate(patterns) if each.keys() <= choices.keys())
    found: dict[frozenset[int], dict[Aspect, str]] = {possible: {}}
    for aspect, values in choices.items():
        narrowed: dict[frozenset[int], dict[Aspect, str]] = {}
        for value in values:
            fitting = {i for i in possible if matches_any(patterns[i].get(aspect, ["*"]), value)}
            for matching, chosen in found.items():
                narrowed.setdefault(matching & fitting, chosen | {aspect: value})
        if len(found := narrowed) > _MOST:
            raise Invalid(f"{selector} has too many combinations to check. Split it into sets.")
    for chosen in found.values():
        id = ClusterId(account, chosen["region", ""], chosen["name", ""])
        tags = {key: value for (kind, key), value in chosen.items() if kind == "tag"}
        arn = f"arn:aws:eks:{id.region}:{account}:cluster/{id.name}"
        yield Cluster(id, arn, datetime.min.replace(tzinfo=UTC), tags=tags)


def by_aspect(selector: Selector) -> dict[Aspect, list[str]]:
    """Returns the values that the selector accepts for each kind and key that it limits."""
    values: dict[Aspect, list[str]] = defaultdict(list)
    for term in selector.terms:
        if term.kind != "all":
            values[term.kind, term.key].append(term.value)
    return dict(values)
