"""Defines what planning must ask of AWS. It takes no risk until it has the answers."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Self

from eksid_core.model.keys import ResourceKey


@dataclass(frozen=True)
class Questions:
    """What a decision needs to know besides its inputs."""

    # Has the cluster a working administrator besides these resources?
    admin_besides: frozenset[ResourceKey] = frozenset()
    # What, outside eksid, relies on each of these?
    dependents_of: frozenset[ResourceKey] = frozenset()
    # Which principals hold each of these on the account's other clusters?
    holders_of: frozenset[ResourceKey] = frozenset()
    # Has someone else made any of these, which nothing asks for?
    existence_of: frozenset[ResourceKey] = frozenset()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __or__(self, other: Self) -> Self:
        return type(self)(**{name: keys | vars(other)[name] for name, keys in vars(self).items()})


@dataclass(frozen=True)
class Answers:
    """The answers to `Questions`. One that AWS would not give is the cautious one."""

    another_admin: bool = False
    # Or, as text, why AWS would not list them.
    dependents: Mapping[ResourceKey, list[str] | str] = field(default_factory=dict)
    holders: Mapping[ResourceKey, Set[str]] = field(default_factory=dict)  # ARNs
    existing: Set[ResourceKey] = frozenset()  # with those that AWS would not describe
