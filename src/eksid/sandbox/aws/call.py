"""The types of an API call and of its error."""

from dataclasses import dataclass
from typing import Any

from moto.utilities.utils import get_partition

Json = dict[str, Any]


def listed(value: Any) -> list[Any]:
    """Returns the value as a list. AWS's documents take one value wherever they take a list."""
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Call:
    """One API call: its operation, its parameters, and who made it where."""

    service: str  # as IAM policies spell it
    operation: str
    params: Json  # as boto3 spells them
    account: str
    region: str
    caller: str  # the role's or user's ARN, never a session's
    access_key: str

    @property
    def action(self) -> str:
        return f"{self.service}:{self.operation}"

    @property
    def partition(self) -> str:
        return get_partition(self.region)


class AwsError(Exception):
    """An error of an AWS API. The client gets it in the called service's protocol."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status
