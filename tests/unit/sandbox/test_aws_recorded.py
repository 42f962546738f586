"""The sandbox does what recordings show real EKS and IAM to do. docs/testing.md has the source."""

from urllib.parse import quote

import pytest

from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import ACCOUNT, REGION, TOKEN, policy, refused

cloud = aws_support.cloud
ROLE = f"arn:aws:iam::{ACCOUNT}:role/app"
INVALID, MISSING = "InvalidParameterException", "ResourceNotFoundException"
SUMMARY = {"clusterName", "namespace", "serviceAccount", "associationArn", "associationId"}
IDENTITY = {"Path", "RoleName", "RoleId", "Arn", "CreateDate", "AssumeRolePolicyDocument"}
TAGS = [{"Key": "team", "Value": "pay"}]


@pytest.fixture
def eks(cloud):
    cloud.cluster()
    cloud.role()
    return cloud.eks


def create(eks, **more):
    params = {"clusterName": "c", "namespace": "ns", "serviceAccount": "sa", "roleArn": ROLE}
    return eks.create_pod_identity_association(**params | more)["association"]


def address(association):
    return {"clusterName": "c", "associationId": association["associationId"]}


def update(eks, association, **changes):
    return eks.update_pod_identity_association(**address(association), **changes)["association"]


def test_a_repeated_token_gets_the_first_association_whatever_it_asks_for(eks):
    first = create(eks, clientRequestToken=TOKEN)
    assert create(eks, clientRequestToken=TOKEN) == first
    assert create(eks, clientRequestToken=TOKEN, disableSessionTags=True) == first
    assert eks.describe_pod_identity_association(**address(first))["association"] == first
    with refused("ResourceInUseException", f"already exists: {first['associationId']}"):
        create(eks)


def test_an_update_with_a_repeated_token_is_applied(eks):
    made = create(eks)
    for value in (True, False):
        after = update(eks, made, clientRequestToken=TOKEN, disableSessionTags=value)
        assert after["disableSessionTags"] is value


def test_a_token_has_33_to_126_characters(eks):
    for length in (32, 127):
        with refused(INVALID, "between 33 and 126 characters"):
            create(eks, clientRequestToken="t" * length)
    assert create(eks, clientRequestToken="t" * 126)["roleArn"] == ROLE


def test_an_association_has_an_external_id_only_while_it_has_a_target(eks):
    made = create(eks)
    assert made.keys() - SUMMARY == {
        *("roleArn", "tags", "createdAt", "modifiedAt", "disableSessionTags")
    }
    assert (made["tags"], made["disableSessionTags"]) == ({}, False)
    targeted = update(eks, made, targetRoleArn=ROLE, disableSessionTags=True)
    assert targeted["externalId"] == f"{REGION}/{ACCOUNT}/c/ns/sa"
    cleared = update(eks, made, targetRoleArn="")
    assert (cleared.keys(), cleared["disableSessionTags"]) == (made.keys(), True)
    listed = eks.list_pod_identity_associations(clusterName="c", maxResults=1)
    assert ([each.keys() for each in listed["associations"]], listed.get("nextToken")) == (
        [SUMMARY],
        None,
    )


def test_eks_names_what_is_missing_or_invalid(eks):
    gone = address(create(eks))
    eks.delete_pod_identity_association(**gone)
    for call in (eks.describe_pod_identity_association, eks.delete_pod_identity_association):
        with refused(MISSING, f"role association found for ID: {gone['associationId']}"):
            call(**gone)
    with refused(INVALID, "namespace contains invalid characters. It should conform to"):
        create(eks, namespace="Pay_Roll")
    with refused(MISSING, "No cluster found for name: gone."):
        eks.list_nodegroups(clusterName="gone")
    with refused(MISSING, "The requested resource does not exist."):
        eks.describe_nodegroup(clusterName="gone", nodegroupName="workers")


def test_a_cluster_has_no_issuer_or_endpoint_until_it_is_ready(cloud):
    made, ready = cloud.cluster(), cloud.describe()
    assert (made["status"], made["certificateAuthority"]) == ("CREATING", {})
    assert ready.keys() - made.keys() == {"identity", "endpoint"}
    assert made["accessConfig"]["bootstrapClusterCreatorAdminPermissions"] is True
    assert ready["accessConfig"] == {"authenticationMode": "API"}
    assert not {"computeConfig", "health"} & ready.keys()


def test_the_agent_becomes_active_with_no_nodes_and_owns_no_association(eks):
    agent = {"clusterName": "c", "addonName": "eks-pod-identity-agent"}
    assert eks.create_addon(**agent)["addon"]["status"] == "CREATING"
    found = eks.describe_addon(**agent)["addon"]
    assert (found["status"], found.get("podIdentityAssociations")) == ("ACTIVE", None)
    assert eks.delete_addon(**agent)["addon"]["status"] == "DELETING"


def test_eks_gives_its_own_role_an_entry_by_a_call_that_rules_see(cloud):
    arn = cloud.iam.create_service_linked_role(AWSServiceName="eks.amazonaws.com")["Role"]["Arn"]
    cloud.cluster()
    assert arn in cloud.eks.list_access_entries(clusterName="c")["accessEntries"]
    detail = cloud.last_call()["detail"]
    assert (detail["eventName"], detail["userIdentity"]["invokedBy"]) == (
        "AssociateAccessPolicy",
        "eks.amazonaws.com",
    )
    assert detail["requestParameters"] == {
        "name": "c",
        "principalArn": quote(arn, safe=""),
        "policyArn": policy("Event"),
        "accessScope": {"type": "cluster"},
    }
    scope = detail["responseElements"]["associatedAccessPolicy"]["accessScope"]
    assert scope == {"type": "cluster", "namespaces": []}


def test_only_the_reply_in_an_associations_event_names_its_service_account(cloud, eks):
    made = create(eks)
    eks.delete_pod_identity_association(**address(made))
    event = cloud.last_call()
    asked, reply = event["detail"]["requestParameters"], event["detail"]["responseElements"]
    assert asked == {"name": "c", "associationId": made["associationId"]}
    assert (reply["association"]["serviceAccount"], event["resources"]) == ("sa", [])
    with refused(MISSING):
        eks.delete_pod_identity_association(**address(made))
    failed = cloud.last_call()["detail"]
    assert (failed["errorCode"], failed.get("errorMessage")) == (MISSING, None)
    assert made["associationId"] in failed["responseElements"]["message"]


def test_each_call_shows_other_fields_of_a_role(cloud):
    iam, more = cloud.iam, {"Description", "MaxSessionDuration"}
    made = iam.create_role(
        RoleName="app", AssumeRolePolicyDocument=aws_support.POD_TRUST, Description="d", Tags=TAGS
    )
    assert made["Role"].keys() - IDENTITY == {"Tags"}
    assert iam.get_role(RoleName="app")["Role"].keys() - IDENTITY == {"Tags", "RoleLastUsed", *more}
    assert iam.list_roles()["Roles"][0].keys() - IDENTITY == more
    assert iam.get_account_authorization_details()["RoleDetailList"][0].keys() - IDENTITY == {
        *("Tags", "RoleLastUsed", "InstanceProfileList"),
        *("RolePolicyList", "AttachedManagedPolicies"),
    }


def test_authorization_details_give_users_before_roles(cloud):
    cloud.role()
    cloud.iam.create_user(UserName="zoe")
    details = cloud.iam.get_account_authorization_details
    first = details(Filter=["Role", "User"], MaxItems=1)
    assert ("UserPolicyList" in first["UserDetailList"][0], first["RoleDetailList"]) == (False, [])
    rest = details(Filter=["Role", "User"], Marker=first["Marker"])
    assert (len(rest["RoleDetailList"]), rest["IsTruncated"]) == (1, False)
    for bad in ({"Marker": "stale"}, {"MaxItems": 1001}, {"Filter": ["role"]}):
        with refused("ValidationError"):
            details(**bad)


def test_a_role_takes_twenty_policies_and_a_trust_policy_of_2048_characters(cloud):
    quotas = cloud.iam.get_account_summary()["SummaryMap"]
    assert quotas["AttachedPoliciesPerRoleQuota"] == 20
    assert quotas["AssumeRolePolicySizeQuota"] == 2048


def test_a_policy_that_is_not_attached_cannot_be_detached(cloud):
    cloud.role()
    worker = "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"
    with refused("NoSuchEntity"):
        cloud.iam.detach_role_policy(RoleName="app", PolicyArn=worker)


def test_a_tag_takes_the_case_of_its_latest_key_and_some_are_refused(cloud):
    iam = cloud.iam
    iam.create_user(UserName="ann", Tags=[{"Key": "TEAM", "Value": "bi"}])
    iam.tag_user(UserName="ann", Tags=TAGS)
    for bad in ([], [{"Key": "AWS:x", "Value": ""}], [*TAGS, {"Key": "Team", "Value": ""}]):
        with refused("InvalidInput"):
            iam.tag_user(UserName="ann", Tags=bad)
    assert iam.get_user(UserName="ann")["User"]["Tags"] == TAGS


def test_iam_tidies_a_provider_but_keeps_its_case_and_last_slash(cloud):
    iam, url = cloud.iam, "https://Issuer.invalid:443/Id/"
    made = iam.create_open_id_connect_provider(
        Url=url, ClientIDList=["b", "a", "b"], ThumbprintList=["F" * 40]
    )
    which = {"OpenIDConnectProviderArn": made["OpenIDConnectProviderArn"]}
    iam.add_client_id_to_open_id_connect_provider(**which, ClientID="a")
    found = iam.get_open_id_connect_provider(**which)
    assert (found["Url"], found["ClientIDList"]) == ("Issuer.invalid/Id/", ["b", "a"])
    assert (found["ThumbprintList"], found["Tags"]) == (["f" * 40], [])
    iam.delete_open_id_connect_provider(**which)
    with refused("NoSuchEntity", "cannot be found"):
        iam.delete_open_id_connect_provider(**which)
    for bad in ({"Url": f"{url}?a"}, {"Url": f"{url}#a"}, {"ThumbprintList": ["f" * 40] * 6}):
        with refused("InvalidInput"):
            iam.create_open_id_connect_provider(**{"Url": url} | bad)
