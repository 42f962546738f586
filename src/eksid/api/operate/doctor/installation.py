"""Checks the stack itself."""

import shlex
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from eksid.api.connection import Connection
from eksid.api.operate.doctor.findings import DoctorFinding, ok
from eksid_core.model.names import count
from eksid_core.model.text import show_time
from eksid_core.readiness.freshness import STALE, SWEEP_OVERDUE

DEEP_SWEEP_OVERDUE = timedelta(hours=26)  # one missed turn, with some slack
LONG_LISTING = DoctorFinding(
    "warning",
    "long-listing",
    "This account has more roles and users than one sweep can list, so the next carries on. "
    "Making up for a lost IAM event can take several sweeps.",
    "Run `eksid sync` to carry on now. Deleting unused roles shortens the listing.",
)


def mode(connection: Connection) -> Iterator[DoctorFinding]:
    """Checks that the stack enforces."""
    if connection.stack.settings.enforcing:
        yield ok("The stack's Mode is enforce.")
        return
    yield DoctorFinding(
        "warning",
        "report-mode",
        "The stack's Mode is report, so it grants and revokes nothing, not even on expiry.",
        "When `eksid status` looks right, deploy with Mode=enforce and run `eksid sync --deep`.",
    )


def stream(connection: Connection) -> Iterator[DoctorFinding]:
    """Checks that the table has a stream, and that the stack reads it."""
    name = connection.outputs["TableName"]
    table = connection.stack.home.client("dynamodb").describe_table(TableName=name)["Table"]
    specification = table.get("StreamSpecification", {})
    enabled, latest = specification.get("StreamEnabled"), table.get("LatestStreamArn")
    slow = "so changes to tags and files wait for the sweep."
    if not enabled or specification.get("StreamViewType") != "NEW_AND_OLD_IMAGES":
        where = f"--region {connection.stack.settings.region} --table-name {name}"
        update = f"aws dynamodb update-table {where} --stream-specification"
        yield DoctorFinding(
            "problem",
            "no-stream",
            f"The table {name} has no stream of new and old images, {slow}",
            (f"{update} StreamEnabled=false\n" if enabled else "")
            + f"{update} StreamEnabled=true,StreamViewType=NEW_AND_OLD_IMAGES\n"
            f"Then deploy with ExistingTable={name} and the new ARN in ExistingTableStreamArn.",
        )
    elif (
        connection.parameters["ExistingTable"]
        and connection.parameters["ExistingTableStreamArn"] != latest
    ):
        yield DoctorFinding(
            "problem",
            "old-stream",
            f"The stack does not read the current stream of its ExistingTable, {slow}",
            f"Deploy with ExistingTableStreamArn={latest}",
        )
    else:
        yield ok("The table's stream is on.")


def table(connection: Connection) -> Iterator[DoctorFinding]:
    """Checks that every item of the table can be read."""
    stack = connection.stack
    found = [
        DoctorFinding.of("problem", i.reason) for i in stack.store.read_everything(stack.accounts())
    ]
    yield from found or [ok("The table's items are readable.")]


def sweep(connection: Connection) -> Iterator[DoctorFinding]:
    """Checks that sweeps finish on time, and can read everything."""
    reports = dict(connection.stack.store.sweeps.items())
    last = max(reports.values(), key=lambda report: report.finished, default=None)
    now = datetime.now(UTC)
    rerun = (
        "Run `eksid sync`, which shows any error. If it works, check that the stack's RoutineSweep "
        "rule is enabled."
    )
    if last is None:
        yield DoctorFinding("problem", "not-swept", "No sweep has finished yet.", rerun)
        return
    finished = f"The last sweep finished at {show_time(last.finished.replace(microsecond=0))}"
    if now - last.finished > SWEEP_OVERDUE:
        yield DoctorFinding(
            "problem",
            "sweep-overdue",
            f"{finished}, though one is due every 15 minutes. {STALE}",
            rerun,
        )
    elif not last.failures:
        yield ok(f"{finished}, over {count(len(last.clusters), 'cluster')}.")
    for failure in last.failures:
        yield DoctorFinding(
            "problem",
            "unreadable",
            f"{finished}, and could not read {failure} {STALE}",
            "Let the sweep's role make that call (look for an SCP), or take a disabled region out "
            "of Regions. Then run `eksid sync`.",
        )
    if last.unfinished:
        yield LONG_LISTING
    if (deep := reports.get("deep")) and now - deep.finished > DEEP_SWEEP_OVERDUE:
        yield DoctorFinding(
            "warning",
            "deep-sweep-overdue",
            f"The last deep sweep was on {deep.finished:%Y-%m-%d}, though one is due daily.",
            "Run `eksid sync --deep`, and check that the stack's DeepSweep rule is enabled.",
        )


def dead_letters(connection: Connection) -> Iterator[DoctorFinding]:
    """Checks that the dead-letter queue is empty."""
    url = connection.outputs["DeadLettersUrl"]
    counts = connection.stack.home.client("sqs").get_queue_attributes(
        QueueUrl=url,
        AttributeNames=["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"],
    )["Attributes"]
    waiting = sum(map(int, counts.values()))
    if not waiting:
        yield ok("There are no dead letters.")
        return
    # SQS's own redrive moves only what came from a queue, and two of the three kinds did not.
    yield DoctorFinding(
        "problem",
        "dead-letters",
        f"The dead-letter queue holds {count(waiting, 'message')}: failed jobs, events or stream "
        "batches.",
        f"1. Read them: aws sqs receive-message --queue-url {url} --max-number-of-messages 10 "
        "--message-attribute-names All\n"
        f"2. Fix the cause, which is in the log group {connection.outputs['LogGroup']}.\n"
        "3. Redrive with `eksid sync --deep`. It redoes the work of all three kinds from fresh "
        "reads; SQS's redrive cannot move events or stream batches.\n"
        f"4. Empty the queue: aws sqs purge-queue --queue-url {url}",
    )


def alarms(connection: Connection) -> Iterator[DoctorFinding]:
    """Checks that someone has a confirmed subscription to the alarms' topic."""
    topic, sns = connection.outputs["AlarmTopicArn"], connection.stack.home.client("sns")
    pages = sns.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic)
    found = list(pages.search("Subscriptions"))
    # In place of an ARN, SNS lists "PendingConfirmation", or "Deleted" after an unsubscribe.
    if confirmed := sum(
        subscription["SubscriptionArn"].startswith("arn:") for subscription in found
    ):
        yield ok(f"Alarms reach {count(confirmed, 'subscriber')}.")
        return
    # SNS drops a subscription that stays unconfirmed, and deploying again does not bring it back.
    email = connection.parameters.get("AlarmEmail")
    subscribe = (
        f"aws sns subscribe --region {connection.stack.settings.region} --topic-arn {topic} "
        f"--protocol email --notification-endpoint {shlex.quote(email or 'ADDRESS')}"
    )
    yield DoctorFinding(
        "problem",
        "no-subscriber",
        f"Alarms reach nobody: the topic {topic} has no confirmed subscriber.",
        f"Open the link in the message that AWS sent to {email}. To get another: {subscribe}"
        if email
        else f"Deploy with AlarmEmail=ADDRESS, or run: {subscribe}\n"
        "Then open the link in the message that AWS sends.",
    )
