"""Remembers access that has ended, and that would work again if what it rests on came back.

IRSA on a role's own trust statement ends when the cluster's OIDC provider goes. The statement
stays, so with a new provider, whoever makes it, the grant is ending again, until the statement is
removed or released.
"""

from collections.abc import Iterable
from dataclasses import replace

from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import NO_REASON
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.grants import Grant, Placement
from eksid_core.planning.questions import Answers, Questions
from eksid_core.planning.resources import Record
from eksid_core.planning.rules import Records
from eksid_core.planning.world import World


def dormant_after(
    desired: DesiredResource, grants: Iterable[Grant], world: World
) -> tuple[Grant, ...]:
    """Returns the resource's dormant grants, once its record has `grants`."""
    record, unreadable = desired.record, world.unreadable
    in_place = {grant.access for grant in grants if grant.placed}

    def could_return(grant: Grant) -> bool:
        if unreadable.files or grant.principal in unreadable.principals:
            return grant in record.dormant
        return desired.rules.given_by_others(record.key.name, grant, world)

    earlier = (*record.dormant, *(grant for grant in record.grants if grant.placed))
    found = {g.id: _dormant(g) for g in earlier if g.access not in in_place and could_return(g)}
    return tuple(found[id] for id in sorted(found))


def _dormant(grant: Grant) -> Grant:
    ended = grant.refused("blocked", NO_REASON)
    return replace(ended, placement=Placement("there"), hold="", cause=None)


def woken(records: Records, world: World, answers: Answers) -> Records:
    """Returns the records, with each dormant grant placed again if all it rests on exists."""

    def works(grant: Grant) -> bool:
        return _unseen_bases(grant, records, world) <= answers.existing

    def awake(record: Record) -> Record:
        waking = {grant.id: grant for grant in record.dormant if works(grant)}
        others = (grant for grant in record.grants if grant.id not in waking)
        return replace(record, grants=(*others, *waking.values())) if waking else record

    return {key: awake(record) for key, record in records.items()}


def questions_about_dormant(records: Records, world: World) -> Questions:
    """Asks after what dormant grants rest on, since a resource that nothing wants has no record."""
    grants = (grant for record in records.values() for grant in record.dormant)
    keys = (key for grant in grants for key in _unseen_bases(grant, records, world))
    return Questions(existence_of=frozenset(keys))


def _unseen_bases(grant: Grant, records: Records, world: World) -> set[ResourceKey]:
    bases = world.rules.serving(grant.ask).rests_on(grant, world.applied)
    keys = (world.rules.key_of(base, world.cluster.issuer) for base in bases)
    return {key for key in keys if not (key in records and records[key].seen)}
