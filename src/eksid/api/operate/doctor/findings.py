"""The result of one of `doctor`'s checks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

from eksid.api.errors import READ_ERRORS
from eksid_core.model.reasons import Reason

# A warning is about something that may well be meant. `unknown` is a check that could not be made.
CheckStatus = Literal["ok", "warning", "problem", "unknown"]


@dataclass(frozen=True)
class DoctorFinding:
    """What one check found, and the fix."""

    status: CheckStatus
    code: str
    message: str
    fix: str = ""  # one or more lines
    check: str = ""
    account: str | None = None  # None: it is about the stack

    @classmethod
    def of(cls, status: CheckStatus, reason: Reason) -> Self:
        """Returns a finding that gives this reason."""
        return cls(status, reason.code, reason.text, reason.fix)

    @property
    def needs_attention(self) -> bool:
        return self.status in ("problem", "unknown")


def ok(message: str) -> DoctorFinding:
    """Returns the finding of a check that passed."""
    return DoctorFinding("ok", "ok", message)


def attempt(what: str, check: Callable[[], Iterable[DoctorFinding]]) -> Iterator[DoctorFinding]:
    """Yields a check's findings, and then an unknown one if AWS stops it."""
    try:
        yield from check()
    except READ_ERRORS as error:
        yield unknown(what, str(error))


def unknown(what: str, error: str) -> DoctorFinding:
    """Returns the finding of a check that could not be made."""
    return DoctorFinding(
        "unknown",
        "not-checked",
        f"Could not check {what}: {' '.join(error.split())}",
        "If access was denied, use a role with the stack's OperatorPolicyArn. Otherwise try again.",
    )
