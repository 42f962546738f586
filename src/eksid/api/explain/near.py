"""For a service account that nothing asks for: what nearly does."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from eksid.api.explain.facts import ClusterFacts
from eksid_core.model.asks import Irsa, PodIdentity
from eksid_core.model.names import short, some
from eksid_core.model.principals import Principal
from eksid_core.planning.mappings import ResolvedMapping

_MOST = 5
_ALIKE = 0.8


class Neighbours:
    """Works from the table, since IAM cannot be searched by tag."""

    def __init__(self, facts: ClusterFacts, subject: str) -> None:
        account = facts.account
        self._facts = facts
        self._subject = subject
        self._known: Mapping[str, Principal] = account.stack.store.known_principals(account.id)
        self._requests: list[tuple[str, ResolvedMapping]] = [
            (key, request)
            for key in sorted(self._known.keys() | account.applied.mappings.keys())
            for request in account.requests(key, self._known.get(key))
        ]

    def asking(self) -> list[str]:
        """A few principals that name the service account, those that select this cluster first."""
        naming = [
            (not self._reaches(r), k) for k, r in self._requests if self._subject in _names(r)
        ]
        return list(dict.fromkeys(key for _, key in sorted(naming)))[:_MOST]

    def asking_for_irsa(self, *, here: bool) -> list[str]:
        """Any number of roles can trust one service account."""
        ask = Irsa(self._subject)
        return sorted(
            {
                key
                for key, request in self._requests
                if self._reaches(request) == here and any(g.ask == ask for g in request.grants)
            }
        )[: None if here else _MOST]

    def hints(self) -> Iterator[str]:
        askers: dict[str, list[str]] = {}
        for _, request in self._requests:
            for name in _names(request) if self._reaches(request) else ():
                askers.setdefault(name, []).append(short(request.arn))
        for name in self._alike(list(askers)):
            yield f"Did you mean {name}? It is asked for by {some(askers[name], 'role')}."
        invalid = [
            request
            for key, request in self._requests
            if request.errors and self._subject not in _names(request) and self._mentions(key)
        ]
        for request in invalid[:_MOST]:
            errors = " ".join(request.errors)
            yield f"{short(request.arn)} may be meant, but its tags are invalid. {errors}"

    def _reaches(self, request: ResolvedMapping) -> bool:
        return request.selector is not None and request.selector.matches(self._facts.world.cluster)

    def _mentions(self, key: str) -> bool:
        words = [word for value in self._known[key].tags.values() for word in value.split()]
        return self._subject in words or bool(self._alike(words))

    def _alike(self, names: list[str]) -> list[str]:
        """Misspellings, and the same name in another namespace."""
        names = [name for name in names if name != self._subject]
        own = self._subject.partition("/")[2]
        moved = [name for name in names if name.rpartition("/")[2] == own]
        close = get_close_matches(self._subject, names, _MOST, _ALIKE)
        return list(dict.fromkeys(close + moved))[:_MOST]


def _names(request: ResolvedMapping) -> list[str]:
    return [
        grant.ask.subject for grant in request.grants if isinstance(grant.ask, PodIdentity | Irsa)
    ]
