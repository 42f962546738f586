import pytest
import time_machine

from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import ACCOUNT, OTHER, policy, refused

cloud = aws_support.cloud


def set_mode(cloud, mode):
    config = {"authenticationMode": mode}
    return cloud.eks.update_cluster_config(name="c", accessConfig=config)["update"]


def add_nodes(cloud, role, name="nodes"):
    cloud.eks.create_nodegroup(clusterName="c", nodegroupName=name, nodeRole=role, subnets=["s"])


def test_a_cluster_has_no_issuer_and_takes_no_entries_until_it_is_created(cloud):
    cloud.aws.create_seconds = 600
    role = cloud.role()
    cloud.cluster()
    assert cloud.describe()["status"] == "CREATING"
    assert "identity" not in cloud.describe()
    with refused("InvalidRequestException"):
        cloud.eks.create_access_entry(clusterName="c", principalArn=role)

    cloud.aws.skip(cloud.aws.next_transition())

    assert cloud.describe()["status"] == "ACTIVE"
    assert cloud.describe()["identity"]["oidc"]["issuer"].startswith("https://oidc.eks.us-east-1.")
    assert cloud.aws.next_transition() is None


def test_a_cluster_deleted_while_creating_never_becomes_active(cloud):
    cloud.aws.create_seconds = 600
    cloud.cluster()
    cloud.aws.skip(300)
    cloud.eks.delete_cluster(name="c")
    cloud.aws.skip(400)
    assert cloud.describe()["status"] == "DELETING"
    cloud.aws.skip(200)
    with refused("ResourceNotFoundException"):
        cloud.describe()


@time_machine.travel(2_000_000_000, tick=False)
def test_a_recreated_cluster_shares_only_its_arn_even_with_the_clock_frozen(cloud):
    role = cloud.role()
    cloud.cluster()
    cloud.eks.create_access_entry(clusterName="c", principalArn=role)
    old = cloud.describe()
    cloud.eks.delete_cluster(name="c")
    cloud.cluster()
    new = cloud.describe()
    assert new["arn"] == old["arn"]
    assert all(new[field] != old[field] for field in ("createdAt", "identity", "endpoint"))
    assert role not in cloud.eks.list_access_entries(clusterName="c")["accessEntries"]


def test_the_default_mode_refuses_even_to_list_entries(cloud):
    cloud.cluster(mode=None)
    with refused("InvalidRequestException", "authentication mode must be set to one of"):
        cloud.eks.list_access_entries(clusterName="c")


@pytest.mark.parametrize(
    ("old", "new"), [("CONFIG_MAP", "API"), ("API", "API"), ("API", "API_AND_CONFIG_MAP")]
)
def test_the_mode_moves_one_step_forward_only(cloud, old, new):
    cloud.cluster(mode=old)
    with refused("InvalidParameterException", f"mode update from {old} to {new}"):
        set_mode(cloud, new)


def test_enabling_entries_takes_time_then_adds_the_creator_and_the_nodes(cloud):
    creator, nodes = cloud.role("creator"), cloud.role("nodes")
    cloud.cluster(mode=None, eks=cloud.client("eks", role=creator))
    add_nodes(cloud, nodes)
    cloud.aws.create_seconds = 60
    update = set_mode(cloud, "API_AND_CONFIG_MAP")
    assert cloud.describe()["status"] == "UPDATING"
    assert cloud.describe()["accessConfig"]["authenticationMode"] == "CONFIG_MAP"

    cloud.aws.skip(60)

    eks = cloud.eks
    assert eks.describe_update(name="c", updateId=update["id"])["update"]["status"] == "Successful"
    admins = eks.list_access_entries(clusterName="c", associatedPolicyArn=policy("ClusterAdmin"))
    assert admins["accessEntries"] == [creator]
    entry = eks.describe_access_entry(clusterName="c", principalArn=nodes)["accessEntry"]
    assert (entry["type"], entry["kubernetesGroups"]) == ("EC2_LINUX", ["system:nodes"])


def test_a_node_roles_entry_goes_with_its_last_node_group(cloud):
    nodes = cloud.role("nodes")
    cloud.cluster()
    add_nodes(cloud, nodes, "a")
    add_nodes(cloud, nodes, "b")
    with refused("ResourceInUseException"):
        cloud.eks.delete_cluster(name="c")
    for name, remains in (("a", True), ("b", False)):
        cloud.eks.delete_nodegroup(clusterName="c", nodegroupName=name)
        assert (nodes in cloud.eks.list_access_entries(clusterName="c")["accessEntries"]) is remains


def test_a_pod_execution_roles_entry_goes_with_its_last_fargate_profile(cloud):
    role, eks = cloud.role("fargate"), cloud.eks
    cloud.cluster()
    for name in "ab":
        eks.create_fargate_profile(
            clusterName="c", fargateProfileName=name, podExecutionRoleArn=role
        )
    assert eks.list_fargate_profiles(clusterName="c")["fargateProfileNames"] == ["a", "b"]
    found = eks.describe_fargate_profile(clusterName="c", fargateProfileName="a")["fargateProfile"]
    assert (found["status"], found["podExecutionRoleArn"]) == ("ACTIVE", role)
    entry = eks.describe_access_entry(clusterName="c", principalArn=role)["accessEntry"]
    assert entry["type"] == "FARGATE_LINUX"
    with refused("ResourceInUseException"):
        eks.delete_cluster(name="c")
    for name, remains in (("a", True), ("b", False)):
        eks.delete_fargate_profile(clusterName="c", fargateProfileName=name)
        assert (role in eks.list_access_entries(clusterName="c")["accessEntries"]) is remains


def test_auto_mode_needs_entries_and_makes_one_for_its_nodes(cloud):
    compute = {"enabled": True, "nodeRoleArn": cloud.role("nodes")}
    with refused("InvalidParameterException"):
        cloud.cluster(mode=None, computeConfig=compute)
    cloud.cluster(computeConfig=compute)
    found = cloud.eks.list_access_entries(clusterName="c", associatedPolicyArn=policy("AutoNode"))
    assert found["accessEntries"] == [compute["nodeRoleArn"]]


def test_tags_keep_their_case_and_have_their_own_errors(cloud):
    arn = cloud.cluster(tags={"env": "prod", "old": "x"})["arn"]
    cloud.eks.tag_resource(resourceArn=arn, tags={"Env": "dev"})
    cloud.eks.untag_resource(resourceArn=arn, tagKeys=["old"])
    assert cloud.describe()["tags"] == {"env": "prod", "Env": "dev"}
    with refused("NotFoundException"):
        cloud.eks.list_tags_for_resource(resourceArn=arn + "x")
    with refused("BadRequestException"):
        cloud.eks.tag_resource(resourceArn=arn, tags={"aws:x": "y"})


def test_a_deletion_between_pages_skips_nothing(cloud):
    for name in "abcd":
        cloud.cluster(name)
    first = cloud.eks.list_clusters(maxResults=2)
    cloud.eks.delete_cluster(name="a")
    second = cloud.eks.list_clusters(maxResults=2, nextToken=first["nextToken"])
    assert first["clusters"] + second["clusters"] == list("abcd")
    assert "nextToken" not in second
    for bad in ({"maxResults": 101}, {"nextToken": "nonsense"}):
        with refused("InvalidParameterException"):
            cloud.eks.list_clusters(**bad)


def test_accounts_regions_and_partitions_are_separate(cloud):
    foreign = cloud.client("eks", role=f"arn:aws:iam::{OTHER}:role/admin")
    assert OTHER in cloud.cluster(eks=foreign)["arn"]
    china = cloud.cluster(eks=cloud.client("eks", "cn-north-1"))
    assert china["arn"] == f"arn:aws-cn:eks:cn-north-1:{ACCOUNT}:cluster/c"
    assert cloud.eks.list_clusters()["clusters"] == []


def test_a_capability_brings_its_roles_entry_and_keeps_its_cluster(cloud):
    role, eks, on = cloud.role("gitops"), cloud.eks, {"clusterName": "c"}
    cloud.cluster()
    asked = on | {"roleArn": role, "deletePropagationPolicy": "RETAIN"}
    for kind in ("ARGOCD", "KRO"):
        eks.create_capability(**asked, capabilityName=kind.lower(), type=kind)
    with refused("ResourceInUseException"):
        eks.create_capability(**asked, capabilityName="second", type="KRO")
    with refused("ResourceInUseException"):
        eks.delete_cluster(name="c")
    assert [each["type"] for each in eks.list_capabilities(**on)["capabilities"]] == [
        "ARGOCD",
        "KRO",
    ]
    assert eks.describe_capability(**on, capabilityName="kro")["capability"]["roleArn"] == role
    given = eks.list_associated_access_policies(**on, principalArn=role)["associatedAccessPolicies"]
    assert {each["policyArn"]: each["accessScope"]["namespaces"] for each in given} == {
        policy("ArgoCDCluster"): [],
        policy("ArgoCD"): ["argocd"],
        policy("KRO"): [],
    }
    for name, stays in (("argocd", True), ("kro", False)):
        eks.delete_capability(**on, capabilityName=name)
        assert (role in eks.list_access_entries(**on)["accessEntries"]) == stays
