"""Notes on requests that make no grant for what was asked about."""

from collections.abc import Callable
from datetime import datetime

from eksid.api.explain.facts import AccountFacts
from eksid_core.model.names import count, short, some
from eksid_core.model.requests import AccessRequest
from eksid_core.model.text import show_time

_MOST = 3


def made_by(account: AccountFacts, key: str) -> list[str]:
    """Returns a note on the principal's own requests in force, if it has any."""
    reading = account.readings.get(key)
    made = account.applied.requests.made_by(reading.identity) if reading else []
    if not (roles := sorted({request.role.path_and_name for request in made})):
        return []
    return [f"It has {count(len(made), 'request')} in force. Ask about {some(roles, 'role')}."]


def lately_over(account: AccountFacts, wanted: Callable[[AccessRequest], bool]) -> list[str]:
    """Returns a note on each of the last few `wanted` requests that are over, and stored."""
    over = [r for r in account.applied.overrides.ended.values() if isinstance(r, AccessRequest)]
    notes = []
    for request in sorted(filter(wanted, over), key=_end, reverse=True)[:_MOST]:
        how = f"was ended by {request.ended_by.caller}" if request.ended_by else "expired"
        notes.append(
            f"{request.source}, by {short(request.caller.arn)} for {short(request.role.arn)}, "
            f"{how} at {show_time(_end(request))}. The same `eksid grant` asks again."
        )
    return notes


def _end(request: AccessRequest) -> datetime:
    return (request.ended_by and request.ended_by.time) or request.expires
