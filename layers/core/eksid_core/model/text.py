"""Checks, parses and matches the words that users type. A check raises `Invalid` with the fix."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DURATION = re.compile(r"(?:(\d{1,5})d)?(?:(\d{1,5})h)?(?:(\d{1,5})m)?", re.ASCII)
LONGEST_REASON = 500  # characters; every grant's record repeats it
_RESERVED_PREFIXES = ("system:", "eks:", "aws:", "amazon:", "iam:")
_NODE_GROUPS = (
    "system:nodes",
    "system:bootstrappers",
    "system:node-proxier",
    "eks:kube-proxy-windows",
)
_FOR_NODES = "For nodes, give a mapping a type, such as type: EC2_LINUX, and no groups or username."
OUR_GROUPS = "eksid:"


class Invalid(ValueError):
    """Something that a user wrote cannot be used. The message says why and what to do."""


def nearest(word: str, names: Iterable[str]) -> str | None:
    """Returns the name that `word` most likely misspells, in any letter case, if one is close."""
    by_lower = {name.lower(): name for name in names}
    close = get_close_matches(word.lower()[:200], by_lower, n=1)
    return by_lower[close[0]] if close else None


def did_you_mean(word: str, names: Iterable[str], otherwise: str | None = None) -> str:
    """Returns a sentence that offers the nearest name, or else those that contain `word`.

    If there is none, it returns `otherwise`, or by default a sentence that lists every name.
    """
    names = list(names)
    containing = sorted({name for name in names if word and word.lower() in name.lower()})
    if near := [close] if (close := nearest(word, names)) else containing:
        return f"Did you mean {' or '.join(near[:3])}?"
    return f"Use one of: {', '.join(names)}." if otherwise is None else otherwise


def alike(one: str, other: str) -> bool:
    """Whether one name could be the other: misspelt, cut short, or without its vowels."""
    shorter, longer = _difference(one, other)
    short, long = (re.sub(r"(?<=.)[aeiou]", "", each) for each in (shorter, longer))
    abbreviated = longer.startswith(shorter) or (len(short) > 2 and long.startswith(short))
    return not _numbered(one, other) and (abbreviated or _slip(shorter, longer))


def misspelt(one: str, other: str) -> bool:
    """Whether two names are too close to both be meant. Short words, like api and app, can be."""
    shorter, longer = _difference(one, other)
    return not _numbered(one, other) and len(longer) > 4 and _slip(shorter, longer)


def words(name: str) -> list[str]:
    """Returns the words of a name, without punctuation."""
    return re.findall(r"[^\W_]+", name)


def _numbered(one: str, other: str) -> bool:
    """Whether two names differ only in their digits, as those of a series do."""
    return one != other and re.sub(r"\d", "", one) == re.sub(r"\d", "", other)


def _difference(one: str, other: str) -> list[str]:
    """Returns both names without punctuation and the words that they share, the shorter first."""
    shared = set(words(one)) & set(words(other))
    rests = ("".join(word for word in words(name) if word not in shared) for name in (one, other))
    return sorted(rests, key=len)


def _slip(shorter: str, longer: str) -> bool:
    """Whether letters are swapped, or one is wrong, missing or extra (two, in a long word)."""
    edits = list(range(len(longer) + 1))  # a row of Levenshtein's table
    for row, letter in enumerate(shorter, 1):
        above, edits = edits, [row]
        for at, against in enumerate(longer):
            edits.append(min(above[at] + (letter != against), above[at + 1] + 1, edits[at] + 1))
    allowed = 2 if len(longer) > 5 else 1 if len(longer) > 1 else 0
    return edits[-1] <= allowed or sorted(shorter) == sorted(longer)


def matches(pattern: str, text: str) -> bool:
    """Whether `text` fits `pattern`, in which only `*` is special. Never backtracks."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    if len(text) < len(first) + len(last) or not (text.startswith(first) and text.endswith(last)):
        return False
    position, end = len(first), len(text) - len(last)
    for part in middle:
        position = text.find(part, position, end)
        if position < 0:
            return False
        position += len(part)
    return True


def overlap(one: str, other: str) -> bool:
    """Whether some text fits both patterns."""
    if "*" not in one or "*" not in other:
        return matches(one, other) or matches(other, one)
    (start, *_, end), (other_start, *_, other_end) = one.split("*"), other.split("*")
    starts = start.startswith(other_start) or other_start.startswith(start)
    return starts and (end.endswith(other_end) or other_end.endswith(end))


def matches_any(patterns: Iterable[str], text: str) -> bool:
    return any(matches(pattern, text) for pattern in patterns)


def namespace(text: str, *, wildcards: bool = False) -> str:
    """Returns the text if it is a valid Kubernetes namespace."""
    _refuse_wildcard(text, allowed=wildcards)
    if len(text) > 63 or not re.fullmatch(_LABEL, text.replace("*", "x")):
        raise Invalid(
            f"{text!r} is not a Kubernetes namespace. "
            "Use up to 63 lower-case letters, digits and hyphens."
        )
    return text


def service_account(text: str) -> str:
    """Returns the text if it is a valid name for a service account."""
    _refuse_wildcard(text, allowed=False)
    if len(text) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text):
        raise Invalid(
            f"{text!r} is not a service account name. "
            "Use lower-case letters, digits, hyphens and dots."
        )
    return text


def _refuse_wildcard(text: str, *, allowed: bool) -> None:
    if "*" in text and not allowed:
        raise Invalid(
            f"{text!r}: EKS has no wildcards in associations (access scopes do). "
            "List each namespace and service account."
        )


def group(text: str) -> str:
    """Returns the text if an access entry may have it as a group."""
    _refuse_blank(text, "a Kubernetes group")
    if text.startswith(_RESERVED_PREFIXES):
        if text == "system:masters":
            fix = "For system:masters, ask for the cluster-admin policy."
        elif text in _NODE_GROUPS:
            fix = _FOR_NODES
        else:
            fix = "Use a group of your own, and bind it with RBAC."
        prefix = text.partition(":")[0]
        raise Invalid(f"EKS refuses the group {text!r}, like all that start with {prefix}:. {fix}")
    if text.lower().startswith(OUR_GROUPS):
        raise Invalid(f"{text!r}: groups that start with {OUR_GROUPS} are eksid's. Pick another.")
    return text


def username(text: str) -> str:
    """Returns the text if an access entry may have it as its username."""
    _refuse_blank(text, "a username")
    if text.startswith("system:node:"):
        raise Invalid(f"EKS refuses the username {text!r}. {_FOR_NODES}")
    if text.startswith(_RESERVED_PREFIXES):
        raise Invalid(
            f"EKS refuses the username {text!r}. "
            f"It may not start with {', '.join(_RESERVED_PREFIXES)}"
        )
    before, session, _ = text.partition("{{SessionName")
    if session and ":" not in before:
        raise Invalid(
            f"EKS refuses the username {text!r}. "
            "Put a prefix and a colon before the session name, as in ci:{{SessionName}}."
        )
    return text


def _refuse_blank(text: str, what: str) -> None:
    if not text or len(text) > 253 or not text.isprintable() or text != text.strip():
        raise Invalid(f"{text!r} is not {what}. Use 1 to 253 printable characters.")


def moment(text: str) -> datetime:
    """Parses a time with its zone.

    A bare date is refused, since its end differs around the world.
    """
    try:
        parsed = datetime.fromisoformat(text.strip().upper())
        if parsed.tzinfo is not None:
            return parsed.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise Invalid(f"{text!r} is not a time with a zone. Write it like 2027-01-31T18:00Z.")


def show_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def canonical(document: object) -> str:
    """Returns JSON with sorted keys and no spacing, so that two documents compare as text."""
    return json.dumps(document, sort_keys=True, separators=(",", ":"))


def duration(text: str, *, or_zero: bool = False) -> timedelta:
    """Parses a length of time, such as 90m, 1h30m or 2d."""
    parts = _DURATION.fullmatch(text.strip().lower())
    if parts and parts[0]:
        days, hours, minutes = map(int, parts.groups("0"))
        if (span := timedelta(days, hours=hours, minutes=minutes)) or or_zero:
            return span
    raise Invalid(f"{text!r} is not a duration. Give its unit, as in 90m, 8h, 1h30m or 2d.")


def show_duration(span: timedelta) -> str:
    hours, minutes = divmod(int(span.total_seconds()) // 60, 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if minutes else "")


def checked_reason(written: str | None) -> str:
    """Returns `--reason` on one line, or raises `Invalid`."""
    reason = " ".join((written or "").split())
    if not reason:
        raise Invalid("Say why, with --reason TEXT. The history keeps it.")
    if len(reason) > LONGEST_REASON or not reason.isprintable():
        raise Invalid(f"--reason takes up to {LONGEST_REASON} printable characters.")
    return reason
