"""The operator's commands, on IRSA grants and on self-managed clusters."""

import json

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.fleet import OPEN_GUARDRAIL, trusting

EC2 = trusting("ec2.amazonaws.com", ["sts:AssumeRole"])
EDITING = OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}
POD = ("--cluster", "prod", "--service-account", "pay/api")


def answer(fleet, *question):
    (only,) = fleet.run("explain", *question, "--json").json["answers"]
    return only


def test_following_each_fix_that_explain_gives_makes_irsa_work(fleet):
    fleet.sandbox.update_stack({"ManageOidcProviders": "false"})
    fleet.cluster("prod")
    role = fleet.role("api", EC2, clusters="all", irsa="pay/api")
    fleet.allow_everything()
    guardrail = json.loads(answer(fleet, "api")["fix"].partition("apply it: ")[2])
    fleet.store(guardrails=[guardrail])

    untrusted = answer(fleet, *POD)
    assert (untrusted["broken"], untrusted["state"]) == ("trust", "blocked")
    assert untrusted["annotation"] == {"eks.amazonaws.com/role-arn": role}
    statement = json.loads(untrusted["fix"].partition("statement: ")[2])
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    fleet.iam.update_assume_role_policy(RoleName="api", PolicyDocument=policy)
    fleet.settle()

    assert f"--url {fleet.issuer('prod')}" in answer(fleet, *POD)["fix"]
    assert fleet.run("wait", "--role", "api").code == 3
    fleet.iam.create_open_id_connect_provider(
        Url=fleet.issuer("prod"), ClientIDList=["sts.amazonaws.com"]
    )
    assert fleet.run("wait", "--role", "api").code == 0
    for question in (POD, ("api",)):
        ran = fleet.run("explain", *question)
        assert ran.code == 0, ran.out
        assert f"-n pay api eks.amazonaws.com/role-arn={role}" in ran.out
        assert "sub system:serviceaccount:pay:api and aud sts.amazonaws.com" in ran.out


def test_trust_that_eksid_writes_is_pending_and_then_active_for_both_mechanisms(fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.cluster("prod")
    fleet.store(
        guardrails=[EDITING], clusterSettings=[{"clusters": "all", "podIdentityAgent": True}]
    )
    fleet.role("api", EC2, clusters="all", irsa="pay/api", pod_identity="pay/api")

    def states(*question):
        found = fleet.run("explain", *question, "--json").json["answers"]
        return sorted((each["kind"], each["state"]) for each in found)

    assert states("api") == [("irsa", "pending"), ("pod-identity", "pending")]
    assert fleet.run("wait", "--role", "api").code == 0
    assert states("api") == states(*POD) == [("irsa", "active"), ("pod-identity", "active")]
    assert fleet.run("explain", *POD).code == 0


def listed(fleet, *filters):
    ways = fleet.run("who", *filters, "--json").json["access"]
    return [
        (
            way["cluster"],
            way["kind"],
            way["subject"],
            way["owner"],
            [g["cause"] for g in way["grants"]],
        )
        for way in ways
    ]


def test_who_lists_irsa_for_as_long_as_the_role_trusts_it(fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.cluster("prod")
    fleet.cluster("dev")
    fleet.apply(guardrails=[EDITING])
    fleet.role("api", EC2, clusters="prod", irsa="pay/api")
    fleet.settle()
    ours = [("prod", "irsa", "pay/api", "eksid", ["CreateRole"])]
    assert listed(fleet) == listed(fleet, "--namespace", "pay", "--role", "api") == ours
    for filters in (("--cluster", "dev"), ("--namespace", "web"), ("--role", "web")):
        assert listed(fleet, *filters) == []

    with fleet.events_lost():
        fleet.iam.update_assume_role_policy(RoleName="api", PolicyDocument=EC2)
    assert listed(fleet) == []


def test_who_lists_irsa_trust_that_eksid_cannot_revoke_as_someone_elses(fleet):
    fleet.cluster("prod")
    fleet.store(guardrails=[OPEN_GUARDRAIL | {"irsa": True}])
    fleet.role("api", EC2, clusters="all", irsa="pay/api")
    fleet.settle()
    assert listed(fleet) == []

    statement = json.loads(fleet.row(kind="irsa")["reason"].partition("statement: ")[2])
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    fleet.iam.update_assume_role_policy(RoleName="api", PolicyDocument=policy)
    fleet.settle()
    assert listed(fleet) == [("prod", "irsa", "pay/api", "other", ["UpdateAssumeRolePolicy"])]

    fleet.store(guardrails=[OPEN_GUARDRAIL])
    assert listed(fleet) == [("prod", "irsa", "pay/api", "other", [])]


def test_no_command_asks_eks_about_a_self_managed_cluster(fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true", "SelfManagedClusters": "true"})
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    (fleet.folder / "sa.pub").write_bytes(
        key.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
    )
    fleet.role("api", EC2, clusters="all", irsa="pay/api", pod_identity="pay/api", access="view")
    fleet.apply(
        guardrails=[EDITING], selfManagedClusters=[{"name": "prod", "publicKeys": ["sa.pub"]}]
    )
    fleet.sweep()
    asked = set()

    def note(call, proceed):
        asked.add(call.action)
        return proceed()

    fleet.sandbox.aws.middleware.append(note)
    assert answer(fleet, *POD)["state"] == "active"
    explained = fleet.run("explain", "api", "--cluster", "prod", "--json")
    states = {each["kind"]: each["state"] for each in explained.json["answers"]}
    assert states == {"irsa": "active", "pod-identity": "unmatched", "access": "unmatched"}
    assert explained.code == 0
    assert "eksid/irsa,Value=pay/other" in answer(fleet, *POD[:3], "pay/other")["fix"]
    assert fleet.run("wait", "--role", "api", "--cluster", "prod").code == 0
    who = fleet.run("who", "--cluster", "prod")
    assert (who.code, "Self-managed" in who.err, "aws-auth" in who.err) == (0, True, False)
    assert "eksid    role/api: irsa pay/api" in who.out
    assert fleet.run("doctor").code == 0
    for command, state in (("release", "external"), ("adopt", "active")):
        assert fleet.run(command, "--cluster", "prod", "--yes").code == 0
        fleet.settle()
        assert {row["state"] for row in fleet.rows(kind="oidc-provider")} == {state}
    assert {action for action in asked if action.startswith("eks:")} == {"eks:ListClusters"}
