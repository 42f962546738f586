"""The sandbox's Lambda, EventBridge and IAM, on a stack whose one function does as it is told."""

import io
import json
import os
import threading
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest
import time_machine
from moto.sqs.models import Message

from eksid.sandbox import ACCOUNT, FunctionError, Sandbox, StackError, UnsettledError

TEMPLATE = Path(__file__).parent / "tiny_stack" / "template.yaml"
TRUST = json.dumps(
    {
        "Version": "2012-10-17",
        "Statement": [
            {
                "Effect": "Allow",
                "Principal": {"Service": "pods.eks.amazonaws.com"},
                "Action": ["sts:AssumeRole", "sts:TagSession"],
            }
        ],
    }
)


@pytest.fixture(scope="module")
def shared_tiny():
    with Sandbox(background=False, create_seconds=0, template=TEMPLATE) as sandbox:
        yield sandbox


@pytest.fixture
def tiny(shared_tiny):
    shared_tiny.reset()
    return shared_tiny


def received(sandbox):
    return [line["event"] for line in sandbox.logs if line.get("message") == "received"]


def bodies(sandbox):
    return [[record["body"] for record in event["Records"]] for event in received(sandbox)]


def changed_keys(sandbox):
    return [
        [record["dynamodb"]["Keys"]["pk"]["S"] for record in event["Records"]]
        for event in received(sandbox)
    ]


def enqueue(sandbox, *messages, delay=0):
    for body in messages:
        sandbox.client("sqs").send_message(
            QueueUrl=sandbox.outputs["Queue"], MessageBody=body, DelaySeconds=delay
        )


def put(sandbox, *keys, value="1"):
    for key in keys:
        item = {"pk": {"S": key}, "value": {"S": value}}
        sandbox.client("dynamodb").put_item(TableName=sandbox.outputs["Table"], Item=item)


def create_role(sandbox, name, **more):
    iam = sandbox.client("iam")
    return iam.create_role(RoleName=name, AssumeRolePolicyDocument=TRUST, **more)["Role"]["Arn"]


def create_cluster(sandbox, region="us-east-1"):
    sandbox.client("eks", region).create_cluster(
        name="prod",
        roleArn=create_role(sandbox, "cluster"),
        resourcesVpcConfig={"subnetIds": ["subnet-1", "subnet-2"]},
    )


def as_function(sandbox, service, method, **params):
    return sandbox.invoke("Probe", {"call": [service, method, params]})


def control(sandbox, method, path):
    connection = HTTPConnection(sandbox.url.removeprefix("http://"))
    connection.request(method, path)
    response = connection.getresponse()
    answer = response.status, json.load(response)
    connection.close()
    return answer


class TestFunctions:
    def test_init_sees_the_templates_variables_and_none_of_the_users(self, tiny, monkeypatch):
        monkeypatch.setenv("AWS_PROFILE", "production")
        monkeypatch.setenv("AWS_ENDPOINT_URL_EKS", "http://127.0.0.1:9")
        before = dict(os.environ)

        seen = tiny.invoke("Probe", {})["env"]

        assert seen["GREETING"] == "hello"
        assert seen["AWS_ENDPOINT_URL"] == tiny.url
        assert seen["AWS_LAMBDA_FUNCTION_NAME"] == tiny.outputs["Probe"]
        assert not {"AWS_PROFILE", "AWS_ENDPOINT_URL_EKS"} & set(seen)
        assert os.environ == before

    def test_a_function_stays_warm_until_the_stack_is_updated(self, tiny):
        first, second = tiny.invoke("Probe", {}), tiny.invoke("Probe", {})
        tiny.update_stack({"Greeting": "hi"})
        third = tiny.invoke("Probe", {})

        assert first["init"] == second["init"] != third["init"]
        assert third["env"]["GREETING"] == "hi"

    def test_the_context_counts_down_from_the_timeout(self, tiny):
        assert 0 < tiny.invoke("Probe", {})["millis"] <= 60_000

    def test_output_goes_to_the_logs_and_not_the_terminal(self, tiny, capsys):
        tiny.invoke("Probe", {"chatter": True})

        assert capsys.readouterr().out == ""
        assert tiny.logs[1:3] == [{"_aws": {}, "Things": 1}, {"message": "plain"}]
        assert tiny.logs[3]["message"] == "from a thread"
        assert tiny.logs[4]["Threads"] == [1]

    def test_logs_can_be_copied_to_a_stream(self):
        stream = io.StringIO()
        with Sandbox(background=False, template=TEMPLATE, log_to=stream) as sandbox:
            sandbox.invoke("Probe", {})
        assert json.loads(stream.getvalue())["message"] == "received"

    def test_a_failure_is_raised_and_recorded(self, tiny):
        with pytest.raises(FunctionError, match="Probe: RuntimeError: no") as raised:
            tiny.invoke("Probe", {"fail": "no"})
        assert tiny.failures == [raised.value]

    def test_the_invoke_api_returns_results_and_errors(self, tiny):
        def invoke(payload, **more):
            name = tiny.outputs["Probe"]
            return tiny.client("lambda").invoke(FunctionName=name, Payload=payload, **more)

        assert json.load(invoke("{}")["Payload"])["env"]["GREETING"] == "hello"
        failed = invoke('{"fail": "no"}')
        assert failed["FunctionError"] == "Unhandled"
        assert json.load(failed["Payload"])["errorMessage"] == "no"
        assert invoke('{"later": 1}', InvocationType="Event")["StatusCode"] == 202
        tiny.settle()
        assert received(tiny)[-1] == {"later": 1}

    def test_invoking_an_unknown_function_is_refused(self, tiny):
        client = tiny.client("lambda")
        with pytest.raises(client.exceptions.ResourceNotFoundException):
            client.invoke(FunctionName="nobody")


class TestEvents:
    def test_only_matching_calls_reach_the_function(self, tiny):
        create_role(tiny, "plain")
        create_role(
            tiny, "tagged", Tags=[{"Key": "a", "Value": ""}, {"Key": "probe/x", "Value": ""}]
        )
        tiny.settle()

        [event] = received(tiny)
        assert event["detail"]["requestParameters"]["roleName"] == "tagged"
        assert len(tiny.events) == 2

    def test_dropped_events_are_listed_and_can_be_delivered_late(self, tiny):
        tiny.drop_events = 1
        create_role(tiny, "tagged", Tags=[{"Key": "probe/x", "Value": ""}])
        tiny.settle()
        assert received(tiny) == []

        assert tiny.deliver(tiny.events[0]) == ["Wanted"]
        tiny.settle()
        assert received(tiny) == tiny.events

    def test_settling_finishes_a_cluster_in_another_region(self, tiny):
        tiny.aws.create_seconds = 600
        create_cluster(tiny, "eu-west-1")
        tiny.run_ready()
        assert received(tiny) == []

        tiny.settle()
        assert [event["region"] for event in received(tiny)] == ["eu-west-1"]

    def test_a_failing_event_is_retried_twice_then_dead_lettered(self, tiny):
        event = {"source": "test", "fail": "no"}
        tiny.deliver(event)
        tiny.run_ready()
        assert received(tiny) == [event]

        tiny.settle()
        [letter] = tiny.dead_letters()
        assert received(tiny) == [event] * 3
        assert (json.loads(letter.body), letter.attributes["ErrorMessage"]) == (event, "no")
        assert ("Role", "sqs:SendMessage") in tiny.used

    def test_a_rule_without_permission_cannot_invoke(self, tiny):
        tiny.deliver({"source": "unpermitted"})
        tiny.settle()

        assert received(tiny) == []
        assert [it.attributes["ERROR_CODE"] for it in tiny.dead_letters()] == ["NO_PERMISSIONS"]

    def test_firing_a_schedule_sends_its_input(self, tiny):
        tiny.fire("Tick")
        tiny.settle()
        assert received(tiny) == [{"tick": True}]

    def test_a_schedule_fires_once_its_period_has_passed(self, tiny):
        rules, now = tiny._deployed().rules, time.monotonic()
        for seconds in (0, 301, 302, 602):
            rules.fire_schedules(now + seconds)
        tiny.settle()
        assert received(tiny) == [{"tick": True}] * 2


class TestQueue:
    def test_messages_arrive_in_batches_one_step_at_a_time(self, tiny):
        enqueue(tiny, "a", "b", "c")

        assert tiny.step()
        assert bodies(tiny) == [["a", "b"]]
        assert tiny.step()
        assert not tiny.step()
        assert bodies(tiny) == [["a", "b"], ["c"]]

    def test_only_the_failed_message_comes_back_and_is_dead_lettered(self, tiny):
        enqueue(tiny, "bad", "good")
        tiny.settle()

        assert bodies(tiny) == [["bad", "good"], ["bad"], ["bad"]]
        assert [letter.body for letter in tiny.dead_letters()] == ["bad"]

    def test_a_crash_fails_the_whole_batch(self, tiny, monkeypatch):
        receive = Message.mark_received

        def slowly(message, **options):
            receive(message, **options)
            time.sleep(0.01)

        monkeypatch.setattr(Message, "mark_received", slowly)
        enqueue(tiny, "good", "crash")
        tiny.settle()
        assert [letter.body for letter in tiny.dead_letters()] == ["good", "crash"]

    def test_settling_skips_delays_earliest_first(self, tiny):
        enqueue(tiny, "last", delay=900)
        enqueue(tiny, "second", delay=300)
        enqueue(tiny, "wait")
        tiny.settle()
        assert bodies(tiny) == [["wait"], ["wait"], ["second"], ["last"]]

    def test_skipped_time_ages_a_message_while_the_clock_stands_still(self, tiny):
        with time_machine.travel(1_800_000_000, tick=False):
            enqueue(tiny, "wait")
            tiny.settle()

        sent = [int(event["Records"][0]["attributes"]["SentTimestamp"]) for event in received(tiny)]
        assert [millis / 1000 for millis in sent] == pytest.approx(
            [1_800_000_000, 1_800_000_000 - 30], abs=0.01
        )

    def test_a_delay_passes_with_the_clock(self, tiny):
        with time_machine.travel(1_800_000_000, tick=False) as clock:
            enqueue(tiny, "a", delay=60)
            tiny.run_ready()
            assert bodies(tiny) == []
            clock.shift(60)
            tiny.run_ready()
        assert bodies(tiny) == [["a"]]

    def test_endless_work_does_not_settle(self, tiny):
        enqueue(tiny, "again")
        with pytest.raises(UnsettledError):
            tiny.settle(limit=5)

    def test_a_role_that_cannot_poll_fails_the_update_and_changes_nothing(self, tiny):
        enqueue(tiny, "a")
        with pytest.raises(StackError, match="Role lacks sqs:ReceiveMessage"):
            tiny.update_stack({"MayPoll": "false"})
        tiny.settle()
        assert bodies(tiny) == [["a"]]

    def test_background_work_runs_unasked_up_to_the_maximum_concurrency(self):
        arrived, release = threading.Semaphore(0), threading.Event()

        def hold(call, proceed):
            if call.operation == "ChangeMessageVisibility":
                arrived.release()
                release.wait(60)
            return proceed()

        with Sandbox(template=TEMPLATE) as sandbox:
            sandbox.aws.middleware.append(hold)
            enqueue(sandbox, *["wait"] * 6)
            assert arrived.acquire(timeout=60)
            assert arrived.acquire(timeout=60)
            at_the_limit = not sandbox.step(), len(received(sandbox))
            release.set()
            sandbox.settle()

            assert at_the_limit == (True, 2)
            assert sum(map(len, bodies(sandbox))) == 12


class TestStream:
    def test_matching_changes_arrive_in_ordered_batches(self, tiny):
        put(tiny, "input#1", "other", "input#2", "input#3", "input#4")
        tiny.settle()
        assert changed_keys(tiny) == [["input#1", "input#2", "input#3"], ["input#4"]]

    def test_a_write_that_changes_nothing_makes_no_record(self, tiny):
        put(tiny, "input#1", "input#1")
        put(tiny, "input#1", value="2")
        tiny.settle()

        insert, modify = received(tiny)[0]["Records"]
        assert (insert["eventName"], modify["eventName"]) == ("INSERT", "MODIFY")
        assert modify["dynamodb"]["OldImage"]["value"] == {"S": "1"}

    def test_a_bad_record_blocks_the_rest_until_it_is_given_up(self, tiny):
        put(tiny, "input#1", "input#bad", "input#2")
        tiny.settle()

        [letter] = tiny.dead_letters()
        assert changed_keys(tiny)[1:] == [["input#bad"]] * 3 + [["input#2"]]
        assert json.loads(letter.body)["DDBStreamBatchInfo"]["batchSize"] == 1

    def test_an_update_neither_repeats_nor_loses_changes(self, tiny):
        put(tiny, "input#1")
        tiny.settle()
        put(tiny, "input#2")
        tiny.update_stack({"Greeting": "hi"})
        tiny.settle()
        assert changed_keys(tiny) == [["input#1"], ["input#2"]]


class TestPermissions:
    def test_an_action_outside_the_policy_is_denied_and_listed(self, tiny):
        assert as_function(tiny, "iam", "list_roles") == "AccessDenied"
        assert [(it.role, it.action) for it in tiny.denied] == [("Role", "iam:ListRoles")]
        assert ("Role", "iam:ListRoles") not in tiny.used

    def test_a_roles_path_counts_and_a_deny_wins(self, tiny):
        create_role(tiny, "api", Path="/apps/")
        create_role(tiny, "secret", Path="/apps/")
        create_role(tiny, "admin")

        names = ("api", "secret", "admin")
        answers = [as_function(tiny, "iam", "get_role", RoleName=name) for name in names]
        assert answers == ["ok", "AccessDenied", "AccessDenied"]

    @pytest.mark.parametrize(("key", "answer"), [("mine#2", "ok"), ("x", "AccessDeniedException")])
    def test_leading_keys_bound_writes_batches_and_queries(self, tiny, key, answer):
        table = tiny.outputs["Table"]
        batch = [{"PutRequest": {"Item": {"pk": {"S": each}}}} for each in ("mine#1", key)]
        query = {
            "KeyConditionExpression": "#k = :k",
            "ExpressionAttributeNames": {"#k": "pk"},
            "ExpressionAttributeValues": {":k": {"S": key}},
        }

        assert [
            as_function(tiny, "dynamodb", "put_item", TableName=table, Item={"pk": {"S": key}}),
            as_function(tiny, "dynamodb", "batch_write_item", RequestItems={table: batch}),
            as_function(tiny, "dynamodb", "query", TableName=table, **query),
        ] == [answer] * 3
        stored = tiny.client("dynamodb").scan(TableName=table)["Count"]
        assert stored == (2 if answer == "ok" else 0)

    @pytest.mark.parametrize(
        ("path", "name", "tag", "denied"),
        [
            ("/apps/", "api", "owner", []),
            ("/", "api", "owner", ["iam:PassRole"]),
            ("/apps/", "secret", "owner", ["iam:GetRole"]),
            ("/apps/", "api", "other", ["eks:TagResource"]),
        ],
    )
    def test_an_association_needs_its_dependent_permissions(self, tiny, path, name, tag, denied):
        create_cluster(tiny)
        tiny.settle()
        as_function(
            tiny,
            "eks",
            "create_pod_identity_association",
            clusterName="prod",
            namespace="shop",
            serviceAccount="api",
            roleArn=create_role(tiny, name, Path=path),
            tags={tag: "x"},
        )

        made = tiny.client("eks").list_pod_identity_associations(clusterName="prod")["associations"]
        assert [it.action for it in tiny.denied] == denied
        assert len(made) == (0 if denied else 1)

    def test_a_tagged_provider_needs_the_right_to_tag(self, tiny):
        tags = [{"Key": "owner", "Value": "x"}]
        url = "https://oidc.example.com/id/1"
        as_function(tiny, "iam", "create_open_id_connect_provider", Url=url, Tags=tags)

        assert [(it.action, it.resource) for it in tiny.denied] == [
            (
                "iam:TagOpenIDConnectProvider",
                f"arn:aws:iam::{ACCOUNT}:oidc-provider/oidc.example.com/id/1",
            )
        ]


class TestControl:
    def test_calls_counts_only_the_functions_own_since_last_asked(self, tiny):
        enqueue(tiny, "wait")

        assert control(tiny, "POST", "/_sandbox/settle") == (200, {"settled": True})
        assert control(tiny, "GET", "/_sandbox/calls") == (200, {"sqs:ChangeMessageVisibility": 1})
        assert tiny.calls() == {}
        assert ("Role", "sqs:ReceiveMessage") in tiny.used

    def test_an_unknown_path_names_the_right_ones(self, tiny):
        status, body = control(tiny, "GET", "/_sandbox/settle")
        assert status == 404
        assert "POST /_sandbox/settle" in body["error"]

    def test_buckets_and_topics_come_and_go_with_the_stack(self, tiny):
        def existing():
            buckets = tiny.client("s3").list_buckets()["Buckets"]
            topics = tiny.client("sns").list_topics()["Topics"]
            return [it["Name"] for it in buckets] + [it["TopicArn"] for it in topics]

        assert existing() == [tiny.outputs["Bucket"], tiny.outputs["Topic"]]
        tiny.delete_stack()
        assert existing() == []

    def test_reset_forgets_work_records_settings_and_hooks(self, tiny):
        tiny.deliver({"source": "test"})
        tiny.invoke("Probe", {})
        enqueue(tiny, "a")
        tiny.drop_events, tiny.aws.create_seconds = 1, 600
        heard = []
        tiny.aws.listeners.append(heard.append)

        tiny.reset()
        create_role(tiny, "plain")
        tiny.settle()

        assert (tiny.logs, heard, tiny.drop_events, tiny.aws.create_seconds) == ([], [], 0, 0)
