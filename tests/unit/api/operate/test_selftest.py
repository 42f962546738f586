"""`eksid selftest` proves a sound installation, names what is wrong with another, and cleans up."""

import json
import signal
import time

import boto3
import pytest

from eksid.api import Installation
from eksid.api.connection import connect
from eksid.api.operate.selftest import heartbeat
from eksid.api.operate.selftest.report import mask
from eksid.api.operate.selftest.trial import SET, Trial, role_for
from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws import AwsError
from eksid_core.adapters import retries
from eksid_core.model.causes import Cause
from eksid_core.model.text import Invalid
from eksid_core.store.queue import RefreshPrincipal
from tests.support.fleet import OPEN_GUARDRAIL
from tests.support.waiting import while_waiting

MEMBER = "222222222222"
CREATED = ["association-created", "entry-created"]
CHANGES = [*CREATED, "association-deleted", "entry-deleted"]


@pytest.fixture
def fleet(fleet, monkeypatch):
    """The stack settles whenever the selftest waits, and a wait ends after its second look."""
    while_waiting(monkeypatch, fleet.sandbox)
    for module in ("watching", "heartbeat"):
        monkeypatch.setattr(
            f"eksid.api.operate.selftest.{module}.attempts",
            lambda failure, **_: retries.attempts(failure, tries=2),
        )
    return fleet


def selftest(fleet, *more):
    ran = fleet.run("selftest", "--cluster", "prod", "--yes", "--json", *more)
    assert ran.code == (0 if ran.json["passed"] else 3)
    assert ACCOUNT not in ran.out
    return {step["name"]: step for step in ran.json["steps"]}


def failures(steps):
    failed = {name: step["reasons"] for name, step in steps.items() if not step["ok"]}
    assert all(any(each["fix"] for each in reasons) for reasons in failed.values())
    return {name: [each["code"] for each in reasons] for name, reasons in failed.items()}


def late(report):
    failed = [step for step in report.steps if not step.ok]
    return [(step.name, step.brought_by, [each.code for each in step.reasons]) for step in failed]


def session_of(keys):
    return boto3.Session(**{name.lower(): value for name, value in keys.items()})


def left(fleet):
    roles = [role["RoleName"] for role in fleet.iam.list_roles()["Roles"]]
    files = [each.name for each in Installation().files().files]
    names = [*roles, *files, *fleet.associations("prod"), *fleet.entries("prod")]
    return [name for name in names if SET in name]


def deny(fleet, operation):
    def refuse(call, proceed):
        if call.operation == operation:
            caller = f"arn:aws:sts::{ACCOUNT}:assumed-role/admin/pat@example.com"
            raise AwsError("AccessDenied", f"{caller} is denied by a service control policy", 403)
        return proceed()

    fleet.sandbox.aws.middleware.append(refuse)


def killed_run(fleet, **options):
    """Leaves what a run has made by the time it has tagged its role."""
    plan = Installation().plan_selftest("prod", **options)
    heartbeat._beats(plan.connection.stack).put(plan.name, "its last beat")
    plan.trial.store_file(plan.connection)
    plan.trial.create_role(plan.connection.stack.home, None)
    tags = [{"Key": key, "Value": value} for key, value in plan.trial.tags.items()]
    fleet.iam.tag_role(RoleName=plan.trial.role_name, Tags=tags)
    return plan


def test_a_sound_installation_passes_by_events_even_if_it_never_heard_of_the_cluster(fleet):
    fleet.sandbox.update_stack({"PassableRoles": f"arn:aws:iam::{ACCOUNT}:role/apps/*-pod"})
    with fleet.events_lost():
        fleet.cluster("prod")
    steps = selftest(fleet)
    assert failures(steps) == {}
    assert [(steps[name]["brought_by"], steps[name]["cause"]) for name in CHANGES] == [
        *[("event", "TagRole")] * 2,
        *[("event", "UntagRole")] * 2,
    ]
    assert all(steps[name]["seconds"] >= 0 for name in CHANGES)
    assert left(fleet) == []


def test_nothing_is_made_without_consent_or_on_bad_input(fleet):
    fleet.cluster("prod")
    fleet.cluster("prod-2")
    for arguments, code, said in [
        (["prod", "--dry-run"], 0, "which has no permissions"),
        (["prod", "--json"], 2, "--yes"),
        (["prdo", "--yes"], 2, "Did you mean prod"),
        (["prod*", "--yes"], 2, "name one of"),
        (["prod", "--yes", "--timeout", "nan"], 2, "--timeout"),
        (["prod", "--yes", "--member-profile", "absent"], 1, "absent"),
    ]:
        ran = fleet.run("selftest", "--cluster", *arguments)
        assert (ran.code, said in ran.out + ran.err) == (code, True)
    assert Installation().file_history().applies == []


def test_without_a_trail_it_sweeps_and_the_administrator_policy_allows_all_but_the_role(fleet):
    sandbox = fleet.sandbox
    fleet.cluster("prod")
    sandbox.client("cloudtrail").stop_logging(Name="sandbox")
    keys = sandbox.credentials(sandbox.outputs["AdministratorPolicyArn"])
    installation = Installation(session=session_of(keys))
    plan = installation.plan_selftest("prod", member_session=boto3.Session())
    with fleet.events_lost():
        report = installation.selftest(plan)
    assert late(report) == [(name, "sweep", ["no-event", "no-trail"]) for name in CHANGES]
    assert left(fleet) == []


def test_a_member_needs_its_own_credentials_and_a_forwarding_rule(fleet):
    sandbox = fleet.sandbox
    sandbox.update_stack({"Accounts": MEMBER})
    sandbox.members[MEMBER] = "ACTIVE"
    people = {"AdministratorPrincipals": fleet.arn("sandbox-admin", "user")}
    sandbox.deploy_spoke(MEMBER, "us-east-1", people)
    member = type(fleet)(sandbox, fleet.folder, fleet.capsys, MEMBER)
    member.cluster("prod")
    refused = fleet.run("selftest", "--cluster", "prod", "--yes")
    assert (refused.code, "--member-profile" in refused.err) == (2, True)

    events = sandbox.client("events", account=MEMBER)
    for rule in events.list_rules()["Rules"]:
        events.disable_rule(Name=rule["Name"])
    session = session_of(sandbox.aws.credentials(member.arn("admin")))
    installation = Installation()
    report = installation.selftest(installation.plan_selftest("prod", member_session=session))
    assert late(report) == [(name, "sweep", ["no-event", "no-iam-forwarder"]) for name in CHANGES]
    assert left(member) == []


def test_report_mode_stops_it_before_it_makes_anything(fleet):
    fleet.sandbox.update_stack({"Mode": "report"})
    fleet.cluster("prod")
    ran = fleet.run("selftest", "--cluster", "prod", "--yes")
    assert (ran.code, "Mode=enforce" in ran.out) == (3, True)
    assert Installation().file_history().applies == []


def test_a_role_that_is_not_passable_gets_only_its_entry(fleet):
    fleet.sandbox.update_stack({"PassableRoles": fleet.arn("api")})
    fleet.cluster("prod")
    steps = selftest(fleet)
    assert failures(steps) == {"association-created": ["not-passable"]}
    assert steps["entry-deleted"]["ok"]


@pytest.mark.parametrize(
    ("cluster", "failed"),
    [
        ({"mode": "CONFIG_MAP"}, {"entry-created": ["no-access-entries"]}),
        ({"eksid/ignore": "true"}, {name: ["frozen"] for name in CREATED}),
    ],
)
def test_a_cluster_that_takes_no_grant_says_why(fleet, cluster, failed):
    fleet.cluster("prod", **cluster)
    assert failures(selftest(fleet)) == failed


@pytest.mark.parametrize(
    ("operation", "failed"),
    [
        ("CreateRole", {"role": ["caller-refused"]}),
        ("TagRole", {"tag": ["caller-refused"]}),
        ("CreateAccessEntry", {"entry-created": ["aws-refused"]}),
        ("DeleteAccessEntry", {"entry-deleted": ["not-revoked"], "clean-up": ["left-behind"]}),
    ],
)
def test_an_scp_is_named_and_its_caller_is_not(fleet, operation, failed):
    fleet.cluster("prod")
    deny(fleet, operation)
    steps = selftest(fleet)
    assert failures(steps) == failed
    assert "SCP" in steps[next(iter(failed))]["reasons"][0]["fix"]
    assert "pat@example.com" not in json.dumps(steps)
    assert len(left(fleet)) == ("clean-up" in failed)


def test_a_cluster_that_the_stack_cannot_read_stops_it_before_the_tagging(fleet):
    fleet.cluster("prod")
    with fleet.failing("eks:DescribeCluster"):
        assert failures(selftest(fleet)) == {"worker": ["unreadable"]}
    assert left(fleet) == []


def test_work_that_outruns_the_event_does_not_pass_for_it(fleet):
    def only_a_recheck_finds_the_untagging(call, proceed):
        fleet.sandbox.drop_events = float(call.operation == "UntagRole")
        response = proceed()
        if call.operation == "UntagRole":
            fleet.sandbox.drop_events = 0.0
            job = RefreshPrincipal(ACCOUNT, plan.trial.principal, Cause("wait"), number=1)
            plan.connection.stack.queue.send([job])
        return response

    fleet.cluster("prod")
    plan = Installation().plan_selftest("prod")
    fleet.sandbox.aws.middleware.append(only_a_recheck_finds_the_untagging)
    report = Installation().selftest(plan)
    assert late(report) == [(name, "other", ["no-event"]) for name in CHANGES[2:]]


def test_it_cleans_up_after_ctrl_c_and_rollback_still_undoes_the_users_apply(fleet, monkeypatch):
    def interrupt(watch):
        fleet.settle()
        assert len(left(fleet)) == 4
        raise KeyboardInterrupt

    fleet.cluster("prod")
    fleet.apply(guardrails=[OPEN_GUARDRAIL])
    monkeypatch.setattr("eksid.api.operate.selftest.Watch.steps", interrupt)
    assert fleet.run("selftest", "--cluster", "prod", "--yes").code != 0
    assert left(fleet) == []
    assert fleet.run("rollback", "--yes").code == 0
    assert Installation().files().files == []


@pytest.fixture
def without_nohup():
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.mark.usefixtures("without_nohup")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("while_testing", [True, False])
def test_a_signal_stops_it_as_ctrl_c_does_and_a_second_spares_the_clean_up(
    fleet, monkeypatch, name, while_testing
):
    def send(*_):
        assert signal.getsignal(signal.Signals[name]) != signal.SIG_DFL  # or pytest would die
        signal.raise_signal(signal.Signals[name])

    def delete_role(*arguments, delete=Trial.delete_role, **more):
        send()
        delete(*arguments, **more)

    fleet.cluster("prod")
    monkeypatch.setattr(Trial, "delete_role", delete_role)
    if while_testing:
        monkeypatch.setattr(
            "eksid.api.operate.selftest.Watch.steps", lambda _: send(fleet.settle())
        )
    assert fleet.run("selftest", "--cluster", "prod", "--yes").code == 130
    assert left(fleet) == []
    assert signal.getsignal(signal.Signals[name]) == signal.SIG_DFL


def test_it_cleans_up_after_a_killed_run_and_touches_nothing_else(fleet, monkeypatch):
    fleet.cluster("prod")
    killed, running, replaced = (killed_run(fleet, role_prefix="ci/") for _ in range(3))
    fleet.iam.delete_role(RoleName=replaced.trial.role_name)
    fleet.role(replaced.trial.role)
    fleet.settle()
    assert len(fleet.associations("prod")) == 2
    lookalike = fleet.file(f"{SET}-00000000", guardrails=[OPEN_GUARDRAIL | {"roles": ["x"]}])
    assert fleet.run("apply", lookalike, "--set", SET, "--yes").code == 0

    def beat(seconds, settle=retries.sleep):
        heartbeat._beats(running.connection.stack).put(running.name, "a later beat")
        settle(seconds)

    monkeypatch.setattr("eksid_core.adapters.retries.sleep", beat)
    assert failures(selftest(fleet)) == {}
    names = (killed.name, running.name, replaced.name, lookalike.stem)
    assert [sum(name in each for each in left(fleet)) for name in names] == [0, 4, 1, 1]


def test_a_run_beats_until_it_ends(fleet, monkeypatch):
    monkeypatch.setattr(heartbeat, "EVERY", 0.01)
    stack = connect("eksid").stack
    beats = heartbeat._beats(stack)
    with heartbeat.beating(stack, "run"):
        first = beats.get("run")
        assert any(time.sleep(0.01) or beats.get("run") != first for _ in range(1000))
    assert heartbeat.stopped(stack, ["run"]) == {"run"}


@pytest.mark.parametrize(
    ("prefix", "passable", "role"),
    [
        (None, ["*:role/*"], "NAME"),
        (None, ["*:role/api", "*:role/apps/*"], "apps/NAME"),
        (None, ["2:role/theirs/*", "1:role/pod-*"], "pod-NAME"),
        (None, ["*:role/teams/*/pod-*-eks"], "teams/eksid/pod-NAME-eks"),
        (None, ["*:role/*/api"], "NAME"),
        (None, [f"*:role/{'x' * 61}*", "*:role/b/*"], "b/NAME"),
        ("/ci/x-", ["*:role/apps/*"], "ci/x-NAME"),
    ],
)
def test_the_role_goes_where_passable_roles_admits_it(prefix, passable, role):
    patterns = [f"arn:aws:iam::{each}" for each in passable]
    assert role_for("NAME", prefix, "arn:aws:iam::1", patterns) == role


@pytest.mark.parametrize("prefix", ["apps/*", "a b", "a//", "x" * 61, "é"])
def test_a_prefix_that_no_role_can_have_is_refused(prefix):
    with pytest.raises(Invalid, match="--role-prefix"):
        role_for("NAME", prefix, "arn:aws:iam::1", [])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (
            "sts::111122223333:assumed-role/ops/pat@x.io is",
            "sts::ACCOUNT:assumed-role/ops/SESSION is",
        ),
        ("iam::111122223333:user/staff/pat is", "iam::ACCOUNT:user/USER is"),
        ("sts::111122223333:federated-user/pat", "sts::ACCOUNT:federated-user/USER"),
        (
            "policy/o-a1b2c3d4e5/service_control_policy",
            "policy/ORGANIZATION/service_control_policy",
        ),
        ("111122223333/eu-west-1/prod", "ACCOUNT/eu-west-1/prod"),
    ],
)
def test_the_report_names_no_account_or_person(text, masked):
    assert mask(text) == masked
