"""Both templates fit AWS's default quotas when each parameter is at its documented limit."""

import json
import re

import pytest

from eksid.sandbox.stack.template import Place, default_template, resolve, text

ROOT = default_template().parent
PARTITION, REGION, HUB = "aws-us-gov", "us-gov-west-1", "111122223333"  # the longest partition
IDS = [str(200_000_000_000 + number) for number in range(150)]
PATH = f"/{'p' * 126}/"
STACK = "s" * 24  # CloudFormation shortens a longer one in the names that it makes


def patterns(type, characters):
    """Returns as many short patterns as fit, since each costs quotes in a policy."""
    many = ",".join(f"arn:{PARTITION}:iam::*:{type}/{number:02}*" for number in range(99))
    return many[: characters + 1].rpartition(",")[0]


def role(name):
    return f"arn:{PARTITION}:iam::{HUB}:role{PATH}{name:x<64}"


SHARED = {
    "PassableRoles": patterns("role", 300),
    "AttachablePolicies": patterns("policy", 200),
    "ManageTrustPolicies": "true",
    "ManageNodePolicies": "true",
    "SpokeRolePrefix": "x" * 32,
    "RolePath": PATH,
    "KmsKeyArn": f"arn:{PARTITION}:kms:{REGION}:{HUB}:key/{'k' * 36}",
}
SHORT = {"RolePath": "/platform/", "SpokeRolePrefix": "eksid"}


def hub(**parameters):
    given = SHARED | {
        "OrganizationId": f"o-{'o' * 32}",
        "Regions": ",".join(["ap-southeast-1"] * 17),
        "ManageRbac": "true",
        "SelfManagedClusters": "true",
    }
    place = Place(STACK, HUB, REGION, f"https://sqs.{REGION}.amazonaws.com", PARTITION, "-" * 13)
    return resolve(default_template(), place, given | parameters)


def spoke():
    names = ("WriterRoleArn", "RbacRoleArn", "ReadyRoleArn", "ReadyCallerRoleArn")
    given = (
        SHARED
        | {name: role(name) for name in names}
        | {
            "HubBusArn": f"arn:{PARTITION}:events:{REGION}:{HUB}:event-bus/default",
            "ReadyFunctionArn": f"arn:{PARTITION}:lambda:{REGION}:{HUB}:function:{'f' * 64}",
            "OperatorPrincipals": patterns("role", 500).replace("::*:", f"::{HUB}:"),
            "AdministratorPrincipals": patterns("role", 500).replace("::*:", f"::{HUB}:"),
        }
    )
    return resolve(ROOT / "stacks/spoke.yaml", Place(STACK, IDS[0], REGION, "", PARTITION), given)


def size(value):
    """Returns the length of compact JSON, with account principals as the ARNs that AWS stores."""
    written = json.dumps(value, separators=(",", ":"))
    ids = "".join(re.findall(r'"AWS":(\[[^]]*\]|"\d+")', written))
    return len(written) + len(re.findall(r'"\d{12}"', ids)) * len(f"arn:{PARTITION}:iam:::root")


def sizes(template):
    """Yields what AWS limits, its size, and the limit."""
    bus = template.of_type("AWS::Events::EventBusPolicy")
    yield "the bus's policy", size([each.properties["Statement"] for each in bus]), 10_240
    for name, value in template.parameters.items():
        yield name, len(value), 4096
    for id, resource in template.resources.items():
        has = resource.properties
        policies = [each["PolicyDocument"] for each in has.get("Policies", ())]
        variables = has.get("Environment", {}).get("Variables", {})
        yield f"{id}'s inline policies", sum(map(size, policies)), 10_240
        yield f"{id}'s trust policy", size(has.get("AssumeRolePolicyDocument")), 2048
        yield f"{id}'s policy", size(has.get("PolicyDocument")), 6144
        yield f"{id}'s environment", size({k: text(v) for k, v in variables.items()}), 4096
        yield f"{id}'s event pattern", size(has.get("EventPattern")), 2048
        for name, limit in {
            "RoleName": 64,
            "FunctionName": 64,
            "Name": 64,
            "StatementId": 64,
            "QueueName": 80,
            "AlarmName": 255,
            "DashboardName": 255,
        }.items():
            if not has.get(name, "").startswith("arn:") and resource.type != "AWS::Lambda::Alias":
                yield f"{id}'s {name}", len(has.get(name, "")), limit


@pytest.mark.parametrize(
    "template",
    [
        lambda: hub(Accounts=",".join(IDS), **SHORT),
        lambda: hub(Accounts=",".join(IDS[:100]), GateAccounts=",".join(IDS[:75])),
        lambda: hub(Accounts=",".join(IDS[:75]), ExcludedAccounts=",".join(IDS[75:]), **SHORT),
        spoke,
    ],
)
def test_everything_fits_at_the_documented_limits(template):
    assert [each for each in sizes(template()) if each[1] > each[2]] == []


def test_the_spoke_is_small_enough_to_pass_as_a_template_body():
    assert (ROOT / "stacks/spoke.yaml").stat().st_size <= 51_200


@pytest.mark.parametrize(
    ("accounts", "chosen", "trusted"),
    [(IDS[:75], [], IDS[:75]), (IDS[:76], [], [HUB]), (IDS, IDS[-2:], IDS[-2:])],
)
def test_the_gates_role_trusts_all_listed_accounts_that_fit_or_the_chosen(
    accounts, chosen, trusted
):
    template = hub(OrganizationId="", Accounts=",".join(accounts), GateAccounts=",".join(chosen))
    trust = template.resources["ReadyCallerRole"].properties["AssumeRolePolicyDocument"]
    (statement,) = trust["Statement"]
    assert statement["Condition"]["StringEquals"] == {"aws:PrincipalAccount": trusted}
