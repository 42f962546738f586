"""The authentication mode that lets a cluster have access entries."""

from eksid_core.kinds.authentication.driver import AuthenticationDriver
from eksid_core.kinds.authentication.rules import AuthenticationMode
from eksid_core.kinds.kind import Kind

KIND = Kind(AuthenticationMode(), AuthenticationDriver)
