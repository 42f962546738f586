"""Custom::EksidReady, by CloudFormation's protocol: each request gets exactly one answer."""

import json
import threading
import time

import pytest
import urllib3
from werkzeug import Request, Response

from eksid.sandbox.aws import AwsError, serve

IDS = {"StackId": "stack", "RequestId": "request", "LogicalResourceId": "Gate"}


@pytest.fixture
def send(fleet, monkeypatch):
    """Sends a request to a function, and returns the one answer that reached the response URL."""
    received = []

    def sleep(seconds, really=time.sleep):  # the stack settles whenever a spoke pauses
        really(seconds) if seconds < 0.5 else fleet.settle()

    monkeypatch.setattr(time, "sleep", sleep)

    @Request.application
    def bucket(request):
        assert (request.method, request.query_string) == ("PUT", b"Signature=a%2Fb")
        assert not request.content_type
        received.append(request.get_data())
        return Response()

    def start(kind, function=None, **properties):
        function = function or fleet.sandbox.outputs["ReadyFunctionArn"]
        event = IDS | {
            "RequestType": kind,
            "ResourceType": "Custom::EksidReady",
            "ResponseURL": f"{server.url}/answer?Signature=a%2Fb",
            "ResourceProperties": {"ServiceToken": function, **properties},
        }
        if kind != "Create":
            event["PhysicalResourceId"] = "the-first"
        client = fleet.sandbox.client("lambda", *function.split(":")[3:5])
        reply = client.invoke(FunctionName=function, Payload=json.dumps(event))
        assert "FunctionError" not in reply  # or Lambda would run it again
        return event

    def send(kind, function=None, **properties):
        event = start(kind, function, **properties)
        while not received:
            assert fleet.sandbox.step() or fleet.sandbox._runner._next_wait() is not None
            fleet.sandbox.skip(1)
        (body,) = received
        received.clear()
        answer = json.loads(body)
        assert len(body) <= 4096
        assert IDS.items() <= answer.items()
        assert answer["PhysicalResourceId"] == event.get("PhysicalResourceId", "ready")
        return answer["Status"], answer.get("Reason", "")

    server = serve(bucket)
    send.start, send.received = start, received
    yield send
    server.stop()


def test_create_waits_update_fails_with_the_reason_and_delete_always_succeeds(prod, send):
    prod.sandbox.drop_events = 1.0
    role = prod.role("api", clusters="all", pod_identity="pay/api")
    assert send("Create", Role=role, Cluster="prod") == ("SUCCESS", "Ready: 1 grant.")
    assert prod.associations("prod") == {"pay/api": "api"}
    assert "iam:GetAccountAuthorizationDetails" not in prod.calls("iam")

    prod.tag("api", pod_identity="pay/api web/api")
    status, reason = send("Update", Role=role, Triggers=["2"])
    assert (status, prod.row(state="denied")["reason"] in reason) == ("FAILED", True)
    assert send("Update", Cluster="prod", Namespace="pay", Timeout="60")[0] == "SUCCESS"
    prod.settle()
    prod.sandbox.calls()
    assert send("Delete", Role=role, Nonsense=[]) == ("SUCCESS", "")
    assert prod.sandbox.calls() == {}


def test_any_number_of_gates_wait_in_the_queue_and_each_gets_one_answer(prod, send):
    prod.sandbox.aws.quotas.concurrent_executions = 10
    for name in ("api", "leaked"):
        prod.role(name, clusters="all", access="view@pay")
    prod.settle()
    prod.sandbox.aws.create_seconds = 3600
    prod.cluster("new")
    for _ in range(12):
        send.start("Create", Role="role/api", Cluster="new")
    assert send.received == []  # and no function is running
    prod.untag("leaked", "access")
    while "leaked" in prod.entries("prod"):
        assert prod.sandbox.step()
    assert (list(prod.entries("prod")), send.received) == (["api"], [])
    prod.sandbox.aws.skip(3600)
    prod.settle()
    assert [json.loads(body)["Status"] for body in send.received] == ["SUCCESS"] * 12


def test_time_in_the_queue_counts_towards_the_timeout(prod, send):
    prod.role("api", clusters="all", access="view@pay")
    prod.sandbox.aws.create_seconds = 200
    prod.cluster("new")
    status, reason = send("Create", Role="role/api", Cluster="new", Timeout="20")
    assert (status, reason.startswith("Gave up after 20 s")) == ("FAILED", True)


def test_a_spoke_asks_again_when_lambda_throttles_the_hub(pay, send):
    refusals = [AwsError("TooManyRequestsException", "Rate Exceeded.", 429)] * 2

    def throttle(call, proceed):
        if call.params.get("FunctionName", "").endswith(":members") and refusals:
            raise refusals.pop()
        return proceed()

    pay.sandbox.aws.middleware.insert(0, throttle)
    assert send("Create", pay.spoke["ReadyFunctionArn"], Role="api")[0] == "SUCCESS"
    assert refusals == []


def test_a_timeout_is_answered_even_while_a_call_to_aws_hangs(prod, send):
    prod.role("api", clusters="all", access="view@pay")
    prod.settle()
    status, reason = send("Create", Role="api", Timeout="1e-9")
    assert (status, reason.startswith("Gave up after 1e-09 s")) == ("FAILED", True)

    answered, threads = threading.Event(), []

    def hang(call, proceed):
        if call.action == "eks:ListClusters":
            threads.append(threading.current_thread())
            answered.wait()
        return proceed()

    prod.sandbox.aws.middleware.append(hang)
    status, reason = send("Create", Cluster="absent", ServiceTimeout="1")
    answered.set()
    threads[0].join()
    assert (status, "slow to answer" in reason) == ("FAILED", True)


def test_a_malformed_request_is_refused_by_name(fleet, send):
    for properties, named in [
        ({}, "Role, Cluster, or both"),
        ({"Role": "api", "Namespce": "pay"}, "Namespce"),
        ({"Role": ["api"]}, "Role:"),
        ({"Role": ""}, "Role:"),
        ({"Role": "api", "Timeout": "soon"}, "Timeout:"),
        ({"Role": "api", "Timeout": "0"}, "can never pass"),
        ({"Role": "api", "Timeout": "3600"}, "840"),
        ({"Role": "api", "Namespace": "Pay"}, "not a Kubernetes namespace"),
        ({"Cluster": '"é' * 1000}, "knows no cluster"),
    ]:
        status, reason = send("Create", **properties)
        assert (status, named in reason) == ("FAILED", True), reason


def test_a_spoke_answers_for_its_account_even_when_the_hub_is_gone(pay, send, monkeypatch):
    spoke = pay.spoke["ReadyFunctionArn"]
    assert send("Create", spoke, Role="api", Cluster="prod") == ("SUCCESS", "Ready: 1 grant.")
    status, reason = send("Update", spoke, Role="apy")
    assert (status, "Did you mean api?" in reason) == ("FAILED", True)
    assert send("Update", spoke, Rol="api")[0] == "FAILED"

    pay.sandbox.delete_stack()
    monkeypatch.delattr(urllib3, "request")  # the spoke has Lambda's urllib3, which may be 1.x
    status, reason = send("Update", spoke, Role="api")
    assert (status, "Could not ask the eksid hub" in reason) == ("FAILED", True)
    assert send("Delete", spoke, Role="api") == ("SUCCESS", "")
    pay.sandbox.deploy()
