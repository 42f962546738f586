"""What a kind's folder offers, as `KIND`."""

from dataclasses import dataclass, field
from typing import Any

from eksid_core.kinds.access import KindAccess
from eksid_core.kinds.driver import Driver
from eksid_core.kinds.explanation import KindLinks
from eksid_core.planning.hooks import AccessHooks
from eksid_core.planning.rules import Rules


@dataclass(frozen=True)
class Kind:
    """One kind of resource: its rules, its driver, and what it adds to commands."""

    rules: Rules[Any]  # pure
    driver: type[Driver[Any]]  # I/O
    links: KindLinks = field(default_factory=KindLinks)  # for `eksid explain`
    access: KindAccess[Any] | None = None  # for `who`, `review`, `diff` and `revoke`

    def __post_init__(self) -> None:
        # With only some of these, `who` or `revoke` would pass over the kind and say nothing.
        parts = {
            "`gives_access = True` in its rules": self.rules.gives_access,
            "`principal_of` in its rules": (
                type(self.rules).principal_of is not AccessHooks.principal_of
            ),
            "`access=` in its Kind": self.access is not None,
        }
        if self.rules.gives_access or self.access:
            for part, present in parts.items():
                if not present:
                    raise TypeError(f"The kind {self.rules.name} gives access. Add {part}.")
