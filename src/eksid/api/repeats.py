"""Folds what repeats in a report, so that a note is printed once, with its count."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

MOST_PLACES = 10

N = TypeVar("N", bound=Hashable)
Item = tuple[str, ...]  # a label, a title, and the lines below it


def once(notes: Iterable[tuple[str, N]], most: int | None = MOST_PLACES) -> Iterator[tuple[str, N]]:
    """Yields each pair of a place and a note, with the places of a repeated note as one.

    That gives their count, and names `most` of them. A note may have an empty place.
    """
    found: dict[tuple[bool, N], list[str]] = defaultdict(list)
    for place, note in notes:
        found[bool(place), note].append(place)
    for (placed, note), every in found.items():
        places = list(dict.fromkeys(every)) if placed else every
        named = ", ".join(places[:most]) + ", ..." * (places[:most] != places)
        several = f"{len(places)} places ({named})" if placed else f"{len(places)} times"
        yield several if len(places) > 1 else places[0], note


def lines_once(lines: Iterable[str]) -> Iterator[str]:
    """Yields each line once. Lines that differ only in a leading `PLACE: ` are the same."""
    parts = (
        line.partition(": ")[::2] if re.match(r"\S+: ", line) else ("", line) for line in lines
    )
    for place, text in once(parts):
        yield f"{place}: {text}" if place else text


def items_once(items: Iterable[Item]) -> Iterator[Item]:
    """Yields the items. Those with the same label and lines come together, above those lines."""
    groups: dict[Item, list[str]] = defaultdict(list)
    for label, title, *lines in items:
        groups[label, *filter(None, lines)].append(title)
    for (label, *lines), (*others, last) in groups.items():
        if others and lines:
            lines[0] = f"For these {len(others) + 1}: {lines[0]}"
        yield from ((label, title) for title in others)
        yield label, last, *lines
