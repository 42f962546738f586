import time

import pytest

from eksid_core.adapters.retries import attempts


@pytest.fixture
def pauses(monkeypatch):
    """Sleeping only moves the clock."""
    slept = []
    monkeypatch.setattr("eksid_core.adapters.retries.sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(slept))
    return slept


def test_leaving_the_loop_is_success(pauses):
    for number, _ in enumerate(attempts(TimeoutError(), tries=3), 1):
        if number == 3:
            break
    assert len(pauses) == 2


def test_pauses_double_up_to_the_longest_and_none_follows_the_last_try(pauses):
    with pytest.raises(TimeoutError):
        list(attempts(TimeoutError(), tries=6, first_pause=1, longest_pause=5))
    assert all(most / 2 <= p <= most for p, most in zip(pauses, [1, 2, 4, 5, 5], strict=True))


@pytest.mark.parametrize("seconds", [-1, 0, 100])
def test_a_deadline_replaces_the_number_of_tries(pauses, seconds):
    tried = []
    with pytest.raises(TimeoutError):
        tried.extend(attempts(TimeoutError(), seconds=seconds))
    assert tried
    assert seconds <= sum(pauses) < seconds + 5
