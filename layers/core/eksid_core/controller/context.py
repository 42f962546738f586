"""Holds what the passes of one job share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from eksid_core.adapters.aws import AwsFailure, Refused
from eksid_core.adapters.roster import Roster
from eksid_core.model.reasons import Reason
from eksid_core.planning.changes import Listing
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.outcome import aws_refused
from eksid_core.planning.results import Failure
from eksid_core.stack import Stack


@dataclass(frozen=True)
class Context:
    """The stack, the time limit and the caches that the passes of one job share."""

    stack: Stack
    has_time: Callable[[], bool] = lambda: True
    patient: bool = False  # whether a refusal that may be IAM's lag is still worth waiting out
    roster: Roster = field(default_factory=Roster)
    report: Callable[[Sequence[HistoryEntry]], None] = lambda entries: None
    # By kind. One from an earlier pass is only trusted to say what was never there.
    listings: dict[str, Listing | None] = field(default_factory=dict)


def failure_of(error: AwsFailure, *, patient: bool) -> Failure:
    """Returns the state and reason that an AWS error gives to a grant.

    A refusal blocks the grant, unless it may be IAM's lag and the job is still `patient`.
    """
    if isinstance(error, Refused) and not (error.for_now and patient):
        return Failure("blocked", aws_refused(str(error)))
    return Failure("pending", Reason("aws-retry", str(error)))
