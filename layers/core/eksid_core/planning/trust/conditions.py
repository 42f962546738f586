"""Evaluates IAM's condition operators, for a request of which only a part is known.

Every test answers True, False, or None for "cannot tell".
"""

import glob
import json
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from eksid_core.planning.trust.statements import Statement, listed

# The values that a request has for a key: none if it lacks the key, and None if that is unknown.
# A value of None is there, but unknown.
Values = tuple[str | None, ...] | None
KeyLookup = Callable[[str], Values]

_OPERATOR = re.compile(r"(?:(ForAllValues|ForAnyValue):)?(\w+?)(IfExists)?")
_VARIABLE = re.compile(r"\$\{\s*([^,}]*?)\s*(?:,\s*'([^']*)'\s*)?\}")
_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_NUMERIC = {
    "NumericEquals": operator.eq,
    "NumericLessThan": operator.lt,
    "NumericLessThanEquals": operator.le,
    "NumericGreaterThan": operator.gt,
    "NumericGreaterThanEquals": operator.ge,
}
_WITH_WILDCARDS = ("StringLike", "ArnLike", "ArnEquals")
_ARN_PARTS = 6


@dataclass(frozen=True)
class Condition:
    """One operator's test of one key, in a statement."""

    operator: str
    key: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.key} {self.operator} {', '.join(self.values)}"

    def holds(self, context: KeyLookup, *, variables: bool) -> bool | None:
        """Whether the request passes the test, or None if that cannot be told.

        `variables` says whether the policy's version gives `${...}` a meaning.
        """
        actual, parts = context(self.key), _OPERATOR.fullmatch(self.operator)
        if actual is None or parts is None:
            return None
        quantifier, name, if_exists = parts.groups()
        if name == "Null":
            return None if quantifier else json.dumps(not actual) in map(str.lower, self.values)
        negated = "Not" in name
        if not actual and quantifier == "ForAnyValue":
            return None if if_exists else False  # AWS documents opposite results for the two
        if not actual:
            return bool(quantifier or if_exists or negated)
        if len(actual) > 1 and not quantifier:
            return False  # a key with several values matches only under the set operators

        def passes(value: str | None) -> bool | None:
            fits = any_of(
                _fits(name, written, value, context if variables else None)
                for written in self.values
            )
            return None if fits is None else fits != negated

        return (all_of if quantifier == "ForAllValues" else any_of)(map(passes, actual))


def conditions_of(statement: Statement) -> Iterator[Condition]:
    """Yields a statement's conditions. IAM reads a number or a boolean as its text."""
    for name, tests in statement.get("Condition", {}).items():
        for key, written in tests.items():
            values = (v if isinstance(v, str) else json.dumps(v) for v in listed(written))
            yield Condition(name, key, tuple(values))


def any_of(results: Iterable[bool | None]) -> bool | None:
    """Returns the "or" of results, where None means "cannot tell"."""
    seen = set(results)
    return True if True in seen else None if None in seen else False


def all_of(results: Iterable[bool | None]) -> bool | None:
    """Returns the "and" of results, where None means "cannot tell"."""
    seen = set(results)
    return False if False in seen else None if None in seen else True


def like(pattern: str, text: str) -> bool:
    """Whether the text matches a pattern with IAM's wildcards."""
    return fnmatchcase(text, _as_glob(pattern))


def _as_glob(pattern: str) -> str:
    return pattern.replace("[", "[[]")  # only * and ? are special to IAM


def _fits(name: str, written: str, actual: str | None, variables: KeyLookup | None) -> bool | None:
    """Compares one value of the policy with one of the request. The caller applies any `Not`."""
    negated, name = "Not" in name, name.replace("Not", "")
    wildcards = name in _WITH_WILDCARDS
    expected = _as_glob(written) if wildcards else written
    if variables:
        filled = {found[0]: _variable(found, variables) for found in _VARIABLE.finditer(expected)}
        if filled and not name.startswith(("String", "Arn")):
            return None  # AWS's docs rule out variables here, though one page allows them in Bool
        if () in filled.values():
            return False  # a variable with no value matches nothing
        known = {text: v[0] for text, v in filled.items() if v and len(v) == 1 and v[0] is not None}
        if len(known) < len(filled):
            return None
        quote = glob.escape if wildcards else str
        expected = _VARIABLE.sub(lambda found: quote(known[found[0]]), expected)
    if actual is None:
        return True if name == "StringLike" and set(expected) == {"*"} else None
    if negated and name.startswith("Arn") and min(map(_parts, (expected, actual))) < _ARN_PARTS:
        return None  # AWS does not say whether what is no ARN passes a negated test or fails it
    return _compare(name, expected, actual)


def _parts(arn: str) -> int:
    return arn.count(":") + 1


def _variable(found: re.Match[str], context: KeyLookup) -> Values:
    key, default = found.groups()
    if key in ("*", "?", "$"):
        return (key,)
    values = context(key)
    return (default,) if values == () and default is not None else values


def _compare(name: str, expected: str, actual: str) -> bool | None:
    match name:
        case "StringEquals":
            return actual == expected
        case "StringEqualsIgnoreCase" | "Bool":
            return actual.lower() == expected.lower()
        case "StringLike":
            return fnmatchcase(actual, expected)
        case "ArnLike" | "ArnEquals":
            return _arn_fits(expected, actual)
    if name in _NUMERIC and _NUMBER.fullmatch(actual) and _NUMBER.fullmatch(expected):
        return bool(_NUMERIC[name](float(actual), float(expected)))
    if name.startswith("Date") and (test := _NUMERIC.get(name.replace("Date", "Numeric"))):
        with suppress(ValueError):
            return bool(test(_seconds(actual), _seconds(expected)))
    return None  # no key that eksid knows holds an address or bytes


def _seconds(date: str) -> float:
    """Reads a time in ISO 8601, which is UTC unless it says otherwise, or in epoch seconds."""
    if date.isdigit() and len(date) > len("YYYY"):
        return float(date)
    time = datetime.fromisoformat(date)
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _arn_fits(pattern: str, arn: str) -> bool | None:
    """Compares ARNs part by part, as IAM does: no wildcard crosses the first five colons."""
    wanted, parts = (text.split(":", _ARN_PARTS - 1) for text in (pattern, arn))
    if len(parts) < _ARN_PARTS or not fnmatchcase(arn, pattern):
        return False
    if len(wanted) < _ARN_PARTS:
        return None  # AWS does not say how it reads a pattern that has too few parts
    return all(map(fnmatchcase, parts, wanted))
