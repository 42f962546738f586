import json

import pytest

from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import ACCOUNT, OTHER, POD_TRUST, refused, trust

cloud = aws_support.cloud
ROLE = f"arn:aws:iam::{ACCOUNT}:role/app"
TARGET = f"arn:aws:iam::{OTHER}:role/target"
POLICY = json.dumps({"Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]})


@pytest.fixture
def eks(cloud):
    cloud.cluster()
    cloud.role()
    return cloud.eks


def create(eks, **more):
    params = {"clusterName": "c", "namespace": "ns", "serviceAccount": "sa", "roleArn": ROLE}
    return eks.create_pod_identity_association(**params | more)["association"]


def listed(eks, **more):
    return eks.list_pod_identity_associations(clusterName="c", **more)["associations"]


@pytest.mark.parametrize(
    ("params", "code", "message"),
    [
        ({"roleArn": ROLE + "x"}, "InvalidParameterException", "does not exist"),
        ({"roleArn": TARGET}, "AccessDeniedException", "Cross-account pass role"),
        ({"namespace": "dev-*"}, "InvalidParameterException", "namespace"),
        ({"policy": POLICY}, "InvalidParameterException", "disableSessionTags"),
        ({"targetRoleArn": "target"}, "InvalidParameterException", "targetRoleArn"),
        ({"clusterName": "gone"}, "ResourceNotFoundException", "No cluster found"),
    ],
)
def test_a_bad_association_is_refused(eks, params, code, message):
    with refused(code, message):
        create(eks, **params)
    assert listed(eks) == []


def test_a_fixed_trust_policy_counts_only_once_iam_has_caught_up(cloud, eks):
    role = cloud.role("half", trust("sts:AssumeRole"))
    cloud.aws.iam_lag_seconds = 100
    cloud.iam.update_assume_role_policy(RoleName="half", PolicyDocument=POD_TRUST)
    with refused("InvalidParameterException", "Trust policy of the role provided is invalid."):
        create(eks, roleArn=role)
    cloud.aws.skip(100)
    assert create(eks, roleArn=role)["roleArn"] == role


def test_an_update_keeps_what_is_omitted_clears_what_is_empty_and_must_change_something(eks):
    made = create(eks, targetRoleArn=TARGET, policy=POLICY, disableSessionTags=True)
    which = {"clusterName": "c", "associationId": made["associationId"]}
    eks.update_pod_identity_association(**which, policy="")
    after = eks.describe_pod_identity_association(**which)["association"]
    assert (after["targetRoleArn"], after.get("policy")) == (TARGET, None)
    with refused("InvalidParameterException"):
        eks.update_pod_identity_association(**which, roleArn=ROLE)


def test_lists_give_filtered_summaries_a_hundred_at_a_time(eks):
    for number in range(101):
        create(eks, serviceAccount=f"sa{number}")
    create(eks, namespace="ns2", serviceAccount="sa1")
    assert len(listed(eks)) == 100
    assert len(listed(eks, serviceAccount="sa1")) == 2
    (only,) = listed(eks, namespace="ns", serviceAccount="sa1")
    assert not {"roleArn", "tags"} & only.keys()
    pages = eks.get_paginator("list_pod_identity_associations")
    everything = pages.paginate(clusterName="c", namespace="ns").build_full_result()
    assert len(everything["associations"]) == 101


def test_a_full_cluster_takes_no_more(cloud, eks):
    cloud.aws.quotas.associations_per_cluster = 1
    create(eks)
    with refused("ResourceLimitExceededException"):
        create(eks, namespace="other")


@pytest.mark.parametrize("preserve", [False, True])
def test_an_add_ons_association_goes_with_it_unless_preserved(eks, preserve):
    owned = [{"serviceAccount": "aws-node", "roleArn": ROLE}]
    addon = eks.create_addon(clusterName="c", addonName="vpc-cni", podIdentityAssociations=owned)
    assert [each["ownerArn"] for each in listed(eks)] == [addon["addon"]["addonArn"]]
    eks.delete_addon(clusterName="c", addonName="vpc-cni", preserve=preserve)
    assert [each.get("ownerArn") for each in listed(eks)] == [None] * preserve


def test_an_add_on_cannot_adopt_an_association(eks):
    create(eks, namespace="kube-system")
    owned = [{"serviceAccount": name, "roleArn": ROLE} for name in ("new", "sa")]
    with refused("ResourceInUseException"):
        eks.create_addon(clusterName="c", addonName="vpc-cni", podIdentityAssociations=owned)
    assert len(listed(eks)) == 1
    assert eks.list_addons(clusterName="c")["addons"] == []
