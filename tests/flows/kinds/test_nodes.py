"""Node policies and node access entries."""

import json

import pytest

from tests.support.fleet import arn, trusting

DNS = arn("nodes/dns", "policy")
ANYTHING = json.dumps(
    {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": "s3:Get*", "Resource": "*"}],
    }
)


@pytest.fixture
def managing(fleet):
    allowed = "arn:aws:iam::*:policy/nodes/*"
    fleet.sandbox.update_stack({"ManageNodePolicies": "true", "AttachablePolicies": allowed})
    fleet.iam.create_policy(PolicyName="dns", Path="/nodes/", PolicyDocument=ANYTHING)


@pytest.fixture(autouse=True)
def workers(fleet):
    fleet.role("workers", trusting("ec2.amazonaws.com"))
    fleet.cluster("a", env="prod")
    fleet.settle()


def wanting(policy="arn:aws:iam::{account}:policy/nodes/dns", **where):
    return {
        "clusterSettings": [{"clusters": "env=prod", "nodePolicies": [{"policy": policy, **where}]}]
    }


def attached(fleet, role="workers"):
    listed = fleet.iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]
    return {each["PolicyArn"] for each in listed}


@pytest.mark.usefixtures("managing")
def test_a_role_that_two_clusters_share_keeps_the_policy_until_neither_wants_it(fleet):
    fleet.sweep()
    fleet.store(**wanting())
    assert fleet.row()["reason"] == "No such node group matches env=prod."
    fleet.cluster("b", env="prod")
    fleet.settle()
    for cluster in "ab":
        fleet.node_group(cluster, "main")
    fleet.settle()
    assert (attached(fleet), len(fleet.rows(state="active"))) == ({DNS}, 2)
    fleet.iam.detach_role_policy(RoleName="workers", PolicyArn=DNS)
    fleet.settle()
    assert attached(fleet) == {DNS}
    fleet.writes()

    fleet.eks().delete_nodegroup(clusterName="a", nodegroupName="main")
    fleet.eks().delete_cluster(name="a")
    fleet.sweep(deep=True)
    assert (attached(fleet), fleet.writes()) == ({DNS}, {})
    fleet.eks().delete_nodegroup(clusterName="b", nodegroupName="main")
    fleet.settle()
    assert attached(fleet) == set()


@pytest.mark.usefixtures("managing")
def test_each_clusters_own_node_role_gets_the_policy_as_soon_as_both_exist(fleet):
    for name in ("nodes-a", "nodes-elsewhere"):
        fleet.role(name)
    fleet.store(**wanting(nodeRoles=["nodes-{cluster}"]))
    for name in ("b", "x" * 60):
        fleet.cluster(name, env="prod")
    fleet.settle()
    assert fleet.row(cluster="b")["state"] == "blocked"
    assert fleet.row(cluster="x" * 60)["code"] == "name-too-long"
    fleet.role("nodes-b")
    fleet.settle()
    policies = [attached(fleet, f"nodes-{name}") for name in ("a", "b", "elsewhere")]
    assert policies == [{DNS}, {DNS}, set()]


@pytest.mark.usefixtures("managing")
def test_a_policy_that_someone_else_attached_is_never_detached(fleet):
    fleet.iam.attach_role_policy(RoleName="workers", PolicyArn=DNS)
    fleet.role("karpenter")
    fleet.store(**wanting(nodeRoles=["workers", "karpenter"]))
    assert sorted(row["state"] for row in fleet.rows()) == ["active", "external"]
    fleet.store()
    assert (attached(fleet), attached(fleet, "karpenter")) == ({DNS}, set())


@pytest.mark.usefixtures("managing")
def test_plan_warns_of_node_groups_that_share_the_role_and_do_not_match(fleet):
    fleet.role("other")
    for name, role in (("ingress-1", "workers"), ("batch", "workers"), ("db", "other")):
        fleet.node_group("a", name, role)
    (warning,) = fleet.run("plan", "--json", fleet.file(**wanting(nodeGroups=["ingress-*"]))).json[
        "warnings"
    ]
    assert "role/workers is also the role of batch on a," in warning
    fleet.apply(**wanting(nodeGroups=["ingress-*"]))
    assert (attached(fleet), attached(fleet, "other")) == ({DNS}, set())


@pytest.mark.usefixtures("managing")
def test_the_quota_blocks_with_its_numbers(fleet):
    fleet.sandbox.aws.quotas.policies_per_role = 10
    for index in range(10):
        made = fleet.iam.create_policy(PolicyName=f"p{index}", PolicyDocument=ANYTHING)
        fleet.iam.attach_role_policy(RoleName="workers", PolicyArn=made["Policy"]["Arn"])
    fleet.store(**wanting(nodeRoles=["workers"]))
    assert "has 10 managed policies, and the account's quota is 10" in fleet.row()["reason"]
    assert fleet.writes() == {}


def node_entry(role, type, **more):
    return {"name": role, "role": role, "clusters": "all", "type": type, **more}


def test_node_entries_of_every_type_settle_change_type_and_go(fleet):
    types = ["EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "HYBRID_LINUX", "HYPERPOD_LINUX"]
    for name in [*types, "auto"]:
        fleet.role(name)
    auto = node_entry("auto", "EC2", access=["AmazonEKSAutoNodePolicy"])
    fleet.store(mappings=[auto, *(node_entry(name, name) for name in types)])
    assert [fleet.entry("a", arn(name))["type"] for name in types] == types
    assert fleet.entries("a")["auto"] >= {"AutoNode"}
    fleet.writes()
    fleet.sweep(deep=True)
    assert (fleet.writes(), {row["state"] for row in fleet.rows()}) == ({}, {"active"})

    fleet.store(mappings=[node_entry("EC2_LINUX", "HYBRID_LINUX")])
    assert list(fleet.entries("a")) == ["EC2_LINUX"]
    assert fleet.entry("a", arn("EC2_LINUX"))["type"] == "HYBRID_LINUX"


@pytest.mark.usefixtures("managing")
def test_a_role_that_a_file_calls_a_node_role_gets_no_entry_from_tags(fleet):
    fleet.cluster("b")
    fleet.tag("workers", clusters="b", access="view")
    fleet.allow_everything()
    entry = {"mappings": [node_entry("workers", "EC2_LINUX", clusters="a")]}
    for naming in (entry, wanting(nodeRoles=["workers"])):
        fleet.store()
        assert fleet.entries("b") == {"workers": {"View"}}
        fleet.store(**naming)
        assert (fleet.entries("b"), fleet.row(cluster="b")["state"]) == ({}, "denied")


@pytest.mark.usefixtures("managing")
@pytest.mark.parametrize("where", [{}, {"nodeRoles": ["workers"]}])
def test_a_node_policy_is_found_by_its_role(fleet, where):
    fleet.node_group("a", "main")
    fleet.store(**wanting(**where))
    (row,) = fleet.run("status", "--principal", "workers", "--json").json["grants"]
    assert (row["kind"], row["principal"]) == ("node-policy", arn("workers"))
    ran = fleet.run("explain", "workers", "--json")
    assert [(a["kind"], a["state"]) for a in ran.json["answers"]] == [
        ("node-policy", "active"),
        ("access entry", "unmanaged"),  # the node group's own
    ]
    (step,) = fleet.run("plan", fleet.file(), "--json").json["changes"]
    assert step["text"].endswith("on role/workers, unless another cluster needs it")

    fleet.sandbox.update_stack({"AttachablePolicies": arn("other/*", "policy")})
    answers = fleet.run("explain", "workers", "--json").json["answers"]
    (answer,) = (each for each in answers if each["kind"] == "node-policy")
    assert "outside the stack's AttachablePolicies" in answer["reason"]


@pytest.mark.usefixtures("managing")
def test_a_node_group_that_is_remade_under_its_name_moves_the_policy_to_its_new_role(fleet):
    fleet.role("others", trusting("ec2.amazonaws.com"))
    fleet.node_group("a", "main")
    fleet.apply(**wanting())
    assert attached(fleet) == {DNS}
    for old, new, lost in (("workers", "others", False), ("others", "workers", True)):
        fleet.sandbox.drop_events = float(lost)
        fleet.eks().delete_nodegroup(clusterName="a", nodegroupName="main")
        fleet.node_group("a", "main", new)
        fleet.sweep() if lost else fleet.settle()
        assert (attached(fleet, old), attached(fleet, new)) == (set(), {DNS})


def test_an_entry_that_eks_made_is_left_alone_and_needs_no_right_to_pass_its_role(fleet):
    fleet.sandbox.update_stack({"PassableRoles": arn("apps/*")})
    fleet.store(mappings=[node_entry("workers", "EC2_LINUX")])
    assert "PassableRoles" in fleet.row(state="blocked")["reason"]
    fleet.node_group("a", "main")
    fleet.settle()
    assert fleet.row()["state"] == "external"
    assert fleet.run("plan", fleet.folder / "platform.yaml").code == 0
    fleet.store(mappings=[])
    fleet.store(mappings=[node_entry("workers", "EC2_LINUX")])
    assert fleet.row()["state"] == "external"
    assert "left alone" in fleet.run("adopt", "--prune", "--yes").out
    fleet.store()
    assert (list(fleet.entries("a")), fleet.writes()) == (["workers"], {})


@pytest.mark.parametrize(
    "fields",
    [
        {"access": "AmazonEKSAutoNodePolicy"},
        {"access": ["view", "amazoneksautonodepolicy"], "type": "STANDARD"},
        {"access": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSAutoNodePolicy"},
        {"access": "AmazonEKSAutoNodePolicy", "type": "EC2_LINUX"},
        {"access": "AmazonEKSAutoNodePolicy@kube-system", "type": "EC2"},
    ],
)
def test_a_mapping_gives_auto_modes_policy_only_in_a_way_that_lets_nodes_join(fleet, fields):
    file = fleet.file(mappings=[{"name": "pool", "role": "workers", "clusters": "all", **fields}])
    ran = fleet.run("validate", file)
    assert (ran.code, "type: EC2" in ran.out + ran.err) == (2, True)


def test_neither_a_tag_nor_a_temporary_grant_gives_auto_modes_policy(fleet):
    policy = "AmazonEKSAutoNodePolicy"
    allowing = {"name": "any", "roles": ["*"], "clusters": "all", "clusterAccess": [policy]}
    fleet.store(guardrails=[allowing])
    fleet.role("pool", clusters="all", access=policy)
    asked = ("--role", "pool", "--clusters", "all", "--access", policy, "--for", "1h")
    ran = fleet.run("grant", *asked, "--reason", "nodes", "--yes")
    fleet.settle()
    assert (ran.code, "type: EC2" in ran.err) == (2, True)
    assert (fleet.row()["state"], "type: EC2" in fleet.row()["reason"]) == ("invalid", True)
    assert fleet.entries("a") == {}
