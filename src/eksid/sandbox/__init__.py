"""Runs eksid's stack on a local AWS. It needs the `sandbox` extra."""

from eksid.sandbox.cloud import ACCOUNT, REGION, DeadLetter, Sandbox
from eksid.sandbox.stack.functions import FunctionError
from eksid.sandbox.stack.organization import ORGANIZATION
from eksid.sandbox.stack.runner import UnsettledError
from eksid.sandbox.stack.template import StackError

__all__ = [
    "ACCOUNT",
    "ORGANIZATION",
    "REGION",
    "DeadLetter",
    "FunctionError",
    "Sandbox",
    "StackError",
    "UnsettledError",
]
