"""Checks what the table does not follow: target roles, and other accounts' principals.

eksid makes the resource whatever becomes of them, since a target's trust policy may need the
association's external id. So they are read when someone asks, and the answer is never out of date.
"""

from datetime import datetime

from eksid_core.adapters.aws import AwsFailure, Unreachable
from eksid_core.kinds.association.target import judge_target
from eksid_core.model.asks import PodIdentity
from eksid_core.model.clusters import Cluster
from eksid_core.model.principals import account_of, is_foreign, key_of_arn
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.planning.grants import Grant
from eksid_core.planning.principals import Reading
from eksid_core.stack import Stack


def outsider_of(grant: Grant) -> str | None:
    """Returns the ARN of the grant's target role, or of its principal in another account."""
    if isinstance(grant.ask, PodIdentity):
        return grant.ask.target_role_arn
    return grant.arn if grant.from_mapping and is_foreign(grant.principal) else None


class Outsiders:
    """Reads each such principal once, if it is in an account that the stack manages."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._read: dict[str, tuple[bool, Reading | AwsFailure | None]] = {}

    def judge(self, grant: Grant, cluster: Cluster, made: datetime | None) -> tuple[Reason, Reason]:
        """Returns why the grant's resource, made at that time, lets nobody in, or any doubt."""
        if (arn := outsider_of(grant)) is None:
            return NO_REASON, NO_REASON
        managed, found = self._read[arn] = self._read.get(arn) or self._reading(arn)
        if not managed:
            return NO_REASON, NO_REASON
        if isinstance(found, AwsFailure):
            return unread(arn, found)
        if isinstance(ask := grant.ask, PodIdentity):
            tags = not ask.disable_session_tags
            return judge_target(cluster, ask.subject, grant.arn, arn, found, tags=tags)
        if found is None:
            fix = "Create it, or correct the file."
            return Reason("no-such-principal", f"{arn} does not exist.", fix), NO_REASON
        if found.identity.is_newer_than(made):
            text = f"{arn} was deleted and recreated after its entry was made."
            fix = "If the new one should have this access, delete the entry: eksid makes it again."
            return Reason("dead-resource", text, fix), NO_REASON
        return NO_REASON, NO_REASON

    def _reading(self, arn: str) -> tuple[bool, Reading | AwsFailure | None]:
        account = account_of(arn)
        if not self._stack.admits(account):
            return False, None
        try:
            return True, self._stack.iam(account).read(key_of_arn(arn, account))
        except AwsFailure as error:
            return True, error


def unread(what: str, error: AwsFailure) -> tuple[Reason, Reason]:
    """Returns the fault, or else the doubt, that a failed read leaves."""
    text = f"Could not read {what}: {error}"
    if isinstance(error, Unreachable):  # this caller has no way into that account
        return NO_REASON, Reason("not-checked", text)
    return Reason("unreadable", text, "Try again, or allow the call."), NO_REASON
