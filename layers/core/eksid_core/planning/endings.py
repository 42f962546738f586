"""Works out which access has lost its reason, and why. It is ending until seen to be gone."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime

from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import is_local
from eksid_core.model.reasons import INVALID_TAGS, NOT_REVOKED, Reason
from eksid_core.model.text import show_time
from eksid_core.planning.checks import expire
from eksid_core.planning.grants import Grant, not_revoked
from eksid_core.planning.mappings import grants_of
from eksid_core.planning.resources import Record
from eksid_core.planning.revocations import withdrawn
from eksid_core.planning.world import World

NOT_ASKED = "not-asked"


def has_reason(today: Grant | None) -> bool:
    """Whether today's request is one that may have access, and not merely keep it."""
    return today is not None and today.wanted and today.state != "invalid"


def why_ending(old: Grant, today: Grant | None, world: World) -> Reason:
    """Returns the reason for which a placed grant ends. `today` is what is now asked, if any."""
    if today and today.reason and today.reason.code != NOT_REVOKED and not has_reason(today):
        return today.reason
    if old.expired(world.now):
        return expire(old).reason
    if taken_away := withdrawn(old, world.applied.overrides, world.rules):
        return taken_away.reason
    if world.cluster.gone:
        return Reason(NOT_ASKED, "Its cluster has been deleted.")
    if world.principal_is_gone(old.principal, old.principal_id):
        return Reason(NOT_ASKED, "It was made for a principal that has been deleted.")
    if is_local(old.principal) and old.principal not in world.principals:
        return Reason(NOT_ASKED, "Its reason has gone, or its principal has.")
    if has_reason(today):
        return Reason(NOT_ASKED, "The request has changed.")
    return Reason(NOT_ASKED, "Nothing asks for it here any more.")


def without_gains(asked: list[Grant], record: Record, now: datetime) -> list[Grant]:
    """Limits what invalid tags ask for to what they had. That is ending, and goes after a day."""
    had = {grant.id: grant for grant in record.grants if grant.placed}

    def kept(grant: Grant) -> Grant:
        grant = grant.ending_by(had[grant.id].expires).left_from(had[grant.id], now)
        assert grant.ends is not None
        if grant.expired(now):
            return expire(grant)
        when, text = show_time(grant.ends.replace(microsecond=0)), grant.reason.text
        if grant.ends <= now:
            return grant.refused("invalid", Reason(INVALID_TAGS, f"{text} It ended at {when}."))
        return grant.marked("invalid", Reason(INVALID_TAGS, f"{text} It stays until {when}."))

    invalid = [grant for grant in asked if grant.wanted and grant.reason.code == INVALID_TAGS]
    valid = [grant for grant in asked if grant not in invalid]
    alone = (g for g in invalid if not any(v.wanted and v.covers(g) for v in valid))
    return valid + [kept(grant) for grant in alone if grant.id in had]


def with_unrecorded_endings(
    records: Iterable[Record], world: World, why: Reason, since: Callable[[ResourceKey], datetime]
) -> list[Record]:
    """Marks the placed grants that have lost their reason, for a cluster that no pass has judged.

    `why` says what keeps the stack from it, and `since` how long a resource may have waited.
    """
    records = list(records)
    principals = {grant.principal for record in records for grant in record.grants}
    asked = [grant for key in principals for grant in grants_of(key, world)]
    today, allowed = {g.id: g for g in asked}, {g.access for g in asked if has_reason(g)}
    unknown = dict(world.applied.overrides.unreadable)

    def judged(grant: Grant, key: ResourceKey) -> Grant:
        if not grant.placed or (grant.ending and grant.hold not in world.approvals):
            return grant
        unread = world.unreadable.files or grant.principal in world.unreadable.principals
        unread = unread or grant.source in unknown or not grant.from_mapping
        stays = unread or grant.access in allowed or has_reason(today.get(grant.id))
        if stays and not withdrawn(grant, world.applied.overrides, world.rules):
            return grant
        reason = not_revoked(why_ending(grant, today.get(grant.id), world).text, why)
        ended = grant.expires if grant.expires and grant.expired(world.now) else since(key)
        return grant.marked("blocked", reason).left_from(grant, ended)

    return [replace(r, grants=tuple(judged(g, r.key) for g in r.grants)) for r in records]
