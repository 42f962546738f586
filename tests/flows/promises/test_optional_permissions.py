"""A feature that is off has no permissions, and one that is on has none to spare."""

import json

import pytest

from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws.call import listed
from eksid.sandbox.stack.policies import Audit, like, roles_of
from eksid.sandbox.stack.template import Place, default_template, resolve
from tests.support.fleet import arn
from tests.support.issuers import MAPPING, ON, THEIRS, declaring
from tests.support.keys import key, public

WRITES_DOCUMENTS = {("ReconcileRole", "s3:PutObject"), ("ReconcileRole", "s3:DeleteObject")}
READS_DOCUMENTS = {("ReconcileRole", "s3:GetObject"), ("ReconcileRole", "s3:ListBucket")}
EDITS_TRUST = {
    ("ReconcileRole", "iam:UpdateAssumeRolePolicy"),
    ("ReconcileRole", "iam:GetAccountSummary"),
}


def template(**parameters):
    place = Place("eksid", ACCOUNT, "us-east-1", "")
    return resolve(default_template(), place, {"PassableRoles": arn("*"), **parameters})


def held(**parameters):
    return {
        (role.logical_id, action)
        for role in roles_of(template(**parameters), Audit()).values()
        for statement in role.statements
        if statement["Effect"] == "Allow"
        for action in listed(statement["Action"])
    }


def test_by_default_no_function_can_edit_trust_reach_s3_or_get_into_a_cluster():
    optional = ("iam:UpdateAssumeRolePolicy", "lambda:InvokeFunction")
    for role, action in held():
        assert role != "RbacRole"
        assert "*" not in action
        assert not action.startswith("s3:")
        assert not any(like(each, action) for each in optional)
    assert template().of_type("AWS::S3::Bucket", "AWS::CloudFront::Distribution") == []


@pytest.mark.parametrize(
    ("parameter", "adds"),
    [
        ("ManageTrustPolicies", EDITS_TRUST),
        ("SelfManagedClusters", READS_DOCUMENTS | WRITES_DOCUMENTS),
    ],
)
def test_a_feature_adds_only_its_own_permissions(parameter, adds):
    assert held(**{parameter: "true"}) - held() == adds


def test_report_mode_only_reads_whatever_is_switched_on():
    everything = held(**ON, ManageRbac="true", Mode="report")
    assert everything - held(Mode="report") == READS_DOCUMENTS


def test_every_permission_for_trust_and_issuers_is_used(fleet):
    fleet.sandbox.update_stack(ON)
    fleet.role("apps/api", THEIRS)
    fleet.apply(**declaring(public(key())))
    outgrows_the_default_quota = MAPPING | {"irsa": [f"pay/{'w' * 240}{n}" for n in range(8)]}
    fleet.apply(**declaring(public(key())) | {"mappings": [outgrows_the_default_quota]})
    fleet.apply()
    # S3 asks for ListBucket before it admits that an object is missing, and the sandbox does not.
    assert held(**ON) - held() - set(fleet.sandbox.used) == {("ReconcileRole", "s3:ListBucket")}


def statement(resource, sid):
    (policy,) = resource.properties.get("Policies", [resource.properties])
    return next(each for each in policy["PolicyDocument"]["Statement"] if each["Sid"] == sid)


def test_the_stacks_roles_are_protected_even_if_their_names_lack_the_whole_stack_name():
    stack = template(**ON, ManageRbac="true")
    denied = statement(stack.resources["ReconcileRole"], "NotOurOwnRoles")["Resource"]
    others = {r.arn for r in stack.of_type("AWS::IAM::Role") if r.logical_id != "ReconcileRole"}
    assert others <= set(denied)
    assert any(like(arn("cut-short-ReconcileRole-A1B2C3D4E5F6"), each) for each in denied)


def test_an_administrator_may_adopt_and_release_every_provider_that_the_stack_may_make():
    resources = template(**ON).resources
    made = statement(resources["ReconcileRole"], "ManageOidcProviders")["Resource"]
    adoptable = statement(resources["AdministratorPolicy"], "AdoptAndRelease")["Resource"]
    assert {each for each in made if each.endswith("*")} <= set(adoptable)  # not the bare host


def test_the_most_accounts_that_the_docs_allow_fit_every_policy_and_environment():
    accounts = ",".join(str(111122220000 + number) for number in range(150))
    nodes = {"ManageNodePolicies": "true", "AttachablePolicies": arn("nodes/*", "policy")}
    everything = ON | nodes | {"ManageRbac": "true"}
    stack = template(**everything, Accounts=accounts, OrganizationId="o-a1b2c3d4e5")
    slack = 500  # CloudFormation's generated names are longer than the sandbox's

    def size(document):
        return len(json.dumps(document, separators=(",", ":"))) + slack

    for policy in stack.of_type("AWS::IAM::ManagedPolicy"):
        assert size(policy.properties["PolicyDocument"]) <= 6144
    for role in stack.of_type("AWS::IAM::Role"):
        assert size(role.properties["Policies"]) <= 10240
    for function in stack.of_type("AWS::Serverless::Function"):
        assert size(function.properties["Environment"]["Variables"]) <= 4096
