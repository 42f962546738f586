"""The stack's two managed policies hold what the commands use, and nothing more."""

import pytest

from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws.call import listed
from eksid.sandbox.stack.template import Place, default_template, resolve
from tests.support.fleet import OPEN_GUARDRAIL, arn, mapping, trusting

SETTINGS = [{"clusters": "all", "oidcProvider": True, "podIdentityAgent": True}]
OLD = {"name": "old", "user": "ann", "clusters": "all", "access": ["view"]}
READING = [
    ("plan",),
    ("plan", "--deep"),
    ("status",),
    ("explain", "api"),
    ("explain", "ann"),
    ("explain", "--cluster", "prod", "--service-account", "pay/api"),
    ("who",),
    ("review",),
    ("import", "--live"),
    ("history",),
    ("files",),
    ("files", "show", "platform"),
    ("doctor",),
]


def statements(policy):
    place = Place("eksid", ACCOUNT, "us-east-1", "")
    template = resolve(default_template(), place, {"PassableRoles": arn("*")})
    return template.resources[policy].properties["PolicyDocument"]["Statement"]


def actions(policy):
    return {action for each in statements(policy) for action in listed(each["Action"])}


def used(fleet, policy):
    return {action for role, action in fleet.sandbox.used if role == f"eksid-{policy}"}


@pytest.fixture
def become(fleet, monkeypatch):
    """Fills the account with one of everything, and returns a way to take on a policy."""
    fleet.cluster("prod")
    fleet.role("api", clusters="all", pod_identity="pay/api", access="cluster-admin")
    fleet.iam.create_user(UserName="ann")
    fleet.apply(guardrails=[OPEN_GUARDRAIL], clusterSettings=SETTINGS, mappings=[OLD])
    fleet.eks().create_nodegroup(
        clusterName="prod", nodegroupName="main", nodeRole=fleet.role("node"), subnets=["subnet-1"]
    )
    fleet.settle()
    events, bus = fleet.sandbox.client("events", "eu-west-1"), "event-bus/default"
    events.put_rule(Name="forward", EventPattern='{"source": ["aws.eks"]}')
    target = {"Id": "eksid", "Arn": f"arn:aws:events:us-east-1:{ACCOUNT}:{bus}"}
    events.put_targets(Rule="forward", Targets=[target])

    def take_on(policy):
        variables = fleet.sandbox.credentials(fleet.sandbox.outputs[f"{policy}Arn"])
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return take_on


def test_an_operator_runs_every_reading_command_and_needs_every_permission(fleet, become):
    for name in "abcde":  # enough for `who` to list principals rather than get each
        user = fleet.iam.create_user(UserName=name)["User"]["Arn"]
        for principal in (user, fleet.role(name)):
            fleet.eks().create_access_entry(clusterName="prod", principalArn=principal)
    fargate = fleet.role("fargate", trusting("eks-fargate-pods.amazonaws.com"))
    fleet.apply("nodes", mappings=[mapping("fargate", type="FARGATE_LINUX")])
    fleet.eks().create_fargate_profile(
        clusterName="prod",
        fargateProfileName="jobs",
        podExecutionRoleArn=fargate,
        selectors=[{"namespace": "jobs"}],
    )
    become("OperatorPolicy")
    # Before a plan removes a Fargate entry, it looks for profiles that still use the role.
    for command in (*READING, ("plan", fleet.file("nodes"))):
        ran = fleet.run(*command)
        assert ran.code in (0, 3), (command, ran.err)
    assert used(fleet, "OperatorPolicy") == actions("OperatorPolicy")


def test_an_operator_can_change_nothing(fleet, become):
    become("OperatorPolicy")
    before = fleet.rows()
    for command in (
        ("apply", fleet.file(), "--yes"),
        ("files", "delete", "platform", "--yes"),
        ("release", "--all", "--yes"),
        ("wait", "--cluster", "prod"),
        ("sync",),
    ):
        ran = fleet.run(*command)
        assert (ran.code, "denied access" in ran.err) == (1, True), command
    fleet.sandbox.denied.clear()
    fleet.settle()
    assert fleet.rows() == before


def test_an_administrator_runs_the_rest_too_and_needs_every_further_permission(fleet, become):
    def run(*command):
        ran = fleet.run(*command)
        assert ran.code == 0, (command, ran.out, ran.err)
        fleet.settle()

    assert all(each in statements("AdministratorPolicy") for each in statements("OperatorPolicy"))
    become("AdministratorPolicy")
    run("sync")
    run("wait", "--cluster", "prod")
    run("release", "--all", "--yes")
    run("adopt", "--all", "--yes")
    fleet.untag("api", "access")
    fleet.settle()
    run("approve", fleet.row(state="held")["hold"])
    run("apply", fleet.file(guardrails=[OPEN_GUARDRAIL]), "--yes")
    run("files", "delete", "platform", "--yes")
    assert set(fleet.entries("prod")) == {"node"}
    further = actions("AdministratorPolicy") - actions("OperatorPolicy")
    assert used(fleet, "AdministratorPolicy") - actions("OperatorPolicy") == further
