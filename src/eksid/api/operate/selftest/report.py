"""What a selftest found."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from eksid_core.model.reasons import Reason

_PRIVATE = {
    r"(?<!\d)\d{12}(?!\d)": "ACCOUNT",
    r"(:assumed-role/[^/\s]+/)[\w+=,.@-]+": r"\1SESSION",
    r"(:(?:federated-)?user/)[\w+=,.@/-]+": r"\1USER",
    r"\bo-[a-z0-9]{10,32}\b": "ORGANIZATION",
}


@dataclass(frozen=True)
class SelftestStep:
    """One step of a selftest, and why it failed if it did."""

    name: str
    ok: bool
    seconds: float | None = None  # from the change of tags until EKS showed it
    # `other` is work that was under way anyhow, such as a second look after an earlier event.
    brought_by: Literal["event", "sweep", "other"] | None = None
    cause: str | None = None  # as the history has it
    reasons: list[Reason] = field(default_factory=list)


@dataclass(frozen=True)
class SelftestReport:
    """The steps of a selftest, and whether all passed."""

    passed: bool
    version: str  # of the CLI
    cluster: str
    role: str
    steps: list[SelftestStep]

    @property
    def needs_attention(self) -> bool:
        return not self.passed

    def masked(self) -> Self:
        """Returns a copy without account and organization ids, or users' and sessions' names."""
        steps = [
            replace(step, reasons=[Reason(r.code, mask(r.text), mask(r.fix)) for r in step.reasons])
            for step in self.steps
        ]
        return replace(self, cluster=mask(self.cluster), role=mask(self.role), steps=steps)


def mask(text: str) -> str:
    """Replaces the ids and names that would identify an account or a person."""
    for pattern, stand_in in _PRIVATE.items():
        text = re.sub(pattern, stand_in, text)
    return text
