"""No gate passes until the associations that it judges are 10 seconds old, by AWS's clock."""

import time
from datetime import UTC, datetime

import pytest
import time_machine

from eksid.api import Installation, TimedOut
from eksid_core.readiness import new_associations
from tests.unit.readiness.test_pipelines import become, forget_the_first_try

AWS_TIME = new_associations.aws_time


@pytest.fixture
def clock(prod, monkeypatch):
    """A clock that moves only when a gate pauses. The role api has a minute-old association."""

    def sleep(_):
        prod.settle()
        clock.shift(1)

    monkeypatch.setattr(new_associations, "aws_time", AWS_TIME)
    monkeypatch.setattr("eksid_core.adapters.retries.sleep", sleep)
    with time_machine.travel(int(time.time()) + 1, tick=False) as clock:
        prod.role("api", clusters="all", pod_identity="pay/api")
        prod.settle()
        clock.shift(60)
        yield clock


def seconds_to_pass(prod, *about):
    started = time.time()
    assert prod.run("wait", *about).code == 0
    return time.time() - started


def make_by_hand(prod, service_account):
    prod.eks().create_pod_identity_association(
        clusterName="prod", namespace="pay", serviceAccount=service_account, roleArn=prod.arn("api")
    )


def made(prod):
    prod.tag("api", pod_identity="pay/api pay/new")


def given_another_role(prod):
    prod.role("next")
    eks = prod.eks()
    [found] = eks.list_pod_identity_associations(clusterName="prod")["associations"]
    eks.update_pod_identity_association(
        clusterName="prod", associationId=found["associationId"], roleArn=prod.arn("next")
    )  # and eksid changes it back


def made_by_someone_else(prod):
    make_by_hand(prod, "new")
    made(prod)


def made_again(prod):
    eks = prod.eks()
    [found] = eks.list_pod_identity_associations(clusterName="prod")["associations"]
    eks.delete_pod_identity_association(clusterName="prod", associationId=found["associationId"])
    make_by_hand(prod, "api")


@pytest.mark.parametrize("change", [made, given_another_role, made_by_someone_else, made_again])
def test_a_gate_waits_until_a_change_is_ten_seconds_old(prod, clock, change):
    prod.sandbox.drop_events = 1.0
    change(prod)
    assert 10 <= seconds_to_pass(prod, "--role", "api") <= 11


def test_an_old_association_and_another_roles_new_one_cost_no_wait(prod, clock):
    prod.role("other", clusters="all", pod_identity="pay/other")
    prod.settle()
    assert seconds_to_pass(prod, "--role", "api") == 1  # the stack's pass
    assert seconds_to_pass(prod, "--cluster", "prod") == 9


@pytest.mark.parametrize("ahead", [120, -120])
def test_the_callers_clock_does_not_count(prod, clock, monkeypatch, ahead):
    def dated(call, proceed):
        response = proceed()
        response.date = time.time() - ahead
        return response

    prod.sandbox.aws.middleware.append(dated)
    for module in ("state", "associations"):
        monkeypatch.setattr(f"eksid.sandbox.aws.eks.{module}.now", lambda: time.time() - ahead)
    prod.role("new", clusters="all", pod_identity="pay/new")
    prod.settle()
    assert seconds_to_pass(prod, "--role", "new") == 10


def test_the_function_waits_too_whether_it_pauses_or_its_caller_does(prod, clock, monkeypatch):
    made(prod)
    started = datetime.now(UTC)
    assert prod.sandbox.invoke("Ready", {"Role": "api"})["outcome"] == "ready"
    assert (datetime.now(UTC) - started).seconds == 10

    prod.tag("api", pod_identity="pay/api pay/new pay/newer")
    prod.settle()
    become(monkeypatch, prod.sandbox, prod.sandbox.outputs)
    assert seconds_to_pass(prod, "--role", "api") == 10
    forget_the_first_try(prod.sandbox)


def test_a_timeout_names_the_new_association(prod, clock):
    made(prod)
    prod.settle()
    gate = {"Role": "api", "Report": True, "Timeout": 5}
    first = prod.sandbox.invoke("Ready", gate | {"Resume": ""})
    prod.settle()
    last = prod.sandbox.invoke("Ready", gate | {"Resume": first["resume"], "Waited": 5})
    assert last["outcome"] == "timed-out"
    assert last["reason"].endswith("us-east-1/prod to be 10 seconds old.")
    assert "pay/new" in last["reason"]


def test_a_timeout_is_no_count_of_failed_grants(prod):
    prod.role("api", clusters="all", pod_identity="pay/api")
    with pytest.raises(TimedOut) as raised:
        Installation().wait(cluster="prod", timeout=0.001)
    assert raised.value.result.summary == "Timed out before the grants could be judged."


def test_a_timeout_of_zero_is_refused_before_anything_is_asked_or_granted(prod):
    prod.role("api")
    prod.settle()
    before = prod.table()
    grant = ("--role", "api", "--clusters", "prod", "--access", "view", "--for", "1h", "--yes")
    for command in (("wait", "--cluster", "prod"), ("grant", *grant, "--reason", "x", "--wait")):
        ran = prod.run(*command, "--timeout", "0")
        assert (ran.code, "can never pass" in ran.err) == (2, True)
    assert prod.table() == before
