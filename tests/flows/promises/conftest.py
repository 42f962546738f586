import pytest

from eksid.api.connection import connect
from eksid.sandbox import ACCOUNT


@pytest.fixture(autouse=True)
def throttled_calls_do_not_wait(monkeypatch):
    monkeypatch.setattr("eksid_core.adapters.pacing.Pacer.wait", lambda *_, **__: None)


@pytest.fixture
def history(fleet):
    def lines(**only):
        every = connect("eksid").stack.store.history(ACCOUNT).values()
        return [line for line in every if only.items() <= vars(line).items()]

    return lines
