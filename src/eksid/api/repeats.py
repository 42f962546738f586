"""Folds what repeats in a report, so that a note is printed once, with its count."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

MOST_PLACES = 10

N = TypeVar("N", bound=Hashable)
T = TypeVar("T")
Item = tuple[str, ...]  # a label, a title, and the lines below it

_CLUSTER = re.compile(r"(?<![\w/-])(?:\d{12}/)?(?:[a-z]+(?:-[a-z]+)+-\d|self-managed)/[\w-]+")
_PRINCIPAL = re.compile(r"\S*?(?:role|user)/(?:\S*/)?(\S+): ")  # at the start of a title


def once(notes: Iterable[tuple[str, N]], most: int | None = MOST_PLACES) -> Iterator[tuple[str, N]]:
    """Yields each pair of a place and a note, with the places of a repeated note as one.

    That gives their count, and names `most` of them. A note may have an empty place.
    """
    found: dict[tuple[bool, N], list[str]] = defaultdict(list)
    for place, note in notes:
        found[bool(place), note].append(place)
    for (placed, note), every in found.items():
        places = list(dict.fromkeys(every)) if placed else every
        several = f"places ({_listed(places, most)})" if placed else "times"
        yield f"{len(places)} {several}" if len(places) > 1 else places[0], note


def once_for_clusters(
    notes: Iterable[T], text: Callable[[T], str] = str
) -> Iterator[tuple[T, str]]:
    """Yields the first of the notes that differ only in the cluster that they name.

    It stays whole, so its commands can be pasted. With it comes a sentence that names the rest.
    """
    groups: dict[str | int, list[tuple[T, str]]] = defaultdict(list)
    for index, note in enumerate(notes):
        found = _CLUSTER.search(words := text(note))
        cluster = found[0] if found else ""
        groups[_without_cluster(cluster, words) if found else index].append((note, cluster))
    for (first, _), *others in groups.values():
        rest = [cluster for _, cluster in others]
        yield first, f"The same for {len(rest)} more ({_listed(rest)})." if rest else ""


def _listed(places: list[str], most: int | None = MOST_PLACES) -> str:
    return ", ".join(places[:most]) + ", ..." * (places[:most] != places)


def _without_cluster(cluster: str, text: str) -> str:
    """Blanks the name only where it must mean the cluster, since a namespace may share it."""
    *where, name = cluster.split("/")
    before = rf"{where[-1]}/|:cluster/|name:|--(?:cluster|cluster-name|name) "
    return _without(where, re.sub(rf"({before}){name}(?![\w-])", r"\1", text))


def _without(names: Iterable[str], text: str) -> str:
    """Returns the text with a blank wherever one of the names stands as a whole word."""
    return re.sub(rf"(?<![\w-])({'|'.join(map(re.escape, names))})(?![\w-])", "\0", text)


def lines_once(lines: Iterable[str]) -> Iterator[str]:
    """Yields each line once. A leading `PLACE: `, or the cluster that it names, may differ."""
    parts = (
        line.partition(": ")[::2] if re.match(r"\S+: ", line) else ("", line) for line in lines
    )
    placed = (f"{place}: {text}" if place else text for place, text in once(parts))
    for line, more in once_for_clusters(placed):
        yield f"{line}  {more}" if more else line


def items_once(items: Iterable[Item]) -> Iterator[Item]:
    """Yields the items. Those with the same label and lines come together, above those lines."""
    every = [
        (label, title, *filter(None, (*lines, more)))
        for (label, title, *lines), more in once_for_clusters(items, " ".join)
    ]
    uses = Counter((label, *lines) for label, _, *lines in every)
    groups: dict[Item, list[Item]] = defaultdict(list)
    for label, title, *lines in every:
        own = _PRINCIPAL.match(title) if uses[label, *lines] == 1 else None
        key = (_without([own[1]], line) if own else line for line in lines)
        groups[label, *key].append((label, title, *lines))
    for *others, (label, last, *lines) in groups.values():
        if others and lines:
            how = "" if list(others[0][2:]) == lines else ", each by its own name"
            lines[0] = f"For these {len(others) + 1}{how}: {lines[0]}"
        yield from (other[:2] for other in others)
        yield label, last, *lines
