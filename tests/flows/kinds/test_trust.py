"""Every command says the same of a trust policy, whether eksid may edit it or not."""

import json

import pytest

from eksid_core.planning.trust.statements import POD_STATEMENT, irsa_statement
from tests.support.fleet import OPEN_GUARDRAIL, arn, trusting
from tests.support.waiting import while_waiting

EC2 = trusting("ec2.amazonaws.com", ["sts:AssumeRole"])
NAMESPACE = "aws:RequestTag/kubernetes-namespace"
DENY = {"Effect": "Deny"}
either_way = pytest.mark.parametrize("editing", [False, True])


@pytest.fixture
def editing():
    return False


@pytest.fixture(autouse=True)
def prod(fleet, editing, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    if editing:
        fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.cluster("prod")
    fleet.role("api", EC2)
    fleet.store(
        "base",
        guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}],
        clusterSettings=[{"clusters": "all", "podIdentityAgent": True}],
    )


def when(key, value):
    return POD_STATEMENT | {"Condition": {"StringEquals": {key: value}}}


def web(fleet, **claims):
    issuer = fleet.issuer("prod").removeprefix("https://")
    exact = irsa_statement(arn(issuer, "oidc-provider"), ["pay/api"])
    tests = {f"{issuer}:{claim}": value for claim, value in claims.items()}
    return exact | {"Condition": {"StringLike": tests}} if claims else exact


def statements(fleet):
    return fleet.iam.get_role(RoleName="api")["Role"]["AssumeRolePolicyDocument"]["Statement"]


def set_trust(fleet, *listed, **tags):
    document = json.dumps({"Version": "2012-10-17", "Statement": listed})
    fleet.iam.update_assume_role_policy(RoleName="api", PolicyDocument=document)
    if tags:
        fleet.tag("api", clusters="all", **tags)
    fleet.settle()


def agreed(fleet, kind, state, words="", unmanaged=0):
    """Checks that status, wait and explain agree, and returns the row's reason."""
    row, code = fleet.row(kind=kind), 3 if state == "blocked" else 0
    assert (row["state"], words in row["reason"]) == (state, True), row
    assert fleet.run("wait", "--role", "api").code == code
    explained = fleet.run("explain", "api", "--json")
    answer, *others = explained.json["answers"]
    assert [other["state"] for other in others] == ["unmanaged"] * unmanaged
    assert (explained.code, answer["state"]) == (code, state), answer
    assert any(words in link["text"] for link in answer["links"])
    return row["reason"]


def who(fleet):
    return [way["subject"] for way in fleet.run("who", "--json").json["access"]]


def test_a_condition_for_other_pods_blocks_until_the_printed_statement_is_added(fleet):
    for key in (NAMESPACE, "aws:RequestTag/eks-cluster-name"):
        set_trust(fleet, when(key, "other"), pod_identity="pay/api")
        reason = agreed(fleet, "pod-identity", "blocked", f"{key} StringEquals other")
        assert fleet.associations("prod") == {}
        set_trust(fleet, when(key, "other"), json.loads(reason.partition("this statement: ")[2]))
        agreed(fleet, "pod-identity", "active")
        fleet.untag("api", "pod_identity")
        fleet.settle()


@either_way
def test_a_later_deny_blocks_an_association_and_removes_nothing(fleet, editing):
    set_trust(fleet, when(NAMESPACE, "bi" if editing else "pay"), pod_identity="pay/api")
    before, made = statements(fleet), fleet.association_details("prod")
    fleet.writes()
    set_trust(fleet, *before, when(NAMESPACE, "pay") | DENY)
    fleet.sweep(deep=True)
    agreed(fleet, "pod-identity", "blocked", "denies sts:AssumeRole")
    set_trust(fleet, *before)
    agreed(fleet, "pod-identity", "active")
    assert (fleet.association_details("prod"), fleet.writes()) == (made, {})


def test_someone_elses_association_is_judged_too(fleet):
    set_trust(fleet, when(NAMESPACE, "bi"))
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="pay", serviceAccount="api", roleArn=arn("api")
    )
    set_trust(fleet, when(NAMESPACE, "bi"), pod_identity="pay/api")
    agreed(fleet, "pod-identity", "blocked", "here it is pay", unmanaged=1)
    set_trust(fleet, when("aws:SourceVpc", "vpc-1"))
    agreed(fleet, "pod-identity", "external", "cannot tell")


@either_way
def test_doubt_is_said_and_neither_blocks_nor_widens_the_policy(fleet):
    doubtful = when("aws:RequestTag/kubernetes-pod-name", "api-0")
    set_trust(fleet, doubtful, pod_identity="pay/api")
    agreed(fleet, "pod-identity", "active", "cannot tell")
    assert statements(fleet) == [doubtful]
    set_trust(fleet, POD_STATEMENT)
    assert fleet.row(kind="pod-identity")["reason"] == ""


@pytest.mark.parametrize("editing", [True])
def test_eksid_adds_the_allow_that_is_missing_and_the_plan_foresees_it(fleet):
    set_trust(fleet, when(NAMESPACE, "bi"))
    mappings = [{"name": "m", "role": "api", "clusters": "all", "podIdentity": ["a/a", "b/b"]}]
    plan = fleet.run("plan", fleet.file(mappings=mappings), "--json").json
    assert json.dumps(plan).count("create association") == 2
    fleet.apply(mappings=mappings)
    assert {row["state"] for row in fleet.rows()} == {"active"}
    assert (len(statements(fleet)), len(fleet.associations("prod"))) == (3, 2)


@either_way
def test_a_deny_blocks_irsa_everywhere_and_nothing_is_written(fleet):
    deny = web(fleet, sub="system:serviceaccount:pay:*") | DENY
    for theirs in ([deny], [web(fleet), deny]):
        set_trust(fleet, *theirs, irsa="pay/api")
        agreed(fleet, "irsa", "blocked", "denies sts:AssumeRoleWithWebIdentity")
        assert (statements(fleet), who(fleet)) == (theirs, [])


@pytest.mark.parametrize("editing", [True])
def test_a_later_deny_blocks_irsa_that_eksid_wrote_and_an_untag_still_revokes(fleet):
    set_trust(fleet, *statements(fleet), irsa="pay/api")
    (theirs, ours), deny = statements(fleet), web(fleet, sub="*") | DENY
    set_trust(fleet, theirs, deny, ours)
    agreed(fleet, "irsa", "blocked", "Statement 2")
    assert statements(fleet) == [theirs, deny, ours]
    fleet.untag("api", "irsa", "clusters")
    fleet.settle()
    assert statements(fleet) == [theirs, deny]


@either_way
def test_wide_irsa_trust_works_and_is_said_to_be_wide(fleet, editing):
    for claims, others in (
        ({"sub": "system:serviceaccount:pay:a*", "aud": "sts.amazonaws.com"}, "service accounts"),
        ({"sub": "system:serviceaccount:pay:api"}, "audiences"),
    ):
        set_trust(fleet, web(fleet, **claims), irsa="pay/api")
        reason = agreed(fleet, "irsa", "external" if editing else "active", "wider than needed")
        assert others in reason
        assert (statements(fleet), who(fleet)) == ([web(fleet, **claims)], ["pay/api"])
