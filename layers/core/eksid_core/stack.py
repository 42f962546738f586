"""Holds one installation's settings, table, queue and AWS clients."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any

from eksid_core.adapters.aws import PARALLEL_CALLS, Aws, Later, translated
from eksid_core.adapters.eks import Eks
from eksid_core.adapters.iam import Iam
from eksid_core.adapters.members import Members
from eksid_core.model.clusters import ClusterId
from eksid_core.model.settings import Settings
from eksid_core.planning.work import Work
from eksid_core.store.partitions import Store
from eksid_core.store.queue import Queue, WakeCluster
from eksid_core.store.table import Table


class Stack:
    """One installation of eksid, as its functions and the CLI use it."""

    def __init__(
        self, aws: Aws, settings: Settings, table: str, queue_url: str, purpose: str
    ) -> None:
        self.home = aws
        self.settings = settings
        self.members = Members(aws, settings, purpose)
        self.store = Store(Table(aws.client("dynamodb"), table), settings)
        self.queue = Queue(aws, queue_url)
        # One bound on calls in flight, however many clusters are being worked on.
        self.pool = ThreadPoolExecutor(PARALLEL_CALLS)
        # By lease. Threads queue here, so that only other workers have to poll the table for it.
        self.lease_locks: dict[str, Lock] = {}

    def accounts(self) -> list[str]:
        """Returns the managed accounts, the stack's own first.

        An organization's accounts are as the last sweep found them.
        """
        home, others = self.settings.account, set(self.settings.listed_accounts)
        if self.settings.organization:
            others |= self.store.members.sort_keys()
        return [home, *sorted(others - {home, *self.settings.excluded_accounts})]

    def former_accounts(self) -> list[str]:
        """Returns the accounts that have left or been excluded. Their access remains."""
        ever = self.store.ever_managed.sort_keys() | {*self.settings.excluded_accounts}
        return sorted(ever - {*self.accounts()}) if ever else []

    def admits(self, account: str) -> bool:
        """Returns whether the stack manages the account."""
        if account == self.settings.account:
            return True
        if account in self.settings.excluded_accounts:
            return False
        return account in self.settings.listed_accounts or bool(
            self.settings.organization and self.store.members.sort_keys((account, account))
        )

    def aws(self, account: str) -> Aws:
        """Returns the clients for an account, assuming its role if it is a member."""
        return self.home if account == self.settings.account else self.members.aws(account)

    def iam(self, account: str) -> Iam:
        """Returns the reader of an account's IAM."""
        return Iam(self.aws(account).client("iam"))

    def eks(self, account: str, region: str) -> Eks:
        """Returns the reader of an account's clusters in a region."""
        return Eks(self.aws(account).client("eks", region))

    def invoke(self, function: str, payload: dict[str, Any]) -> dict[str, Any]:
        """Runs another of the stack's functions, and returns its answer."""
        with translated():
            reply = self.home.client("lambda").invoke(
                FunctionName=function, Payload=json.dumps(payload)
            )
            answer: dict[str, Any] = json.load(reply["Payload"])
        if "FunctionError" in reply:
            raise Later(f"The function {function} failed: {answer.get('errorMessage')}.")
        return answer

    def request(self, work: Iterable[tuple[ClusterId, Work]], *, routine: bool = False) -> None:
        """Notes the work, then wakes each cluster once."""
        work = list(work)
        self.store.note(work)
        wakes = [WakeCluster(cluster, each.cause) for cluster, each in dict(work).items()]
        self.queue.send(wakes, routine=routine)
