"""Turns a checked mappings file back into fields, with one spelling for each value.

`plan` compares two of these. A field that is not named here shows under its own name.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic.alias_generators import to_camel

from eksid.api.mappings.syntax.file import ClusterSettingSpec, MappingSpec
from eksid.api.mappings.syntax.sections import Section
from eksid_core.model.asks import Access, Ask
from eksid_core.model.mappings import Mapping, MappingsFile
from eksid_core.model.policies import short_name
from eksid_core.model.principals import PrincipalRef
from eksid_core.model.selectors import Selector
from eksid_core.model.text import canonical, show_duration, show_time

Value = str | bool | list[str] | None
FieldValues = dict[str, Value]  # under the names that a file gives them

SETTING = "cluster setting"
PRINCIPAL_FIELDS = {
    "role": "role",
    "user": "user",
    "group": "iamGroup",
    "permission-set": "permissionSet",
}
_TITLES = {
    "mappings": "mapping",
    "cluster_settings": SETTING,
    "guardrails": "guardrail",
    "access_policies": "access policy",
    "self_managed_clusters": "self-managed cluster",
    "presets": "preset",
}


def normalised(file: MappingsFile | None) -> dict[tuple[str, str], FieldValues]:
    """Returns the fields of each part of the file, by the part's title and name."""
    return {key: values for key, (_, values) in parts(file).items()} if file else {}


def parts(file: MappingsFile) -> dict[tuple[str, str], tuple[Any, FieldValues]]:
    """Returns each part of the file with its fields, by the part's title and name."""
    found: dict[tuple[str, str], tuple[Any, FieldValues]] = {}
    seen = Counter[tuple[str, str]]()
    for section in fields(file):
        title = _TITLES.get(section.name, to_camel(section.name))
        for part in filter(is_dataclass, getattr(file, section.name)):
            values = dict(_fields(part))
            # A part with no name goes by its selector, which several may share.
            name = str(values.pop("name" if "name" in values else "clusters"))
            seen[title, name] += 1
            unique = f"{name} ({seen[title, name]})" if (title, name) in found else name
            found[title, unique] = part, values
    return found


def _fields(part: Any) -> Iterator[tuple[str, Value]]:
    for field in fields(part):
        match field.name, getattr(part, field.name):
            case "asks", asks:
                yield from _asks(
                    asks, MappingSpec if isinstance(part, Mapping) else ClusterSettingSpec
                )
            case "principal", principal:
                yield PRINCIPAL_FIELDS[principal.kind], _text(principal)
            case "selector", selector:
                yield "clusters", _text(selector)
            case "access" | "cluster_access", policies:
                yield to_camel(field.name), list(map(short_name, policies))
            case "rules", rules:
                yield "rules", list(map(canonical, json.loads(rules or "[]")))
            case "jwks", jwks:
                yield "publicKeys", list(map(_fingerprint, json.loads(jwks)["keys"]))
            case name, tuple(values):
                yield to_camel(name), list(map(_text, values))
            case name, value:
                yield to_camel(name), value if isinstance(value, bool | None) else _text(value)


def _asks(asks: Sequence[Ask], spec: type[Section]) -> Iterator[tuple[str, Value]]:
    """Puts each ask under the field that gave it, which holds a list, one value or a flag."""
    for name, mark in spec.ask_fields().items():
        if texts := [_text(ask) for ask in asks if ask.kind == mark.kind]:
            yield (
                to_camel(name),
                texts if spec.model_fields[name].default == () else texts[0] or True,
            )


def _text(value: Any) -> str:
    match value:
        case datetime():
            return show_time(value)
        case timedelta():
            return show_duration(value)
        case PrincipalRef():
            return value.written
        case Access():
            return value.subject
        case Selector():  # a tag that holds a space must not read as two terms
            return " ".join(f'"{term}"' if " " in str(term) else str(term) for term in value.terms)
        case tuple():
            return "=".join(map(_text, value))
    return " ".join(_words(value)) if is_dataclass(value) else str(value)


def _words(value: Any) -> Iterator[str]:
    """Yields a dataclass's subject or first field, and then each option that this does not show."""
    yield (subject := str(getattr(value, "subject", getattr(value, fields(value)[0].name))))
    for field in fields(value):
        option, name = getattr(value, field.name), to_camel(field.name)
        if name != "kind" and not (field.default is MISSING and str(option) in subject):
            for item in filter(None, option if isinstance(option, tuple) else [option]):
                yield name if item is True else f"{name}={_text(item)}"


def _fingerprint(key: dict[str, str]) -> str:
    """Returns a key's id and hash. A key can be swapped and keep its id."""
    return f"{key['kid']} sha256:{hashlib.sha256(canonical(key).encode()).hexdigest()[:16]}"
