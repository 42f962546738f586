"""Who or what set a change off."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

CauseKind = Literal[
    "call",  # someone's call to AWS, or an event of EKS's own
    "cluster-deletion",
    "sweep",
    "deep-sweep",
    "expiry",
    "revoke",
    "wait",
    "selftest",
    "other",  # any other command, or a later look at a principal
]
CLUSTER_DELETIONS = ("DeleteCluster", "EKS Cluster Deletion Succeeded")


@dataclass(frozen=True)
class Cause:
    what: str  # for people to read: an event's name, "apply FILE", "routine sweep"...
    caller: str = ""
    event_id: str = ""  # CloudTrail's id, or a file's revision
    time: datetime | None = None
    kind: CauseKind = "other"  # for code to branch on

    @property
    def by_sweep(self) -> bool:
        return self.kind in ("sweep", "deep-sweep")
