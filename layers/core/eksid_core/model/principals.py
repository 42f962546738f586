"""IAM roles and users: how a file names one, and what eksid knows about one."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import (
    AwareDatetime,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from eksid_core.model.arns import Arn
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.stored import adapter, required_when_stored
from eksid_core.model.tags import TagSet
from eksid_core.model.text import Invalid

CLUSTER = "{cluster}"  # in a role's name or path, it stands for each cluster's name
_LONGEST_NAME, _LONGEST_CLUSTER = 64, 100
_NAME = rf"[\w+=,.@-]{{1,{_LONGEST_NAME}}}"
# A cluster's name can make a name too long for IAM. It is still a name in that account.
_FILLED_NAME = rf"[\w+=,.@-]{{1,{_LONGEST_NAME + _LONGEST_CLUSTER}}}"
_ARN = re.compile(
    rf"arn:[a-z-]+:iam::(\d{{12}}|\{{account\}}):(role|user)/((?:[!-~]{{1,510}}/)?)({_FILLED_NAME})",
    re.ASCII,
)
# IAM lets nobody but Identity Center make a role under this path.
SSO_PATH = "/aws-reserved/sso.amazonaws.com/"
_SSO_ROLE = re.compile(
    rf"role{re.escape(SSO_PATH)}(?:[a-z0-9-]+/)?AWSReservedSSO_([^/]+)_[0-9a-f]{{16}}"
)


def principal_key(kind: str, name: str) -> str:
    """Returns the key of a principal within its account. IAM's names ignore case and path."""
    return f"{kind}/{name if kind == 'permission-set' else name.lower()}"


def key_of_arn(arn: str, account: str) -> str:
    """Returns the principal's key in `account`. For one in another account, that is its ARN."""
    parts = _ARN.fullmatch(arn)
    return principal_key(parts[2], parts[4]) if parts and parts[1] == account else arn


def account_of(arn: str) -> str:
    return Arn.parse(arn).account


def is_collection(key: str) -> bool:
    """Whether the key is that of an IAM group or a permission set, which stand for principals."""
    return re.fullmatch(r"(group|permission-set)/[\w+=,.@-]{1,128}", key, re.ASCII) is not None


def permission_set_of(arn: str) -> str | None:
    """Returns the key of the permission set that Identity Center made this role for, if any."""
    parts = _SSO_ROLE.fullmatch(Arn.parse(arn).resource)
    return principal_key("permission-set", parts[1]) if parts else None


def is_local(key: str) -> bool:
    """Whether the key is that of a role or user in the cluster's account."""
    return re.fullmatch(rf"(role|user)/{_FILLED_NAME}", key, re.ASCII) is not None


def is_service_linked(arn: str) -> bool:
    """Whether the ARN is that of a role that only AWS can assume or change."""
    return ":role/aws-service-role/" in arn


def is_foreign(key: str) -> bool:
    """Whether the key is that of a principal in another account."""
    return key.startswith("arn:")


@dataclass(frozen=True)
class PrincipalRef:
    """A principal as a file writes it: a name, resolved in each account, or an ARN."""

    kind: Literal["role", "user", "group", "permission-set"]
    written: str

    def arn(self, account: str) -> str | None:
        is_arn = self.written.startswith("arn:")
        return self.written.replace("{account}", account) if is_arn else None

    def key(self, account: str) -> str:
        arn = self.arn(account)
        return key_of_arn(arn, account) if arn else principal_key(self.kind, self.written)

    @property
    def per_cluster(self) -> bool:
        return CLUSTER in self.written

    def on(self, cluster: str) -> Self:
        """Returns the principal that it means on a cluster of this name."""
        return replace(self, written=self.written.replace(CLUSTER, cluster))


def name_too_long(written: str) -> Reason:
    """Returns why no role can have this name or ARN, if a cluster's name has made it too long."""
    name = written.rpartition("/")[2]
    if len(name) <= _LONGEST_NAME:
        return NO_REASON
    return Reason(
        "name-too-long",
        f"With this cluster's name, the role would be {name}. That is {len(name)} characters, "
        f"and IAM allows {_LONGEST_NAME}.",
        "Shorten the rest of the name, or exclude this cluster with not: and map its role by name.",
    )


def parse_cluster_role(written: str) -> PrincipalRef:
    """Parses a role's name or ARN, in which {cluster} may stand for the cluster's name."""
    role = PrincipalRef("role", written)
    if not role.per_cluster:
        return parse_principal("role", written)
    start, _, name = written.rpartition("/")
    if name == CLUSTER and "/" not in start:
        raise Invalid(
            f"{written!r} would let whoever names a cluster choose any role. "
            "Add to the name, as in KarpenterNodeRole-{cluster}, or give an ARN with a path."
        )
    if name.count(CLUSTER) > 1 or start.count(CLUSTER) > 1 or CLUSTER in start.partition("/")[0]:
        raise Invalid(f"{written!r}: write {CLUSTER} at most once in the path and in the name.")
    if len(role.on("x" * _LONGEST_CLUSTER).written.rpartition("/")[0].partition("/")[2]) > 510:
        raise Invalid(f"{written!r} leaves no room in its path for a cluster's name. Shorten it.")
    _check_principal("role", role.on("x").written, written)
    return role


def parse_principal(kind: Literal["role", "user"], written: str) -> PrincipalRef:
    """Parses a role's or user's name or ARN."""
    if CLUSTER in written:
        raise Invalid(f"{written!r}: only a mapping's role and nodeRoles may use {CLUSTER}.")
    _check_principal(kind, written, written)
    return PrincipalRef(kind, written)


def _check_principal(kind: str, filled: str, written: str) -> None:
    parts = _ARN.fullmatch(filled)
    if parts and parts[2] != kind:
        raise Invalid(f"{written!r} is a {parts[2]}. Put it under {parts[2]}:, not {kind}:.")
    if not re.fullmatch(_NAME, parts[4] if parts else filled, re.ASCII):
        raise Invalid(
            f"{written!r} is not an IAM {kind}. Give its name without a path, "
            f"or its ARN, like arn:aws:iam::111122223333:{kind}/path/name."
        )
    if written.rpartition("/")[2].startswith("AWSServiceRoleFor"):
        raise Invalid(f"{written!r} is a service-linked role, which EKS refuses. Use another role.")


def parse_iam_group(written: str) -> PrincipalRef:
    if not is_collection(f"group/{written}"):
        raise Invalid(f"{written!r} is not an IAM group. Give its name, without a path or ARN.")
    return PrincipalRef("group", written)


def parse_permission_set(written: str) -> PrincipalRef:
    if not re.fullmatch(r"[\w+=,.@-]{1,32}", written, re.ASCII) or "AWSReservedSSO" in written:
        raise Invalid(
            f"{written!r} is not a permission set. "
            "Give its name as Identity Center shows it, not its ARN or its role's name."
        )
    return PrincipalRef("permission-set", written)


@dataclass(frozen=True)
class Identity:
    """One incarnation of a role or user. Recreating it keeps the ARN and changes the id."""

    arn: str
    id: str
    created: AwareDatetime

    def is_newer_than(self, made: datetime | None) -> bool:
        """Whether something made at that time was bound to an earlier principal of this name."""
        return made is not None and made < self.created

    @property
    def path_and_name(self) -> str:
        return Arn.parse(self.arn).path_and_name

    @property
    def account(self) -> str:
        return account_of(self.arn)

    @cached_property
    def key(self) -> str:
        return key_of_arn(self.arn, self.account)


@dataclass(frozen=True)
class Pin:
    """Which principal the files mean by a name, whichever of them names it."""

    id: str = ""  # the one that it had when first seen, or nothing until it exists
    file: str = ""  # the first that named it, which is part of the id of any hold on it
    late: bool = False  # a bare name, which first resolved after its apply, and to a path

    def __bool__(self) -> bool:
        return bool(self.file)


NO_PIN = Pin()


@dataclass(frozen=True)
class Principal:
    """A role or user that asks for access, or once did. The table keeps it until it is deleted."""

    account: str
    key: str
    identity: Identity | None = None  # None: it does not exist
    tags: dict[str, str] = field(default_factory=dict)  # only ours
    tag_sets: tuple[TagSet, ...] = ()
    trust: str = ""  # a role's trust policy, as canonical JSON
    node_role: bool = False
    pin: Pin = NO_PIN
    # The keys of all its groups, named by a file or not, or of its permission set.
    member_of: tuple[str, ...] = ()
    # By key: those of its groups that took a mapped name after the apply, under a path.
    late_groups: dict[str, Identity] = field(default_factory=dict)
    # Each time at which its tags expire, with when eksid first saw that value.
    expiries_seen: tuple[tuple[AwareDatetime, AwareDatetime], ...] = ()

    _required = required_when_stored("tags", "pins")

    @model_validator(mode="wrap")
    @classmethod
    def _from_stored(cls, stored: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        """Reads the pin from `pins`, which had one for each file before 0.3.0.

        One that the principal no longer fits comes first, so that its hold stays.
        """
        principal = read(stored)
        if not isinstance(stored, dict):
            return principal
        pins = adapter(dict[str, str]).validate_python(stored["pins"])
        late = adapter(bool).validate_python(stored.get("pinned_late", False))
        current = principal.identity.id if principal.identity else ""
        file = min(pins, key=lambda name: (pins[name] in (current, ""), name), default="")
        return replace(principal, pin=Pin(pins.get(file, ""), file, late))

    @model_serializer(mode="wrap")
    def _to_stored(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        stored: dict[str, Any] = write(self)
        del stored["pin"]
        pins = {self.pin.file: self.pin.id} if self.pin else {}
        return stored | {"pins": pins, "pinned_late": self.pin.late}

    def has_id(self, id: str) -> bool:
        """Whether this is still the principal with that id, and not a later one of its name."""
        return self.identity is not None and self.identity.id == id
