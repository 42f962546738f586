"""Which steps the stack takes, and on whose resources."""

import pytest

from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.spec import Entry
from eksid_core.kinds.provider.spec import Provider
from tests.support.fleet import arn, mapping
from tests.support.memory import INSTALLATION

PROVIDER = {"clusterSettings": [{"clusters": "all", "oidcProvider": True}]}
ASSOCIATION = {"mappings": [mapping("api", podIdentity="pay/api")]}
NODES = {"mappings": [mapping("api", type="EC2_LINUX")]}
ISSUER = "oidc.eks.example/id/prod"
SATISFIED, FOREIGN = ("external", "already-satisfied"), ("conflict", "foreign-resource")


@pytest.mark.parametrize(
    ("file", "name", "spec", "more", "verdict"),
    [
        (ASSOCIATION, "pay/api", Association(arn("api")), {}, SATISFIED),
        (ASSOCIATION, "pay/api", Association(arn("other")), {}, FOREIGN),
        (ASSOCIATION, "pay/api", Association(arn("other")), {"addon": "arn:addon"}, FOREIGN),
        (ASSOCIATION, "pay/api", Association(arn("api")), {"owner": "another"}, SATISFIED),
        (NODES, arn("api"), Entry("", type="EC2_LINUX"), {}, SATISFIED),
        (NODES, arn("api"), Entry("", type="EC2_WINDOWS"), {}, FOREIGN),
        (PROVIDER, ISSUER, Provider(("sts.amazonaws.com",)), {}, SATISFIED),
        (PROVIDER, ISSUER, Provider(("other",)), {}, FOREIGN),
        (
            ASSOCIATION,
            "pay/api",
            Association(arn("api")),
            {"owner": INSTALLATION},
            ("conflict", "orphan"),
        ),
    ],
)
def test_someone_elses_resource_is_never_changed(memory, file, name, spec, more, verdict):
    memory.role("api")
    memory.cluster("prod")
    memory.by_hand("prod", spec.kind, name, spec, **more)
    memory.apply(**file)
    assert memory.verdicts() == {verdict}
    memory.apply()
    assert (memory.specs("prod", spec.kind), memory.writes()) == ({name: spec}, [])


def test_someone_elses_provider_outlives_its_cluster(memory):
    memory.cluster("prod")
    memory.by_hand("prod", "provider", ISSUER, Provider(("sts.amazonaws.com",)))
    memory.apply(**PROVIDER)
    memory.edit_cluster("prod", status="GONE")
    memory.settle()
    assert (list(memory.specs("prod", "provider")), memory.grants()) == ([ISSUER], [])


def test_no_provider_is_made_unless_a_setting_asks(memory):
    memory.role("api")
    memory.cluster("prod")
    for file, providers in ((ASSOCIATION, []), (PROVIDER, [ISSUER]), ({}, [])):
        memory.apply(**file)
        assert list(memory.specs("prod", "provider")) == providers


def node_policy(policy):
    policies = [{"policy": policy, "nodeRoles": ["api"]}]
    return {"clusterSettings": [{"clusters": "all", "nodePolicies": policies}]}


@pytest.mark.parametrize(
    ("settings", "file", "code", "parameter"),
    [
        ({"enforcing": False}, ASSOCIATION, "report-mode", "Mode is report"),
        ({"manage_oidc_providers": False}, PROVIDER, "switched-off", "ManageOidcProviders"),
        ({"passable_roles": (arn("apps/*"),)}, ASSOCIATION, "not-passable", "PassableRoles"),
        ({"passable_roles": (arn("apps/*"),)}, NODES, "not-passable", "PassableRoles"),
        ({}, node_policy(arn("nodes/dns", "policy")), "switched-off", "ManageNodePolicies"),
        (
            {"manage_node_policies": True, "attachable_policies": (arn("nodes/*", "policy"),)},
            node_policy("arn:aws:iam::aws:policy/AdministratorAccess"),
            "not-attachable",
            "AttachablePolicies",
        ),
    ],
)
def test_what_a_parameter_forbids_is_blocked_by_its_name(memory, settings, file, code, parameter):
    memory.configure(**settings)
    memory.role("api")
    memory.cluster("prod")
    memory.apply(**file)
    assert (memory.verdicts(), memory.writes()) == ({("blocked", code)}, [])
    assert parameter in memory.grant().reason.text


def test_plans_stay_in_the_clusters_partition(memory):
    memory.configure(partition="aws-cn", region="cn-north-1", regions=("cn-north-1",))
    memory.role("apps/api")
    memory.cluster("prod")
    asks = {"access": "view", "podIdentity": "pay/api"}
    memory.apply(mappings=[mapping(name, **asks) for name in ("api", "absent")])
    assert "arn:aws:" not in repr((memory.records, memory.steps))
    assert memory.writes() == ["create", "create", "set-policy"]
