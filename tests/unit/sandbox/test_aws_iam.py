import json

import pytest

from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import POD_TRUST, refused, trust

cloud = aws_support.cloud
GITHUB = "token.actions.githubusercontent.com"
WORKER = "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"


def tags(**pairs):
    return [{"Key": key, "Value": value} for key, value in pairs.items()]


@pytest.mark.parametrize("value", ["a,b", "a*", "{a}", '"a"', "a\nb", "a" * 257])
def test_tag_values_take_only_iams_characters(cloud, value):
    with refused("ValidationError"):
        cloud.role(Tags=tags(key=value))


def test_names_and_tag_keys_ignore_case(cloud):
    iam = cloud.iam
    cloud.role("App", Tags=tags(Env="a", old="x"))
    iam.tag_role(RoleName="APP", Tags=tags(ENV="b é"))
    iam.untag_role(RoleName="app", TagKeys=["OLD"])
    role = iam.get_role(RoleName="aPP")["Role"]
    assert (role["RoleName"], role["Tags"]) == ("App", tags(ENV="b é"))
    iam.create_user(UserName="Ann")
    iam.create_group(GroupName="Devs")
    iam.add_user_to_group(GroupName="devs", UserName="ann")
    assert [user["UserName"] for user in iam.get_group(GroupName="DEVS")["Users"]] == ["Ann"]
    with refused("EntityAlreadyExists"):
        cloud.role("app")
    with refused("EntityAlreadyExists"):
        iam.create_user(UserName="ANN")
    with refused("DeleteConflict"):
        iam.delete_user(UserName="ann")


def test_roles_are_listed_in_pages_without_tags(cloud):
    for name in "abc":
        cloud.role(name, Tags=tags(k="v"))
    pages = list(cloud.iam.get_paginator("list_roles").paginate(PaginationConfig={"PageSize": 2}))
    assert [[role["RoleName"] for role in page["Roles"]] for page in pages] == [["a", "b"], ["c"]]
    assert "Tags" not in pages[0]["Roles"][0]


def test_authorization_details_are_paged_and_complete(cloud):
    iam = cloud.iam
    cloud.role(Tags=tags(k="v"))
    iam.attach_role_policy(RoleName="app", PolicyArn=WORKER)
    iam.put_role_policy(
        RoleName="app",
        PolicyName="p",
        PolicyDocument=json.dumps(
            iam.get_policy_version(PolicyArn=WORKER, VersionId="v3")["PolicyVersion"]["Document"]
        ),
    )
    iam.create_user(UserName="ann")
    iam.create_group(GroupName="devs")
    iam.add_user_to_group(GroupName="devs", UserName="ann")
    pages = iam.get_paginator("get_account_authorization_details")
    assert len(list(pages.paginate(PaginationConfig={"PageSize": 1}))) == 4
    found = pages.paginate(PaginationConfig={"PageSize": 1}).build_full_result()
    (role,) = found["RoleDetailList"]
    assert role["RoleId"] == iam.get_role(RoleName="app")["Role"]["RoleId"]
    assert (role["Tags"], role["AssumeRolePolicyDocument"]) == (tags(k="v"), json.loads(POD_TRUST))
    assert [each["PolicyArn"] for each in role["AttachedManagedPolicies"]] == [WORKER]
    assert found["UserDetailList"][0]["GroupList"] == ["devs"]


def test_an_oversized_trust_policy_leaves_the_old_one(cloud):
    cloud.role()
    limit = cloud.iam.get_account_summary()["SummaryMap"]["AssumeRolePolicySizeQuota"]
    cloud.iam.update_assume_role_policy(RoleName="app", PolicyDocument=POD_TRUST + " " * limit)
    with refused("LimitExceeded", "ACLSizePerRole: 2048"):
        cloud.iam.update_assume_role_policy(
            RoleName="app", PolicyDocument=trust(*["sts:AssumeRole"] * 200)
        )
    role = cloud.iam.get_role(RoleName="app")["Role"]
    assert role["AssumeRolePolicyDocument"] == json.loads(POD_TRUST)


def trust_with(version="2012-10-17", **fields):
    statement = {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}}
    statement |= fields if "NotAction" in fields else {"Action": "sts:AssumeRole"} | fields
    return {"Statement": [statement]} | ({"Version": version} if version else {})


def trust_in_github(**claims):
    tests = {f"{GITHUB}:{claim}": value for claim, value in claims.items()}
    return trust_with(
        Principal={"Federated": f"arn:aws:iam::123456789012:oidc-provider/{GITHUB}"},
        Action="sts:AssumeRoleWithWebIdentity",
        **({"Condition": {"StringLike": tests}} if tests else {}),
    )


@pytest.mark.parametrize(
    "document",
    [
        trust_with("2008-10-17"),
        trust_with(None),
        trust_with(Condition={"NumericLessThan": {"aws:MultiFactorAuthAge": 3600}}),
        trust_with(Condition={"StringEquals": {"aws:SourceAccount": [123456789012, 1.5]}}),
        trust_with(Condition={"DateLessThan": {"aws:EpochTime": 1900000000}}),
        trust_with(Condition={"Bool": {"aws:MultiFactorAuthPresent": True}}),
        trust_with(Action=["sts:SetContext", "STS:assumerole", "sts:AssumeRole*", "sts:*"]),
        trust_with(Effect="Deny", Action="*"),
        trust_with(Effect="Deny", NotAction="sts:AssumeRole"),
        trust_in_github(sub="repo:acme/*"),
        trust_in_github(job_workflow_ref="acme/ci/*"),
    ],
)
def test_a_trust_policy_that_iam_takes_is_kept_as_written(cloud, document):
    cloud.role(document=json.dumps(document))
    cloud.iam.update_assume_role_policy(RoleName="app", PolicyDocument=json.dumps(document))
    assert cloud.iam.get_role(RoleName="app")["Role"]["AssumeRolePolicyDocument"] == document


@pytest.mark.parametrize(
    "document",
    [
        {},
        [],
        trust_with("2020-01-01"),
        trust_with(Action="s3:GetObject"),
        trust_with(Resource="*"),
        trust_with(Principal={}),
        trust_with(Condition={"StringEquals": {"sts:ExternalId": {"a": "b"}}}),
        trust_in_github(),
        trust_in_github(sub="*"),
        trust_in_github(repository="acme/api"),
    ],
)
def test_a_malformed_trust_policy_makes_no_role(cloud, document):
    with refused("MalformedPolicyDocument"):
        cloud.role(document=json.dumps(document))
    assert cloud.iam.list_roles()["Roles"] == []


def test_only_real_managed_policies_attach_and_only_so_many(cloud):
    cloud.role()
    cloud.aws.quotas.policies_per_role = 1
    with refused("NoSuchEntity"):
        cloud.iam.attach_role_policy(RoleName="app", PolicyArn=WORKER + "X")
    cloud.iam.attach_role_policy(RoleName="app", PolicyArn=WORKER)
    with refused("LimitExceeded", "PoliciesPerRole"):
        cloud.iam.attach_role_policy(
            RoleName="app", PolicyArn="arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy"
        )
    assert len(cloud.iam.list_attached_role_policies(RoleName="app")["AttachedPolicies"]) == 1


def test_a_renamed_user_keeps_its_id_and_tags(cloud):
    old = cloud.iam.create_user(UserName="ann", Tags=tags(k="v"))["User"]
    cloud.iam.update_user(UserName="ANN", NewUserName="anna", NewPath="/x/")
    new = cloud.iam.get_user(UserName="anna")["User"]
    assert (new["UserId"], new["Tags"]) == (old["UserId"], tags(k="v"))
    assert new["Arn"].endswith(":user/x/anna")
    with refused("NoSuchEntity"):
        cloud.iam.get_user(UserName="ann")


def test_a_lagging_reader_sees_each_change_in_turn(cloud):
    cloud.aws.iam_lag_seconds = 1000
    cloud.role()
    cloud.aws.skip(400)
    cloud.iam.tag_role(RoleName="app", Tags=tags(k="v"))
    cloud.aws.skip(400)
    cloud.iam.delete_role(RoleName="app")
    seen = []
    for _ in range(4):
        try:
            seen.append(cloud.iam.get_role(RoleName="app")["Role"].get("Tags", []))
        except cloud.iam.exceptions.NoSuchEntityException:
            seen.append(None)
        cloud.aws.skip(400)
    assert seen == [None, [], tags(k="v"), None]


def test_a_provider_needs_no_thumbprint_and_can_be_edited(cloud):
    iam = cloud.iam
    made = iam.create_open_id_connect_provider(
        Url="https://issuer.invalid/id/A", ClientIDList=["a"], Tags=tags(k="1")
    )
    which = {"OpenIDConnectProviderArn": made["OpenIDConnectProviderArn"]}
    iam.add_client_id_to_open_id_connect_provider(**which, ClientID="b")
    iam.remove_client_id_from_open_id_connect_provider(**which, ClientID="a")
    iam.tag_open_id_connect_provider(**which, Tags=tags(K="2"))
    found = iam.get_open_id_connect_provider(**which)
    assert (found["Url"], found["ClientIDList"]) == ("issuer.invalid/id/A", ["b"])
    assert iam.list_open_id_connect_provider_tags(**which)["Tags"] == tags(K="2", k="1")
    assert len(found["ThumbprintList"]) == 1
    iam.delete_open_id_connect_provider(**which)
    assert iam.list_open_id_connect_providers()["OpenIDConnectProviderList"] == []


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("https://a.invalid", "EntityAlreadyExists"),
        ("https://b.invalid", "LimitExceeded"),
        ("http://b.invalid", "ValidationError"),
        ("https://b.invalid:8443", "ValidationError"),
    ],
)
def test_a_bad_provider_is_refused(cloud, url, code):
    cloud.aws.quotas.oidc_providers = 1
    cloud.iam.create_open_id_connect_provider(Url="https://a.invalid")
    with refused(code):
        cloud.iam.create_open_id_connect_provider(Url=url)
