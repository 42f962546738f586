"""Finds a file's clusters in its other accounts. A selector that fits one is not mistyped."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import AppliedFiles
from eksid_core.stack import Stack

# Returns every account's clusters. It is called only after a near miss.
Fleet = Callable[[], Iterable[Cluster]]


def recorded_fleet(stack: Stack) -> Fleet:
    """Returns a fleet that reads the table once, if at all."""
    return cache(lambda: [c for id in stack.accounts() for c in stack.store.clusters(id).values()])


def elsewhere(applied: AppliedFiles, source: str, fleet: Fleet) -> Iterator[Cluster]:
    """Yields the clusters of the other accounts that a grant's source is for. Tags have none."""
    own = applied.account
    for file in applied.files:
        if file.accounts and source.split("/")[:2] == ["file", file.name]:
            others = (c for c in fleet() if c.id.account != own and not c.gone)
            yield from (c for c in others if file.applies_to(c.id.account, own))
