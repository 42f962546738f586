"""Finds the mappings that nearly ask for a service account."""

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
    """The mappings that name a service account, or one like it.

    They come from the table, since IAM cannot be searched by tag.
    """

    def __init__(self, facts: ClusterFacts, subject: str) -> None:
        account = facts.account
        self._facts = facts
        self._subject = subject
        self._known: Mapping[str, Principal] = account.stack.store.known_principals(account.id)
        self._mappings: list[tuple[str, ResolvedMapping]] = [
            (key, mapping)
            for key in sorted(self._known.keys() | account.applied.mappings.keys())
            for mapping in account.mappings(key, self._known.get(key))
        ]

    def asking(self) -> list[str]:
        """Returns a few principals that name it, those that select this cluster first."""
        naming = [
            (not self._reaches(r), k) for k, r in self._mappings if self._subject in _names(r)
        ]
        return list(dict.fromkeys(key for _, key in sorted(naming)))[:_MOST]

    def asking_for_irsa(self, *, here: bool) -> list[str]:
        """Returns all roles that ask for IRSA for it here, or a few that do so elsewhere."""
        ask = Irsa(self._subject)
        return sorted(
            {
                key
                for key, mapping in self._mappings
                if self._reaches(mapping) == here and any(g.ask == ask for g in mapping.grants)
            }
        )[: None if here else _MOST]

    def hints(self) -> Iterator[str]:
        """Yields sentences about similar names, and about invalid tags that mention it."""
        askers: dict[str, list[str]] = {}
        for _, mapping in self._mappings:
            for name in _names(mapping) if self._reaches(mapping) else ():
                askers.setdefault(name, []).append(short(mapping.arn))
        for name in self._alike(list(askers)):
            yield f"Did you mean {name}? It is asked for by {some(askers[name], 'role')}."
        invalid = [
            mapping
            for key, mapping in self._mappings
            if mapping.errors and self._subject not in _names(mapping) and self._mentions(key)
        ]
        for mapping in invalid[:_MOST]:
            errors = " ".join(mapping.errors)
            yield f"{short(mapping.arn)} may be meant, but its tags are invalid. {errors}"

    def _reaches(self, mapping: ResolvedMapping) -> bool:
        return mapping.selector is not None and mapping.selector.matches(self._facts.world.cluster)

    def _mentions(self, key: str) -> bool:
        words = [word for value in self._known[key].tags.values() for word in value.split()]
        return self._subject in words or bool(self._alike(words))

    def _alike(self, names: list[str]) -> list[str]:
        """Returns misspellings of the name, and the same name in other namespaces."""
        names = [name for name in names if name != self._subject]
        own = self._subject.partition("/")[2]
        moved = [name for name in names if name.rpartition("/")[2] == own]
        close = get_close_matches(self._subject, names, _MOST, _ALIKE)
        return list(dict.fromkeys(close + moved))[:_MOST]


def _names(mapping: ResolvedMapping) -> list[str]:
    return [
        grant.ask.subject for grant in mapping.grants if isinstance(grant.ask, PodIdentity | Irsa)
    ]
