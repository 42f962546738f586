"""An order to keep a principal out of every cluster, whatever asks for it."""

from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

from eksid_core.model.arns import Arn
from eksid_core.model.causes import Cause
from eksid_core.model.names import one_principal
from eksid_core.model.principals import permission_set_of
from eksid_core.model.stored import required_when_stored
from eksid_core.model.text import Invalid

PrincipalKind = Literal["role", "user", "permission-set"]
REVOCATION = "revocation/"  # with the target, the sort key of its item


@dataclass(frozen=True)
class Revocation:
    """An administrator's order that a principal gets no access."""

    name: str  # in lower case, without a path
    kind: PrincipalKind | None = None  # None: any of them
    account: str | None = None  # None: any
    reason: str = ""
    cause: Cause = Cause("revoke")  # noqa: RUF009 (frozen)
    foreign: bool = False  # others' entries and associations go too

    _required = required_when_stored("kind", "account", "reason", "cause")

    @classmethod
    def of_target(cls, target: str) -> "Revocation":
        """Returns a revocation with this `target`, and no reason."""
        parts: list[Any] = [None if part == "*" else part for part in target.split("/")]
        account, kind, name = (*parts, None, None)[:3]
        return cls(name or "", kind, account)

    @property
    def target(self) -> str:
        """The principal that is revoked. Two revocations of one target are the same."""
        return f"{self.account or '*'}/{self.kind or '*'}/{self.name}"

    @property
    def written(self) -> str:
        """The target as the commands take it. They ignore an ARN's partition."""
        name = f"{self.kind}/{self.name}" if self.kind else self.name
        return f"arn:aws:iam::{self.account}:{name}" if self.account else name

    def includes(self, other: "Revocation") -> bool:
        """Whether the other's target is this one's, or a part of it."""
        same = self.name == other.name and self.kind in (None, other.kind)
        return same and self.account in (None, other.account)

    def covers(self, arn: str) -> bool:
        """Whether the principal is revoked.

        This follows the name, so that no other path, letter case or id gets round it.
        """
        if not (parts := Arn.parse(arn)).resource:
            return False
        names = [(parts.type, parts.name)]
        if permission_set := permission_set_of(arn):
            names.append(("permission-set", permission_set.partition("/")[2]))
        return self.account in (None, parts.account) and any(
            self.kind in (None, kind) and name.lower() == self.name for kind, name in names
        )


def parse_target(written: str) -> Revocation:
    """Parses whom to revoke. A session's ARN stands for its role."""
    if {*written} & {"*", "?"}:
        raise Invalid(f"{written[:200]!r} is a pattern. Name one role, user or permission set.")
    one = one_principal(written, *get_args(PrincipalKind))
    kind = cast("PrincipalKind | None", one.kind or None)
    return Revocation(one.name.lower(), kind, one.account or None)
