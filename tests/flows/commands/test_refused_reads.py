"""Whichever read AWS refuses, no command that needs it says that all is well."""

import pytest

from eksid.sandbox.aws import AwsError
from tests.flows.commands.test_reads import calls_of, intercepting
from tests.support.fleet import arn, mapping

AWS_AUTH = f"""
apiVersion: v1
kind: ConfigMap
metadata: {{name: aws-auth, namespace: kube-system}}
data:
  mapRoles: "[{{rolearn: '{arn("api")}', username: api, groups: [readers]}}]"
"""
# A caller who cannot read the table is a team, and the ready function answers for it.
TEAMS = {
    "status": {"dynamodb:BatchGetItem", "dynamodb:DescribeTable", "dynamodb:Query"},
    "explain": {"dynamodb:BatchGetItem", "dynamodb:Query"},
}
COMMANDS = {
    "explain": (
        "explain api",
        "explain ann",
        "explain group/devs",
        "explain --cluster prod",
        "explain --cluster prod --service-account pay/api",
        "explain --cluster prod --service-account web/api",
    ),
    "inspect": ("status", "who", "who --at 0m", "review", "history", "revoke --list", "rbac"),
    "plan": ("plan", "plan --deep", "files", "files history", "adopt --dry-run"),
    "migrate": ("import --live", "import auth.yaml --check --cluster prod"),
}


@pytest.fixture
def sound(fleet, monkeypatch):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.role("api")
    fleet.cluster("prod", mode="API_AND_CONFIG_MAP")
    fleet.iam.create_group(GroupName="devs")
    fleet.iam.create_user(UserName="ann")
    fleet.iam.add_user_to_group(GroupName="devs", UserName="ann")
    fleet.eks().create_addon(clusterName="prod", addonName="eks-pod-identity-agent")
    api = mapping("api", podIdentity=["pay/api"], irsa=["web/api"], groups=["readers"])
    devs = {"name": "devs", "iamGroup": "devs", "clusters": "all", "access": ["view"]}
    fleet.store(
        clusterSettings=[{"clusters": "all", "oidcProvider": True}],
        mappings=[api | {"username": "api"}, devs],
    )
    (fleet.folder / "auth.yaml").write_text(AWS_AUTH)
    monkeypatch.chdir(fleet.folder)
    return fleet


def refused(fleet, action, command):
    def refuse(call):
        if call.action == action:
            raise AwsError("AccessDeniedException", "Injected by the test.", 403)

    with intercepting(fleet, refuse):
        return fleet.run(*command.split())


@pytest.mark.parametrize("commands", COMMANDS.values(), ids=COMMANDS)
def test_each_refused_read_is_named_and_changes_the_exit_code(sound, commands):
    passed_over = []
    for command in commands:
        whole, calls = calls_of(sound, lambda command=command: sound.run(*command.split()))
        assert whole.code == 0, (command, whole)
        for action in {call.action for call in calls} - TEAMS.get(command.split()[0], set()):
            ran = refused(sound, action, command)
            if ran.code not in (1, 3) or action.partition(":")[2] not in ran.out + ran.err:
                passed_over.append((command, action))
    assert passed_over == []


def test_a_refused_read_comes_with_its_fix_and_hides_no_other_link(sound):
    ran = refused(sound, "iam:GetRole", "explain api --json")
    assert (ran.code, ran.json["ok"], "OperatorPolicyArn" in ran.err) == (1, False, True)
    ran = refused(sound, "eks:ListFargateProfiles", "explain api --json")
    assert (ran.code, {answer["state"] for answer in ran.json["answers"]}) == (1, {"active"})
