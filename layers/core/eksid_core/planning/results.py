"""Defines the results of reading a resource, and of taking its steps."""

from dataclasses import dataclass
from typing import Literal

from eksid_core.model.reasons import QUEUED, Reason
from eksid_core.planning.resources import Live, Step


@dataclass(frozen=True)
class Failure:
    """Why a change is not finished. `pending` is tried again soon, `blocked` at leisure."""

    state: Literal["pending", "blocked"]
    reason: Reason


NOT_STARTED = Failure("pending", QUEUED)
UNFINISHED = Failure("pending", Reason("waiting", "Waiting for AWS to finish."))


@dataclass(frozen=True)
class Result:
    """The resource after a pass, with the steps that were taken and any failure."""

    live: Live | None
    done: tuple[Step, ...] = ()
    failure: Failure | None = None
    # False when a call failed in a way that does not say whether it took effect.
    certain: bool = True
    described: bool = True  # if not, `live` is only what the record says
