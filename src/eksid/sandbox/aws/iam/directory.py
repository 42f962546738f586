"""Finds roles, users and groups by name, ignoring case, and models IAM's lag."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from moto.iam.models import Group, IAMBackend, Role, User, iam_backends

from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.clock import Clock

Kind = Literal["role", "user"]

_ARN = re.compile(r"arn:(aws[a-z-]*):iam::(\d{12}):(role|user)/(?:[!-~]+/)?([\w+=,.@-]+)")


@dataclass(frozen=True)
class Principal:
    """A name in an account. Over time it may stand for several roles or users, or for none."""

    partition: str
    account: str
    kind: Kind
    name: str  # in lower case

    @classmethod
    def from_arn(cls, arn: str) -> "Principal | None":
        if not (found := _ARN.fullmatch(arn)):
            return None
        return cls(found[1], found[2], "role" if found[3] == "role" else "user", found[4].lower())


class Directory:
    """IAM's principals, as they are and as a lagging reader sees them."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._role_ids: dict[Principal, str] = {}  # moto keys roles by id; this saves a scan
        self._earlier: dict[Principal, deque[Json | None]] = {}

    def knows(self, account: str) -> bool:
        return account in iam_backends

    def role(self, who: Principal) -> Role | None:
        roles = backend(who.account, who.partition).roles
        role = roles.get(self._role_ids.get(who, "")) or next(
            (role for role in roles.values() if role.name.lower() == who.name), None
        )
        if role:
            self._role_ids[who] = role.id
        return role

    def current(self, who: Principal) -> Json | None:
        """Returns what GetRole or GetUser would say if IAM were consistent."""
        if not self.knows(who.account):
            return None
        if who.kind == "role":
            role = self.role(who)
            return describe_role(role) if role else None
        user = find_user(backend(who.account, who.partition), who.name)
        return describe_user(user) if user else None

    def visible(self, who: Principal) -> Json | None:
        earlier = self._earlier.get(who)
        return earlier[0] if earlier else self.current(who)

    def keep_showing(self, who: Principal, state: Json | None, seconds: float) -> None:
        earlier = self._earlier.setdefault(who, deque())
        earlier.append(state)
        self._clock.after(seconds, earlier.popleft)

    def has_id(self, who: Principal, unique_id: str) -> bool:
        """Returns whether the account still has that role or user, under any name."""
        iam = backend(who.account, who.partition)
        return unique_id in iam.roles or any(user.id == unique_id for user in iam.users.values())


def backend(account: str, partition: str) -> IAMBackend:
    """Returns moto's IAM of one account."""
    return iam_backends[account][partition]


def find_user(iam: IAMBackend, name: str) -> User | None:
    """Returns the user of that name in any case, or None."""
    return next((user for user in iam.users.values() if user.name.lower() == name.lower()), None)


def find_group(iam: IAMBackend, name: str) -> Group | None:
    """Returns the group of that name in any case, or None."""
    return next((g for g in iam.groups.values() if g.name.lower() == name.lower()), None)


def describe_role(role: Role) -> Json:
    """Returns the role's fields, as IAM's replies have them."""
    return {
        "Path": role.path,
        "RoleName": role.name,
        "RoleId": role.id,
        "Arn": role.arn,
        "CreateDate": role.create_date,
        "AssumeRolePolicyDocument": quote(role.assume_role_policy_document, safe=""),
        "Description": role.description,
        "MaxSessionDuration": role.max_session_duration,
        "PermissionsBoundary": role.permissions_boundary,
        "Tags": [dict(tag) for tag in role.tags] or None,
        "RoleLastUsed": role.role_last_used,
    }


def describe_user(user: User) -> Json:
    """Returns the user's fields, as IAM's replies have them."""
    return {
        "Path": user.path,
        "UserName": user.name,
        "UserId": user.id,
        "Arn": user.arn,
        "CreateDate": user.create_date,
        "Tags": user.tags,
    }
