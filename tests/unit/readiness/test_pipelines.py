"""With PipelinePolicyArn alone, a pipeline can wait, and can do nothing else."""

import json
from urllib.parse import parse_qsl, urlsplit

import boto3
import pytest
from botocore.exceptions import ClientError

from eksid.api.connection import connect
from eksid.sandbox import ACCOUNT
from tests.flows.organization.support import PAY, WEB, Organization
from tests.support.fleet import mapping


def become(monkeypatch, sandbox, outputs):
    for name, value in sandbox.credentials(outputs["PipelinePolicyArn"]).items():
        monkeypatch.setenv(name, value)


def forget_the_first_try(sandbox):
    """The CLI tries its own rights first. No function may be refused anything."""
    sandbox.denied[:] = [each for each in sandbox.denied if "PipelinePolicy" not in each.role]


def invoke(session, function, payload):
    reply = session.client("lambda").invoke(FunctionName=function, Payload=json.dumps(payload))
    return json.load(reply["Payload"])


def test_a_pipeline_waits_and_another_teams_denial_stops_only_that_team(prod, monkeypatch):
    prod.sandbox.drop_events = 1.0
    prod.role("api", clusters="all", pod_identity="pay/api")
    prod.role("shop", clusters="all", pod_identity="web/shop")
    as_administrator = prod.run("wait", "--role", "shop", "--json")
    become(monkeypatch, prod.sandbox, prod.sandbox.outputs)

    ran = prod.run("wait", "--cluster", "prod", "--namespace", "pay")
    assert (ran.code, ran.out.splitlines()[-1]) == (0, "Ready: 1 grant.")
    assert prod.associations("prod") == {"pay/api": "api"}
    assert prod.run("wait", "--role", "shop", "--json") == as_administrator
    assert as_administrator.code == 3
    assert prod.run("wait", "--cluster", "prod", "--namespace", "empty").code == 3
    typo = prod.run("wait", "--cluster", "prood")
    assert (typo.code, "Did you mean prod?" in typo.err) == (2, True)
    late = prod.run("wait", "--role", "api", "--timeout", "0.001", "--json")
    assert (late.code, late.json["ready"], "after 0.001 s" in late.err) == (1, False, True)
    forget_the_first_try(prod.sandbox)


def test_a_pipeline_can_neither_grant_nor_approve_nor_write_nor_send(prod, monkeypatch):
    outputs, before = prod.sandbox.outputs, prod.table()
    become(monkeypatch, prod.sandbox, outputs)
    for command in (
        ("apply", prod.file(), "--yes"),
        ("approve", "abcd1234"),
        ("sync",),
        ("history",),
    ):
        ran = prod.run(*command)
        assert (ran.code, "denied access" in ran.err) == (1, True), command
    session, item = boto3.Session(), {"pk": {"S": "work#x"}, "sk": {"S": "x"}}
    with pytest.raises(ClientError, match="AccessDenied"):
        session.client("dynamodb").put_item(TableName=outputs["TableName"], Item=item)
    with pytest.raises(ClientError, match="AccessDenied"):
        session.client("sqs").send_message(QueueUrl=outputs["QueueUrl"], MessageBody="{}")
    assert prod.table() == before
    forget_the_first_try(prod.sandbox)


def test_a_members_pipeline_waits_for_its_own_account_and_hears_of_no_other(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.web.cluster("secret")
    org.web.role("secret-role", clusters="all", access="view")
    org.populate(org.pay)
    spoke = org.sandbox.deploy_spoke(PAY, "eu-west-1")
    org.sandbox.drop_events = 1.0
    org.pay.tag("api", access="edit@pay")
    become(monkeypatch, org.sandbox, spoke)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")

    ran = org.pay.run("wait", "--role", "*", "--json")
    assert (ran.code, [row["account"] for row in ran.json["grants"]]) == (0, [PAY])
    assert org.pay.entries("prod") == {"api": {"Edit@pay"}}
    for option, guess in (("--cluster", "secre"), ("--role", "secret-rol")):
        ran = org.pay.run("wait", option, guess)
        assert (ran.code != 0, "secret" in (ran.out + ran.err).replace(guess, "")) == (True, False)
    claim = {"Cluster": "secret", "Report": True, "Account": WEB, "Proof": {}}
    assert invoke(boto3.Session(), "eksid-ready", claim)["outcome"] == "invalid"
    forget_the_first_try(org.sandbox)


def test_a_member_is_not_told_what_a_shared_file_gives_in_other_accounts(pay):
    role = f"arn:aws:iam::{WEB}:role/secret-role"
    theirs = {"name": "web", "role": role, "clusters": "secret", "access": ["view"]}
    pay.apply(accounts="all", mappings=[mapping("api", access=["view"]), theirs])
    spoke, request = pay.sandbox.client("lambda", account=PAY), '{"Role": "*", "Report": true}'
    answer = json.load(spoke.invoke(FunctionName="eksid-ready", Payload=request)["Payload"])
    assert (answer["reason"], "secret" in json.dumps(answer)) == ("Ready: 1 grant.", False)


def test_a_member_reaches_only_the_alias_that_wants_proof(pay):
    outputs = pay.sandbox.outputs
    hub = outputs["ReadyFunctionArn"]

    def session(role):
        return boto3.Session(*pay.sandbox.aws.credentials(role).values())

    with pytest.raises(ClientError, match="AccessDenied"):
        session(pay.arn("anyone")).client("sts").assume_role(
            RoleArn=outputs["ReadyCallerRoleArn"], RoleSessionName="eksid"
        )
    caller, request = session(outputs["ReadyCallerRoleArn"]), {"Role": "*", "Report": True}
    for function in (hub, f"{hub}:$LATEST"):
        with pytest.raises(ClientError, match="AccessDenied"):
            invoke(caller, function, request)
    pay.sandbox.denied.clear()

    def signed_by(role):
        url = (
            session(role)
            .client("sts")
            .generate_presigned_url("get_caller_identity", HttpMethod="GET")
        )
        return dict(parse_qsl(urlsplit(url).query))

    outsider = "arn:aws:iam::999999999999:role/any"
    for proof in (None, PAY, {}, signed_by(outputs["ReadyCallerRoleArn"]), signed_by(outsider)):
        answer = invoke(caller, f"{hub}:members", {"Request": request, "Proof": proof})
        assert (answer["outcome"], answer["readiness"]) == ("failed", None)


def test_the_hubs_pipeline_sees_members_and_is_told_of_an_older_spoke(pay, monkeypatch):
    older = {"ReadyFunctionArn": "", "ReadyRoleArn": "", "ReadyCallerRoleArn": ""}
    pay.sandbox.deploy_spoke(PAY, "us-east-1", older)
    become(monkeypatch, pay.sandbox, pay.sandbox.deploy_spoke(ACCOUNT, "eu-west-1"))
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    ran = pay.run("wait", "--role", pay.arn("api"), "--json")
    assert (ran.code, [row["account"] for row in ran.json["grants"]]) == (0, [PAY])
    assert [PAY in each and "ReadyRoleArn" in each for each in ran.json["warnings"]] == [True]
    forget_the_first_try(pay.sandbox)


def test_many_waits_share_one_pass_and_it_comes_after_a_revocation(prod):
    for name in ("stays", "goes"):
        prod.role(name, clusters="all", access="view@pay")
    prod.settle()
    for _ in range(5):
        prod.sandbox.invoke("Ready", {"Cluster": "prod", "Resume": "", "Report": True})
    prod.untag("goes", "access")
    calls = []
    prod.sandbox.aws.middleware.append(lambda call, proceed: calls.append(call) or proceed())
    prod.settle()

    about = [(c.operation, c.params.get("principalArn", "").rpartition("/")[2]) for c in calls]
    assert about.count(("DescribeAccessEntry", "stays")) == 1
    assert about.index(("DeleteAccessEntry", "goes")) < about.index(
        ("DescribeAccessEntry", "stays")
    )


@pytest.mark.parametrize("partition", ["resources#", "clusters#"])
def test_a_wait_names_the_unreadable_item_that_is_in_its_way(prod, partition):
    prod.role("api", clusters="all", access="view@pay")
    prod.settle()
    (item,) = [each for each in prod.table() if each["pk"]["S"].startswith(partition)]
    connect("eksid").stack.store.table.write([item | {"body": {"S": "{"}}])
    for about in (("--role", "api"), ("--cluster", "prod")):
        ran = prod.run("wait", *about, "--timeout", "3", "--json")
        named = [row["subject"] for row in ran.json["grants"] if row["kind"] == "item"]
        assert (ran.code, named) == (3, [f"{item['pk']['S']} {item['sk']['S']}"])
