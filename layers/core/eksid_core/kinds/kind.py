"""What a kind's folder offers, as `KIND`. The stored shapes of its spec and asks go beside that."""

from dataclasses import dataclass, field
from typing import Any, Literal

from eksid_core.kinds.driver import Driver
from eksid_core.kinds.explanation import KindLinks
from eksid_core.kinds.switch import Present
from eksid_core.planning.rules import Rules
from eksid_core.store.schemas.parts import StoredSpec


@dataclass(frozen=True)
class Kind:
    rules: Rules[Any]  # pure
    driver: type[Driver[Any]]  # I/O
    links: KindLinks = field(default_factory=KindLinks)  # for `eksid explain`


class StoredPresent(StoredSpec, of=Present):
    kind: Literal["present"]
