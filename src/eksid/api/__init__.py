"""What the commands do, as typed functions and values. It is not part of the Lambda layer.

`Installation` has a method for each command, which calls the module named after it. Nothing here
prints. A result's fields are those of `--json`, except those that are `NotInJson`.
"""

from eksid.api.errors import (
    AccessDenied,
    BadCredentials,
    Error,
    Failed,
    InvalidInput,
    StackNotFound,
    StalePlan,
)
from eksid.api.installation import Installation
from eksid.api.operate.wait import TimedOut
from eksid.api.team.requests import RequestRefused

__all__ = [
    "AccessDenied",
    "BadCredentials",
    "Error",
    "Failed",
    "Installation",
    "InvalidInput",
    "RequestRefused",
    "StackNotFound",
    "StalePlan",
    "TimedOut",
]
