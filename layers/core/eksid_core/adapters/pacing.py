"""Spaces a client's calls out while AWS is throttling them.

Retries alone do not converge: parallel callers use up the SDK's retry quota, and then every call
fails at once. The SDK's adaptive mode would do this job, but it can slow to a call every two
seconds, which with all our callers waiting outlasts the function.
"""

import time
from threading import Lock
from typing import Any

THROTTLING = {"Throttling", "ThrottlingException", "TooManyRequestsException"}
_NARROWEST, _WIDEST = 0.02, 0.2  # seconds between calls


class Pacer:
    """Keeps a gap between one client's calls, which widens while they are throttled."""

    def __init__(self) -> None:
        self.gap = 0.0
        self._next = 0.0
        self._lock = Lock()

    def attach(self, client: Any) -> None:
        """Makes the client wait before each call, and report each reply."""
        client.meta.events.register("before-send", self.wait)
        client.meta.events.register("response-received", self.heard)

    def wait(self, **_: Any) -> None:
        """Sleeps until it is this call's turn."""
        with self._lock:
            now = time.monotonic()
            turn = max(self._next, now) if self.gap else now
            self._next = turn + self.gap
        if turn > now:
            time.sleep(turn - now)

    def heard(self, parsed_response: dict[str, Any] | None = None, **_: Any) -> None:
        """Widens the gap after a throttled reply, and narrows it after any other.

        It widens fast and narrows slowly, which settles at about one throttle in twelve.
        """
        reply = parsed_response or {}
        status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
        throttled = status == 429 or reply.get("Error", {}).get("Code") in THROTTLING
        with self._lock:
            if throttled:
                self.gap = min(max(self.gap * 1.25, _NARROWEST), _WIDEST)
            else:
                self.gap = self.gap * 0.98 if self.gap > _NARROWEST / 2 else 0.0
