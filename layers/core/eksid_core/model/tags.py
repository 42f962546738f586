"""Reads a role's `eksid/` tags into requests."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from pydantic import AwareDatetime

from eksid_core.model.asks import Ask, parse_access, parse_group, parse_irsa, parse_pod_identity
from eksid_core.model.presets import OwnPresets
from eksid_core.model.selectors import Selector, parse_selector
from eksid_core.model.text import Invalid, alike, did_you_mean, misspelt, moment, words

PREFIX = "eksid/"
VERSION_TAG = f"{PREFIX}version"  # a spoke puts it on its own role, and it asks for nothing


@dataclass(frozen=True)
class Vocabulary:
    """The names that the applied files add to those that any tag may use."""

    policies: frozenset[str] = frozenset()
    presets: OwnPresets = field(default_factory=dict)


BUILT_IN = Vocabulary()
# For each tag that lists asks: their kind, and how one is read.
_ASKS: dict[str, tuple[str, Callable[[str, Vocabulary], Ask]]] = {
    "pod-identity": ("pod-identity", lambda word, own: parse_pod_identity(word, own.presets)),
    "irsa": ("irsa", lambda word, own: parse_irsa(word, own.presets)),
    "access": ("access", lambda word, own: parse_access(word, own.policies)),
    "groups": ("group", lambda word, _: parse_group(word)),
}
_SHARED = ("clusters", "expires")  # a suffixed set falls back on the plain ones
NAMES = (*_SHARED, *_ASKS)
_NEAR_PREFIX = re.compile(
    r"[\W_]*(?P<prefix>eks[\W_]*id|[^\W_]+)(?:\.(?:io|com|dev|aws))?(?P<gap>[\W_]*)"
    r"(?P<name>[^/:.]+)(?:[/:.](?P<suffix>.+))?"
)


@dataclass(frozen=True)
class TagSet:
    """The tags of one suffix, parsed. With `errors`, the rest is what it may keep, never gain."""

    suffix: str = ""
    selector: Selector | None = None
    asks: tuple[Ask, ...] = ()
    expires: AwareDatetime | None = None
    errors: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return f"tags/{self.suffix}" if self.suffix else "tags"


@dataclass(frozen=True)
class _Tag:
    key: str
    value: str
    # What an unknown key most likely means, so that a typo is not taken for an untag.
    meant: str | None
    fault: str = ""  # why it cannot be used, whatever its value


def our_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Returns the `eksid/` tags, with their keys in lower case, as IAM compares them.

    Misnamed clusters and expires tags are among them, since to overlook a limit gives too much.
    """
    # IAM can hold a key both with and without stray spaces. The clean one wins, in any order.
    in_order = sorted(tags, key=lambda key: (-len(key), key))
    found = {_folded(key): tags[key] for key in in_order if _has_prefix(key)}
    found.pop(VERSION_TAG, None)
    for key, meant in misnamed_tags(tags).items():
        if meant.split("/")[1] in _SHARED:
            found[key.lower() if key.isascii() else key] = tags[key]
    return dict(sorted(found.items()))


def _folded(key: str) -> str:
    return "".join(key.lower().split())


def _has_prefix(key: str) -> bool:
    # Unicode's other spaces and its Kelvin sign would fold to our prefix too, behind an SCP's back.
    return key.partition("/")[0].isascii() and _folded(key).startswith(PREFIX)


def misnamed_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Returns the key that was probably meant, for each whose prefix is nearly `eksid/`.

    eksid never uses such a tag's value, since an SCP that guards `eksid/*` does not guard it.
    """
    return {key: meant for key in sorted(tags) if (meant := _meant_key(key))}


def _meant_key(key: str) -> str | None:
    parts = _NEAR_PREFIX.fullmatch(key.strip().lower())
    if not parts or _has_prefix(key) or not _is_nearly_ours(parts["prefix"]):
        return None
    written, suffix = parts["name"], parts["suffix"] or ""
    if not parts["gap"]:  # eksidExpires, and not eks-idle-expires
        name = _meant("".join(words(written)[:1]), NAMES)
    elif (name := _meant(written, NAMES)) is None:  # eksid:staging:expires
        name, suffix = _meant(suffix, _SHARED), written
    return name and f"{PREFIX}{name}/{suffix}".rstrip("/")


def misnamed_fault(meant: str) -> str:
    """Returns what is wrong with a misnamed tag, given the key that was meant."""
    return f"eksid reads only keys that start with {PREFIX}. Did you mean {meant}?"


def _is_nearly_ours(prefix: str) -> bool:
    letters = "".join(words(prefix))
    return letters == "eksid" or (len(letters) > 3 and misspelt(letters, "eksid"))


def parse_tags(
    tags: Mapping[str, str], before: Iterable[TagSet] = (), vocabulary: Vocabulary = BUILT_IN
) -> tuple[TagSet, ...]:
    """Returns every set in `tags`. A tag that does not parse keeps its part from `before`."""
    by_suffix: dict[str, list[_Tag]] = defaultdict(list)
    for key, value in _in_use(our_tags(tags)).items():
        suffix, tag = _read_key(key, value)
        by_suffix[suffix].append(tag)
    earlier = {tag_set.suffix: tag_set for tag_set in before}
    sets = []
    for suffix, own in sorted(by_suffix.items()):
        if not _only_limits(own):
            whole = own + _lacking(own, _escaped(suffix, by_suffix))
            whole += _lacking(whole, by_suffix.get("", []))
            sets.append(_read_set(whole, earlier.get(suffix, TagSet(suffix)), vocabulary))
        elif suffix:
            sets.append(TagSet(suffix, errors=tuple(_stray_error(tag, suffix) for tag in own)))
        elif errors := tuple(f"{tag.key}: {tag.fault}" for tag in own if tag.fault):
            sets.append(TagSet(errors=errors))
    return tuple(sets)


def _in_use(tags: Mapping[str, str]) -> dict[str, str]:
    """Leaves out the misnamed tags that have nothing to limit, and selectors since corrected."""
    if not any(key.startswith(PREFIX) for key in tags):
        return {}
    selectors = {key for key in tags if key.startswith(f"{PREFIX}clusters")}
    return {key: value for key, value in tags.items() if _meant_key(key) not in selectors}


def is_leftover(source: str, tags: Mapping[str, str]) -> bool:
    """Whether a suffixed set has only clusters and expires tags, and so asks for nothing."""
    suffix = source.partition("/")[2]
    read = (_read_key(key, value) for key, value in tags.items())
    return bool(suffix) and _only_limits([tag for own, tag in read if own == suffix])


def _read_key(key: str, value: str) -> tuple[str, _Tag]:
    """Returns the suffix of the set that a tag was written for, and the tag."""
    if right := _meant_key(key):
        suffix, tag = _read_key(right, value)
        return suffix, replace(tag, key=key, fault=misnamed_fault(right))
    name, slash, suffix = key.removeprefix(PREFIX).partition("/")
    if name in NAMES and (suffix or not slash):
        return suffix, _Tag(key, value, name)
    meant = _meant(name, NAMES)
    if meant is None and (meant := _meant(suffix, _SHARED)):  # eksid/staging/clusters
        suffix = name
    hint = re.sub("(mean|or) ", rf"\1 {PREFIX}", did_you_mean(meant or name, NAMES))
    return suffix, _Tag(key, value, meant, f"eksid has no such tag. {hint}")


def _meant(written: str, names: Iterable[str]) -> str | None:
    """Returns the name of which `written`, or one of its words, is a likely typo."""
    parts = [part for part in (written, *words(written)) if len("".join(words(part))) > 2]
    return next((name for part in parts for name in names if alike(part, name)), None)


def _only_limits(tags: list[_Tag]) -> bool:
    return all(tag.meant in _SHARED for tag in tags)


def _escaped(suffix: str, by_suffix: Mapping[str, list[_Tag]]) -> Iterator[_Tag]:
    """Yields the tags under similar suffixes, which may have been meant to limit this set.

    Two sets that ask may have similar suffixes on purpose. One shows that by naming its clusters.
    """
    own = by_suffix[suffix]
    similar = misspelt if any(tag.meant == "clusters" for tag in own) else alike
    for other, tags in by_suffix.items():
        if not (suffix and other) or other == suffix:
            continue
        for tag in tags:
            lacking = f"{PREFIX}{tag.meant}/{suffix}"
            if _only_limits(tags) and alike(suffix, other):
                fault = f"this goes with nothing. Did you mean {lacking}? Rename it, or remove it."
                yield replace(tag, fault=fault)
            elif similar(suffix, other):
                ask = next(each.key for each in own if each.meant not in _SHARED)
                fault = (
                    f"this does not limit {ask}, whose suffix is similar. Did you mean "
                    f"{ask.removesuffix(suffix)}{other}? Correct the suffix, or add {lacking}."
                )
                yield replace(tag, fault=fault)


def _lacking(own: list[_Tag], others: Iterable[_Tag]) -> list[_Tag]:
    """Returns the clusters and expires tags among `others` that a set does not have itself."""
    missing = set(_SHARED) - {tag.meant for tag in own}
    return [tag for tag in others if tag.meant in missing]


def _stray_error(tag: _Tag, suffix: str) -> str:
    return (
        f"{tag.key}: no tag with the suffix {suffix} asks for anything. "
        "Correct the suffix, or remove this tag."
    )


def _read_set(tags: list[_Tag], before: TagSet, vocabulary: Vocabulary) -> TagSet:
    result = TagSet(before.suffix)
    errors = []
    for tag in tags:
        try:
            result = _with_tag(result, tag, vocabulary)
        except Invalid as error:
            errors.append(f"{tag.key}: {error}")
            result = _with_earlier(result, tag.meant, before)
    meant = {tag.meant for tag in tags}
    if "clusters" not in meant and meant & _ASKS.keys():
        errors.append(
            f"{PREFIX}clusters is missing. Add it, with cluster names, key=value tags or all."
        )
    if errors and before.expires:
        result = replace(result, expires=min(before.expires, result.expires or before.expires))
    return replace(result, asks=tuple(dict.fromkeys(result.asks)), errors=tuple(errors))


def _with_tag(result: TagSet, tag: _Tag, vocabulary: Vocabulary) -> TagSet:
    if tag.fault or tag.meant is None:
        raise Invalid(tag.fault)
    if tag.meant == "clusters":
        return replace(result, selector=parse_selector(tag.value))
    if tag.meant == "expires":
        return replace(result, expires=moment(tag.value))
    _, parse = _ASKS[tag.meant]
    return replace(
        result, asks=result.asks + tuple(parse(word, vocabulary) for word in tag.value.split())
    )


def _with_earlier(result: TagSet, name: str | None, before: TagSet) -> TagSet:
    """Keeps what an unreadable tag gave before. One that resembles no tag keeps nothing."""
    if name == "clusters":
        return replace(result, selector=result.selector or before.selector)
    kind = _ASKS[name][0] if name in _ASKS else None
    return replace(result, asks=result.asks + tuple(a for a in before.asks if a.kind == kind))
