"""A local AWS: moto, plus the EKS identity APIs, IAM's stricter rules and CloudTrail's events."""

from eksid.sandbox.aws.app import FakeAws, Listener, Middleware
from eksid.sandbox.aws.call import AwsError, Call
from eksid.sandbox.aws.callers import DEFAULT_ACCOUNT
from eksid.sandbox.aws.replicas import EksReplica
from eksid.sandbox.aws.server import Server, serve
from eksid.sandbox.aws.wire import reply

__all__ = [
    "DEFAULT_ACCOUNT",
    "AwsError",
    "Call",
    "EksReplica",
    "FakeAws",
    "Listener",
    "Middleware",
    "Server",
    "reply",
    "serve",
]
