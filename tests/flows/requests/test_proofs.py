"""A signature proves one message, to one stack, once, and for the role that made it."""

import boto3

from eksid.sandbox.aws import reply
from tests.flows.requests.support import GIVEN, IN_A_MEMBER, PAY, WEB, message, proof

BAD = ("refused", "bad-signature", True)


def verdict(answer):
    return answer["outcome"], answer["reason"]["code"], bool(answer["reason"]["fix"])


def delete(teams, name):
    policy = teams.outputs[teams.home.account]["RequesterPolicyArn"]
    teams.home.iam.detach_role_policy(RoleName=name, PolicyArn=policy)
    teams.home.iam.delete_role(RoleName=name)


@IN_A_MEMBER
def test_a_signature_that_is_altered_expired_or_for_another_purpose_is_refused(teams, minutes_pass):
    good, outputs = teams.signed(message()), teams.sandbox.outputs
    text, web = good["message"], teams.signed(good["message"], teams.keys(WEB))["proof"]
    borrowed = {name: good["proof"][name] for name in ("X-Amz-Credential", "X-Amz-Security-Token")}
    tokenless = {name: value for name, value in good["proof"].items() if "Token" not in name}
    bad = {
        "altered": good | {"message": text.replace("48h", "49h")},
        "another's signature": good | {"proof": web | borrowed},
        "no session token": good | {"proof": tokenless},
        "no signature": good | {"proof": {}},
        "another stack": teams.signed(text, function=outputs["RequestFunctionArn"] + "2"),
        "a gate's": good | {"proof": proof(teams.keys(), outputs["ReadyFunctionArn"])},
    }
    for name, payload in bad.items():
        assert verdict(teams.send(payload, teams.keys(WEB))) == BAD, name
    for minutes in (14, -28):  # STS itself would still take it
        minutes_pass(minutes)
        assert verdict(teams.send(good)) == BAD, minutes
    teams.hub.settle()
    assert teams.access() == {}

    minutes_pass(14)
    (request,) = teams.send(good)["requests"]
    teams.hub.settle()
    assert teams.access() == GIVEN

    teams.run(teams.keys(), "grant", "--end", request["id"], "--yes")
    for payload in (good, good | {"proof": good["proof"] | {"Padding": "1"}}):
        assert verdict(teams.send(payload)) == BAD
    teams.hub.settle()
    assert teams.access() == {}
    assert "bad-signature" in [line["code"] for line in teams.history()]


@IN_A_MEMBER
def test_a_role_that_is_recreated_at_another_path_is_not_the_requester(teams):
    teams.ask()
    assert teams.access() == GIVEN
    delete(teams, "deploy")
    teams.home.role("ci/web/deploy")
    teams.hub.settle()
    assert teams.access() == {}
    assert "ci/web/deploy" in teams.refused(caller="ci/web/deploy")["detail"]
    assert teams.listed(teams.keys("ci/web/deploy")) == []

    # Nor does its session become the requester's when the requester takes the name back.
    impostor = teams.keys("ci/web/deploy")
    identity = boto3.Session(*impostor.values()).client("sts").get_caller_identity()
    first, second = (teams.signed(message(), impostor) for _ in range(2))
    delete(teams, "deploy")
    teams.home.role(PAY)
    assert verdict(teams.send(first)) == BAD

    def lagging_sts(call, proceed):
        return reply(call, identity) if call.operation == "GetCallerIdentity" else proceed()

    teams.sandbox.aws.middleware.append(lagging_sts)
    second["proof"] = teams.signed(second["message"])["proof"]
    assert verdict(teams.send(second)) == ("refused", "unknown-caller", True)
    teams.sandbox.aws.middleware.remove(lagging_sts)
    teams.hub.settle()
    assert (teams.access(), teams.listed()) == ({}, [])


def test_a_user_asks_with_its_own_key(teams):
    iam, policy = teams.home.iam, teams.outputs[teams.home.account]["RequesterPolicyArn"]
    iam.create_user(UserName="ana", Path="/ci/payments/")
    iam.attach_user_policy(UserName="ana", PolicyArn=policy)
    key = iam.create_access_key(UserName="ana")["AccessKey"]
    keys = {
        "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
    }
    assert "user/ci/payments/ana" in teams.refused(keys=keys, caller="ana")["detail"]

    teams.allow(requesters=["user/ci/{team}/*"])
    assert (teams.ask(keys=keys).code, teams.access()) == (0, GIVEN)
