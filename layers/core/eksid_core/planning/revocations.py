"""Applies revocations and the ends of grants and requests, which beat every hold and pause."""

import shlex
from dataclasses import replace

from eksid_core.model.mappings import Overrides
from eksid_core.model.reasons import Reason
from eksid_core.model.revocations import Revocation
from eksid_core.model.text import show_time
from eksid_core.planning.grants import Grant
from eksid_core.planning.rules import RuleBook
from eksid_core.planning.world import World

REVOKED = "revoked"
GRANT_ENDED = "grant-ended"


def withdrawn(grant: Grant, overrides: Overrides, rules: RuleBook) -> Grant | None:
    """Returns the grant as refused if it has been revoked or ended, and otherwise None."""
    named = rules.serving(grant.ask).principals_of(grant) if overrides.revocations else ()
    for arn in (*named, grant.requester):
        if revocation := overrides.revocation_of(arn):
            return replace(grant.refused("denied", revoked(revocation)), hold="")
    if grant.source in overrides.ended:
        what = "request" if grant.from_request else "temporary grant"
        reason = Reason(GRANT_ENDED, f"The {what} is over.")
        return replace(grant.refused("invalid", reason), hold="")
    return None


def unless_withdrawn(grant: Grant, world: World) -> Grant:
    """Returns the grant, refused if it has been revoked or ended."""
    return withdrawn(grant, world.applied.overrides, world.rules) or grant


def revoked(revocation: Revocation) -> Reason:
    """Returns the reason that a revoked principal's grants show."""
    cause = revocation.cause
    when = f" at {show_time(cause.time)} by {cause.caller}" if cause.time else ""
    text = f"{revocation.written} was revoked{when}: {revocation.reason.rstrip('.')}."
    fix = f"To undo that, run `eksid reinstate {shlex.quote(revocation.written)}`."
    return Reason(REVOKED, text, fix)
