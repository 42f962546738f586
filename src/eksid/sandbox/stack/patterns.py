"""EventBridge's event patterns, which Lambda's filter criteria share.

moto has a matcher, but it does not look inside arrays of objects such as IAM's `tags`.
Where AWS's answer is not known, this one raises `StackError`.
"""

import json
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any

from eksid.sandbox.aws.call import listed
from eksid.sandbox.stack.template import RULE, StackError, Template

_COMPARISONS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# In characters: EventBridge's default quota, and the limit of Lambda's API.
_LONGEST = {RULE: 2048, "AWS::Lambda::EventSourceMapping": 4096}
# AWS refuses wildcards that are "too complex". It is known to take two stars, and to refuse six.
_MOST_STARS = 2


def check_patterns(template: Template) -> None:
    """Refuses a template with a pattern that AWS would refuse, or that `matches` cannot judge."""
    for resource in template.of_type(*_LONGEST):
        properties, longest = resource.properties, _LONGEST[resource.type]
        patterns = [it["Pattern"] for it in properties.get("FilterCriteria", {}).get("Filters", [])]
        patterns += [properties["EventPattern"]] if "EventPattern" in properties else []
        for written in patterns:
            text = written if isinstance(written, str) else _compact(written)
            try:
                if len(text) > longest:
                    raise StackError(f"It is longer than {longest} characters.")
                check(json.loads(text))
            except (StackError, json.JSONDecodeError) as error:
                raise StackError(f"{resource.logical_id} has a bad pattern: {error}") from None


def _compact(pattern: Any) -> str:
    return json.dumps(pattern, separators=(",", ":"), ensure_ascii=False)


def check(pattern: Any, name: str = "The pattern", at: str = "") -> set[str]:
    """Refuses a bad pattern. Returns the dotted paths of its fields, each beginning with `at`."""
    if not (isinstance(pattern, dict) and pattern):
        raise StackError(f"{name} must be an object with at least one field.")
    fields: set[str] = set()
    for key, wanted in pattern.items():
        if key == "$or":
            if len(listed(wanted)) < 2:
                raise StackError("$or needs a list of two or more patterns.")
            named = {path for it in wanted for path in check(it, "Each choice of $or", at)}
        elif isinstance(wanted, dict):
            named = check(wanted, key, f"{at}{key}.")
        elif not (isinstance(wanted, list) and wanted):
            raise StackError(f"{key} must be an object, or a list with at least one value.")
        elif bad := [rule for rule in wanted if not _is_valid(rule)]:
            raise StackError(f"{key} has {json.dumps(bad[0])}, which AWS does not take.")
        else:
            named = {at + key}
        if twice := fields & named:
            raise StackError(f"{min(twice)} is named twice, and AWS would keep only the last.")
        fields |= named
    return fields


def _is_valid(rule: Any) -> bool:
    if not isinstance(rule, dict):
        return not isinstance(rule, list)
    match list(rule.items()):
        case [("exists", bool())] | [("equals-ignore-case", str())]:
            return True
        case [("prefix" | "suffix", {"equals-ignore-case": str(), **more})]:
            return not more
        case [("prefix" | "suffix", str())]:
            return True
        case [("wildcard", str(text))] if "**" not in text:
            if "\\" in text or text.count("*") > _MOST_STARS:
                raise StackError(f"The sandbox does not know how AWS treats the wildcard {text}.")
            return True
        case [("numeric", [str(sign), bound])]:
            return sign in _COMPARISONS and _is_number(bound)
        case [("numeric", [">" | ">=", low, "<" | "<=", high])]:
            return _is_number(low) and _is_number(high) and low < high
        case [("anything-but", excluded)]:
            return _may_be_excluded(excluded)
        case [("cidr", _)]:
            raise StackError("The sandbox does not know the pattern operator cidr.")
    return False


def _may_be_excluded(excluded: Any) -> bool:
    if not isinstance(excluded, dict):
        return {type(each) for each in listed(excluded)} in ({str}, {int}, {float}, {int, float})
    match list(excluded.items()):
        case [("prefix" | "suffix" as kind, texts)] if "" not in listed(texts):
            pass
        case [("equals-ignore-case" | "wildcard" as kind, texts)]:
            pass
        case _:
            return False
    return {type(it) for it in listed(texts)} == {str} and all(
        _is_valid({kind: text}) for text in listed(texts)
    )


def matches(pattern: Mapping[str, Any], event: Mapping[str, Any], at: tuple[str, ...] = ()) -> bool:
    """Returns whether the event matches a pattern that has passed `check`.

    `at` is the part of the event that the pattern is about.
    """
    return all(
        any(matches(choice, event, at) for choice in wanted)
        if key == "$or"
        else _field_matches(wanted, event, (*at, *key.split(".")))
        for key, wanted in pattern.items()
    )


def _field_matches(wanted: Any, event: Mapping[str, Any], path: tuple[str, ...]) -> bool:
    values = list(_values(event, path))
    if isinstance(wanted, dict):
        found = matches(wanted, event, path)
        objects = [value for value in values if isinstance(value, dict)]
        if len(objects) > 1 and found != any(matches(wanted, each) for each in objects):
            raise StackError(
                f"The sandbox does not know whether AWS judges the elements of {'.'.join(path)} "
                "one by one or together, and here the answers differ."
            )
        return found
    leaves = [value for value in values if not isinstance(value, dict)]
    return any(
        rule["exists"] == bool(leaves)
        if isinstance(rule, dict) and "exists" in rule
        else any(_accepts(rule, leaf) for leaf in leaves)
        for rule in wanted
    )


def _values(node: Any, path: tuple[str, ...]) -> Iterator[Any]:
    """Finds a field's values as AWS does: inside arrays too, and with dotted names as paths."""
    if isinstance(node, list):
        for item in node:
            yield from _values(item, path)
    elif not path:
        yield node
    elif isinstance(node, dict):
        for length in range(1, len(path) + 1):
            if (key := ".".join(path[:length])) in node:
                yield from _values(node[key], path[length:])


def _accepts(rule: Any, value: Any) -> bool:
    if not isinstance(rule, dict):
        return bool(rule == value) and isinstance(rule, bool) == isinstance(value, bool)
    [(kind, operand)] = rule.items()
    if kind == "anything-but":
        return not any(_accepts(excluded, value) for excluded in listed(operand))
    if kind == "numeric":
        return _is_number(value) and all(
            _COMPARISONS[sign](value, bound)
            for sign, bound in zip(operand[::2], operand[1::2], strict=True)
        )
    return isinstance(value, str) and any(
        _text_matches(kind, choice, value) for choice in listed(operand)
    )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _text_matches(kind: str, operand: Any, value: str) -> bool:
    if isinstance(operand, dict):
        operand, value = operand["equals-ignore-case"].lower(), value.lower()
    match kind:
        case "prefix":
            return value.startswith(operand)
        case "suffix":
            return value.endswith(operand)
        case "equals-ignore-case":
            return bool(value.lower() == operand.lower())
        case "wildcard":
            return bool(re.fullmatch(".*".join(map(re.escape, operand.split("*"))), value, re.S))
    raise StackError(f"The sandbox does not know the pattern operator {kind}.")
