"""What a principal's access entry adds up to."""

import pytest

from eksid_core.kinds.entry.spec import Entry
from tests.support.fleet import arn, mapping

RULES = [{"apiGroups": ["networking.istio.io"], "resources": ["*"], "verbs": ["*"]}]
POLICIES = {"istio": {"rules": RULES}, "reader": {"clusterRole": "view"}}


@pytest.fixture(autouse=True)
def prod(memory):
    memory.cluster("prod")


def test_a_users_name_is_filled_into_its_username(memory):
    user = memory.user("Ann")
    ann = {"name": "ann", "user": "ann", "clusters": "all", "access": ["view"]}
    memory.apply(mappings=[ann | {"username": "dev:{user}"}])
    assert memory.specs("prod", "entry")[user].username == "dev:Ann"


def test_a_tag_cannot_spoil_a_node_entry(memory):
    memory.role("workers", clusters="all", access="view")
    memory.allow_everything()
    memory.apply(mappings=[mapping("workers", type="EC2_LINUX")])
    assert memory.specs("prod", "entry")[arn("workers")].type == "EC2_LINUX"
    assert memory.verdicts(subject="view") == {("denied", "node-role")}


def test_nobody_is_told_to_adopt_or_delete_a_node_groups_entry(memory):
    memory.by_hand("prod", "entry", memory.role("workers"), Entry("", type="EC2_LINUX"))
    memory.apply(mappings=[mapping("workers", type="EC2_WINDOWS")])
    assert memory.grant(state="conflict").reason.fix.endswith(
        "type: EC2_LINUX instead, or use another role."
    )


def test_a_custom_policy_is_a_group_beside_awss_policies(memory):
    memory.role("ci")
    asks = ["edit@pay", "istio@pay", "Reader"]
    memory.apply(accessPolicies=POLICIES, mappings=[mapping("ci", access=asks)])
    assert memory.entries("prod") == {
        "ci": {"Edit@pay", "group:eksid:istio:pay", "group:eksid:reader"}
    }
    assert memory.verdicts(subject="istio@pay") == {("active", "needs-manifests")}
    assert "eksid rbac" in memory.grant(subject="istio@pay").reason.fix
