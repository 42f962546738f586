"""The kinds of resource. Each has a folder, and a line in `_FOLDERS`."""

from importlib import import_module
from typing import Any

from eksid_core.kinds.driver import Driver
from eksid_core.kinds.kind import Kind
from eksid_core.planning.rules import RuleBook
from eksid_core.planning.world import World
from eksid_core.stack import Stack

# `Rules.add_cluster_wide` runs in this order, so a kind comes after those whose grants it amends.
_FOLDERS = (
    "association",
    "entry",
    "provider",
    "rbac",
    "trust",
    "node_policy",
    "documents",
    "agent",
    "authentication",
)

KINDS: tuple[Kind, ...] = tuple(import_module(f"{__name__}.{name}").KIND for name in _FOLDERS)
RULES = RuleBook(kind.rules for kind in KINDS)
ACCESS = {kind.rules.name: kind.access for kind in KINDS if kind.access}
_BY_NAME = {kind.rules.name: kind for kind in KINDS}


def kind_named(name: str) -> Kind:
    """Returns the kind whose rules have this name."""
    return _BY_NAME[name]


def driver_for(kind: str, stack: Stack, world: World) -> Driver[Any]:
    """Returns the driver of one kind of resource, for the world's cluster."""
    return _BY_NAME[kind].driver(stack, world)
