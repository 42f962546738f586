"""Makes AWS clients, and sorts their errors into "try later" and "refused".

Importing this does not load boto3, which commands that work offline do without.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

from eksid_core.adapters.pacing import THROTTLING, Pacer

if TYPE_CHECKING:
    import boto3

PARALLEL_CALLS = 24

# Listing a large account's roles, and waiting for a sweep, are slow. Publishing can be given up.
_READ_TIMEOUTS = {"iam": 30, "lambda": 310, "events": 3}

_PASSING = {
    *THROTTLING,
    "ConcurrentModification",
    "OpenIdIdpCommunicationError",
    # Another look will show what is really there, and whose it is.
    "ResourceInUseException",
    "EntityAlreadyExists",
}
_MISSING = {"ResourceNotFoundException", "NoSuchEntity"}
# EKS gives these for a real fault, and also for a change in IAM that has not reached it yet.
_MAY_BE_LAG = ("does not exist", "Trust policy of the role", "invalid principal")


class AwsFailure(Exception):
    """The base of every error that an adapter raises."""


class Later(AwsFailure):
    """A call failed, but may work later. It may even have taken effect."""


class Refused(AwsFailure):
    """AWS said no, and changed nothing."""

    def __init__(self, message: str, *, for_now: bool = False) -> None:
        super().__init__(message)
        self.for_now = for_now


class Missing(Refused):
    """The resource does not exist, or is not visible yet."""


class Unreachable(Refused):
    """A member account's role is missing, or does not trust the stack."""


@contextmanager
def translated() -> Iterator[None]:
    """Turns botocore's errors into `Later`, `Refused` or `Missing`."""
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        detail = error.response.get("Error", {}).get("Message", "")
        message = f"{error.operation_name} failed with {code}: {detail}"
        reply = error.response.get("ResponseMetadata", {})
        status = reply.get("HTTPStatusCode", 500)
        if code in _MISSING:
            raise Missing(message, for_now=True) from error
        # An association's update ignores its token, so an earlier try may be why this one failed.
        repeated = code == "InvalidParameterException" and reply.get("RetryAttempts")
        if code in _PASSING or status >= 500 or status == 429 or repeated:
            raise Later(message) from error
        lag = code == "InvalidRequestException" or any(text in detail for text in _MAY_BE_LAG)
        raise Refused(message, for_now=lag) from error
    except ParamValidationError as error:
        raise Refused(str(error)) from error
    except BotoCoreError as error:
        raise Later(str(error)) from error


def side_by_side() -> Executor:
    """Returns threads for a few reads that need not wait for each other. Use it in a `with`.

    Unlike the stack's pool, they are not behind other clusters' calls, and a task there can wait
    for them.
    """
    return ThreadPoolExecutor(PARALLEL_CALLS)


class Aws:
    """The clients for one set of credentials. Each is made on first use, and thread-safe."""

    def __init__(
        self,
        session: "boto3.Session",
        endpoint: str | None = None,
        credentials: Mapping[str, str] | None = None,
        lock: "Lock | None" = None,
        on_client: Callable[[Any], None] = lambda client: None,
    ) -> None:
        self._session = session
        self._endpoint = endpoint
        self._clients: dict[tuple[str, str | None], Any] = {}
        self._credentials = credentials or {}
        self._lock = lock or Lock()  # a session is not thread-safe
        self._on_client = on_client

    def using(self, credentials: Mapping[str, str]) -> "Aws":
        """Returns clients for other credentials. They share the session's loaded service models."""
        return Aws(self._session, self._endpoint, credentials, self._lock, self._on_client)

    def client(self, service: str, region: str | None = None) -> Any:
        """Returns the client for a service. Those for EKS and IAM slow down when throttled."""
        from botocore.config import Config

        with self._lock:
            if (service, region) not in self._clients:
                config = Config(
                    retries={"mode": "standard", "total_max_attempts": 4},
                    connect_timeout=3,
                    read_timeout=_READ_TIMEOUTS.get(service, 10),
                    max_pool_connections=2 * PARALLEL_CALLS,
                    user_agent_extra="eksid",
                )
                self._clients[service, region] = self._session.client(  # type: ignore[call-overload]
                    service,
                    region,
                    endpoint_url=self._endpoint,
                    config=config,
                    **self._credentials,
                )
                # botocore makes the error classes on first use. Two threads would each make their
                # own, and one's `except` would then miss the error.
                _ = self._clients[service, region].exceptions
                if service in ("eks", "iam"):
                    Pacer().attach(self._clients[service, region])
                self._on_client(self._clients[service, region])
            return self._clients[service, region]
