import pytest

from eksid_core.adapters import pacing

SERVED = {"ResponseMetadata": {"HTTPStatusCode": 200}}
BY_EKS = {"ResponseMetadata": {"HTTPStatusCode": 429}, "Error": {"Code": "429"}}
BY_IAM = {"ResponseMetadata": {"HTTPStatusCode": 400}, "Error": {"Code": "Throttling"}}


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.mark.parametrize("throttled", [BY_EKS, BY_IAM])
def test_calls_settle_just_under_a_limit_and_speed_up_once_it_lifts(monkeypatch, throttled):
    clock, pacer = Clock(), pacing.Pacer()
    monkeypatch.setattr(pacing, "time", clock)
    served = 0
    for _ in range(1000):
        pacer.wait()
        allowed = served < 10 + 10 * clock.now
        served += allowed
        pacer.heard(SERVED if allowed else throttled)
    assert served > 880
    assert served / clock.now > 9

    for _ in range(200):
        pacer.heard(SERVED)
    assert pacer.gap == 0
