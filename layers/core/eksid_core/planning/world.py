"""Defines everything that a decision about one cluster may depend on."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Principal
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.settings import Settings

if TYPE_CHECKING:
    from eksid_core.planning.rules import RuleBook


@dataclass(frozen=True)
class Unreadable:
    """Items that the table has and eksid cannot read. Nothing is removed for want of them."""

    files: Reason = NO_REASON
    principals: Mapping[str, Reason] = field(default_factory=dict)
    records: Set[ResourceKey] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.files or self.principals or self.records)


@dataclass(frozen=True)
class World:
    """One cluster, with its account's files and principals, the stack's settings and the time."""

    rules: "RuleBook"
    settings: Settings
    installation: str
    applied: AppliedFiles
    cluster: Cluster
    principals: Mapping[str, Principal]
    approvals: Set[str]
    now: datetime
    unreadable: Unreadable = field(default_factory=Unreadable)
    table_hold: str = ""  # the id of the open hold, if the table was restored or emptied

    def principal_is_gone(self, key: str, id: str) -> bool:
        """Whether the principal is known to have been deleted since it had this id."""
        return key in self.principals and not self.principals[key].has_id(id)
