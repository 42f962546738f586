"""Retries what the SDK does not: partial batches, races and polling."""

from collections.abc import Iterator
from time import sleep  # tests replace this

from tenacity import (
    RetryError,
    Retrying,
    retry_always,
    stop_after_attempt,
    stop_after_delay,
    wait_exponential,
    wait_random_exponential,
)


def attempts(
    failure: Exception,
    *,
    tries: int = 7,
    seconds: float | None = None,
    first_pause: float = 0.05,
    longest_pause: float = 5,
) -> Iterator[None]:
    """Yields once for each attempt, with a pause between them. Leave the loop on success.

    Each pause doubles, and half of it is random.

    Raises `failure` after `tries` attempts, or after `seconds` if those are given.
    """
    half = {"multiplier": first_pause / 2, "max": longest_pause / 2}
    try:
        for attempt in Retrying(
            retry=retry_always,
            stop=stop_after_attempt(tries) if seconds is None else stop_after_delay(seconds),
            wait=wait_exponential(**half) + wait_random_exponential(**half),
            sleep=sleep,
        ):
            yield
            attempt.retry_state.set_result(None)
    except RetryError:
        raise failure from None
