"""Parses and matches selectors, which say which clusters a mapping or a guardrail is for."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from eksid_core.model.clusters import AUTO, Cluster
from eksid_core.model.stored import required_when_stored
from eksid_core.model.text import Invalid, did_you_mean, matches, matches_any

Aspect = tuple[str, str]  # what a term asks about: its kind and key

_NOT = "not:"
_PREFIXED: dict[str, tuple[Literal["name", "region", "account", "compute"], str, str]] = {
    "name": ("name", r"[0-9A-Za-z*][\w*-]{0,99}", "a cluster name"),
    "region": (
        "region",
        r"[a-z]+(-[a-z]+)+-\d+|[a-z0-9-]*\*[a-z0-9*-]*",
        "a region like eu-west-1",
    ),
    "account": ("account", r"\d{12}", "a 12-digit account id"),
    "compute": ("compute", AUTO, f"{AUTO}, the only kind of compute that selectors know"),
}
_SEVERAL = re.compile(r"=.*\s(\S*=|({0}):)|^({0}):\S*\s".format("|".join([*_PREFIXED, "not"])))


@dataclass(frozen=True, order=True)
class Term:
    """One word of a selector, such as env=prod or region:eu-west-1."""

    kind: Literal["all", "name", "region", "account", "compute", "tag"]
    key: str = ""
    value: str = ""

    _required = required_when_stored("key", "value")

    def __str__(self) -> str:
        if self.kind == "tag":
            # Only a release before 0.3.0 stored such a key. It must not read as an exclusion.
            key = f'"{self.key}"' if self.key.lower().startswith(_NOT) else self.key
            return f"{key}={self.value}"
        if self.kind == "name" and self.value.lower() not in ("all", "not"):
            return self.value
        return "all" if self.kind == "all" else f"{self.kind}:{self.value}"

    @property
    def is_about_a_trait(self) -> bool:
        return self.kind in ("tag", "compute")

    def holds(self, cluster: Cluster) -> bool:
        if self.kind == "all":
            return True
        actual = (
            cluster.traits.get(self.key)
            if self.is_about_a_trait
            else getattr(cluster.id, self.kind)
        )
        return actual is not None and matches(self.value, actual)


@dataclass(frozen=True)
class Exclusion:
    """A term after `not:`.

    It has a kind of its own, so that an earlier release cannot read it and ignore the `not:`.
    """

    term: Term
    kind: Literal["not"] = "not"

    def __str__(self) -> str:
        return f"{_NOT}{self.term}"


@dataclass(frozen=True)
class Selector:
    """A set of clusters, described by terms.

    Terms of one kind or tag key are alternatives. Different kinds and keys must all hold,
    and no excluded term may.
    """

    terms: tuple[Term | Exclusion, ...]

    def __str__(self) -> str:
        return " ".join(map(str, self.terms))

    def matches(self, cluster: Cluster) -> bool:
        if cluster.never_read and self.trait_keys:
            return False  # it may have what is excluded
        included = self.included
        met = {(term.kind, term.key) for term in included if term.holds(cluster)}
        return all((term.kind, term.key) in met for term in included) and not any(
            term.holds(cluster) for term in self.excluded
        )

    def only(self, name: str) -> "Selector | None":
        """Returns it narrowed to the clusters of one name, or None if it rules that name out."""
        names, ruled_out = (
            by_aspect(terms).get(("name", ""), []) for terms in (self.included, self.excluded)
        )
        if not matches_any(names or ["*"], name) or matches_any(ruled_out, name):
            return None
        others = (term for term in self.terms if term.kind not in ("all", "name"))
        return Selector((Term("name", value=name), *others))

    @property
    def included(self) -> list[Term]:
        return [term for term in self.terms if isinstance(term, Term)]

    @property
    def excluded(self) -> list[Term]:
        return [each.term for each in self.terms if isinstance(each, Exclusion)]

    @property
    def trait_keys(self) -> set[str]:
        """The keys of the `Cluster.traits` that it reads."""
        return {term.key for term in (*self.included, *self.excluded) if term.is_about_a_trait}


def by_aspect(terms: Iterable[Term]) -> dict[Aspect, list[str]]:
    """Returns the terms' values for each kind and key."""
    values: dict[Aspect, list[str]] = defaultdict(list)
    for term in terms:
        if term.kind != "all":
            values[term.kind, term.key].append(term.value)
    return dict(values)


def parse_selector(written: str | Iterable[str], *, wildcards: bool = False) -> Selector:
    """Reads terms from a text, or from a list, where a tag's key or value may hold spaces."""
    words = written.split() if isinstance(written, str) else [word.strip() for word in written]
    if not words:
        raise Invalid("The selector is empty. Name clusters, give key=value tags, or write all.")
    selector = Selector(tuple(dict.fromkeys(_word(word, wildcards) for word in words)))
    if not selector.included:
        raise Invalid(f"{str(selector)!r} only excludes. Say from what, as in `all {selector}`.")
    return selector


def _word(word: str, wildcards: bool) -> Term | Exclusion:
    if not word.lower().startswith(_NOT):
        return _term(word, wildcards)
    if re.search(r"\s\S*[=:]", word[:400]):  # as one tag, it would quietly exclude nothing
        raise Invalid(f"{word!r} is several terms. In a list, give each its own item.")
    term = _term(word[len(_NOT) :].strip() or word, wildcards)
    if term.kind == "all":
        raise Invalid(f"{word!r} would exclude every cluster. Remove it.")
    return Exclusion(term)


def _term(word: str, wildcards: bool) -> Term:
    if "*" in word and not wildcards:
        raise Invalid(f"{word!r}: only a mappings file may use * in a selector.")
    if "," in word:
        raise Invalid(f"{word!r}: separate a selector's terms with spaces, not commas.")
    if "!=" in word or re.match(r"!|not(:|\s|$)", word, re.I):
        raise Invalid(
            f"{word!r}: to exclude, write one not: before a term, with no space, "
            "as in not:legacy or not:tier=pci."
        )
    # Read as one tag, this would quietly match nothing.
    if _SEVERAL.search(word[:400]):
        raise Invalid(f"{word!r} is several terms. In a list, give each its own item.")
    if word.lower() == "all":
        return Term("all")
    if "=" in word:
        key, _, value = word.partition("=")
        if not key or not value or "*" in key or key != key.strip() or value != value.strip():
            raise Invalid(
                f"{word!r} is not a cluster tag. Write key=value, with no space around =."
            )
        return Term("tag", key, value)
    prefix, colon, value = word.partition(":")
    if not colon:
        prefix, value = "name", word
    if prefix.lower() not in _PREFIXED:
        hint = did_you_mean(f"{prefix}:", [f"{known}:" for known in (*_PREFIXED, "not")])
        raise Invalid(f"{word!r} is not a selector term; a cluster tag is key=value. {hint}")
    kind, pattern, expected = _PREFIXED[prefix.lower()]
    if not re.fullmatch(pattern, value, re.ASCII):
        raise Invalid(f"{value!r} is not {expected}. Correct the selector term {word!r}.")
    return Term(kind, value=value)
