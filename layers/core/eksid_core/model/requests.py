"""Requests: access that a team asks for with `eksid grant`, and that a guardrail must allow."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from pydantic import AwareDatetime

from eksid_core.model.asks import Ask, PodIdentity
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.principals import Identity, Principal
from eksid_core.model.revocations import Revocation
from eksid_core.model.selectors import Selector

REQUEST = "request/"  # starts the source of a request's grants
MOST_REQUESTS = 500  # that one caller may have in force

Part = tuple[str, str, str]  # of a request: a cluster, and an ask's kind and subject


def part_of(ask: Ask, cluster: ClusterId) -> Part:
    return str(cluster), ask.kind, ask.subject


@dataclass(frozen=True)
class AccessRequest:
    """What a caller has asked for a role of its own account. Every pass judges it again."""

    id: str
    caller: Identity  # the role or user, with its path. `cause` names the session.
    role: Identity
    selector: Selector
    asks: tuple[Ask, ...]
    asked: AwareDatetime  # when it was made, or last renewed
    expires: AwareDatetime
    reason: str
    cause: Cause
    node_role: bool = False  # the role had a node's policy, or nodes, when it was asked for
    ended_by: Cause | None = None
    lost: tuple[Part, ...] = ()  # what applies have taken from it since it was last asked for

    @property
    def source(self) -> str:
        return REQUEST + self.id

    @property
    def subjects(self) -> str:
        return " ".join(ask.subject for ask in self.asks)

    def is_over(self, now: datetime) -> bool:
        return self.ended_by is not None or self.expires <= now

    def is_orphaned(self, principals: Mapping[str, Principal]) -> bool:
        """Whether these principals show that its caller or role has been deleted or renamed."""
        for party in (self.caller, self.role):
            if known := principals.get(party.key):
                now = known.identity
                if now is None or (now.id, now.arn) != (party.id, party.arn):
                    return True
        return False

    def is_under(self, revocations: Iterable[Revocation]) -> bool:
        """Whether one of these revokes its caller or its role."""
        return any(r.covers(self.caller.arn) or r.covers(self.role.arn) for r in revocations)


def request_id(caller: Identity, role: Identity, selector: Selector, asks: Iterable[Ask]) -> str:
    """Returns an id that is the same whenever this caller asks for the same."""
    terms, items = sorted(str(selector).split()), sorted({(a.kind, a.subject) for a in asks})
    return hashlib.sha256(repr((caller.id, role.id, terms, items)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Requests:
    """The requests in force in one account."""

    in_force: tuple[AccessRequest, ...] = ()

    @cached_property
    def by_source(self) -> dict[str, AccessRequest]:
        return {request.source: request for request in self.in_force}

    @cached_property
    def by_role(self) -> dict[str, list[AccessRequest]]:
        """The requests for each role, by its key."""
        found = defaultdict(list)
        for request in self.in_force:
            found[request.role.key].append(request)
        return dict(found)

    @cached_property
    def principals(self) -> set[str]:
        """The keys of the roles and of the callers. The table must know them all."""
        return {*self.by_role, *self.callers_for(self.by_role)}

    @cached_property
    def service_accounts(self) -> set[str]:
        """Those for which an association is asked."""
        asks = (ask for request in self.in_force for ask in request.asks)
        return {ask.subject for ask in asks if isinstance(ask, PodIdentity)}

    def callers_for(self, roles: Iterable[str]) -> set[str]:
        """Returns the keys of the callers that ask for the roles with these keys."""
        return {request.caller.key for key in roles for request in self.by_role.get(key, ())}

    def made_by(self, caller: Identity) -> list[AccessRequest]:
        """Returns the caller's own. A later role of the same name has none of them."""
        return [request for request in self.in_force if request.caller.id == caller.id]

    def has_room_for(self, request: AccessRequest, void: Container[str] = ()) -> bool:
        """Whether its caller stays within the limit. A renewal and the `void` ids take no room."""
        others = (other for other in self.made_by(request.caller) if other.id != request.id)
        return sum(other.id not in void for other in others) < MOST_REQUESTS
