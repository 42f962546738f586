"""The function for the queue. It runs jobs, and is the only one that writes to EKS and IAM."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from eksid_core.adapters.aws import AwsFailure, Unreachable
from eksid_core.adapters.roster import Roster
from eksid_core.controller import ingest, routing, sweep
from eksid_core.controller.jobs import PATIENCE, Delivery, backoff, reconcile
from eksid_core.handlers.batches import Message, QueueBatch
from eksid_core.handlers.reporting import Reporter
from eksid_core.handlers.runtime import Runtime, has_time
from eksid_core.model.clusters import ClusterId
from eksid_core.model.principals import is_collection, is_local
from eksid_core.model.stored import adapter
from eksid_core.store.leases import LEASE
from eksid_core.store.partitions import AccountReport, cluster_sort_key
from eksid_core.store.queue import (
    ExpireGrants,
    Job,
    RefreshPrincipal,
    RouteApply,
    SweepAccount,
    WakeCluster,
)
from eksid_core.store.table import UnreadableItem

runtime = Runtime("reconcile")
logger, stack = runtime.logger, runtime.stack
reporter = Reporter(runtime)

_CLUSTER = r"\d{12}/[a-z0-9-]{1,32}/[\w.-]{1,100}"


class ComeBack(Exception):
    """Fails a message, so that the queue delivers it again."""


def read_job(body: str) -> Job:
    """Returns the job in a message. Raises `ValueError` if it is malformed."""
    job: Job = adapter(Job).validate_json(body)
    if isinstance(job, RefreshPrincipal) and not (
        is_local(job.principal) or is_collection(job.principal)
    ):
        raise ValueError(f"{job.principal!r} is not a key like role/NAME.")
    if not isinstance(job, ExpireGrants) and not re.fullmatch(r"[0-9]{12}", job.account):
        raise ValueError(f"{job.account!r} is not an account id.")
    if isinstance(job, WakeCluster) and not re.fullmatch(_CLUSTER, str(job.cluster), re.ASCII):
        raise ValueError(f"{str(job.cluster)[:200]!r} is not like ACCOUNT/REGION/NAME.")
    return job


def run(job: Job, delivery: Delivery) -> int | None:
    """Runs a job. Returns the seconds after which it must run again, or None if it is done."""
    if isinstance(job, ExpireGrants):
        sweep.expire(stack, look_ahead=False)
    elif not stack.admits(job.account):
        logger.warning("Dropped a job for another account", account=job.account)
    else:
        try:
            with stack.members.rechecking(job.account):
                return run_in_account(job, delivery)
        except UnreadableItem:
            pass  # it has alarmed. Any notes stay, and the sweep after its repair takes them up.
        except Unreachable as error:
            # Its notes stay, and the first sweep that gets in takes them up.
            logger.error("Cannot enter an account", account=job.account, reason=str(error))
            report = AccountReport(datetime.now(UTC), str(error), unreachable=True)
            stack.store.account_reports(job.account).put(sweep.WHOLE_ACCOUNT, report)
            runtime.count({"SweepFailures": 1})
    return None


def run_in_account(job: Job, delivery: Delivery) -> int | None:
    """Runs a job for an account that the stack admits. Returns what `run` does."""
    match job:
        case WakeCluster():
            delay = reconcile(stack, job.cluster, delivery, reporter)
            if delivery.number >= PATIENCE:
                count_if_unread(job.cluster)
            return delay
        case RefreshPrincipal() if is_collection(job.principal):
            with reporting_failure(job, delivery):
                ingest.refresh_members(stack, job)
        case RefreshPrincipal():
            with reporting_failure(job, delivery):
                ingest.refresh_principal(stack, job)
        case RouteApply():
            routing.route(stack, job)
        case SweepAccount():
            if failure := sweep.scan(stack, job, delivery.has_time):
                logger.error("A sweep failed", job=asdict(job), reason=failure)
                runtime.count({"SweepFailures": 1})
    return None


@contextmanager
def reporting_failure(job: RefreshPrincipal, delivery: Delivery) -> Iterator[None]:
    """Records a principal that keeps failing to be read, and clears that on success.

    It may have lost its access, so the account's rows are stale meanwhile.
    """
    reports = stack.store.account_reports(job.account)
    try:
        yield
    except AwsFailure as error:
        if delivery.number >= PATIENCE and not isinstance(error, UnreadableItem | Unreachable):
            now = datetime.now(UTC)
            reports.put(job.principal, AccountReport(now, str(error)), now + timedelta(days=1))
            runtime.count({"SweepFailures": 1})
        raise
    if delivery.number > PATIENCE:
        reports.delete(job.principal)


def count_if_unread(id: ClusterId) -> None:
    """Counts a sweep failure if EKS lists the cluster and will not describe it.

    Every sweep wakes such a cluster, so every sweep counts it.
    """
    cluster = stack.store.clusters(id.account).get(cluster_sort_key(id))
    if cluster and cluster.read_failure:
        logger.error("Cannot read a cluster", cluster=str(id), reason=cluster.read_failure)
        runtime.count({"SweepFailures": 1})


def handle_message(message: Message, context: LambdaContext, roster: Roster) -> None:
    """Runs the job in one message. If this raises, the queue delivers it again."""
    try:
        job = read_job(message.body)
    except ValueError as error:
        runtime.malformed("job", error)
        return
    delivery = Delivery(
        message.id,
        message.attributes.deliveries,
        job.cause,
        has_time=partial(has_time, context),
        roster=roster,
    )
    with runtime.correlated(job.cause):
        try:
            delay = run(job, delivery)
        except Exception:
            logger.exception("A job failed", job=asdict(job), delivery=delivery.number)
            runtime.count({"FailedJobs": 1})
            delay = backoff(delivery.number)
        if delay is not None:
            logger.info("Coming back later", job=asdict(job), seconds=delay)
            stack.queue.postpone(message.receipt, delay)
            raise ComeBack


@logger.inject_lambda_context
def handler(event: object, context: LambdaContext) -> dict[str, Any]:
    """Runs a batch of jobs side by side, and returns the messages that must come back."""
    try:
        messages = QueueBatch.model_validate(event).messages
    except ValueError as error:
        runtime.malformed("event", error)
        messages = []
    # Wake-ups are dropped while a lease is held. If this worker dies, its own messages must take
    # that work up when the lease ends, and not after the queue's much longer timeout.
    stack.queue.return_within((m.receipt for m in messages), int(LEASE.total_seconds()))
    roster = Roster()
    # Side by side, so that a slow cluster does not keep the others waiting.
    with ThreadPoolExecutor(max(len(messages), 1)) as jobs:
        running = {m.id: jobs.submit(handle_message, m, context, roster) for m in messages}
    failed = [id for id, job in running.items() if job.exception()]
    return {"batchItemFailures": [{"itemIdentifier": id} for id in failed]}
