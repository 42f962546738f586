"""Lists what differs between two versions of some mappings files."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from eksid.api.mappings.normalised import PRINCIPAL_FIELDS, SETTING, FieldValues, Value, normalised
from eksid_core.model.mappings import MappingsFile


@dataclass(frozen=True)
class FieldChange:
    """A field's old and new value."""

    field: str
    old: Value  # None if it is not set
    new: Value


@dataclass(frozen=True)
class Edit:
    """A part of a file, such as a mapping, that is added, changed, deleted or moved."""

    file: str
    action: Literal["add", "change", "delete", "move"]
    kind: str  # such as mapping or guardrail; or file, for its accounts and its set
    name: str
    fields: list[FieldChange]
    moved_from: str | None = None  # a file


def differences(before: MappingsFile | None, after: MappingsFile | None) -> list[str]:
    """Returns one file's differences in short, as the history keeps them."""
    old, new = _named(before), _named(after)
    return [
        f"{'+' if name not in old else '-' if name not in new else '~'} {name}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _named(file: MappingsFile | None) -> dict[str, object]:
    if file is None:
        return {}
    parts = {" ".join(key): each for key, each in normalised(file).items() if key[0] != SETTING}
    whole = {"clusterSettings": file.cluster_settings, "accounts": file.accounts}
    return {**parts, **{name: value for name, value in whole.items() if value}}


def edits(
    files: Iterable[tuple[str, MappingsFile | None, MappingsFile | None]],
    sets: dict[str, tuple[str, str]],
) -> list[Edit]:
    """Returns the edits between each file's old and new version.

    `files` holds each file's name and versions, and `sets` its old and new set, by name.
    """
    found, added = [], []
    gone: dict[tuple[Value, ...], list[tuple[str, tuple[str, str], FieldValues, FieldValues]]]
    gone = defaultdict(list)
    for name, before, after in files:
        old, new, was, now = normalised(before), normalised(after), _reach(before), _reach(after)
        old_set, new_set = sets.get(name, ("", ""))
        if after and (own := _changed({**was, "set": old_set}, {**now, "set": new_set})):
            found.append(Edit(name, "change" if before else "add", "file", name, own))
        for key in old | new:
            if key not in new:
                gone[_identity(key, old[key])].append((name, key, old[key], was))
            elif key not in old:
                added.append((name, key, new[key], now))
            elif changed := _changed(old[key], new[key]):
                found.append(Edit(name, "change", *key, changed))
    # Those that are unchanged choose first.
    added.sort(key=lambda a: all(g[2] != a[2] for g in gone[_identity(a[1], a[2])]))
    for name, key, part, reach in added:
        if candidates := gone[_identity(key, part)]:
            index = next((i for i, each in enumerate(candidates) if each[2] == part), 0)
            source, _, old_part, old_reach = candidates.pop(index)
            changed = _changed(old_part | old_reach, part | reach)
            found.append(Edit(name, "move", *key, changed, source))
        else:
            found.append(Edit(name, "add", *key, _changed({}, part)))
    for name, key, part, _ in (each for left in gone.values() for each in left):
        found.append(Edit(name, "delete", *key, _changed(part, {})))
    return sorted(found, key=lambda edit: (edit.file, edit.kind != "file", edit.kind, edit.name))


def _identity(key: tuple[str, str], part: FieldValues) -> tuple[Value, ...]:
    """Returns what makes a part the same after a move. A mapping's name alone is not enough."""
    return *key, *(part.get(field) for field in PRINCIPAL_FIELDS.values())


def _changed(old: FieldValues, new: FieldValues) -> list[FieldChange]:
    pairs = {name: (old.get(name) or None, new.get(name) or None) for name in old | new}
    return [FieldChange(name, was, now) for name, (was, now) in pairs.items() if was != now]


def _reach(file: MappingsFile | None) -> FieldValues:
    return {"accounts": list(file.accounts)} if file else {}
