"""No test can reach real AWS, and any test can ask for a `sandbox` with the stack in it."""

import gc
import os
from datetime import UTC, datetime, timedelta

import boto3
import pytest
import time_machine

from eksid.sandbox import Sandbox
from tests.support import quick_sdk
from tests.support.fleet import Fleet
from tests.support.memory import MemoryFleet
from tests.support.paths import ROOT
from tests.support.waiting import age_associations

# A test in one of these folders gets its marker. pyproject.toml describes them.
MARKERS = {
    "external": "external",
    "simulation": "simulation",
    "flows/scale": "scale",
    "flows/advice": "wide",
    "flows/agreement": "wide",
    "flows/commands": "wide",
    "flows/organization": "wide",
    "flows/repository": "wide",
    "flows/requests": "wide",
    "flows/revoke": "wide",
    "releases": "wide",
}

# By default the collector walks the SDK's models several times a second.
gc.set_threshold(100_000, 10, 10)


def pytest_itemcollected(item):
    for folder, marker in MARKERS.items():
        if item.path.is_relative_to(ROOT / "tests" / folder):
            item.add_marker(marker)


@pytest.fixture(scope="session", autouse=True)
def shared_sdk():
    with pytest.MonkeyPatch.context() as monkeypatch:
        quick_sdk.share_what_never_changes(monkeypatch)
        yield


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "EKSID_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)


@pytest.fixture
def minutes_pass():
    with time_machine.travel(datetime.now(UTC)) as clock:
        yield lambda minutes: clock.shift(timedelta(minutes=minutes))


@pytest.fixture
def memory(tmp_path):
    """An account in memory. A test of a decision needs no more, and takes milliseconds."""
    return MemoryFleet(tmp_path)


@pytest.fixture(scope="session")
def shared_sandbox():
    with Sandbox(background=False, create_seconds=0) as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(shared_sandbox, no_real_aws, monkeypatch):
    """An empty account with the real stack. Nothing runs until `settle`, `run_ready` or `step`."""
    shared_sandbox.reset()
    age_associations(monkeypatch)
    quick_sdk.skip_the_socket(monkeypatch, shared_sandbox.server)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    for name, value in shared_sandbox.environment().items():
        monkeypatch.setenv(name, value)
    return shared_sandbox


@pytest.fixture
def fleet(sandbox, tmp_path, capsys):
    """The sandbox's account. Whatever a test does, the stack must come through it unharmed."""
    yield Fleet(sandbox, tmp_path, capsys)
    assert sandbox.failures == []
    assert sandbox.denied == []
    assert sandbox.dead_letters() == []
    crashes = [line.get("exception", "") for line in sandbox.logs if "exception" in line]
    assert [crash for crash in crashes if "Injected by the test" not in crash] == []
