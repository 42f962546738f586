"""Lists an installation's member accounts, and assumes their roles."""

from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import Lock

from eksid_core.adapters.aws import Aws, Refused, Unreachable, translated
from eksid_core.model.settings import Settings

# Longer than any function runs, so that a client never expires in someone's hands.
_RENEW_BEFORE = timedelta(minutes=10)
_MOST_KEPT = 32  # accounts; each holds a few clients


class Members:
    """Assumes one of the spoke's roles in each member account, and keeps the sessions."""

    def __init__(self, home: Aws, settings: Settings, purpose: str) -> None:
        self._home = home
        self._settings = settings
        self.purpose = purpose  # which of the spoke's roles to assume
        self._assumed: OrderedDict[str, tuple[Aws, datetime]] = OrderedDict()
        self._entering: dict[str, Future[tuple[Aws, datetime]]] = {}
        self._lock = Lock()

    def aws(self, account: str) -> Aws:
        """Returns clients for a member account. Raises `Unreachable` if its role refuses."""
        role = self._settings.spoke_role(account, self.purpose)
        with self._lock:
            known = self._assumed.get(role)
        if known is None or known[1] - datetime.now(UTC) < _RENEW_BEFORE:
            known = self._enter(role)
        with self._lock:
            self._assumed[role] = known
            self._assumed.move_to_end(role)
            if len(self._assumed) > _MOST_KEPT:
                self._assumed.popitem(last=False)
        return known[0]

    def _enter(self, role: str) -> tuple[Aws, datetime]:
        """Assumes a role. Threads that need it together share one call, and its failure."""
        mine: Future[tuple[Aws, datetime]] = Future()
        with self._lock:
            shared = self._entering.setdefault(role, mine)
        if shared is mine:
            try:
                mine.set_result(self._assume(role))
            except BaseException as error:  # noqa: BLE001 (result() raises it)
                mine.set_exception(error)
            with self._lock:
                del self._entering[role]
        return shared.result()

    def _recheck(self, account: str) -> None:
        """Raises `Unreachable` if the role has gone, which a session that we hold cannot tell."""
        if account != self._settings.account:
            with self._lock:
                self._assumed.pop(self._settings.spoke_role(account, self.purpose), None)
            self.aws(account)

    @contextmanager
    def rechecking(self, account: str) -> Iterator[None]:
        """Turns a refusal into `Unreachable` if the account's role has gone."""
        try:
            yield
        except Refused as refusal:
            if not isinstance(refusal, Unreachable):
                self._recheck(account)
            raise

    def in_organization(self) -> set[str]:
        """Returns the ids of the organization's active accounts.

        It raises if any page fails, since a partial list would look like accounts leaving.
        """
        pages = self._home.client("organizations").get_paginator("list_accounts")
        with translated():
            listed = list(pages.paginate().search("Accounts"))
        ours = [each for each in listed if f"/{self._settings.organization}/" in each["Arn"]]
        if listed and not ours:
            raise Refused(f"This account is not in the organization {self._settings.organization}.")
        return {each["Id"] for each in ours if each.get("State", each.get("Status")) == "ACTIVE"}

    def _assume(self, role: str) -> tuple[Aws, datetime]:
        try:
            with translated():
                reply = self._home.client("sts").assume_role(RoleArn=role, RoleSessionName="eksid")
        except Refused as error:
            raise Unreachable(
                f"The role {role} is missing or refuses us. Deploy stacks/spoke.yaml in that "
                f"account, and check its parameters. {error}"
            ) from error
        granted = reply["Credentials"]
        credentials = {
            "aws_access_key_id": granted["AccessKeyId"],
            "aws_secret_access_key": granted["SecretAccessKey"],
            "aws_session_token": granted["SessionToken"],
        }
        return self._home.using(credentials), granted["Expiration"]
