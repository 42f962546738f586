"""The cause of a change, as the history and the logs credit it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import model_validator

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
    """Who or what set a change off. Code branches on `kind`, never on the wording of `what`."""

    what: str  # for people to read: an event's name, "apply FILE", "routine sweep"...
    caller: str = ""
    event_id: str = ""  # CloudTrail's id, or a file's revision
    time: datetime | None = None
    kind: CauseKind = "other"

    @model_validator(mode="before")
    @classmethod
    def _from_stored(cls, stored: Any) -> Any:
        """Works out the kind from the text, which is all that releases before 0.3.0 stored."""
        if not isinstance(stored, dict) or stored.get("kind") is not None:
            return stored
        what = str(stored.get("what"))
        kinds = {
            "cluster-deletion": what in CLUSTER_DELETIONS,
            "call": what[:1].isupper(),
            "deep-sweep": what == "deep sweep",
            "sweep": what == "routine sweep",
            "revoke": what.startswith("revoke "),
            what: what in ("expiry", "wait", "selftest"),
            "other": True,
        }
        return stored | {"kind": next(kind for kind, fits in kinds.items() if fits)}

    @property
    def by_sweep(self) -> bool:
        return self.kind in ("sweep", "deep-sweep")
