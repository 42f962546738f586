import pytest

from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import ACCOUNT, OTHER, REGION, policy, refused

cloud = aws_support.cloud
ROLE = f"arn:aws:iam::{ACCOUNT}:role/team/dev+1"
ENTRY = {"clusterName": "c", "principalArn": ROLE}


@pytest.fixture
def eks(cloud):
    cloud.cluster()
    cloud.role("dev+1", Path="/team/")
    return cloud.eks


def associate(eks, name, *namespaces):
    scope = {"type": "namespace" if namespaces else "cluster", "namespaces": namespaces}
    eks.associate_access_policy(**ENTRY, policyArn=policy(name), accessScope=scope)


def scopes(eks):
    found = eks.list_associated_access_policies(**ENTRY)["associatedAccessPolicies"]
    return {each["policyArn"]: each["accessScope"]["namespaces"] for each in found}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"principalArn": ROLE.replace("team/", "")}, "invalid principal"),
        ({"principalArn": f"arn:aws:iam::{ACCOUNT}:group/devs"}, "invalid principal"),
        ({"principalArn": f"arn:aws:sts::{ACCOUNT}:assumed-role/a/b"}, "invalid principal"),
        ({"principalArn": ROLE.replace("team", "aws-service-role/x")}, "Service Linked Role"),
        ({"kubernetesGroups": ["system:masters"]}, "cannot start with system:"),
        ({"username": "eks:me"}, "cannot start with eks:"),
        ({"username": "me-{{SessionName}}"}, "colon"),
        ({"type": "EC2_LINUX", "kubernetesGroups": ["g"]}, "takes no"),
        ({"type": "NODE"}, "must be one of"),
    ],
)
def test_a_bad_entry_is_refused(eks, params, message):
    with refused("InvalidParameterException", message):
        eks.create_access_entry(**ENTRY | params)


def test_an_update_resets_the_field_that_it_omits(eks):
    eks.create_access_entry(**ENTRY, username="me", kubernetesGroups=["a"])
    with refused("ResourceInUseException", "already in use on this cluster"):
        eks.create_access_entry(**ENTRY)
    entry = eks.update_access_entry(**ENTRY, kubernetesGroups=["b"])["accessEntry"]
    assert entry["username"] == f"arn:aws:sts::{ACCOUNT}:assumed-role/dev+1/{{{{SessionName}}}}"
    assert eks.update_access_entry(**ENTRY, username="me")["accessEntry"]["kubernetesGroups"] == []


def test_a_node_entry_cannot_be_changed(eks):
    eks.create_access_entry(**ENTRY, type="EC2_LINUX")
    with refused("InvalidParameterException", 'a type of "STANDARD"'):
        eks.update_access_entry(**ENTRY, username="me")
    with refused("InvalidParameterException", 'a type of "STANDARD"'):
        associate(eks, "View")


def test_an_entry_outlives_its_role_but_does_not_work_for_a_namesake(cloud, eks):
    eks.create_access_entry(**ENTRY)
    assert cloud.aws.entry_works(ACCOUNT, REGION, "c", ROLE)
    cloud.iam.delete_role(RoleName="dev+1")
    cloud.role("dev+1", Path="/team/")
    assert ROLE in eks.list_access_entries(clusterName="c")["accessEntries"]
    assert not cloud.aws.entry_works(ACCOUNT, REGION, "c", ROLE)
    eks.delete_access_entry(**ENTRY)
    eks.create_access_entry(**ENTRY)
    assert cloud.aws.entry_works(ACCOUNT, REGION, "c", ROLE)


def test_a_foreign_principal_is_believed_until_its_account_is_known(cloud, eks):
    eks.create_access_entry(clusterName="c", principalArn=f"arn:aws:iam::{OTHER}:role/a")
    cloud.client("iam", role=f"arn:aws:iam::{OTHER}:role/admin").list_roles()
    with refused("InvalidParameterException", "invalid principal"):
        eks.create_access_entry(clusterName="c", principalArn=f"arn:aws:iam::{OTHER}:role/b")


def test_associating_again_replaces_the_scope_and_policies_go_with_the_entry(eks):
    with refused("ResourceNotFoundException", "principalArn could not be found"):
        associate(eks, "View")
    eks.create_access_entry(**ENTRY)
    associate(eks, "Edit", "a")
    associate(eks, "Edit", "b-*")
    associate(eks, "View")
    assert scopes(eks) == {policy("Edit"): ["b-*"], policy("View"): []}
    eks.disassociate_access_policy(**ENTRY, policyArn=policy("Edit"))
    assert scopes(eks) == {policy("View"): []}
    eks.delete_access_entry(**ENTRY)
    eks.create_access_entry(**ENTRY)
    assert scopes(eks) == {}


def test_only_listed_policies_can_be_associated(eks):
    eks.create_access_entry(**ENTRY)
    assert policy("View") in [each["arn"] for each in eks.list_access_policies()["accessPolicies"]]
    with refused("ResourceNotFoundException", "policyArn"):
        associate(eks, "Imaginary")


def test_the_creators_entry_counts_towards_the_limit(cloud, eks):
    cloud.aws.quotas.entries_per_cluster = 1
    with refused("ResourceLimitExceededException"):
        eks.create_access_entry(**ENTRY)
