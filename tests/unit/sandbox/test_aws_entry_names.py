"""The groups, principals and policies that EKS takes on an access entry."""

import pytest
from botocore.exceptions import ClientError

from tests.support.fleet import ACCOUNT


@pytest.fixture
def eks(fleet):
    fleet.cluster("prod")
    fleet.settle()
    return fleet.eks("prod")


def test_a_group_with_a_reserved_prefix_is_refused(fleet, eks):
    entry = {"clusterName": "prod", "principalArn": fleet.role("ops")}
    for prefix in ("system:", "eks:", "aws:", "amazon:", "iam:"):
        with pytest.raises(ClientError, match=f"cannot start with {prefix}"):
            eks.create_access_entry(**entry, kubernetesGroups=[f"{prefix}ops"])
    assert fleet.entries("prod") == {}


def test_an_accounts_root_can_have_an_entry(fleet, eks):
    root = f"arn:aws:iam::{ACCOUNT}:root"
    eks.create_access_entry(clusterName="prod", principalArn=root)
    assert fleet.entry("prod", root)["username"] == root
    assert root in fleet.run("who", "--json").out
