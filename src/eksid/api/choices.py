"""The defaults and choices of arguments. `--help` shows them, so this imports nothing slow."""

from enum import StrEnum
from typing import Literal

DEFAULT_STACK = "eksid"
DEFAULT_WAIT = 300.0  # seconds, for `revoke` and `grant`
DEFAULT_SELFTEST_TIMEOUT = 120
DEFAULT_RESTART_TIMEOUT = 600
UNUSED_DAYS = 90

Severity = Literal["high", "medium", "low", "info"]


class FailOn(StrEnum):
    """What makes `plan --fail-on` exit with 3."""

    CHANGES = "changes"
    ATTENTION = "attention"
    NEW_ATTENTION = "new-attention"


class Format(StrEnum):
    """The language in which a role is written."""

    CLOUDFORMATION = "cloudformation"
    TERRAFORM = "terraform"


class TrustMode(StrEnum):
    """How pods get the role."""

    POD_IDENTITY = "pod-identity"
    IRSA = "irsa"
    BOTH = "both"
