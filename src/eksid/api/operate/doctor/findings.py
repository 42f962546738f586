"""What a check says."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

from eksid.api.errors import READ_ERRORS
from eksid_core.model.reasons import Reason

# A warning is about something that may well be meant. `unknown` is a check that could not be made.
Status = Literal["ok", "warning", "problem", "unknown"]


@dataclass(frozen=True)
class Finding:
    status: Status
    code: str
    message: str
    fix: str = ""  # one or more lines
    check: str = ""
    account: str | None = None  # None: it is about the stack

    @classmethod
    def of(cls, status: Status, reason: Reason) -> Self:
        return cls(status, reason.code, reason.text, reason.fix)

    @property
    def needs_attention(self) -> bool:
        return self.status in ("problem", "unknown")


def ok(message: str) -> Finding:
    return Finding("ok", "ok", message)


def attempt(what: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """The check's findings, as far as it gets."""
    try:
        yield from check()
    except READ_ERRORS as error:
        yield unknown(what, str(error))


def unknown(what: str, error: str) -> Finding:
    return Finding(
        "unknown",
        "not-checked",
        f"Could not check {what}: {' '.join(error.split())}",
        "If access was denied, use a role with the stack's OperatorPolicy. Otherwise try again.",
    )
