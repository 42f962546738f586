"""Which grants a wait judges, and where its work stands in line."""

from dataclasses import replace

import pytest

from eksid_core.model.causes import Cause
from eksid_core.model.text import Invalid
from eksid_core.planning.work import Priority, Work
from eksid_core.readiness.rows import Row
from eksid_core.readiness.verdict import Selection
from tests.support.fleet import arn

ROW = Row("1", "us-east-1", "prod", "access", arn("api"), "view", "tags", "active", "")


@pytest.mark.parametrize(
    ("kind", "subject", "judged"),
    [
        ("pod-identity", "pay/api", True),
        ("pod-identity", "payments/api", False),
        ("pod-identity", "web/pay", False),
        ("irsa", "pay/api", True),
        ("irsa", "web/api", False),
        ("access", "edit@pay", True),
        ("access", "edit@p*", True),
        ("access", "edit@web", False),
        ("access", "view", False),
        ("group", "pay", False),
        ("oidc-provider", "", False),
        ("cluster", "", True),
    ],
)
def test_a_namespace_has_only_the_grants_that_name_it(kind, subject, judged):
    row = replace(ROW, kind=kind, subject=subject)
    assert Selection("prod", namespace="pay").select([row]) == [row] * judged


def test_a_namespace_with_irsa_needs_the_clusters_provider_too():
    irsa = replace(ROW, kind="irsa", subject="pay/api")
    provider = replace(ROW, kind="oidc-provider", subject="", principal=None)
    assert Selection("prod", namespace="pay").select([irsa, provider]) == [irsa, provider]


def test_a_roles_unreadable_tags_count_in_every_namespace():
    tags = replace(ROW, kind="tags", region=None, cluster=None, subject="", state="invalid")
    assert Selection("prod", "api", "pay").select([tags]) == [tags]


@pytest.mark.parametrize("namespace", ["", "Pay", "pay/api", "p*"])
def test_a_namespace_must_be_one(namespace):
    with pytest.raises(Invalid):
        Selection("prod", namespace=namespace)


@pytest.mark.parametrize(
    ("fields", "priority"),
    [
        ({"whole": True, "depth": "describe"}, max(Priority)),
        ({"depth": "describe"}, max(Priority)),
        ({"depth": "describe", "urgent": True, "backlog": True}, Priority.URGENT),
        ({"whole": True, "depth": "list"}, Priority.WHOLE),
    ],
)
def test_a_wait_goes_last_unless_it_has_found_a_change(fields, priority):
    assert Work(Cause("wait", kind="wait"), **fields).priority == priority
