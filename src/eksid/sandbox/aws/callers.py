"""Maps access keys to callers, and answers AssumeRole and GetCallerIdentity."""

import base64
import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from botocore.credentials import Credentials
from moto.iam.models import iam_backends

from eksid.sandbox.aws.call import AwsError, Call, Json

DEFAULT_ACCOUNT = "123456789012"
ADMINISTRATOR = "sandbox"  # both the key's id and its secret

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
    id: str | None = None  # what IAM called the principal when it got its keys, if it existed

    @property
    def account(self) -> str:
        return self.arn.split(":")[4]

    @property
    def name(self) -> str:
        return self.arn.rpartition("/")[2]

    @property
    def principal_id(self) -> str:
        return self.id or unique_id("AROA" if self.session else "AIDA", self.arn)

    @property
    def session_id(self) -> str:
        return f"{self.principal_id}:{self.session}" if self.session else self.principal_id

    @property
    def session_arn(self) -> str:
        if not self.session:
            return self.arn
        partition = self.arn.split(":")[1]
        return f"arn:{partition}:sts::{self.account}:assumed-role/{self.name}/{self.session}"


def in_iam(arn: str) -> Any:
    """Returns moto's role or user with exactly that ARN, or None. Hold moto's lock."""
    _, partition, _, _, account, resource = arn.split(":", 5)
    if account not in iam_backends:  # looking would open the account
        return None
    iam = iam_backends[account][partition]
    principals = iam.roles if resource.startswith("role/") else iam.users
    return next((each for each in principals.values() if each.arn == arn), None)


class Callers:
    """The callers, by access key. Hold moto's lock, except for `of`.

    An unknown key is the administrator's. Roles need not exist: that is how an account is opened.
    """

    def __init__(self) -> None:
        self._callers: dict[str, Caller] = {}
        self._keys = {ADMINISTRATOR: Credentials(ADMINISTRATOR, ADMINISTRATOR)}

    def of(self, access_key: str, partition: str) -> Caller:
        return self._callers.get(access_key) or Caller(
            f"arn:{partition}:iam::{DEFAULT_ACCOUNT}:user/sandbox-admin"
        )

    def keys_of(self, call: Call) -> Credentials | None:
        """Returns the keys that the call names, or None if they are unknown or have ended."""
        return None if self.is_deleted(call) else self._keys.get(call.access_key)

    def is_deleted(self, call: Call) -> bool:
        """Returns whether the caller is gone from IAM. A namesake does not bring it back."""
        caller = self.of(call.access_key, call.partition)
        return caller.id is not None and caller.id != _id_of(caller.arn)

    def learn_user_keys(self, call: Call) -> None:
        """Makes the keys that CreateAccessKey has made stand for their users."""
        for user in iam_backends[call.account][call.partition].users.values():
            for key in user.access_keys:
                keys = Credentials(key.access_key_id, key.secret_access_key)
                self._keys[keys.access_key] = keys
                self._callers[keys.access_key] = Caller(user.arn, id=user.id)

    def credentials(self, role_arn: str, session: str) -> dict[str, str]:
        if not _ROLE_ARN.fullmatch(role_arn):
            raise AwsError("ValidationError", f"{role_arn} is invalid")
        caller = Caller(role_arn, session, _id_of(role_arn))
        access_key, token = unique_id("ASIA", repr(caller), 20), _token(caller)
        self._callers[access_key] = caller
        self._keys[access_key] = Credentials(access_key, _SECRET, token)
        return {
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_SESSION_TOKEN": token,
        }

    def assume_role(self, call: Call) -> Json:
        role_arn, session = call.params.get("RoleArn", ""), call.params.get("RoleSessionName", "")
        if not re.fullmatch(r"[\w+=,.@-]{2,64}", session):
            raise AwsError("ValidationError", f"Value '{session}' at 'roleSessionName' is invalid")
        access_key = self.credentials(role_arn, session)["AWS_ACCESS_KEY_ID"]
        caller = self._callers[access_key]
        lifetime = timedelta(seconds=call.params.get("DurationSeconds", 3600))
        return {
            "Credentials": {
                "AccessKeyId": access_key,
                "SecretAccessKey": _SECRET,
                "SessionToken": _token(caller),
                "Expiration": datetime.now(UTC) + lifetime,
            },
            "AssumedRoleUser": {"AssumedRoleId": caller.session_id, "Arn": caller.session_arn},
        }

    def get_caller_identity(self, call: Call) -> Json:
        caller = self.of(call.access_key, call.partition)
        return {"UserId": caller.session_id, "Account": caller.account, "Arn": caller.session_arn}


def _id_of(arn: str) -> str | None:
    return str(principal.id) if (principal := in_iam(arn)) else None


def _token(caller: Caller) -> str:
    """Returns the session's token. Like AWS's, it has characters that a URL must escape."""
    return f"{unique_id('', repr(caller), 40)}/+="
