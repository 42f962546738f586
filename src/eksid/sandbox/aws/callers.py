"""Maps access keys to callers, and answers AssumeRole and GetCallerIdentity."""

import base64
import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from eksid.sandbox.aws.call import AwsError, Call, Json

DEFAULT_ACCOUNT = "123456789012"

_ROLE_ARN = re.compile(r"arn:aws[a-z-]*:iam::\d{12}:role/\S+")
_SECRET = "sandbox"


def unique_id(prefix: str, seed: str, length: int = 21) -> str:
    """Returns an id in IAM's style, which is always the same for one seed."""
    return (prefix + base64.b32encode(hashlib.sha256(seed.encode()).digest()).decode())[:length]


@dataclass(frozen=True)
class Caller:
    """A user, or a session of a role."""

    arn: str
    session: str | None = None

    @property
    def account(self) -> str:
        return self.arn.split(":")[4]

    @property
    def name(self) -> str:
        return self.arn.rpartition("/")[2]

    @property
    def principal_id(self) -> str:
        return unique_id("AROA" if self.session else "AIDA", self.arn)

    @property
    def session_id(self) -> str:
        return f"{self.principal_id}:{self.session}" if self.session else self.principal_id

    @property
    def session_arn(self) -> str:
        if not self.session:
            return self.arn
        partition = self.arn.split(":")[1]
        return f"arn:{partition}:sts::{self.account}:assumed-role/{self.name}/{self.session}"


class Callers:
    """The callers, by access key.

    Signatures are not checked, and roles need not exist: that is how a new account is opened.
    """

    def __init__(self) -> None:
        self._sessions: dict[str, Caller] = {}

    def of(self, access_key: str, partition: str) -> Caller:
        return self._sessions.get(access_key) or Caller(
            f"arn:{partition}:iam::{DEFAULT_ACCOUNT}:user/sandbox-admin"
        )

    def credentials(self, role_arn: str, session: str) -> dict[str, str]:
        if not _ROLE_ARN.fullmatch(role_arn):
            raise AwsError("ValidationError", f"{role_arn} is invalid")
        access_key = unique_id("ASIA", f"{role_arn} {session}", 20)
        self._sessions[access_key] = Caller(role_arn, session)
        return {
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_SESSION_TOKEN": _SECRET,
        }

    def assume_role(self, call: Call) -> Json:
        role_arn, session = call.params.get("RoleArn", ""), call.params.get("RoleSessionName", "")
        if not re.fullmatch(r"[\w+=,.@-]{2,64}", session):
            raise AwsError("ValidationError", f"Value '{session}' at 'roleSessionName' is invalid")
        access_key = self.credentials(role_arn, session)["AWS_ACCESS_KEY_ID"]
        caller = self._sessions[access_key]
        lifetime = timedelta(seconds=call.params.get("DurationSeconds", 3600))
        return {
            "Credentials": {
                "AccessKeyId": access_key,
                "SecretAccessKey": _SECRET,
                "SessionToken": _SECRET,
                "Expiration": datetime.now(UTC) + lifetime,
            },
            "AssumedRoleUser": {"AssumedRoleId": caller.session_id, "Arn": caller.session_arn},
        }

    def get_caller_identity(self, call: Call) -> Json:
        caller = self.of(call.access_key, call.partition)
        return {"UserId": caller.session_id, "Account": caller.account, "Arn": caller.session_arn}
