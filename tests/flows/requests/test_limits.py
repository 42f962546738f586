"""A requester gets what a guardrail that names it allows, and nothing else."""

from dataclasses import replace

import boto3
import pytest
from botocore.exceptions import ClientError

from eksid.api.connection import connect
from tests.flows.requests.support import GIVEN, IN_A_MEMBER, PAY, ROLE, WEB
from tests.support.fleet import OPEN_GUARDRAIL


@IN_A_MEMBER
def test_each_refusal_gives_the_reason_and_the_fix_exits_3_and_is_in_the_history(teams):
    # What tags may ask for is no right to request it.
    teams.hub.store("tags", accounts="all", guardrails=[OPEN_GUARDRAIL])
    teams.home.role("apps/payments/live")
    teams.home.role("apps/payments-pr/preview-near")
    theirs = teams.abroad.role("apps/payments/preview-abroad")
    near = {"role": "preview-near", "caller": "ci/payments-pr/near"}
    own, abroad, outside = "payments-pr-1/api", teams.abroad.account, "outside-guardrail"
    for code, named, subject, options in [
        (outside, WEB, own, {"caller": WEB}),
        (outside, PAY, "web-pr-1/api", {"role": "preview-shop"}),
        (outside, PAY, own, {"role": "preview-shop"}),
        (outside, '"open" allows no requesters', own, {"role": "live"}),
        (outside, "namespace web-pr-1", "web-pr-1/api", {}),
        (outside, "namespace kube-system", "kube-system/api", {}),
        (outside, "cluster prod", own, {"clusters": "all"}),
        (outside, "at most 72h", own, {"for": "73h"}),
        (outside, "cluster-admin", own, {"access": "cluster-admin"}),
        (outside, "payments-pr", "payments-pr-pr-1/api", near),
        ("foreign-role", abroad, own, {"role": theirs}),
        ("no-match", abroad, own, {"clusters": f"account:{abroad}"}),
    ]:
        line = teams.refused(subject, **options)
        assert (line["code"], named in line["detail"]) == (code, True), line["detail"]
    assert (teams.access(), teams.listed()) == ({}, [])

    assert teams.ask("payments-pr-1/api", "--wait", **{"for": "3d"}).code == 0
    assert teams.access() == GIVEN
    (granted,) = [line for line in teams.history() if line["action"] == "granted"]
    assert (granted["rule"], "/deploy" in granted["caller"]) == ("previews/previews", True)


def test_a_caller_sees_renews_and_ends_only_its_own(teams):
    id = teams.ask("payments-pr-1/api", "--json").json["id"]
    assert teams.ask("payments-pr-1/api", "--json", **{"for": "1h"}).json["id"] == id
    teams.abroad.role(ROLE)
    teams.hub.settle()
    colleague, namesake = teams.keys("ci/payments/other"), teams.keys(PAY, teams.abroad)
    for keys in (teams.keys(WEB), colleague, namesake):
        assert teams.listed(keys) == []
        assert teams.run(keys, "grant", "--end", id, "--yes").code == 2
    # The same request from a colleague is another one, and its end leaves the first.
    other = teams.ask("payments-pr-1/api", "--json", caller="ci/payments/other").json["id"]
    assert teams.run(colleague, "grant", "--end", other, "--yes").code == 0
    assert ([each["id"] for each in teams.listed()], teams.access()) == ([id], GIVEN)

    assert teams.run(teams.keys(), "grant", "--end", id, "--yes").code == 0
    assert (teams.listed(), teams.access()) == ([], {})


def test_neither_the_caller_nor_the_function_can_go_round_the_guardrail(teams):
    outputs, before = teams.sandbox.outputs, teams.hub.table()
    function = next(
        role
        for role in teams.hub.iam.list_roles()["Roles"]
        if "Request" in role["RoleName"] and "Policy" not in role["RoleName"]
    )
    for keys in (teams.keys(PAY, teams.hub), teams.sandbox.aws.credentials(function["Arn"])):
        session = boto3.Session(*keys.values())
        for partition in ("input#overrides", "input#files", "input#principals", "input#approvals"):
            item = {"pk": {"S": f"{partition}#{teams.hub.account}#global"}, "sk": {"S": "x"}}
            with pytest.raises(ClientError, match="AccessDenied"):
                session.client("dynamodb").put_item(TableName=outputs["TableName"], Item=item)
        with pytest.raises(ClientError, match="AccessDenied"):
            session.client("eks").create_access_entry(
                clusterName="dev", principalArn=function["Arn"]
            )
    assert teams.hub.table() == before
    teams.sandbox.denied.clear()

    pipeline = teams.outputs[teams.home.account]["PipelinePolicyArn"]
    ran = teams.ask(keys=teams.sandbox.credentials(pipeline, "ci/payments/gate"))
    assert (ran.code, "RequesterPolicyArn" in ran.err, teams.access()) == (1, True, {})
    teams.sandbox.denied.clear()

    # What the function may store, the planner judges all the same.
    teams.ask()
    store = connect("eksid").stack.store.files.requests(teams.home.account)
    (request,) = store.current().requests.values()
    (ask,) = request.asks
    store.put(replace(request, id="forged", asks=(replace(ask, namespace="kube-system"),)), [])
    teams.hub.settle()
    assert teams.access() == GIVEN
    assert teams.hub.row(source="request/forged")["state"] == "denied"
