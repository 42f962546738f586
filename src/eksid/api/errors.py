"""The errors that the API raises. Each message says what went wrong, and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    EndpointConnectionError,
    NoCredentialsError,
)

from eksid_core.adapters.aws import AwsFailure
from eksid_core.model.text import Invalid

READ_ERRORS = (AwsFailure, BotoCoreError, ClientError)


class Error(Exception):
    """The base of every error that the API raises."""


class InvalidInput(Error):
    """An argument or a file is wrong. The message has a line for each problem."""


class Failed(Error):
    """The input was right, but the work could not be done."""


class StackNotFound(Failed):
    """The region has no finished eksid stack of that name."""


class BadCredentials(Failed):
    """There are no AWS credentials, or AWS does not accept them."""


class AccessDenied(Failed):
    """The caller lacks a permission."""


class StalePlan(Failed):
    """The plan no longer holds. Nothing was stored."""


@contextmanager
def public_errors() -> Iterator[None]:
    """Turns the errors of the lower layers and of botocore into the classes above."""
    try:
        yield
    except Invalid as error:
        raise InvalidInput(str(error)) from error
    except READ_ERRORS as error:
        raise _failure(error) from error


def _failure(error: Exception) -> Failed:
    text = " ".join(str(error).split())
    if isinstance(error, NoCredentialsError):
        return BadCredentials(
            "No AWS credentials were found. Set AWS_PROFILE, or run `aws sso login`."
        )
    origin = error.__cause__ if isinstance(error, AwsFailure) else error
    code = (
        origin.response.get("Error", {}).get("Code", "") if isinstance(origin, ClientError) else ""
    )
    if code.startswith(("ExpiredToken", "InvalidClientTokenId", "UnrecognizedClient")):
        return BadCredentials(
            f"AWS does not accept these credentials. Sign in again, and check the region. {text}"
        )
    if code.startswith("AccessDenied"):
        return AccessDenied(f"AWS denied access. Use a role that may run this command. {text}")
    if isinstance(origin, EndpointConnectionError):
        return Failed(f"{text}. Check AWS_REGION, AWS_ENDPOINT_URL and the network.")
    return Failed(text)
