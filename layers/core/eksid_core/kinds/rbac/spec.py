"""What a custom policy's objects are."""

from dataclasses import dataclass
from typing import Literal

from eksid_core.planning.resources import SPECS


@SPECS.member
@dataclass(frozen=True)
class Rbac:
    """A custom policy's ClusterRole, or the one that it refers to, and its bindings."""

    rules: str = ""
    cluster_role: str = ""
    scopes: tuple[str, ...] = ()  # namespaces; the empty one is the whole cluster
    kind: Literal["rbac"] = "rbac"
