"""Defines a hold and its id, which the record of each resource that it covers stores."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal

from eksid_core.model.clusters import COMPUTE, Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import Reason
from eksid_core.planning.grants import Grant
from eksid_core.planning.questions import Questions
from eksid_core.planning.world import World

# An id starts with its kind.
HoldKind = Literal[
    "recreated", "path", "gain", "retag", "unpassable", "admin", "in-use", "foreign", "table"
]
# The file's grants rest on these approvals from then on, so they never lapse.
APPROVED_FOR_GOOD: tuple[HoldKind, ...] = ("recreated", "path")

Covered = tuple[ResourceKey, Grant]


@dataclass(frozen=True)
class Hold:
    """Some grants' gain or loss, which waits for `eksid approve`."""

    kind: HoldKind
    id: str  # empty if it only waits for one of eksid's own writes, and needs no approval
    reason: Reason
    # With their resources' keys. One that is placed stays, and any other does not come.
    grants: Sequence[Covered]
    unless: Questions = field(default_factory=Questions)  # their answers may lift it

    def applied(self) -> Iterator[Covered]:
        """Yields the covered grants, marked as held."""
        for key, grant in self.grants:
            marked = grant.marked("held" if self.id else "pending", self.reason)
            yield key, replace(marked, hold=self.id, wanted=grant.placed)


def hold_id(kind: HoldKind, *about: object) -> str:
    """Returns an id that is the same whenever the kind and `about` are."""
    return f"{kind}-{_digest(about)}"


def hold_id_for(kind: HoldKind, shown: object, open_ids: Iterable[str], *about: object) -> str:
    """Returns the open hold's id if it shows the same, and otherwise a new id.

    The id's first half stands for `shown`, so that an approval covers only what it showed.
    """
    start = f"{kind}-{_digest((shown,))[:6]}"
    return next((id for id in open_ids if id.startswith(start)), start + _digest(about)[6:])


def _digest(about: tuple[object, ...]) -> str:
    return hashlib.sha256(repr(about).encode()).hexdigest()[:12]


def is_under(grant: Grant | None, *kinds: HoldKind) -> bool:
    """Whether the grant has a hold of one of these kinds, approved or not."""
    return grant is not None and grant.hold.startswith(kinds)


def is_approved(grant: Grant | None, world: World, *kinds: HoldKind) -> bool:
    """Whether the grant has an approved hold of one of these kinds."""
    return grant is not None and is_under(grant, *kinds) and grant.hold in world.approvals


def unapproved_id(kind: HoldKind, world: World, *about: object) -> str:
    """Returns an id that nobody has approved, so that an approval covers only what it showed."""
    ids = (hold_id(kind, *about, number) for number in count())
    return next(id for id in ids if id not in world.approvals)


def holds_on(
    grants: Iterable[Covered], kind: HoldKind, reason: Reason, new_id: str
) -> Iterator[Hold]:
    """Yields holds for the grants. Each keeps its id of this kind, or else gets `new_id`."""
    by_id = defaultdict(list)
    for key, grant in grants:
        by_id[grant.hold if is_under(grant, kind) else new_id].append((key, grant))
    return (Hold(kind, id, reason, covered) for id, covered in by_id.items())


def of_retag(effect: str, cluster: Cluster) -> tuple[str, str]:
    """Returns the text and the fix of a hold on a retag that has this effect."""
    before = cluster.traits if cluster.accepted_tags is None else cluster.accepted_tags
    if cluster.has({COMPUTE: before.get(COMPUTE)}):
        return f"The cluster's tags changed, which {effect}.", "Put the tags back, or approve."
    change = f"Auto Mode was turned {'on' if cluster.auto_mode else 'off'}"
    if cluster.with_traits(before).tags != cluster.tags:
        change += " and the cluster's tags changed"
    return f"{change}, which {effect}.", "Undo that, or approve."
