"""Finds what new files give or allow beyond the old ones, on any cluster, existing or not.

A part is a gain unless an old one provably covers it. So any change to a field that `_WITHIN` does
not know is a gain, and a field that is added later cannot be hidden.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from eksid.api.access.powers import (
    Admin,
    admin_by,
    custom_powers,
    powers_allowed,
    powers_asked,
    rules_within,
)
from eksid.api.mappings.normalised import PRINCIPAL_FIELDS, FieldValues, Value, parts
from eksid.api.plan.edits import FieldChange
from eksid_core.model import mappings
from eksid_core.model.asks import Access, PodIdentity
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import AccessPolicy, ClusterSetting, MappingsFile
from eksid_core.model.selectors import Aspect, by_aspect
from eksid_core.model.teams import filled
from eksid_core.model.text import duration, matches, matches_any, overlap


@dataclass(frozen=True)
class Gain:
    """A part of a file, such as a guardrail, that gives or allows what no part did before."""

    file: str
    action: Literal["add", "change", "delete"]
    kind: str
    name: str
    fields: list[FieldChange]  # the unchanged ones too, since they say who gains what, and where
    admin: Admin  # whether it makes or allows an administrator


@dataclass(frozen=True)
class _Part:
    key: tuple[str, str, str]  # its file, kind and name
    model: Any
    values: FieldValues  # with its file's accounts

    @property
    def subject(self) -> tuple[Value, ...]:
        """What a part must share with this one to cover it. Selecting parts may be renamed."""
        _, kind, name = self.key
        who = (self.values.get(field) for field in PRINCIPAL_FIELDS.values())
        return kind, None if hasattr(self.model, "selector") else name, *who

    @property
    def terms(self) -> dict[Aspect, list[str]]:
        return by_aspect(self.model.selector.included) if hasattr(self.model, "selector") else {}

    @property
    def excluded(self) -> dict[Aspect, list[str]]:
        return by_aspect(self.model.selector.excluded) if hasattr(self.model, "selector") else {}

    @property
    def associations(self) -> list[PodIdentity]:
        return [ask for ask in getattr(self.model, "asks", ()) if isinstance(ask, PodIdentity)]


def gains(
    before: Mapping[str, MappingsFile], after: Mapping[str, MappingsFile], home: str
) -> list[Gain]:
    """Returns the gains from one set of files to another. `home` is the stack's account."""
    changed = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    old, new = (
        {part.key: part for name in changed for part in _parts(side.get(name), home)}
        for side in (before, after)
    )
    found = {part.key for part in _beyond(new.values(), old.values())}
    # foreignAccess takes access away, so its loss is a gain.
    strict = [part for part in new.values() if part.values.get("foreignAccess")]
    found |= {
        key
        for key, part in old.items()
        if part.values.get("foreignAccess") and not any(_enforces(part, each) for each in strict)
    }
    remaining = (part for file in after.values() for part in _parts(file, home))
    for heir in _heirs(_beyond(old.values(), new.values()), remaining):
        found.add(heir.key)
        if heir.key not in new:  # its file is unchanged
            old[heir.key] = new[heir.key] = heir
    policies = {each.name: each for file in after.values() for each in file.access_policies}
    return [_gain(old.get(key), new.get(key), after, policies) for key in sorted(found)]


def _parts(file: MappingsFile | None, home: str) -> Iterator[_Part]:
    if file:
        for (kind, name), (model, values) in parts(file).items():
            accounts = list(file.accounts or (home,))
            yield _Part((file.name, kind, name), model, {**values, "accounts": accounts})


def _beyond(some: Iterable[_Part], others: Iterable[_Part]) -> list[_Part]:
    """Returns the parts that none of the others covers."""
    alike = defaultdict(list)
    for part in others:
        alike[part.subject].append(part)
    return [part for part in some if _adds(part, alike[part.subject])]


def _adds(part: _Part, earlier: Iterable[_Part]) -> bool:
    """Whether the part may give or allow something that none of the earlier ones did."""
    own = {field for field, value in part.values.items() if value}
    if own <= {"accounts", "foreignAccess"} and isinstance(part.model, ClusterSetting):
        return False
    return not any(
        _reaches_less(part, old)
        # Dropping {team}-* lets in the teams that it kept out, such as pay-ments.
        and (
            not isinstance(old.model, Guardrail) or part.model.admits_no_more_teams_than(old.model)
        )
        and all(
            _is_within(field, part, old)
            for field in {*part.values, *old.values} - {"accounts", "clusters", "foreignAccess"}
        )
        for old in earlier
    )


def _enforces(old: _Part, new: _Part) -> bool:
    as_strict = new.values["foreignAccess"] in ("remove", old.values["foreignAccess"])
    return as_strict and _reaches_less(old, new)


def _reaches_less(one: _Part, other: _Part) -> bool:
    """Whether every cluster that one part is for is also the other's."""
    accounts = other.values["accounts"]
    if accounts != ["all"] and not _subset(one.values["accounts"], accounts):
        return False
    own = one.terms
    return all(
        own.get(aspect) and _fits(own[aspect], wider) for aspect, wider in other.terms.items()
    ) and all(
        _avoids(one, aspect, value) for aspect, values in other.excluded.items() for value in values
    )


def _avoids(part: _Part, aspect: Aspect, pattern: str) -> bool:
    """Whether no cluster that the part is for has a value that fits the pattern."""
    if matches_any(part.excluded.get(aspect, ()), pattern):
        return True
    return not any(overlap(pattern, value) for value in part.terms.get(aspect, ["*"]))


def _may_meet(one: _Part, other: _Part) -> bool:
    """Whether some cluster could match both parts' selectors."""
    return not any(
        all(_avoids(avoiding, aspect, value) for value in values)
        for part, avoiding in ((one, other), (other, one))
        for aspect, values in part.terms.items()
    )


def _heirs(lost: Sequence[_Part], remaining: Iterable[_Part]) -> Iterator[_Part]:
    """Yields the mappings that may win a service account from one that gives way.

    The heir may be another role, or the same one without a session policy.
    """
    holders = defaultdict(list)
    for part in lost:
        for ask in part.associations:
            holders[ask.subject].append((part, ask))
    for part in remaining if holders else ():
        if any(
            (old.subject, had) != (part.subject, ask) and _may_meet(old, part)
            for ask in part.associations
            for old, had in holders.get(ask.subject, ())
        ):
            yield part


def _subset(new: Any, old: Any) -> bool:
    """Whether a list has no new item, or a flag is off."""
    return not new or (isinstance(old, list) and {*new} <= {*old})


def _fits(new: Collection[str] | None, old: Collection[str] | None) -> bool:
    """Whether the new patterns match nothing that the old ones did not."""
    # {team} becomes a character that no pattern holds, so that only * or {team} can match it.
    wider = filled(old or (), "\0")
    return all(matches_any(wider, pattern) for pattern in filled(new or (), "\0"))


# What else each of AWS's policies allows, by its documented rules. cluster-admin allows anything.
_INCLUDES = {"edit": ("view",), "admin": ("edit", "view"), "admin-view": ("view",)}


def _access_within(new: list[str] | None, old: list[str] | None) -> bool:
    """Whether each new POLICY[@NAMESPACE] is part of an old one."""
    held = [each.partition("@")[::2] for each in old or ()]
    return all(
        any(
            (wider in (policy, "cluster-admin") or policy in _INCLUDES.get(wider, ()))
            and (not scope or (namespace and matches(scope, namespace)))
            for wider, scope in held
        )
        for policy, namespace in (each.partition("@")[::2] for each in new or ())
    )


def _rules_within(new: list[str] | None, old: list[str] | None) -> bool:
    return rules_within(*([*map(json.loads, side or ())] for side in (new, old)))


_WITHIN: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(("roles", "namespaces", "allowForeign", "requesters"), _fits),
    **dict.fromkeys(("access", "clusterAccess"), _access_within),
    **dict.fromkeys(("groups", "podIdentity", "irsa"), _subset),
    **dict.fromkeys(("editTrust", "publicKeys", "nodePolicies"), _subset),
    **dict.fromkeys(("oidcProvider", "podIdentityAgent", "enableAccessEntries"), _subset),
    "rules": _rules_within,
    "description": lambda new, old: True,
    "expires": lambda new, old: not old or bool(new and new <= old),
    "maxDuration": lambda new, old: not old or bool(new and duration(new) <= duration(old)),
}


def _is_within(field: str, part: _Part, earlier: _Part) -> bool:
    if field == "groups" and isinstance(part.model, Guardrail):  # a mapping's are no patterns
        return _fits(part.model.groups, earlier.model.groups)
    new, old = part.values.get(field) or None, earlier.values.get(field) or None
    return new == old or (field in _WITHIN and _WITHIN[field](new, old))


def _gain(
    old: _Part | None,
    new: _Part | None,
    files: Mapping[str, MappingsFile],
    policies: Mapping[str, AccessPolicy],
) -> Gain:
    part = new or old
    assert part is not None
    was, now = (each.values if each else {} for each in (old, new))
    pairs = {field: (was.get(field) or None, now.get(field) or None) for field in was | now}
    fields = [FieldChange(field, *pair) for field, pair in pairs.items() if any(pair)]
    if isinstance(part.model, AccessPolicy) and (users := [*_users(part.model.name, files)]):
        fields.append(FieldChange("used by", users if old else None, users))
    file, kind, name = part.key
    action: Literal["add", "change", "delete"] = "change" if old else "add"
    return Gain(file, action if new else "delete", kind, name, fields, _admin(part.model, policies))


def _users(policy: str, files: Mapping[str, MappingsFile]) -> Iterator[str]:
    """Yields who has a custom policy, or may ask for it, and where. They may be in any file."""
    for file in files.values():
        for mapping in file.mappings:
            for ask in mapping.asks:
                if isinstance(ask, Access) and ask.custom and ask.policy == policy:
                    who = f"{mapping.principal.kind} {mapping.principal.written}"
                    yield f"{who} ({ask.subject} on {mapping.selector})"
        for rule in file.guardrails:
            if str(Access(policy, custom=True).ref) in (*rule.access, *rule.cluster_access):
                callers = f", requested by {' '.join(rule.requesters)}" if rule.requesters else ""
                where = f"guardrail {rule.name} on {rule.selector}{callers}"
                yield f"roles {' '.join(rule.roles)} ({where})"


def _admin(model: object, policies: Mapping[str, AccessPolicy]) -> Admin:
    match model:
        case AccessPolicy():
            return admin_by(custom_powers(model))
        case Guardrail():
            return admin_by(powers_allowed(model, policies))
        case mappings.Mapping(asks=asks):
            return admin_by(power for ask in asks for power in powers_asked(ask, policies))
    return "no"
