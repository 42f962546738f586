"""Parses and matches selectors, which say which clusters a mapping or a guardrail is for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from eksid_core.model.clusters import Cluster
from eksid_core.model.stored import required_when_stored
from eksid_core.model.text import Invalid, did_you_mean, matches

_PREFIXED: dict[str, tuple[Literal["name", "region", "account"], str, str]] = {
    "name": ("name", r"[0-9A-Za-z*][\w*-]{0,99}", "a cluster name"),
    "region": (
        "region",
        r"[a-z]+(-[a-z]+)+-\d+|[a-z0-9-]*\*[a-z0-9*-]*",
        "a region like eu-west-1",
    ),
    "account": ("account", r"\d{12}", "a 12-digit account id"),
}


@dataclass(frozen=True, order=True)
class Term:
    """One word of a selector, such as env=prod or region:eu-west-1."""

    kind: Literal["all", "name", "region", "account", "tag"]
    key: str = ""
    value: str = ""

    _required = required_when_stored("key", "value")

    def __str__(self) -> str:
        if self.kind == "tag":
            return f"{self.key}={self.value}"
        if self.kind == "name" and self.value.lower() != "all":
            return self.value
        return "all" if self.kind == "all" else f"{self.kind}:{self.value}"

    def holds(self, cluster: Cluster) -> bool:
        if self.kind == "all":
            return True
        actual = (
            cluster.tags.get(self.key) if self.kind == "tag" else getattr(cluster.id, self.kind)
        )
        return actual is not None and matches(self.value, actual)


@dataclass(frozen=True)
class Selector:
    """A set of clusters, described by terms.

    Terms of one kind or tag key are alternatives. Different kinds and keys must all hold.
    """

    terms: tuple[Term, ...]

    def __str__(self) -> str:
        return " ".join(map(str, self.terms))

    def matches(self, cluster: Cluster) -> bool:
        met = {(term.kind, term.key) for term in self.terms if term.holds(cluster)}
        return all((term.kind, term.key) in met for term in self.terms)

    @property
    def tag_keys(self) -> set[str]:
        return {term.key for term in self.terms if term.kind == "tag"}


def parse_selector(written: str | Iterable[str], *, wildcards: bool = False) -> Selector:
    """Reads terms from a text, or from a list, where a tag's key or value may hold spaces."""
    words = written.split() if isinstance(written, str) else [word.strip() for word in written]
    if not words:
        raise Invalid("The selector is empty. Name clusters, give key=value tags, or write all.")
    return Selector(tuple(dict.fromkeys(_term(word, wildcards) for word in words)))


def _term(word: str, wildcards: bool) -> Term:
    if "*" in word and not wildcards:
        raise Invalid(f"{word!r}: only a mappings file may use * in a selector.")
    if "," in word:
        raise Invalid(f"{word!r}: separate a selector's terms with spaces, not commas.")
    if "!=" in word or word.startswith("!"):
        raise Invalid(f"{word!r}: selectors cannot exclude. List the clusters or values you want.")
    # Read as one tag, this would quietly match nothing.
    if re.search(r"=.*\s(\S*=|(name|region|account):)|^(name|region|account):\S*\s", word[:400]):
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
        hint = did_you_mean(f"{prefix}:", [f"{known}:" for known in _PREFIXED])
        raise Invalid(f"{word!r} is not a selector term; a cluster tag is key=value. {hint}")
    kind, pattern, expected = _PREFIXED[prefix.lower()]
    if not re.fullmatch(pattern, value, re.ASCII):
        raise Invalid(f"{value!r} is not {expected}. Correct the selector term {word!r}.")
    return Term(kind, value=value)
