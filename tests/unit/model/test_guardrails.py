from dataclasses import replace
from datetime import UTC, datetime

import pytest

from eksid_core.model.asks import Access, Group, PodIdentity, Setting, Username, parse_access
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.selectors import parse_selector

PROD = Cluster(
    ClusterId("111122223333", "eu-west-1", "prod-eu"),
    "arn:aws:eks:eu-west-1:111122223333:cluster/prod-eu",
    datetime(2026, 1, 1, tzinfo=UTC),
    tags={"env": "prod"},
)
GUARDRAIL = Guardrail(
    name="payments",
    roles=("apps/payments/*",),
    selector=parse_selector("env=prod"),
    namespaces=("payments", "payments-*"),
    pod_identity=True,
    access=("AmazonEKSEditPolicy",),
    cluster_access=("AmazonEKSViewPolicy",),
    groups=("pay-*",),
)
ALLOWED = [
    PodIdentity("payments", "api"),
    PodIdentity("payments-eu", "api"),
    parse_access("edit@payments"),
    parse_access("view"),
    parse_access("view@kube-system"),
    Group("pay-deployer"),
]


@pytest.mark.parametrize(
    ("role", "covered"),
    [
        ("apps/payments/api", True),
        ("apps/payments/eu/api", True),
        ("apps/Payments/api", False),
        ("apps/payments-evil/api", False),
        ("x/apps/payments/api", False),
        ("api", False),
    ],
)
def test_role_patterns_cover_the_whole_path_and_name_in_their_own_case(role, covered):
    assert GUARDRAIL.covers(role) is covered


@pytest.mark.parametrize("ask", ALLOWED, ids=str)
def test_a_listed_ask_is_allowed_only_on_the_guardrails_clusters(ask):
    assert GUARDRAIL.objection(ask, PROD) is None
    assert GUARDRAIL.objection(ask, replace(PROD, tags={})) == ("cluster prod-eu", "env=prod")


@pytest.mark.parametrize("ask", ALLOWED, ids=str)
def test_nothing_is_allowed_by_default(ask):
    bare = Guardrail("bare", ("*",), parse_selector("all"), namespaces=("*",))
    assert bare.objection(ask, PROD) is not None


@pytest.mark.parametrize(
    ("ask", "objection"),
    [
        (PodIdentity("kube-system", "api"), ("namespace kube-system", "payments, payments-*")),
        (parse_access("edit@paymentsx"), ("namespace paymentsx", "payments, payments-*")),
        (parse_access("admin@payments"), ("policy admin", "edit")),
        (parse_access("edit"), ("cluster-wide edit", "view")),
        (Group("ops"), ("group ops", "pay-*")),
        (Username("admin"), ("username", "that only from a file")),
        (Setting("oidc-provider"), ("oidc-provider", "that only from a file")),
    ],
)
def test_an_objection_says_what_is_not_allowed_and_what_is(ask, objection):
    assert GUARDRAIL.objection(ask, PROD) == objection


@pytest.mark.parametrize("field", ["access", "cluster_access"])
def test_allowing_a_custom_policy_does_not_allow_its_namesake_at_aws_nor_the_reverse(field):
    asks = [Access("deployer", "payments", custom) for custom in (True, False)]
    for allowed, other in (asks, asks[::-1]):
        guardrail = replace(GUARDRAIL, **{field: (str(allowed.ref),)})
        assert guardrail.objection(allowed, PROD) is None
        assert guardrail.objection(other, PROD) is not None
