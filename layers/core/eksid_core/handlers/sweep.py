"""The function for the schedules and `eksid sync`. It runs sweeps and expiries."""

from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from aws_lambda_powertools.utilities.typing import LambdaContext
from pydantic import BaseModel

from eksid_core.controller import sweep
from eksid_core.controller.unworked import alarming_where_unworked
from eksid_core.handlers.runtime import Runtime, has_time
from eksid_core.model.causes import Cause, CauseKind
from eksid_core.model.stored import adapter
from eksid_core.store.partitions import SweepReport

runtime = Runtime("sweep")
logger = runtime.logger


class SweepRequest(BaseModel):
    """The function's event, which says which sweep to run."""

    sweep: Literal["routine", "deep", "expiry"]
    spread: bool = False  # the schedule lets a large fleet take the day, and `sync --deep` does not


@logger.inject_lambda_context
def handler(event: object, context: LambdaContext) -> Any:
    """Runs one sweep, and returns its report. An expiry sweep has none."""
    try:
        request = SweepRequest.model_validate(event)
    except ValueError as error:
        runtime.malformed("event", error)
        return None
    if (depth := request.sweep) == "expiry":
        sweep.expire(runtime.stack, look_ahead=True)
        return None
    kind: CauseKind = "deep-sweep" if depth == "deep" else "sweep"
    cause = Cause(f"{depth} sweep", "", context.aws_request_id, datetime.now(UTC), kind)
    with runtime.correlated(cause):
        # First, so that overdue access alarms even if the sweep then fails.
        for counts in alarming_where_unworked(runtime.stack):
            runtime.count({name: count for name, count in counts.items() if count})
        report = sweep.sweep(
            runtime.stack,
            cause,
            partial(has_time, context),
            deep=depth == "deep",
            may_spread=request.spread,
        )
        log = logger.error if report.failures else logger.info
        log("Swept", depth=depth, clusters=len(report.clusters), failures=report.failures)
    runtime.count({"Sweeps": 1, "SweepFailures": len(report.failures)})
    return adapter(SweepReport).dump_python(report, mode="json")
