"""Why a grant is in its state, or a check failed, and what to do about it."""

from dataclasses import dataclass

from eksid_core.model.commands import for_this_stack


@dataclass(frozen=True)
class Reason:
    """A cause and its fix. Code branches on `code`, which is stable: see docs/reasons.md."""

    code: str
    text: str  # may quote users, so it is shown as it is
    fix: str = ""  # see model/commands.py

    def __str__(self) -> str:
        return f"{self.text} {for_this_stack(self.fix)}".strip()

    def __bool__(self) -> bool:
        return bool(self.code)


NO_REASON = Reason("", "")
UNREADABLE_ITEM = "unreadable-item"
NOT_REVOKED = "not-revoked"
INVALID_TAGS = "invalid-tags"
AGENT_UNHEALTHY = "agent-unhealthy"
AGENT_NOT_ON_HYBRID = "agent-not-on-hybrid"
STRAY_TAG = "stray-tag"
NOT_PASSABLE = "not-passable"
QUEUED = Reason("queued", "Queued.")
