import json

from eksid.sandbox.aws import AwsError
from tests.support.fleet import POLICY, arn

BOTH = ("--live", "--region", "us-east-1", "--region", "eu-west-1")


def associate(eks, cluster, name="api", **more):
    eks.create_pod_identity_association(
        clusterName=cluster, namespace="web", serviceAccount=name, roleArn=arn("api"), **more
    )


def test_what_is_identical_folds_and_namesakes_stay_apart(fleet, imported):
    fleet.role("api")
    for name, region in (("a", "us-east-1"), ("b", "us-east-1"), ("a", "eu-west-1")):
        fleet.cluster(name, region)
    fleet.settle()
    us, eu = (fleet.sandbox.client("eks", region) for region in ("us-east-1", "eu-west-1"))
    for eks, cluster, name in ((us, "a", "api"), (us, "b", "api"), (eu, "a", "eu")):
        associate(eks, cluster, name)
    got = imported(None, *BOTH)
    assert {each["clusters"]: each["podIdentity"] for each in got.mappings} == {
        "a b region:us-east-1": ["web/api"],
        "a region:eu-west-1": ["web/eu"],
    }
    assert len(imported(None, "--live", "--cluster", "eu-west-1/a").mappings) == 1


def test_adopting_the_import_writes_nothing(fleet, imported):
    fleet.cluster("prod")
    role, bare = fleet.role("api"), fleet.role("a/bare")
    fleet.settle()
    eks, on = fleet.eks(), {"clusterName": "prod"}
    statement = {"Effect": "Allow", "Action": "s3:*", "Resource": "*"}
    statement["Condition"] = {"NumericLessThan": {"s3:max-keys": 10}}
    associate(eks, "prod", disableSessionTags=True, policy=json.dumps({"Statement": [statement]}))
    eks.create_access_entry(**on, principalArn=bare)
    eks.create_access_entry(**on, principalArn=role, kubernetesGroups=["g"])
    scope = {"type": "namespace", "namespaces": ["web", "dev-*"]}
    eks.associate_access_policy(
        **on, principalArn=role, policyArn=POLICY.format("Edit"), accessScope=scope
    )
    got = imported(None, "--live")
    assert "username" not in got.mappings[0]
    fleet.apply(**got.file)
    assert fleet.run("adopt", "--all", "--yes").code == 0
    fleet.settle()
    assert {row["state"] for row in fleet.rows()} == {"active"}
    assert (fleet.writes(), fleet.run("plan").code) == ({}, 0)
    again = imported(None, "--live")
    assert (again.mappings, len(again.said("skipped"))) == ([], 3)


def test_what_eks_and_add_ons_made_is_skipped_and_said(fleet, imported):
    fleet.cluster("prod")
    nodes, karpenter, role = map(fleet.role, ("nodes", "karpenter", "api"))
    fleet.settle()
    eks, on = fleet.eks(), {"clusterName": "prod"}
    eks.create_nodegroup(**on, nodegroupName="main", subnets=["subnet-1"], nodeRole=nodes)
    eks.create_access_entry(**on, principalArn=karpenter, type="EC2_LINUX")
    owned = [{"serviceAccount": "aws-node", "roleArn": role}]
    eks.create_addon(**on, addonName="vpc-cni", podIdentityAssociations=owned)
    got = imported(None, "--live")
    assert [(each["role"], each["type"]) for each in got.mappings] == [(karpenter, "EC2_LINUX")]
    addon, group = got.said("skipped")
    assert ("add-on" in addon, "managed node group" in group, got.code) == (True, True, 0)


def test_a_dead_entry_is_not_handed_to_the_recreated_role(fleet, imported):
    fleet.cluster("prod")
    role = fleet.role("api")
    fleet.settle()
    fleet.eks().create_access_entry(clusterName="prod", principalArn=role, kubernetesGroups=["g"])
    fleet.iam.delete_role(RoleName="api")
    fleet.role("api")
    got = imported(None, "--live")
    assert got.mappings == []
    assert "recreated" in got.said("refused")[0]


def test_an_unreadable_cluster_is_reported_and_the_rest_import(fleet, imported):
    fleet.role("api")
    fleet.cluster("closed")
    fleet.cluster("old", mode="CONFIG_MAP")
    fleet.settle()
    associate(fleet.eks(), "closed")
    associate(fleet.eks(), "old")

    def deny(call, proceed):
        if call.action == "eks:ListAccessEntries":
            raise AwsError("AccessDeniedException", "Injected by the test.", 403)
        return proceed()

    fleet.sandbox.aws.middleware.append(deny)
    got = imported(None, "--live")
    fleet.sandbox.aws.middleware.remove(deny)
    assert [each["clusters"] for each in got.mappings] == ["old region:us-east-1"]
    assert "us-east-1/closed: Nothing on it" in got.said("refused")[0]
    assert "aws-auth" in got.said("note")[0]
