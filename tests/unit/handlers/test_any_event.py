"""Whatever arrives, a function acts on it or says what is wrong with it. It never crashes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eksid.sandbox import ACCOUNT
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.stored import adapter
from eksid_core.store.queue import (
    ExpireGrants,
    Job,
    RefreshPrincipal,
    SweepAccount,
    WakeCluster,
)
from tests.external.deployed.support import FUNCTIONS, SAMPLES, function_for, sample
from tests.support.damage import damaged, quickly

CAUSE = Cause("TagRole")
JOBS = [
    adapter(Job).dump_python(job, mode="json")
    for job in (
        WakeCluster(ClusterId(ACCOUNT, "us-east-1", "prod"), CAUSE),
        RefreshPrincipal(ACCOUNT, "role/api", CAUSE),
        ExpireGrants(CAUSE),
        SweepAccount(ACCOUNT, CAUSE, deep=False, region="us-east-1"),
    )
]


def assert_handled(sandbox):
    lines, sandbox.logs[:] = list(sandbox.logs), []
    for line in (line for line in lines if line.get("level") == "ERROR"):
        assert "exception" not in line, line["exception"]
        assert line.get("problems") or line.get("reason"), line


@pytest.mark.parametrize("folder", sorted(FUNCTIONS.keys() - {"rbac", "ready"}))
@quickly
@given(data=st.data())
def test_any_event_is_acted_on_or_dropped_with_a_reason(sandbox, monkeypatch, folder, data):
    monkeypatch.setattr("eksid_core.store.queue.Queue.postpone", lambda *_: None)
    names = [name for name in SAMPLES if name.startswith(folder)]
    sandbox.invoke(function_for(names[0]), data.draw(damaged([sample(name) for name in names])))
    assert_handled(sandbox)


@pytest.mark.parametrize(
    ("function", "event", "problem"),
    [
        ("OnMappingChange", {}, "Records: Field required"),
        ("OnMappingChange", {"Records": [{}]}, "Records.0.dynamodb: Field required"),
        ("Reconcile", {}, "Records: Field required"),
        ("Reconcile", {"Records": [{}]}, "Records.0.body: Field required"),
        ("Ready", {"Records": [{}]}, "Records.0.body: Field required"),
        ("Ready", sample("reconcile/queue"), ": Input should be a valid tuple"),
    ],
)
def test_a_malformed_batch_is_dropped_with_what_it_lacks(sandbox, function, event, problem):
    sandbox.invoke(function, event)
    [line] = [line for line in sandbox.logs if line.get("level") == "ERROR"]
    assert problem in line["problems"]


@quickly
@given(body=damaged(JOBS).map(json.dumps) | st.text())
def test_any_job_is_run_or_dropped_with_a_reason(sandbox, monkeypatch, body):
    # The message was never on the queue, so there is nothing to postpone.
    monkeypatch.setattr("eksid_core.store.queue.Queue.postpone", lambda *_: None)
    record = sample("reconcile/queue")["Records"][0] | {"body": body}
    sandbox.invoke(function_for("reconcile/queue"), {"Records": [record]})
    assert_handled(sandbox)
