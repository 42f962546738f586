"""Summarises what a settled cluster depends on, so that a sweep need not read its records.

A pass is a function of its inputs, the records, what AWS shows and the time. If one pass changed
nothing, so will the next, until one of those differs.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, fields, is_dataclass, replace
from datetime import datetime
from typing import Any

from pydantic import AwareDatetime

from eksid_core import __version__
from eksid_core.model.keys import ResourceKey
from eksid_core.model.requests import REQUEST, Requests
from eksid_core.planning.changes import Listing, next_try
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Live, Record
from eksid_core.planning.rules import Records
from eksid_core.planning.stages import Observation
from eksid_core.planning.world import World

_MOST_DESCRIBED = 25  # so that a digest stays small


@dataclass(frozen=True)
class Digest:
    """Fingerprints of a settled cluster's inputs, and of what AWS showed."""

    principals: str  # a fingerprint of the account's
    inputs: str  # one of the pass's other inputs
    listed: tuple[str, ...]  # kinds
    described: dict[ResourceKey, str]  # resources that a listing is not enough for, with their refs
    in_aws: str  # a fingerprint of what AWS said of those kinds and resources
    until: AwareDatetime | None = None  # the next expiry, or retry of a refusal

    def stands_for(self, world: World) -> bool:
        """Whether the digest is still valid for the world. The caller compares `principals`."""
        in_time = self.until is None or world.now < self.until
        return in_time and self.inputs == _fingerprint_of_inputs(world)

    def agrees_with(
        self, listings: Mapping[str, Listing | None], lives: Mapping[ResourceKey, Live | None]
    ) -> bool:
        """Whether AWS shows what it showed when the digest was made."""
        return self.in_aws == fingerprint([listings, lives])


def digest_of(
    observation: Observation, listings: Mapping[str, Listing | None], records: Records
) -> Digest | None:
    """Returns the digest of a pass that left no work, or None if the next pass must run."""
    inputs, world = observation.decision.inputs, observation.decision.inputs.world
    if inputs.scope.depth != "list" or records != inputs.records or world.unreadable:
        return None
    if observation.failed_reads or world.cluster.unread or world.table_hold:
        return None
    if observation.decision.questions or any(
        _needs_every_sweep(r, world) for r in records.values()
    ):
        return None
    sightings = observation.sightings
    if len(sightings) > _MOST_DESCRIBED or any(seen.failure for seen in sightings.values()):
        return None
    readable = (key for key in sightings if world.rules.of(key).readable(world.settings))
    lives = {key: sightings[key].live for key in readable}
    times = [grant.expires for record in records.values() for grant in record.grants]
    times += [next_try(record.refusal) for record in records.values() if record.refusal]
    return Digest(
        fingerprint(world.principals),
        _fingerprint_of_inputs(world),
        tuple(sorted(listings)),
        {key: live.ref if live else "" for key, live in lives.items()},
        fingerprint([listings, lives]),
        min((time for time in times if time and time > world.now), default=None),
    )


def _needs_every_sweep(record: Record, world: World) -> bool:
    """Whether the record is in doubt, or sweeps count it for an alarm, or time alone changes it."""
    foreign = record.foreign and (record.foreign.state != "quiet" or record.foreign.removals)
    unsettled = any(
        grant.state == "held"
        or grant.ending
        or grant.placement.state == "perhaps"
        or (not grant.wanted and _has_timed_trust(grant, world))
        for grant in record.grants
    )
    return bool(record.doing or record.orphan or record.ending_since or foreign or unsettled)


def _has_timed_trust(grant: Grant, world: World) -> bool:
    principal = world.principals.get(grant.principal)
    return bool(principal and re.search("(?i)aws:(current|epoch)time", principal.trust))


def _fingerprint_of_inputs(world: World) -> str:
    about_the_stack = [__version__, world.settings, world.installation]
    # Requests come and go all day, and most are for other clusters. One that ends leaves `here`.
    applied, overrides = world.applied, world.applied.overrides
    here = [r for r in applied.requests.in_force if r.selector.matches(world.cluster)]
    ended = {key: each for key, each in overrides.ended.items() if not key.startswith(REQUEST)}
    applied = replace(applied, requests=Requests(), overrides=replace(overrides, ended=ended))
    return fingerprint([*about_the_stack, applied, here, world.cluster, world.approvals])


def fingerprint(value: object) -> str:
    """Returns a hash that is the same for equal values, in any process."""
    text = json.dumps(value, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return [type(value).__name__, *(getattr(value, field.name) for field in fields(value))]
    if isinstance(value, Set):
        return sorted(value)
    # EKS and the table give the same time in different zones.
    return value.timestamp() if isinstance(value, datetime) else value.total_seconds()
