"""A stale read of IAM neither brings a grant back nor undoes someone's edit."""

import json
from contextlib import contextmanager

import pytest

from tests.support.fleet import OPEN_GUARDRAIL, arn, in_minutes, trusting

READS = ("GetRole", "GetUser", "ListGroupsForUser", "GetAccountAuthorizationDetails")
(EC2,) = json.loads(trusting("ec2.amazonaws.com", ["sts:AssumeRole"]))["Statement"]
LAMBDA = EC2 | {"Principal": {"Service": "lambda.amazonaws.com"}}
ECS = EC2 | {"Principal": {"Service": "ecs.amazonaws.com"}}


def wait(fleet, seconds):
    fleet.sandbox.run_ready()
    for _ in range(seconds // 5):
        fleet.sandbox.skip(5)
        fleet.sandbox.run_ready()


class Replica:
    """Remembers IAM's answers, and gives them again when it is asked to."""

    def __init__(self, fleet):
        self.answers, self.recording, self.stale = {}, True, False
        fleet.sandbox.aws.middleware.append(self)

    def __call__(self, call, proceed):
        if call.operation not in READS or ":role/" not in call.caller:
            return proceed()
        question = f"{call.operation} {call.params}".lower()
        if self.recording:
            self.answers[question] = proceed()
        return self.answers[question] if self.stale and question in self.answers else proceed()

    @contextmanager
    def answering(self):
        self.stale = True
        yield
        self.stale = False


@pytest.fixture
def replica(fleet):
    replica = Replica(fleet)
    fleet.cluster("prod", env="prod")
    fleet.iam.create_group(GroupName="devs")
    fleet.iam.create_user(UserName="ann")
    devs = {"name": "devs", "iamGroup": "devs", "clusters": "all", "access": ["view"]}
    fleet.store(guardrails=[OPEN_GUARDRAIL], mappings=[devs])
    fleet.iam.add_user_to_group(GroupName="devs", UserName="ann")
    fleet.role("api", clusters="env=prod", access="view edit@pay")
    fleet.sweep()
    replica.recording = False
    return replica


def test_a_revoked_grant_does_not_return_on_stale_reads(fleet, replica):
    revocations = {
        "untagged": lambda: fleet.untag("untagged", "clusters", "access"),
        "narrower": lambda: fleet.tag("narrower", access="view"),
        "reselected": lambda: fleet.tag("reselected", clusters="env=dev"),
        "expired": lambda: fleet.tag("expired", expires=in_minutes(-1)),
        "deleted": lambda: fleet.iam.delete_role(RoleName="deleted"),
    }
    replica.recording = True
    for role in revocations:
        fleet.role(role, clusters="env=prod", access="view edit@pay")
    fleet.sweep()
    replica.recording = False
    assert fleet.entries("prod").keys() == {"api", "ann", *revocations}

    earlier_events = list(fleet.sandbox.events)
    for revoke in revocations.values():
        revoke()
    fleet.iam.remove_user_from_group(GroupName="devs", UserName="ann")
    wait(fleet, 10)
    assert fleet.entries("prod") == {"api": {"View", "Edit@pay"}, "narrower": {"View"}}
    fleet.writes()
    with replica.answering():
        for event in earlier_events:
            fleet.sandbox.deliver(event)
        fleet.sandbox.fire("RoutineSweep")
        wait(fleet, 30)
    fleet.settle()
    assert fleet.writes() == {}


def test_a_deleted_roles_tags_never_reach_its_namesake(fleet, replica, minutes_pass):
    minutes_pass(1)
    fleet.iam.delete_role(RoleName="api")
    fleet.settle()
    with replica.answering():
        fleet.role("api")
        wait(fleet, 150)
        assert "api" not in fleet.entries("prod")


def test_a_real_retag_works_at_once_or_at_the_next_sweep(fleet, replica):
    granted = fleet.entries("prod")
    fleet.untag("api", "clusters", "access")
    wait(fleet, 0)
    fleet.tag("api", clusters="env=prod")
    fleet.tag("api", access="view edit@pay")
    wait(fleet, 0)
    assert fleet.entries("prod") == granted

    fleet.untag("api", "clusters", "access")
    fleet.settle()
    with fleet.events_lost():
        fleet.tag("api", clusters="env=prod", access="view edit@pay")
    assert "api" not in fleet.entries("prod")
    fleet.sweep()
    assert fleet.entries("prod") == granted


def test_a_later_look_does_not_credit_its_own_event_with_another_change(fleet, replica):
    fleet.tag("api", groups="deployer")
    wait(fleet, 0)
    with fleet.events_lost():
        fleet.untag("api", "access")
    causes = {e["cause"] for e in history(fleet) if e["action"] == "revoked"}
    assert causes == {"recheck"}


def history(fleet):
    return fleet.run("history", "--json").json["history"]


def document(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def statements(fleet):
    """Others' statements, and how many are ours."""
    fleet.sandbox.skip(60)
    found = fleet.iam.get_role(RoleName="api")["Role"]["AssumeRolePolicyDocument"]["Statement"]
    theirs = [each for each in found if "Sid" not in each]
    return theirs, len(found) - len(theirs)


def edit(fleet, *theirs):
    fleet.iam.update_assume_role_policy(RoleName="api", PolicyDocument=document(*theirs))
    return fleet.sandbox.events[-1]


def losses(fleet):
    return sum(name == "TrustEditsLost" for line in fleet.sandbox.logs for name in line)


@pytest.fixture
def irsa(fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true", "PassableRoles": arn("apps/*")})
    fleet.cluster("prod")
    fleet.role("apps/api", document(EC2, LAMBDA), clusters="all", irsa="pay/api")
    fleet.store(guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])
    fleet.sandbox.aws.iam_lag_seconds = 8


@pytest.mark.usefixtures("irsa")
@pytest.mark.parametrize(
    ("change", "theirs", "ours"),
    [
        (lambda f: f.untag("api", "irsa"), [EC2], 0),
        (lambda f: f.untag("api", "irsa", "clusters"), [EC2, LAMBDA, ECS], 0),
        (lambda f: f.tag("api", irsa="pay/api pay/job"), [EC2, ECS], 1),
    ],
    ids=["removed", "added", "changed"],
)
def test_an_edit_that_iam_does_not_show_yet_survives_our_write(fleet, change, theirs, ours):
    change(fleet)
    wait(fleet, 5)
    edit(fleet, *theirs)
    fleet.settle()
    assert (statements(fleet), losses(fleet)) == ((theirs, ours), 0)


@pytest.mark.usefixtures("irsa")
def test_an_edit_whose_event_comes_after_our_write_is_reported_once(fleet):
    fleet.untag("api", "irsa", "clusters")
    wait(fleet, 5)
    with fleet.events_lost():
        event = edit(fleet, EC2)
    for _ in range(2):
        fleet.sandbox.deliver(event)
        fleet.sandbox.deliver(event)
        fleet.settle()
    (line,) = [each for each in history(fleet) if each["state"] == "lost"]
    assert json.loads(line["detail"].partition("document: ")[2])["Statement"] == [EC2]
    assert (statements(fleet), losses(fleet)) == (([EC2, LAMBDA], 0), 1)


@pytest.mark.usefixtures("irsa")
def test_a_deleted_roles_trust_policy_never_reaches_its_namesake(fleet, minutes_pass):
    fleet.sandbox.aws.iam_lag_seconds = 0
    replica = Replica(fleet)
    fleet.tag("api", access="view")
    fleet.settle()
    replica.recording = False
    minutes_pass(1)
    with replica.answering():
        fleet.iam.delete_role(RoleName="api")
        fleet.role("apps/api", document(ECS))
        wait(fleet, 5)
        fleet.cluster("dev")
        wait(fleet, 30)
    fleet.settle()
    assert statements(fleet) == ([ECS], 0)


@pytest.mark.usefixtures("irsa")
def test_an_outdated_event_delays_a_revocation_briefly_and_is_never_written(fleet):
    with fleet.events_lost():
        event = edit(fleet, EC2, ECS)
        edit(fleet, EC2)
    fleet.sandbox.deliver(event)
    fleet.untag("api", "irsa")
    wait(fleet, 180)
    assert statements(fleet) == ([EC2], 0)
    assert {row["kind"] for row in fleet.rows()} == set()
