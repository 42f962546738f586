"""The evaluator of trust policies, against IAM's rules."""

import json
from datetime import UTC, datetime

import pytest

from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.planning.trust.statements import (
    POD_STATEMENT,
    PODS,
    Share,
    irsa_statement,
    our_statements,
)
from eksid_core.planning.trust.verdicts import (
    evaluate,
    evaluate_association,
    irsa_request,
    pod_request,
)

YES, WIDER, NO, DOUBT = "admits", "admits more than asked", "refuses", "cannot tell"
ARN = "arn:aws:eks:us-east-1:123456789012:cluster/prod"
CLUSTER = Cluster(ClusterId("123456789012", "us-east-1", "prod"), ARN, datetime.now(UTC))
NAMESPACE = "aws:RequestTag/kubernetes-namespace"
POD_NAME = "aws:RequestTag/kubernetes-pod-name"
ABSENT = "aws:RequestTag/team"
POD = pod_request(CLUSTER, "pay/api")

ISSUER = "oidc.example.com/id/AB12"
PROVIDER = f"arn:aws:iam::123456789012:oidc-provider/{ISSUER}"
SUB, AUD = f"{ISSUER}:sub", f"{ISSUER}:aud"
OURS = "system:serviceaccount:pay:api"
EXACT = irsa_statement(PROVIDER, ["pay/api"])
DENY = {"Effect": "Deny"}


def policy(*statements, version="2012-10-17"):
    return json.dumps({"Version": version, "Statement": statements})


def when(operator, key, value):
    return POD_STATEMENT | {"Condition": {operator: {key: value}}}


def web(**conditions):
    return EXACT | {"Condition": conditions}


def negated(field, value):
    rest = {key: each for key, each in POD_STATEMENT.items() if key != field}
    return rest | {f"Not{field}": value}


@pytest.mark.parametrize(
    ("operator", "key", "value", "holds"),
    [
        ("StringEquals", NAMESPACE.upper(), ["bi", "pay"], True),
        ("StringEquals", NAMESPACE, "PAY", False),
        ("StringEquals", NAMESPACE, "p*", False),
        ("StringEquals", "aws:RequestTag/kubernetes-service-account", "web", False),
        ("StringEquals", "aws:RequestTag/eks-cluster-name", "staging", False),
        ("StringEqualsIgnoreCase", "aws:RequestTag/eks-cluster-name", "PROD", True),
        ("StringNotEquals", NAMESPACE, ["bi", "pay"], False),
        ("StringNotEqualsIgnoreCase", NAMESPACE, "BI", True),
        ("StringLike", NAMESPACE, "p?y*", True),
        ("StringLike", NAMESPACE, "pay?", False),
        ("StringLike", NAMESPACE, "[p]ay", False),
        ("StringNotLike", NAMESPACE, "bi-*", True),
        # Keys that the request lacks
        ("StringLike", ABSENT, "*", False),
        ("StringNotEquals", ABSENT, "a", True),
        ("StringEqualsIfExists", ABSENT, "a", True),
        ("StringEqualsIfExists", NAMESPACE, "bi", False),
        ("ForAllValues:StringEquals", ABSENT, "a", True),
        ("ForAnyValue:StringNotEquals", ABSENT, "a", False),
        ("ForAnyValue:StringEqualsIfExists", ABSENT, "a", None),
        ("StringEquals", SUB, OURS, False),
        ("StringEquals", "aws:PrincipalOrgID", "o-1", False),
        ("Null", ABSENT, "true", True),
        ("Null", NAMESPACE, True, False),
        ("Null", POD_NAME, False, True),
        # Keys with several values
        ("ForAllValues:StringLike", "aws:TagKeys", ["eks-*", "kubernetes-*"], True),
        ("ForAllValues:StringLike", "aws:TagKeys", "kubernetes-*", False),
        ("ForAllValues:StringNotLike", "aws:TagKeys", "eks-*", False),
        ("ForAnyValue:StringNotLike", "aws:TagKeys", "eks-*", True),
        ("ForAnyValue:StringEquals", NAMESPACE, "pay", True),
        ("StringEquals", "aws:TagKeys", "eks-cluster-arn", False),
        # ARNs
        ("ArnEquals", "aws:RequestTag/eks-cluster-arn", "arn:aws:eks:*:*:cluster/pro?", True),
        ("ArnLike", "aws:SourceArn", "arn:aws:eks:*:*:podidentityassociation/*", False),
        ("ArnNotLike", "aws:SourceArn", ARN.upper(), True),
        ("ArnLike", "aws:SourceArn", "arn:aws:eks:*", None),
        ("ArnLike", NAMESPACE, "*", False),
        ("ArnLike", "aws:SourceArn", "prod", False),
        ("ArnNotLike", "aws:SourceArn", "prod", None),
        ("ArnNotEquals", "aws:SourceArn", ["prod", ARN], False),
        ("ArnNotEquals", NAMESPACE, ARN, None),
        # Values that are not strings
        ("StringEquals", "aws:SourceAccount", 123456789012, True),
        ("NumericGreaterThan", "aws:SourceAccount", 5, True),
        ("NumericNotEquals", "aws:SourceAccount", "123456789012", False),
        ("Bool", "aws:PrincipalIsAWSService", False, False),
        # Variables
        ("StringEquals", NAMESPACE, f"${{{NAMESPACE}}}", True),
        ("ArnLike", "aws:SourceArn", "arn:aws:eks:*:${aws:SourceAccount}:cluster/*", True),
        ("StringLike", NAMESPACE, f"${{{ABSENT}}}*", False),
        ("StringNotEquals", NAMESPACE, f"${{{ABSENT}}}", True),
        ("StringEquals", NAMESPACE, f"${{{ABSENT}, 'pay'}}", True),
        ("StringLike", NAMESPACE, "p${*}", False),
        ("StringEquals", NAMESPACE, "${aws:PrincipalTag/team}", None),
        ("StringEquals", NAMESPACE, ["${aws:PrincipalTag/team}", "pay"], True),
        ("NumericEquals", "aws:SourceAccount", "${aws:SourceAccount}", None),
        ("Bool", "aws:PrincipalIsAWSService", "${aws:PrincipalIsAWSService}", None),
        # What eksid does not know
        ("StringLike", POD_NAME, "api-*", None),
        ("StringLike", POD_NAME, "*", True),
        ("NotIpAddress", "aws:SourceIp", "192.0.2.0/24", None),
        ("DateLessThan", "aws:CurrentTime", "2030-01-01T00:00:00Z", None),
        ("StringEquals", "aws:SourceOrgId", "o-1", None),
        ("StringRhymes", NAMESPACE, "day", None),
    ],
)
def test_a_condition_decides_an_allow_and_a_deny(operator, key, value, holds):
    statement = when(operator, key, value)
    allowing = evaluate(policy(statement), POD)
    denying = evaluate(policy(POD_STATEMENT, statement | DENY), POD)
    expected = {True: (YES, NO), False: (NO, YES), None: (DOUBT, DOUBT)}[holds]
    assert (allowing.answer, denying.answer) == expected


@pytest.mark.parametrize(
    ("statements", "answer", "deciding"),
    [
        ([], NO, None),
        ([POD_STATEMENT | {"Action": "STS:*"}], YES, 0),
        ([POD_STATEMENT | {"Action": ["sts:Assume?ole", "sts:tag*"]}], YES, 0),
        ([POD_STATEMENT | {"Action": "sts:AssumeRole"}], NO, None),
        ([negated("Action", "iam:*")], YES, 0),
        ([negated("Action", "sts:Tag*")], NO, None),
        ([POD_STATEMENT, negated("Action", "sts:AssumeRole") | DENY], NO, 1),
        ([POD_STATEMENT | {"Principal": {"Service": "ec2.amazonaws.com"}}], NO, None),
        ([POD_STATEMENT | {"Principal": {"AWS": "123456789012"}}], NO, None),
        ([POD_STATEMENT | {"Principal": {"AWS": "*"}}], WIDER, 0),
        ([POD_STATEMENT, POD_STATEMENT | DENY | {"Principal": "*"}], NO, 1),
        ([POD_STATEMENT, POD_STATEMENT | DENY | {"Principal": {"AWS": ["*"]}}], NO, 1),
        ([POD_STATEMENT, negated("Principal", {"Service": PODS}) | DENY], YES, 0),
        ([POD_STATEMENT, negated("Principal", {"AWS": "123456789012"}) | DENY], NO, 1),
        ([when("StringEquals", NAMESPACE, "bi"), POD_STATEMENT], YES, 1),
        ([when("StringLike", POD_NAME, "a*"), POD_STATEMENT], YES, 1),
        ([when("StringLike", POD_NAME, "a*") | DENY], NO, None),
        ([when("StringLike", POD_NAME, "a*"), POD_STATEMENT | DENY], NO, 1),
    ],
)
def test_statements_combine_as_in_iam(statements, answer, deciding):
    verdict = evaluate(policy(*statements), POD)
    assert verdict.answer == answer
    assert verdict.statement == (None if deciding is None else statements[deciding])


@pytest.mark.parametrize(
    ("statements", "answer"),
    [
        ([EXACT], YES),
        ([irsa_statement(PROVIDER, ["pay/api", "pay/worker"])], YES),
        ([web(StringLike={SUB.upper(): OURS, AUD: "sts.amazonaws.com"})], YES),
        ([EXACT, web(StringLike={SUB: "system:serviceaccount:bi:*"})], YES),
        ([web(StringEquals={SUB: OURS})], WIDER),
        ([web(StringEquals={AUD: "sts.amazonaws.com"})], WIDER),
        ([web(StringLike={SUB: "system:serviceaccount:*:api", AUD: "sts.amazonaws.com"})], WIDER),
        ([EXACT, web()], WIDER),
        (
            [web(StringEquals={AUD: "sts.amazonaws.com"}), web(StringNotEquals={SUB: OURS}) | DENY],
            YES,
        ),
        ([EXACT, web(StringLike={SUB: "system:serviceaccount:pay:*"}) | DENY], NO),
        ([web(StringEquals={SUB: "system:serviceaccount:pay:*"})], NO),
        ([web(StringEquals={SUB: OURS, AUD: "vault"})], NO),
        ([web(StringEquals={f"https://{SUB}": OURS})], NO),
        ([web(StringEquals={"oidc.example.com/id/CD34:sub": OURS})], NO),
        ([web(StringEquals={SUB: OURS, NAMESPACE: "pay"})], NO),
        ([EXACT | {"Principal": {"Federated": PROVIDER.replace("1234", "9999")}}], NO),
        ([EXACT | {"Action": "sts:AssumeRole"}], NO),
        ([EXACT | {"Principal": {"AWS": "*"}}], NO),
        ([EXACT, web(StringEquals={"aws:PrincipalAccount": "123456789012"}) | DENY], NO),
        ([EXACT, web(StringEquals={"aws:PrincipalArn": PROVIDER}) | DENY], YES),
        ([web(StringEquals={SUB: OURS, "aws:SourceVpc": "vpc-1"})], DOUBT),
    ],
)
def test_irsa_trust_is_judged_for_the_token_of_one_service_account(statements, answer):
    assert evaluate(policy(*statements), irsa_request(PROVIDER, "pay/api")).answer == answer


def test_the_older_policy_language_has_no_variables():
    statement = when("StringEquals", NAMESPACE, f"${{{NAMESPACE}}}")
    assert evaluate(policy(statement, version="2008-10-17"), POD).answer == NO


@pytest.mark.parametrize(("organization", "answer"), [("o-1", YES), ("o-2", NO)])
def test_a_known_organization_is_judged(organization, answer):
    request = pod_request(CLUSTER, "pay/api", organization=organization)
    assert (
        evaluate(policy(when("StringEquals", "aws:SourceOrgId", "o-1")), request).answer == answer
    )


def test_a_condition_on_request_tags_fails_without_session_tags():
    request = pod_request(CLUSTER, "pay/api", session_tags=False)
    verdict = evaluate(policy(when("StringEquals", NAMESPACE, "pay")), request)
    assert (verdict.answer, "disableSessionTags" in verdict.fix) == (NO, True)


@pytest.mark.parametrize("change", [{"Action": "sts:AssumeRole"}, {"Principal": {"AWS": "*"}}])
def test_eks_wants_both_actions_by_name_even_where_iam_does_not(change):
    question = policy(POD_STATEMENT | change), pod_request(CLUSTER, "pay/api", session_tags=False)
    assert not evaluate(*question).refuses
    assert evaluate_association(*question).lacks_allow


def test_our_own_statements_can_be_left_out():
    ours = policy(*our_statements([Share("", "pay/api")], "12345678"))
    assert evaluate(ours, POD).answer == YES
    assert evaluate(ours, POD, without="12345678").lacks_allow
