"""Sends jobs to the queue, and defines them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Discriminator

from eksid_core.adapters.aws import Aws, AwsFailure, Later, translated
from eksid_core.adapters.retries import attempts
from eksid_core.model.batches import chunked
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.stored import adapter
from eksid_core.planning.evidence import Doubt, Facts

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

# When there is a backlog, SQS serves a small group of messages ahead of a large one.
_ROUTINE = "routine"
_TAG = "eksid/installation"


@dataclass(frozen=True)
class WakeCluster:
    """A job to do the work that has been noted for a cluster."""

    cluster: ClusterId
    cause: Cause
    job: Literal["cluster"] = "cluster"

    @property
    def account(self) -> str:
        """The cluster's account."""
        return self.cluster.account


@dataclass(frozen=True)
class RefreshPrincipal:
    """A job to read one principal from IAM."""

    account: str
    principal: str
    cause: Cause
    number: int = 0  # how many looks came before this one
    missed: bool = False  # the last one did not find it
    facts: Facts = field(default_factory=dict)  # what the event said, if one caused this
    doubt: Doubt | None = None  # the last one contradicted the evidence
    job: Literal["principal"] = "principal"


@dataclass(frozen=True)
class ExpireGrants:
    """A job to end the grants that have expired."""

    cause: Cause
    job: Literal["expire"] = "expire"


@dataclass(frozen=True)
class SweepAccount:
    """A job to sweep a member account's IAM, and then each of its regions."""

    account: str
    cause: Cause
    deep: bool
    region: str | None = None
    principals: str = ""  # for a region: a fingerprint of the table's, as the sweep found them
    in_turns: bool = False  # it is deep for the clusters whose time of day has come
    job: Literal["sweep"] = "sweep"


@dataclass(frozen=True)
class RouteApply:
    """A job to note the work that an apply causes in one account."""

    account: str
    cause: Cause
    apply: str  # its id
    job: Literal["apply"] = "apply"


Job = Annotated[
    WakeCluster | RefreshPrincipal | ExpireGrants | SweepAccount | RouteApply,
    Discriminator("job"),
]


class Queue:
    """The stack's queue of jobs."""

    def __init__(self, aws: Aws, url: str) -> None:
        self._aws = aws
        self._url = url

    @property
    def _client(self) -> "SQSClient":
        client: SQSClient = self._aws.client("sqs")
        return client

    def send(self, jobs: Iterable[Job], delay: int = 0, *, routine: bool = False) -> None:
        """Queues jobs.

        Each account is a group of its own. All `routine` jobs share one, so others go first.
        """
        for batch in chunked(list(jobs), 10):
            left = {str(index): job for index, job in enumerate(batch)}
            failure = Later()
            for _ in attempts(failure, tries=3):
                entries = [_entry(id, job, delay, routine) for id, job in left.items()]
                reply = self._client.send_message_batch(QueueUrl=self._url, Entries=entries)
                left = {failed["Id"]: left[failed["Id"]] for failed in reply.get("Failed", ())}
                if not left:
                    break
                failure.args = (f"SQS would not take {len(left)} jobs: {reply['Failed'][0]}",)

    def remembered(self) -> str:
        """Returns the ids of the installation and the table that the stack last worked on."""
        with translated():
            return self._client.list_queue_tags(QueueUrl=self._url).get("Tags", {}).get(_TAG, "")

    def remember(self, ids: str) -> None:
        """Tags the queue with the ids of the installation and the table."""
        with translated():
            self._client.tag_queue(QueueUrl=self._url, Tags={_TAG: ids})

    def postpone(self, receipt: str, seconds: int) -> None:
        """Makes the queue deliver a message again after some seconds.

        Unlike sending a new message, this does not count towards Lambda's detection of loops.
        """
        self._client.change_message_visibility(
            QueueUrl=self._url, ReceiptHandle=receipt, VisibilityTimeout=seconds
        )

    def return_within(self, receipts: Iterable[str], seconds: int) -> None:
        """Makes messages come back within some seconds if their worker dies.

        A failure is ignored, since it costs only time.
        """
        for batch in chunked(list(receipts), 10):
            entries: Any = [
                {"Id": str(index), "ReceiptHandle": receipt, "VisibilityTimeout": seconds}
                for index, receipt in enumerate(batch)
            ]
            with suppress(AwsFailure), translated():
                self._client.change_message_visibility_batch(QueueUrl=self._url, Entries=entries)


def _entry(id: str, job: Job, delay: int, routine: bool) -> Any:
    group = job.job if isinstance(job, ExpireGrants) else _ROUTINE if routine else job.account
    return {
        "Id": id,
        "MessageBody": adapter(Job).dump_json(job).decode(),
        "DelaySeconds": delay,
        # On a standard queue a group is a tenant: SQS serves quiet ones ahead of a noisy one.
        "MessageGroupId": group,
    }
