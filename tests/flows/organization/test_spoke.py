"""The spoke template stays in step with the hub's, and the sample SCP guards what it says."""

import json
from itertools import product

import pytest

from eksid.sandbox import ACCOUNT, StackError
from eksid.sandbox.aws import Call
from eksid.sandbox.aws.call import listed
from eksid.sandbox.stack.permissions import needs_of
from eksid.sandbox.stack.policies import Audit, Need, Role, admits
from eksid.sandbox.stack.template import ROLE, RULE, Place, default_template, read, resolve
from eksid_core.model.tags import our_tags
from tests.flows.organization.support import PAY
from tests.support.fleet import arn

STACKS = default_template().parent / "stacks"
SPOKE = STACKS / "spoke.yaml"
BUS = f"arn:aws:events:us-east-1:{ACCOUNT}:event-bus/default"
REQUIRED = {"PassableRoles": "arn:aws:iam::*:role/apps/*"}
SWITCHES = {
    "ManageTrustPolicies": "true",
    "ManageNodePolicies": "true",
    "AttachablePolicies": "arn:aws:iam::*:policy/nodes/*",
}
EVERYTHING = SWITCHES | {
    "RbacRoleArn": arn("rbac"),
    "ReadyFunctionArn": f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:ready",
    "ReadyRoleArn": arn("ready"),
    "ReadyCallerRoleArn": arn("ready-caller"),
    "OperatorPrincipals": arn("ops-*"),
    "AdministratorPrincipals": arn("admin"),
}


def spoke(account=PAY, region="us-east-1", **parameters):
    given = REQUIRED | {"HubBusArn": BUS, "WriterRoleArn": arn("writer")} | parameters
    return resolve(SPOKE, Place("spoke", account, region, ""), given)


def hub(**parameters):
    """In the member's account, so that the two templates' ARNs compare."""
    return resolve(default_template(), Place("eksid", PAY, "us-east-1", ""), REQUIRED | parameters)


def statements(resource):
    (policy,) = resource.properties.get("Policies", [resource.properties])
    return {each["Sid"]: each for each in policy["PolicyDocument"]["Statement"]}


def rights(*resources):
    """What they allow in EKS, IAM, CloudTrail and on rules, however it is grouped."""
    return {
        (action, target, json.dumps(each.get("Condition")))
        for resource in resources
        for each in statements(resource).values()
        for action in listed(each["Action"])
        for target in listed(each["Resource"])
        if each["Effect"] == "Allow"
        and action.startswith(("eks:", "iam:", "cloudtrail:", "events:List", "events:Describe"))
    }


def test_the_spoke_forwards_just_what_the_hub_accepts_straight_to_its_bus():
    def patterns(template):
        rules = {each.logical_id: each.properties for each in template.of_type(RULE)}
        return {id: rule["EventPattern"] for id, rule in rules.items() if "EventPattern" in rule}

    assert patterns(spoke()) == patterns(hub())
    for rule in spoke().of_type(RULE):
        (target,) = rule.properties["Targets"]
        assert (target["Arn"], "DeadLetterConfig" in target) == (BUS, True)


@pytest.mark.parametrize(
    "switches",
    [
        {},
        SWITCHES,
        SWITCHES | {"Mode": "report"},
        {"ManageOidcProviders": "false", "ManageNodePolicies": "true"},
    ],
)
def test_the_writer_may_do_what_the_hub_may_under_the_same_switches(switches):
    ours, theirs = spoke(**switches).resources["WriterRole"], hub(**switches).resources
    assert rights(ours) == rights(theirs["ReconcileRole"], theirs["SweepRole"])
    assert ("NotOurOwnRoles" in statements(ours)) == (
        "NotOurOwnRoles" in statements(theirs["ReconcileRole"])
    )


def test_the_other_roles_and_the_shared_parameters_match_the_hubs():
    ours = spoke(**EVERYTHING).resources
    theirs = hub(**SWITCHES, ManageRbac="true").resources
    assert rights(ours["WriterRole"]) == rights(theirs["ReconcileRole"], theirs["SweepRole"])
    assert rights(ours["RbacRole"]) == rights(theirs["RbacRole"])
    # Only `import` lists users, and it reads the caller's own account.
    hubs = {right for right in rights(theirs["OperatorPolicy"]) if "iam:ListUsers" not in right}
    assert rights(ours["OperatorRole"]) == hubs
    assert rights(ours["AdministratorRole"]) <= rights(theirs["AdministratorPolicy"])

    ours, theirs = read(SPOKE)["Parameters"], read(default_template())["Parameters"]
    for name in (ours.keys() & theirs.keys()) - {"PassableRoles"}:
        assert ours[name] | {"Description": ""} == theirs[name] | {"Description": ""}


MODE = "authenticationMode"
PROVIDER = {"OpenIDConnectProviderArn": arn("oidc.eks.x/id/1", "oidc-provider", PAY)}


@pytest.mark.parametrize(
    ("action", "params", "allowed"),
    [
        ("eks:UpdateClusterConfig", {"accessConfig": {MODE: "API_AND_CONFIG_MAP"}}, True),
        ("eks:UpdateClusterConfig", {"accessConfig": {MODE: "API"}}, False),
        ("eks:UpdateClusterConfig", {"resourcesVpcConfig": {"endpointPublicAccess": True}}, False),
        ("eks:UpdateClusterConfig", {"deletionProtection": False}, False),
        ("iam:TagOpenIDConnectProvider", {"Tags": [{"Key": "eksid/owner", "Value": "x"}]}, True),
        ("iam:TagOpenIDConnectProvider", {"Tags": [{"Key": "team", "Value": "x"}]}, False),
    ],
)
def test_writers_may_pass_only_the_arguments_that_eksid_uses(action, params, allowed):
    service, operation = action.split(":")
    target = {"name": "prod"} if service == "eks" else PROVIDER
    call = Call(
        service=service,
        operation=operation,
        params=target | params,
        account=PAY,
        region="us-east-1",
        caller=arn("writer"),
        access_key="",
    )
    for template, name in ((hub(), "ReconcileRole"), (spoke(), "WriterRole")):
        role = Role(template.resources[name], template, Audit())
        assert all(map(role.allows, needs_of(call))) is allowed


def test_the_writer_cannot_edit_any_of_the_spokes_roles():
    template = spoke(**EVERYTHING)
    denied = statements(template.resources["WriterRole"])["NotOurOwnRoles"]["Resource"]
    roles = {role.arn.replace("us-east-1", "*") for role in template.of_type(ROLE)}
    assert roles == set(denied)


@pytest.mark.parametrize(
    ("account", "region", "parameters", "made"),
    [
        (ACCOUNT, "us-east-1", EVERYTHING, ""),
        (ACCOUNT, "eu-west-1", EVERYTHING | {"RolesRegion": "eu-west-1"}, "Forwarder Ready"),
        (PAY, "us-east-1", {}, "Forwarder Writer"),
        (PAY, "us-east-1", EVERYTHING, "Forwarder Writer Rbac Operator Administrator Ready"),
        (PAY, "us-east-1", {"OperatorPrincipals": arn("ops")}, "Forwarder Writer Operator"),
        (PAY, "eu-west-1", EVERYTHING, "Forwarder Ready"),
        (PAY, "us-east-1", {"RolesRegion": "eu-west-1"}, "Forwarder"),
        (PAY, "eu-west-1", {"RolesRegion": "eu-west-1"}, "Forwarder Writer"),
    ],
)
def test_roles_are_made_once_and_never_in_the_hubs_account(account, region, parameters, made):
    template = spoke(account, region, **parameters)
    assert [each.logical_id for each in template.of_type(ROLE)] == [
        f"{name}Role" for name in made.split()
    ]
    assert bool(template.of_type(RULE)) == bool(made)


def test_each_role_trusts_only_the_hub_principals_that_were_named():
    callers = [arn(name) for name in ("writer", "rbac", "ops-1", "admin", "ready", "other")]
    callers += [arn("admin", account=PAY)]
    trusted = {}
    for role in spoke(**EVERYTHING).of_type(ROLE):
        trust = role.properties["AssumeRolePolicyDocument"]["Statement"]
        trusted[role.logical_id] = [
            each
            for each in callers
            if admits(trust, each, Need("sts:AssumeRole", role.arn, {"aws:PrincipalArn": [each]}))
        ]
    assert trusted == {
        "ForwarderRole": [],
        "WriterRole": [arn("writer")],
        "RbacRole": [arn("rbac")],
        "OperatorRole": [arn("ops-1"), arn("admin"), arn("ready")],
        "AdministratorRole": [arn("admin")],
        "ReadyRole": [],
    }


def test_two_regions_cannot_both_make_the_roles(sandbox):
    sandbox.deploy_spoke(PAY, "us-east-1")
    with pytest.raises(StackError, match="eksid-writer already exists"):
        sandbox.deploy_spoke(PAY, "eu-west-1", {"RolesRegion": "eu-west-1"})


def test_a_lone_stack_outside_the_home_region_gets_iams_events_from_one_spoke(sandbox):
    sandbox.reset({"Regions": ""}, "eu-west-1")
    sandbox.deploy_spoke(ACCOUNT, "us-east-1", {"WriterRoleArn": "", "PassableRoles": ""})
    sandbox.client("iam").create_user(UserName="ann")
    assert ("SpokeForwarderRole", "events:PutEvents") in sandbox.used
    assert sandbox.dead_letters() == []


def scp_allows(action, resource, keys=(), caller="dev"):
    policy = json.loads((STACKS / "scp.json").read_text())["Statement"]
    policy = [{"Effect": "Allow", "Action": "*", "Resource": "*"}, *policy]
    caller = arn(caller, account=PAY)
    need = Need(action, resource, {"aws:TagKeys": list(keys), "aws:PrincipalArn": [caller]})
    return admits([each | {"Principal": "*"} for each in policy], caller, need)


def test_the_scp_guards_every_key_that_eksid_would_read():
    spellings = ["".join(each) for each in product(*zip("eksid", "EKSID", strict=True))]
    for prefix in [*spellings, " eksid", "ek sid", "eksid ", "\xa0eksid", "e\N{KELVIN SIGN}sid"]:
        key = f"{prefix}/Access"
        if prefix in spellings or our_tags({key: "view"}):
            for action in ("iam:CreateRole", "iam:TagRole", "iam:UntagRole"):
                assert not scp_allows(action, arn("api"), ["Name", key]), (action, key)
                assert scp_allows(action, arn("api"), ["Name", key], "platform-admin")
    assert scp_allows("iam:CreateRole", arn("api"), ["env"])
    assert scp_allows("iam:CreateRole", arn("api"))


def test_the_scp_guards_clusters_tags_and_the_exempt_roles_but_lets_eksid_work():
    eks = f"arn:aws:eks:eu-west-1:{PAY}"
    cluster = f"{eks}:cluster/prod"
    for key in ("env", "eksid/ignore"):
        assert not scp_allows("eks:CreateCluster", "*", [key])
        assert not scp_allows("eks:TagResource", cluster, [key])
        assert not scp_allows("eks:UntagResource", cluster, [key])
        assert scp_allows("eks:TagResource", cluster, [key], "platform-admin")
    for child in ("nodegroup/prod/main/1", "/createaddon"):  # the second has been seen in a refusal
        assert scp_allows("eks:TagResource", f"{eks}:{child}", ["env"])
    assert not scp_allows("eks:CreateAccessEntry", cluster, ["eksid/owner"])
    assert scp_allows("eks:CreateAccessEntry", cluster, ["eksid/owner"], "eksid-writer")
    assert not scp_allows("iam:CreateRole", arn("eksid-administrator", account=PAY))
    assert len((STACKS / "scp.json").read_text()) <= 5120  # the most that an SCP holds
