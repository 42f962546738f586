import pytest

from eksid.api.mappings import read_mappings
from eksid_core.model.asks import Access, Ask, parse_access
from eksid_core.model.policies import PolicyRef, parse_policy, policy_arn
from eksid_core.model.stored import adapter
from eksid_core.model.text import Invalid


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("view", "AmazonEKSViewPolicy"),
        ("Edit", "AmazonEKSEditPolicy"),
        ("admin", "AmazonEKSAdminPolicy"),
        ("admin-view", "AmazonEKSAdminViewPolicy"),
        ("CLUSTER-ADMIN", "AmazonEKSClusterAdminPolicy"),
        ("amazoneksviewpolicy", "AmazonEKSViewPolicy"),
        ("AIDevOpsAgentAccessPolicy", "AIDevOpsAgentAccessPolicy"),
        ("AmazonEMRJobPolicy", "AmazonEMRJobPolicy"),
        ("arn:aws-cn:eks::aws:cluster-access-policy/AmazonEKSEditPolicy", "AmazonEKSEditPolicy"),
    ],
)
def test_every_spelling_gives_the_full_name(written, name):
    assert parse_policy(written) == PolicyRef(name)


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("clusteradmin", "Did you mean cluster-admin?"),
        ("ViewPolicy", "Did you mean AmazonEKSViewPolicy?"),
        ("", "Use one of: view, edit"),
        ("arn:aws:iam::aws:policy/AmazonEKSClusterPolicy", "not an access policy"),
    ],
)
def test_an_unknown_policy_is_refused_with_advice(written, advice):
    with pytest.raises(Invalid) as refusal:
        parse_policy(written)
    assert advice in str(refusal.value)


def test_a_policys_arn_is_in_the_clusters_partition():
    assert policy_arn("X", "aws-us-gov") == "arn:aws-us-gov:eks::aws:cluster-access-policy/X"


def test_access_is_shown_by_its_short_name():
    assert parse_access("AmazonEKSEditPolicy@payments").subject == "edit@payments"


@pytest.mark.parametrize(
    ("written", "ask"),
    [
        ("deployer", Access("deployer", custom=True)),
        ("DeployPolicy@web", Access("deploypolicy", "web", custom=True)),
        ("AIDevOpsAgentAccessPolicy@web-*", Access("AIDevOpsAgentAccessPolicy", "web-*")),
        (policy_arn("deployer", "aws"), Access("deployer")),
        (policy_arn("amazonEKSComputePolicy", "aws"), Access("amazonEKSComputePolicy")),
    ],
)
def test_a_policy_is_custom_only_if_declared_and_named_without_an_arn(written, ask):
    text = f"""
    version: 1
    name: f
    accessPolicies: {{deployer: {{clusterRole: a}}, deploypolicy: {{clusterRole: b}}}}
    mappings: [{{name: m, role: r, clusters: all, access: "{written}"}}]
    """
    assert read_mappings(text.encode(), "f").mappings[0].asks == (ask,)
    assert adapter(Ask).validate_json(adapter(Ask).dump_json(ask)) == ask


@pytest.mark.parametrize(("policy", "custom"), [("deployer", True), ("AmazonEKSViewPolicy", False)])
def test_an_item_stored_without_the_flag_keeps_its_meaning(policy, custom):
    stored = f'{{"policy": "{policy}", "namespace": null, "kind": "access"}}'
    assert adapter(Ask).validate_json(stored) == Access(policy, custom=custom)
