"""Target roles and other accounts' principals, which the table does not follow."""

import json

import pytest

from tests.flows.organization.support import PAY, Organization
from tests.support.fleet import ACCOUNT, arn, mapping, trusting
from tests.support.waiting import while_waiting

API, ROOT = arn("api"), f"arn:aws:iam::{ACCOUNT}:root"
WORKS = dict.fromkeys(("status", "plan", "wait", "gate", "explain", "who", "review"))


def trust(who, action=("sts:AssumeRole", "sts:TagSession"), **more):
    statement = {"Effect": "Allow", "Principal": {"AWS": who}, "Action": list(action), **more}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def faults(fleet, principal=API):
    """The code of the fault that each command finds, or None."""
    status = fleet.run("status", "--principal", principal, "--json")
    wait = fleet.run("wait", "--role", principal, "--json")
    explain = fleet.run("explain", principal, "--json")
    who = fleet.run("who", "--principal", principal, "--json")
    findings = fleet.run("review", "--json").json["findings"]
    gate = fleet.sandbox.client("lambda").invoke(
        FunctionName=fleet.sandbox.outputs["ReadyFunctionArn"],
        Payload=json.dumps({"Role": principal, "Report": True}),
    )
    (gated,) = json.load(gate["Payload"])["readiness"]["grants"]
    rows = fleet.run("plan", "--json").json["grants"]
    (planned,) = (row for row in rows if row["principal"] == principal)
    code = who.json["access"][0]["code"]
    return {
        "status": status.json["grants"][0]["code"] if status.code else None,
        "plan": planned["code"] if planned["state"] != "active" else None,
        "wait": wait.json["grants"][0]["code"] if wait.code else None,
        "gate": gated["code"] if gated["state"] != "active" else None,
        "explain": explain.json["answers"][-1]["code"] if explain.code else None,
        "who": code if who.code else None,
        "review": code if any("dead" in each["code"] for each in findings) else None,
    }


def broken(code):
    return dict.fromkeys(WORKS, code)


@pytest.fixture
def associate(fleet, monkeypatch):
    def associate(fleet, target, **options):
        while_waiting(monkeypatch, fleet.sandbox)
        fleet.cluster("prod")
        fleet.role("api")
        ask = {"namespace": "pay", "serviceAccount": "api", "targetRoleArn": target, **options}
        settings = [{"clusters": "all", "podIdentityAgent": True}]
        fleet.store(mappings=[mapping("api", podIdentity=[ask])], clusterSettings=settings)

    return associate


def test_every_command_follows_a_target_that_is_made_retrusted_and_deleted(fleet, associate):
    associate(fleet, arn("lake"))
    assert faults(fleet) == broken("no-such-principal")
    assert fleet.associations("prod") == {"pay/api": "api"}

    fleet.role("lake", trusting())
    assert faults(fleet) == broken("trust-refuses")

    advised = json.loads(fleet.row(kind="pod-identity")["reason"].partition("statement: ")[2])
    policy = json.dumps({"Version": "2012-10-17", "Statement": [advised]})
    fleet.iam.update_assume_role_policy(RoleName="lake", PolicyDocument=policy)
    assert faults(fleet) == WORKS

    fleet.iam.delete_role(RoleName="lake")
    assert faults(fleet) == broken("no-such-principal")


def test_a_pull_request_with_a_missing_target_fails_its_check(fleet):
    fleet.cluster("prod")
    fleet.role("api")
    ask = {"namespace": "pay", "serviceAccount": "api", "targetRoleArn": arn("lake")}
    path = fleet.file(mappings=[mapping("api", podIdentity=[ask])])
    ran = fleet.run("plan", path, "--markdown", "--fail-on", "new-attention")
    assert (ran.code, "does not exist" in ran.out) == (3, True)
    fleet.role("lake", trust(ROOT))
    assert fleet.run("plan", path, "--fail-on", "new-attention").code == 0


def namespace_is(name, key="aws:RequestTag"):
    return {"Condition": {"StringEquals": {f"{key}/kubernetes-namespace": name}}}


@pytest.mark.parametrize(
    ("policy", "options", "expected"),
    [
        (trust(ROOT), {}, ("active", None)),
        (trust(ROOT, **namespace_is("pay")), {}, ("active", None)),
        (trust(ROOT, **namespace_is("web", "aws:PrincipalTag")), {}, ("blocked", "trust-refuses")),
        (trust(ROOT, ["sts:AssumeRole"]), {}, ("blocked", "trust-refuses")),
        (trust(ROOT, ["sts:AssumeRole"]), {"disableSessionTags": True}, ("active", None)),
        (
            trust(ROOT, Condition={"StringEquals": {"sts:ExternalId": "x"}}),
            {},
            ("active", "trust-unknown"),
        ),
    ],
)
def test_a_targets_trust_is_judged_for_the_pods_session(
    fleet, associate, policy, options, expected
):
    fleet.role("lake", policy)
    associate(fleet, arn("lake"), **options)
    row = fleet.row(kind="pod-identity")
    assert (row["state"], row["code"]) == expected
    assert fleet.run("who", "--json").json["access"][0]["code"] == expected[1]


def test_a_target_without_its_path_is_blocked(fleet, associate):
    fleet.role("data/lake", trust(ROOT))
    associate(fleet, arn("lake"))
    assert faults(fleet) == broken("wrong-path")


def test_a_target_that_could_not_be_read_fails_a_gate(fleet, associate):
    fleet.role("lake", trust(ROOT))
    associate(fleet, arn("lake"))
    with fleet.failing("iam:GetRole", when=lambda call: "lake" in str(call)):
        assert faults(fleet)["gate"] == "unreadable"


def test_a_target_in_an_account_that_eksid_cannot_read_is_taken_on_trust(fleet, associate):
    associate(fleet, arn("lake", account="999999999999"))
    assert faults(fleet) == WORKS


def test_a_target_in_a_member_account_is_judged(fleet, associate, monkeypatch):
    org = Organization(fleet, monkeypatch)
    associate(org.hub, arn("lake", account=PAY))
    assert faults(org.hub) == broken("no-such-principal")
    org.pay.role("lake", trust(ROOT))
    assert faults(org.hub) == WORKS


def test_every_command_sees_that_another_accounts_role_was_deleted_or_recreated(
    fleet, monkeypatch, minutes_pass
):
    org = Organization(fleet, monkeypatch)
    while_waiting(monkeypatch, org.sandbox)
    org.hub.cluster("prod")
    ops = org.pay.role("ops")
    org.hub.store(mappings=[{"name": "ops", "role": ops, "clusters": "all", "access": ["view"]}])
    assert faults(org.hub, ops) == WORKS
    org.pay.iam.delete_role(RoleName="ops")
    assert faults(org.hub, ops) == broken("no-such-principal")
    minutes_pass(1)
    org.pay.role("ops")
    assert faults(org.hub, ops) == broken("dead-resource")


def test_a_grant_looks_up_another_accounts_role(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.hub.cluster("prod")
    org.hub.settle()
    ops = org.pay.role("team/ops")
    grant = ("grant", "--clusters=prod", "--access=view", "--for=1h", "--reason=x", "--dry-run")

    for name in (ops, org.pay.arn("OPS")):
        plan = org.hub.run(*grant, "--principal", name, "--json").json
        assert (plan["principals"], plan["warnings"]) == ([ops], [])
    for name in ("opps", "other/ops"):
        ran = org.hub.run(*grant, "--principal", org.pay.arn(name))
        assert (ran.code, f"{org.pay.account} does not have the role" in ran.err) == (2, True)
    ran = org.hub.run(*grant, "--principal", arn("ops", account="999999999999"))
    assert (ran.code, "does not manage 999999999999" in ran.out) == (3, True)
