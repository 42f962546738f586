"""However many gates wait, they use only their share of Lambda's concurrency."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from eksid.api.connection import connect
from eksid.sandbox.aws import AwsError
from eksid_core.readiness.slots import NoSlot, Slots
from tests.unit.readiness.test_pipelines import become, forget_the_first_try

GATE = {"Role": "role/api", "Report": True}


@pytest.fixture
def prod(prod):
    """A new account, whose quota is 10."""
    prod.sandbox.aws.quotas.concurrent_executions = 10
    prod.role("api", clusters="all", access="view@pay")
    prod.settle()
    return prod


def notes(fleet):
    return [item for item in fleet.table() if item["pk"]["S"].startswith("work#")]


@pytest.mark.parametrize(("quota", "share"), [(10, 2), (20, 5)])
def test_long_calls_past_their_share_are_refused_and_short_ones_still_pass(
    prod, monkeypatch, quota, share
):
    prod.sandbox.aws.quotas.concurrent_executions = quota
    arrived, go_on = threading.Semaphore(0), threading.Event()

    def sleep(_):
        arrived.release()
        go_on.wait()

    monkeypatch.setattr("eksid_core.adapters.retries.sleep", sleep)
    with ThreadPoolExecutor(12) as pool:
        try:
            calls = []
            for _ in range(12):
                calls.append(pool.submit(prod.sandbox.invoke, "Ready", GATE))
                calls[-1].add_done_callback(lambda _: arrived.release())
                assert arrived.acquire(timeout=60)
            # Only those gates stay asleep: a retry from here on must not wait for them.
            monkeypatch.setattr("eksid_core.adapters.retries.sleep", lambda _: None)
            refused = [call.result()["reason"] for call in calls if call.done()]
            assert ["-parallelism" in reason for reason in refused] == [True] * (12 - share)
            first = prod.sandbox.invoke("Ready", GATE | {"Resume": ""})
            prod.settle()
            last = prod.sandbox.invoke("Ready", GATE | {"Resume": first["resume"]})
            assert (first["outcome"], last["outcome"]) == ("waiting", "ready")
        finally:
            go_on.set()
    assert [call.result()["outcome"] for call in calls[:share]] == ["ready"] * share


@pytest.mark.parametrize("about", [{"Role": "role/api"}, {"Cluster": "prod"}])
def test_short_calls_ask_for_one_pass_and_are_not_ready_before_it(prod, about):
    answer = {"resume": ""}
    for _ in range(3):
        answer = prod.sandbox.invoke("Ready", about | {"Report": True, "Resume": answer["resume"]})
        assert (answer["outcome"], len(notes(prod))) == ("waiting", 1)


@contextmanager
def every_slot_held():
    slots = Slots(connect("eksid").stack)
    with slots.held(60, briefly=True), slots.held(60, briefly=True), slots.held(60, briefly=True):
        yield slots


def test_the_cli_pauses_outside_lambda_while_slots_or_concurrency_are_used_up(prod, monkeypatch):
    held, answers, inside = every_slot_held(), [], []
    held.__enter__()
    throttled = [AwsError("TooManyRequestsException", "Rate Exceeded.", 429)] * 4

    def watch(call, proceed):
        if call.action != "lambda:Invoke":
            return proceed()
        if throttled:
            raise throttled.pop()
        inside.append(call)
        response = proceed()
        inside.pop()
        answers.append(json.loads(response.get_data()))
        return response

    def sleep(_):
        assert not inside
        if len(answers) == 2:
            held.__exit__(None, None, None)
        prod.settle()

    prod.sandbox.aws.middleware.insert(0, watch)
    monkeypatch.setattr("eksid_core.adapters.retries.sleep", sleep)
    become(monkeypatch, prod.sandbox, prod.sandbox.outputs)
    assert prod.run("wait", "--role", "api").code == 0
    looked = [(answer["outcome"], answer["readiness"] is not None) for answer in answers]
    assert looked == [("waiting", False), ("waiting", False), ("waiting", True), ("ready", True)]
    forget_the_first_try(prod.sandbox)


def test_the_slot_of_a_function_that_died_comes_free(prod, minutes_pass):
    with every_slot_held() as slots:
        with pytest.raises(NoSlot), slots.held(60, briefly=True):
            pass
        minutes_pass(2)
        assert prod.sandbox.invoke("Ready", GATE)["outcome"] == "ready"


def test_an_unreadable_quota_counts_as_the_smallest(prod):
    with every_slot_held(), prod.failing("lambda:GetAccountSettings"):
        prod.sandbox.aws.middleware.reverse()  # the fault comes before the sandbox's own answer
        prod.sandbox.aws.quotas.concurrent_executions = 1000
        assert "-parallelism" in prod.sandbox.invoke("Ready", GATE)["reason"]
