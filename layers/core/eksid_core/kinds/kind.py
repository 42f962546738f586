"""What a kind's folder offers, as `KIND`."""

from dataclasses import dataclass, field
from typing import Any

from eksid_core.kinds.access import KindAccess
from eksid_core.kinds.driver import Driver
from eksid_core.kinds.explanation import KindLinks
from eksid_core.planning.rules import Rules


@dataclass(frozen=True)
class Kind:
    """One kind of resource: its rules, its driver, and what it adds to commands."""

    rules: Rules[Any]  # pure
    driver: type[Driver[Any]]  # I/O
    links: KindLinks = field(default_factory=KindLinks)  # for `eksid explain`
    access: KindAccess[Any] | None = None  # for `who`, `review`, `diff` and `revoke`
