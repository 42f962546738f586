"""Entering a member account from several threads."""

from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Semaphore

import pytest

from eksid_core.adapters import members
from eksid_core.adapters.aws import Later
from eksid_core.model.settings import Settings

MEMBER, THREADS = "222222222222", 5


@pytest.mark.parametrize("fails", [False, True])
def test_threads_that_enter_at_once_share_one_call_and_keep_no_failure(monkeypatch, fails):
    waiting, calls = Semaphore(0), []

    class Watched(Future):
        def result(self):
            waiting.release()
            return super().result()

    def assume(_, role):
        calls.append(role)
        if len(calls) == 1:
            assert all(waiting.acquire(timeout=30) for _ in range(THREADS - 1))
            if fails:
                raise Later("STS is down.")
        return "session", datetime.now(UTC) + timedelta(hours=1)

    monkeypatch.setattr(members, "Future", Watched)
    monkeypatch.setattr(members.Members, "_assume", assume)
    ours = members.Members(None, Settings("aws", "111111111111", "us-east-1", ()), "writer")
    with ThreadPoolExecutor(THREADS) as pool:
        entries = [pool.submit(ours.aws, MEMBER) for _ in range(THREADS)]
    assert [isinstance(each.exception(), Later) for each in entries] == [fails] * THREADS
    assert len(calls) == 1
    assert ours.aws(MEMBER) == "session"
    assert len(calls) == 1 + fails
