"""Taking over a resource that someone else made, and giving one up."""

from dataclasses import dataclass, replace

from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.text import show_time
from eksid_core.planning.admins import admins
from eksid_core.planning.changes import Change, compare, is_dead, is_orphan, is_ours
from eksid_core.planning.grants import ABSENT, Grant
from eksid_core.planning.resources import Claim, Live, Record, Step
from eksid_core.planning.world import World

_AN_EARLIER_PRINCIPAL = "earlier"


@dataclass(frozen=True)
class Handover:
    key: ResourceKey
    live: Live | None  # as it was shown; None if only the table changes
    claim: Claim | None  # afterwards
    principals: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()  # what eksid will do with it next
    warnings: tuple[str, ...] = ()
    obstacle: Reason = NO_REASON  # why it is left as it is
    ends_an_admin: bool = False  # one of the steps takes cluster-admin away

    def applied_to(self, record: Record, installation: str) -> Record:
        if self.live is None:
            return Record(record.key, record.cluster_created)
        grants = tuple(replace(grant, placement=ABSENT, hold="") for grant in record.grants)
        # What was seen says whether others may rely on it, before anything is removed.
        seen = replace(self.live, owner=installation) if self.claim else None
        return Record(record.key, record.cluster_created, grants, self.claim, seen)


def adoption(change: Change, world: World, *, prune: bool) -> Handover | None:
    """None unless something asks for the resource, and it exists and is someone else's."""
    desired, live, kind = change.desired, change.live, change.desired.rules
    if live is None or not kind.adoptable or is_ours(desired.record, live, world):
        return None
    never = kind.why_never_adopted(live.spec)
    obstacle = Reason("never-adopted", never) if never else NO_REASON
    if desired.want is None or desired.paused:
        blocked = (g.reason for g in desired.grants if g.state == "blocked" and kind.gives_access)
        why = next(blocked, None)
        return Handover(change.key, live, None, obstacle=obstacle or why) if why else None
    handover = _taking(change, live, world)
    cuts_back = kind.reduces(live.spec, desired.want) and not _is_dead(change, live, world)
    if live.addon:
        text = f"It belongs to the add-on {live.addon}, so eksid never touches it."
        obstacle = Reason("never-adopted", text)
    elif cuts_back and not (obstacle or prune):
        fix = "Ask for that too, or pass --prune to remove it."
        obstacle = Reason("gives-more", "It gives more than is asked for.", fix)
    return replace(handover, obstacle=obstacle)


def recovery(change: Change, world: World, *, owner: str) -> Handover | None:
    """None unless the resource is an orphan of the installation `owner`, asked for or not."""
    record, live, kind = change.desired.record, change.live, change.desired.rules
    ours = owner == world.installation
    unclaimed = record if ours else replace(record, claim=None)
    if live is None or not is_orphan(unclaimed, live, replace(world, installation=owner)):
        return None
    return _taking(change, live, world) if ours or kind.adoptable else None


def _taking(change: Change, live: Live, world: World) -> Handover:
    desired = change.desired
    principal_id = next((grant.principal_id for grant in _askers(change)), "")
    claim = Claim(_AN_EARLIER_PRINCIPAL if _is_dead(change, live, world) else principal_id)
    claimed = replace(desired, record=replace(desired.record, claim=claim, grants=()))
    steps = compare(claimed, replace(live, owner=world.installation, addon=None), world).steps
    warnings = [
        f"{g.ask.subject} will be revoked at {show_time(g.ends)}." for g in desired.wanted if g.ends
    ]
    if live.owner not in (None, world.installation):
        warnings.append(
            f"It is tagged as belonging to another installation, {live.owner}. If that still runs, "
            "release it there first, or the two will keep taking it from each other."
        )
    if not desired.wanted and change.desired.rules.shared_part(change.key.name, live.spec):
        warnings.append("If anything still uses it, its removal is held for approval.")
    principals = tuple(sorted({g.principal for g in desired.wanted}))
    # One that is still asked for may only have expired, or been revoked, and nothing holds that.
    ends_an_admin = desired.rules.is_admin(live.spec) and not admins(desired.grants)
    return Handover(
        change.key, live, claim, principals, steps, tuple(warnings), ends_an_admin=ends_an_admin
    )


def _askers(change: Change) -> list[Grant]:
    """On a frozen cluster no grant is wanted yet, but the thaw must find the claim to be theirs."""
    desired = change.desired
    return desired.wanted or [grant for grant in desired.grants if grant.coming]


def _is_dead(change: Change, live: Live, world: World) -> bool:
    return any(is_dead(change.desired, live, grant, world) for grant in _askers(change)[:1])


def is_ending(record: Record) -> bool:
    """Whether all the access that the resource gives has lost its reason."""
    placed = [grant for grant in record.grants if grant.placed]
    return bool(placed) and all(grant.ending for grant in placed)


def forgetting(record: Record) -> Handover:
    """Gives up a resource that eksid cannot change, by dropping its record."""
    stays = (
        f"{g.ask.subject or g.ask.kind} stays, and never ends." for g in record.grants if g.placed
    )
    return Handover(record.key, None, None, warnings=tuple(stays))


def release(change: Change, world: World) -> Handover | None:
    """None unless the resource is ours, or an orphan, or keeps an ending grant in place."""
    record, live = change.desired.record, change.live
    if change.desired.lingers:
        return forgetting(record)
    if live is None or not change.desired.rules.adoptable:
        return None
    if not any(test(record, live, world) for test in (is_ours, is_orphan)):
        return None
    warnings = [
        f"{g.ask.subject} would have expired at {show_time(g.ends)}. It becomes permanent."
        for g in change.desired.wanted
        if g.ends
    ]
    warnings += [
        f"{g.ask.subject} was about to be revoked. It stays." for g in change.desired.leaving
    ]
    return Handover(change.key, live, None, warnings=tuple(warnings))
