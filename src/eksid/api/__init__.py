"""What the commands do, as typed functions and values. It is not part of the Lambda layer.

`Installation` has a method for each command, which calls the module named after it. Nothing here
prints. A result's fields are those of `--json`, except those that are `NotInJson`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from eksid.api.errors import (
    AccessDenied,
    BadCredentials,
    Error,
    Failed,
    InvalidInput,
    StackNotFound,
    StalePlan,
)

if TYPE_CHECKING:
    from eksid.api.installation import Installation
    from eksid.api.operate.wait import TimedOut
    from eksid.api.team.requests import RequestRefused
else:
    # These load boto3 and most of eksid, so they are imported on first use (PEP 562).
    _MODULES = {
        "Installation": "installation",
        "TimedOut": "operate.wait",
        "RequestRefused": "team.requests",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return [*globals(), *_MODULES]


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
