"""Why something is as it is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reason:
    """Code branches on `code`, which is stable and is listed in docs/reasons.md."""

    code: str
    text: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.fix}".strip()

    def __bool__(self) -> bool:
        return bool(self.code)


NO_REASON = Reason("", "")
UNREADABLE_ITEM = "unreadable-item"
NOT_REVOKED = "not-revoked"
INVALID_TAGS = "invalid-tags"
STRAY_TAG = "stray-tag"
NOT_PASSABLE = "not-passable"
QUEUED = Reason("queued", "Queued.")
