import pytest

from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import policy, refused

cloud = aws_support.cloud


@pytest.fixture
def entry(cloud):
    cloud.cluster()
    return {"clusterName": "c", "principalArn": cloud.role()}


def test_a_replica_answers_only_the_named_reads_and_only_so_often(cloud, entry):
    cloud.eks.create_access_entry(**entry)
    earlier = cloud.aws.eks_replica()
    cloud.eks.associate_access_policy(
        **entry, policyArn=policy("View"), accessScope={"type": "cluster"}
    )
    cloud.eks.update_access_entry(**entry, kubernetesGroups=["devs"])
    cloud.aws.middleware.append(earlier.serving("ListAssociatedAccessPolicies", times=2))

    described = cloud.eks.describe_access_entry(**entry)["accessEntry"]
    listings = [cloud.eks.list_associated_access_policies(**entry) for _ in range(3)]

    assert described["kubernetesGroups"] == ["devs"]
    assert [len(listing["associatedAccessPolicies"]) for listing in listings] == [0, 0, 1]
    assert earlier.served == 2


def test_a_replica_lacks_what_is_new_and_shows_what_is_gone(cloud, entry):
    made = cloud.eks.create_pod_identity_association(
        clusterName="c", namespace="shop", serviceAccount="api", roleArn=entry["principalArn"]
    )["association"]
    association = {"clusterName": "c", "associationId": made["associationId"]}
    cloud.aws.middleware.append(cloud.aws.eks_replica().serving(times=3))
    cloud.eks.delete_pod_identity_association(**association)
    cloud.eks.create_access_entry(**entry)

    with refused("ResourceNotFoundException"):
        cloud.eks.describe_access_entry(**entry)
    assert cloud.eks.describe_pod_identity_association(**association)["association"] == made
    assert made["roleArn"] not in cloud.eks.list_access_entries(clusterName="c")["accessEntries"]
    assert made["roleArn"] in cloud.eks.list_access_entries(clusterName="c")["accessEntries"]


def test_a_replica_serves_no_writes(cloud):
    with pytest.raises(ValueError, match="cannot serve DeleteAccessEntry"):
        cloud.aws.eks_replica().serving("DeleteAccessEntry")
