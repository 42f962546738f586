"""What differs between two versions of some mappings files."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Literal

from pydantic.alias_generators import to_camel

from eksid_core.model.asks import PodIdentity
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import ClusterSetting, Mapping, MappingsFile, SelfManagedCluster
from eksid_core.model.policies import short_name
from eksid_core.model.text import canonical, show_duration, show_time

Value = str | bool | list[str] | None
Fields = dict[str, Value]  # under the names that a file gives them
Parts = dict[tuple[str, str], Fields]  # by kind and name

_PRINCIPALS = {
    "role": "role",
    "user": "user",
    "group": "iamGroup",
    "permission-set": "permissionSet",
}
_LISTS = {"pod-identity": "podIdentity", "irsa": "irsa", "access": "access", "group": "groups"}
_SINGLES = {"username": "username", "node": "type"}
_SETTINGS = {
    "oidc-provider": "oidcProvider",
    "pod-identity-agent": "podIdentityAgent",
    "access-entries": "enableAccessEntries",
}


@dataclass(frozen=True)
class FieldChange:
    field: str
    old: Value  # None if it is not set
    new: Value


@dataclass(frozen=True)
class Edit:
    file: str
    action: Literal["add", "change", "delete", "move"]
    kind: str  # such as mapping or guardrail; or file, for its accounts and its set
    name: str
    fields: list[FieldChange]
    moved_from: str | None = None  # a file


def differences(before: MappingsFile | None, after: MappingsFile | None) -> list[str]:
    """One file's differences in short, as the history keeps them."""
    old, new = _named(before), _named(after)
    return [
        f"{'+' if name not in old else '-' if name not in new else '~'} {name}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _named(file: MappingsFile | None) -> dict[str, object]:
    if file is None:
        return {}
    parts = {" ".join(key): each for key, each in _parts(file).items() if key[0] != _SETTING}
    whole = {"clusterSettings": file.cluster_settings, "accounts": file.accounts}
    return {**parts, **{name: value for name, value in whole.items() if value}}


def edits(
    files: Iterable[tuple[str, MappingsFile | None, MappingsFile | None]],
    sets: dict[str, tuple[str, str]],
) -> list[Edit]:
    """Takes each file's name, old version and new version, and by name its old and new set."""
    found, added = [], []
    gone: dict[tuple[Value, ...], list[tuple[str, tuple[str, str], Fields, Fields]]]
    gone = defaultdict(list)
    for name, before, after in files:
        old, new, was, now = _parts(before), _parts(after), _reach(before), _reach(after)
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


def _identity(key: tuple[str, str], part: Fields) -> tuple[Value, ...]:
    """Two files' mappings may share a name and have nothing to do with each other."""
    return *key, *(part.get(field) for field in _PRINCIPALS.values())


def _changed(old: Fields, new: Fields) -> list[FieldChange]:
    pairs = {name: (old.get(name) or None, new.get(name) or None) for name in old | new}
    return [FieldChange(name, was, now) for name, (was, now) in pairs.items() if was != now]


def _reach(file: MappingsFile | None) -> Fields:
    return {"accounts": list(file.accounts)} if file else {}


_SETTING = "cluster setting"


def _parts(file: MappingsFile | None) -> Parts:
    if file is None:
        return {}
    parts: Parts = {("mapping", each.name): _mapping(each) for each in file.mappings}
    parts |= {("guardrail", each.name): _guardrail(each) for each in file.guardrails}
    for policy in file.access_policies:
        rules = [canonical(rule) for rule in json.loads(policy.rules or "[]")]
        parts["access policy", policy.name] = {"rules": rules, "clusterRole": policy.cluster_role}
    for cluster in file.self_managed_clusters:
        parts["self-managed cluster", cluster.name] = _self_managed(cluster)
    for preset in file.presets:
        parts["preset", preset.name] = {"serviceAccount": preset.service_account}
    seen = Counter[str]()
    for setting in file.cluster_settings:  # these have no names, so they go by their selectors
        seen[name := str(setting.selector)] += 1
        parts[_SETTING, f"{name} ({seen[name]})" if seen[name] > 1 else name] = _setting(setting)
    return parts


def _mapping(mapping: Mapping) -> Fields:
    lists, singles = defaultdict(list), {}
    for ask in mapping.asks:
        if ask.kind in _SINGLES:
            singles[_SINGLES[ask.kind]] = ask.subject
        else:
            options = _options(ask) if isinstance(ask, PodIdentity) else ()
            lists[_LISTS[ask.kind]].append(" ".join([ask.subject, *options]))
    return {
        _PRINCIPALS[mapping.principal.kind]: mapping.principal.written,
        "clusters": str(mapping.selector),
        **lists,
        **singles,
        "expires": show_time(mapping.expires) if mapping.expires else None,
    }


def _options(ask: PodIdentity) -> Iterator[str]:
    if ask.target_role_arn:
        yield f"targetRoleArn={ask.target_role_arn}"
    if ask.disable_session_tags:
        yield "disableSessionTags"
    if ask.policy:
        yield f"policy={ask.policy}"


def _guardrail(guardrail: Guardrail) -> Fields:
    found: Fields = {"clusters": str(guardrail.selector)}
    for name in (each.name for each in fields(guardrail) if each.name not in ("name", "selector")):
        value = getattr(guardrail, name)
        value = show_duration(value) if isinstance(value, timedelta) else value
        found[to_camel(name)] = list(map(short_name, value)) if isinstance(value, tuple) else value
    return found


def _setting(setting: ClusterSetting) -> Fields:
    policies = [
        " ".join(
            [
                each.policy,
                *(f"nodeGroups={group}" for group in each.node_groups),
                *(f"nodeRoles={role.written}" for role in each.node_roles),
            ]
        )
        for each in setting.node_policies
    ]
    return {
        **{_SETTINGS[ask.kind]: True for ask in setting.asks},
        "nodePolicies": policies,
        "foreignAccess": setting.foreign_access,
        "allowForeign": list(setting.allow_foreign),
    }


def _self_managed(cluster: SelfManagedCluster) -> Fields:
    # A key can be swapped and keep its id.
    keys = [
        f"{key['kid']} sha256:{hashlib.sha256(canonical(key).encode()).hexdigest()[:16]}"
        for key in json.loads(cluster.jwks)["keys"]
    ]
    return {"tags": [f"{key}={value}" for key, value in cluster.tags], "publicKeys": keys}
