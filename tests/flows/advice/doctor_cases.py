"""The fixes that `doctor` prints."""

import re
from dataclasses import replace

from eksid.api.connection import connect
from eksid.api.operate.doctor import delivery
from eksid.sandbox import ACCOUNT
from tests.flows.advice.grant_cases import EC2, MEMBER, deploy_spoke, join, old_cluster
from tests.flows.advice.user import AGENT, case, found, policy

DOCTOR = ("doctor",)


@case("held")
def approve(user):
    user.asks(access="cluster-admin")
    user.store()
    user.eksid((yield DOCTOR))


@case("overdue")
def read_what_is_in_the_way(user):
    user.asks(access="view")
    with user.failing("eks:DeleteAccessEntry"):
        user.store()
        user.minutes_pass(20)
        advice = yield DOCTOR
        assert "DeleteAccessEntry" in user.eksid(advice, slice(1)).out
    user.eksid(advice, slice(1, None))
    assert user.entries("prod") == {}


@case("no-guardrail", cluster=False)
def apply_the_starter(user):
    user.monkeypatch.chdir(user.folder)
    advice = yield DOCTOR
    user.eksid(advice, slice(1))
    assert user.run(found(r"`eksid (apply)`", advice), "eksid.yaml", "--yes").code == 0


@case("report-mode", cluster=False)
def enforce(user):
    user.deploys(Mode="report")
    advice = yield DOCTOR
    user.deploys(advice)
    user.eksid(advice)


@case("no-agent")
def install_the_agent(user):
    user.eks().delete_addon(clusterName="prod", addonName=AGENT)
    user.settle()
    user.aws((yield DOCTOR))


@case("config-map-mode", brings=["administrator"], cluster=False)
def change_the_mode(user):
    old_cluster(user)
    user.aws((yield DOCTOR))


@case("other-owner")
def adopt_a_lost_installations_entry(user):
    user.role("api")
    user.by_hand("api", "View", tags={"eksid/owner": "0123456789abcdef"})
    user.maps(access="view")
    user.eksid((yield DOCTOR))


@case("stray-statement")
def remove_the_statement(user):
    user.deploys(ManageTrustPolicies="true")
    user.asks(trust=EC2, podIdentity="shop/api")
    copied = user.iam.get_role(RoleName="api")["Role"]["AssumeRolePolicyDocument"]["Statement"]
    user.role("copy", policy(*copied))
    sid = found(r"no grant behind it: (\w+)", (yield DOCTOR))
    user.trusts("copy", *(each for each in copied if each.get("Sid") != sid))


# ---- Sweeps, queues and alarms ----


@case("not-swept", cluster=False)
def sweep_for_the_first_time(user):
    user.eksid((yield DOCTOR))


@case("sweep-overdue", cluster=False)
def sweep_again(user):
    user.sweep()
    user.minutes_pass(60)
    user.eksid((yield DOCTOR))


@case("deep-sweep-overdue", cluster=False)
def sweep_deeply(user):
    user.sweep(deep=True)
    user.minutes_pass(27 * 60)
    user.eksid((yield DOCTOR))


@case("long-listing", cluster=False)
def carry_on_listing(user):
    user.sweep()
    sweeps = connect("eksid").stack.store.sweeps
    sweeps.put("routine", replace(sweeps.get("routine"), unfinished=True))
    user.eksid((yield DOCTOR))


@case("unreadable", cluster=False)
def allow_the_call_and_sync(user):
    with user.failing("eks:ListClusters"):
        user.sweep()
    user.eksid((yield DOCTOR))


@case("not-checked", cluster=False)
def become_an_operator_to_see_the_trails(user):
    with user.denied("DescribeTrails", unless=lambda call: ":role/" in call.caller):
        output = found(r"a role with the stack's (\w+)", (yield DOCTOR))
        for name, value in user.sandbox.credentials(user.sandbox.outputs[output]).items():
            user.monkeypatch.setenv(name, value)
        yield DOCTOR


@case("dead-letters")
def redo_the_work_and_purge(user):
    user.allow_everything()
    with user.failing("iam:GetRole"):
        user.role("api", clusters="all", access="view")
        user.settle()
    advice = yield DOCTOR
    user.eksid(advice)
    user.aws(advice)
    assert user.entries("prod") == {"api": {"View"}}
    user.sandbox.failures.clear()  # the injected ones


@case("no-subscriber", cluster=False)
def subscribe(user):
    sns = user.sandbox.client("sns")
    sns.unsubscribe(SubscriptionArn=user.subscribe("fleet@example.com"))
    advice = (yield DOCTOR).replace("ADDRESS", "oncall@example.com")
    user.aws(advice.replace("--notification-endpoint", "--endpoint"))  # the CLI renames it
    sns.confirm_subscription(TopicArn=found(r"arn:\S+", advice), Token="oncall@example.com")


@case("no-stream", cluster=False)
def switch_the_stream_on(user):
    dynamodb = user.sandbox.client("dynamodb")
    old = dynamodb.describe_table(TableName=user.sandbox.outputs["TableName"])["Table"]
    keys = {field: old[field] for field in ("AttributeDefinitions", "KeySchema")}
    dynamodb.create_table(TableName="bare", BillingMode="PAY_PER_REQUEST", **keys)
    user.deploys(ExistingTable="bare")
    advice = yield DOCTOR
    table = user.aws(advice)["TableDescription"]
    name = found(r"ExistingTable=(\S+)", advice)
    user.deploys(ExistingTable=name, ExistingTableStreamArn=table["LatestStreamArn"])


@case("old-stream", cluster=False)
def read_the_current_stream(user):
    table = user.sandbox.outputs["TableName"]
    user.sandbox.delete_stack()
    user.sandbox.deploy({"ExistingTable": table})
    user.deploys((yield DOCTOR))


# ---- Events ----


@case("rule-disabled", cluster=False)
def enable_the_rule(user):
    user.sandbox.client("events").disable_rule(Name="eksid-ExpirySweep")
    user.aws((yield DOCTOR))


@case("no-trail", cluster=False)
def start_the_trail(user):
    user.sandbox.client("cloudtrail").stop_logging(Name="sandbox")
    user.aws((yield DOCTOR))


@case("no-trail", cluster=False)
def create_a_trail(user):
    user.sandbox.client("cloudtrail").delete_trail(Name="sandbox")
    user.sandbox.client("s3").create_bucket(Bucket="logs")
    user.aws((yield DOCTOR).replace("BUCKET", "logs"))


@case("trail-closed", cluster=False)
def look_from_an_account_that_may(user):
    user.sandbox.client("cloudtrail").update_trail(Name="sandbox", IsOrganizationTrail=True)
    with user.denied("GetEventSelectors"):
        found("Check in the management account", (yield DOCTOR))


def deploy_the_forwarder(user, advice):
    bus = {"HubBusArn": found(r"HubBusArn=(\S+)", advice)}
    user.sandbox.deploy_spoke(ACCOUNT, found(r"--region (\S+)", advice), bus)


@case("no-eks-forwarder", cluster=False)
def forward_the_regions_events(user):
    deploy_the_forwarder(user, (yield DOCTOR))


@case("no-iam-forwarder", cluster=False)
def forward_iams_events(user):
    user.sandbox.reset(region="eu-west-1")
    for name, value in user.sandbox.environment().items():
        user.monkeypatch.setenv(name, value)
    deploy_the_forwarder(user, (yield DOCTOR))


@case("unknown-partition", cluster=False)
def tag_a_role_and_look(user):
    with user.monkeypatch.context() as patch:
        patch.delitem(delivery.IAM_REGIONS, "aws")
        advice = yield DOCTOR
        user.role("api", clusters="all", access="view")
        user.settle()
        assert "api" in user.eksid(advice).out


# ---- Versions ----


def stack_of(user, version):
    now = user.sandbox.outputs["Version"]
    return user.replies("DescribeStacks", f">{now}<", f">{version}<")


@case("stack-outdated", cluster=False)
def upgrade_the_stack(user):
    with stack_of(user, "0.1.0"):
        advice = yield DOCTOR
    assert found(r"Upgrade the stack to (\S+),", advice) == user.sandbox.outputs["Version"]


@case("cli-outdated", cluster=False)
def install_the_stacks_cli(user):
    with stack_of(user, "99.0.0"):
        assert found(r"archive of eksid (\S+)\.", (yield DOCTOR)) == "99.0.0"


# ---- Member accounts ----


def redeploy(user, advice):
    printed = dict(re.findall(r"(\w+)=(\S*[^\s.,])", advice))
    user.sandbox.delete_spoke(MEMBER, "us-east-1")
    deploy_spoke(user, **printed)


@case("spoke-outdated", cluster=False)
def update_the_spoke(user):
    old = [{"Key": "eksid/version", "Value": "0.1.0"}]
    join(user).iam.tag_role(RoleName="eksid-operator", Tags=old)
    redeploy(user, found("stacks/spoke.yaml", (yield DOCTOR)))


@case("account-unreachable", cluster=False)
def deploy_the_spoke_and_sync(user):
    join(user)
    user.sandbox.delete_spoke(MEMBER, "us-east-1")
    user.sweep()
    advice = yield DOCTOR
    deploy_spoke(user, WriterRoleArn=found(r"WriterRoleArn=(\S+),", advice))
    user.eksid(advice)


@case("no-operator-role", cluster=False)
def become_an_operator(user):
    join(user)
    deploy_spoke(user, AdministratorPrincipals="")
    parameter = found(r"the spoke's (\w+)", (yield DOCTOR))
    deploy_spoke(user, AdministratorPrincipals="", **{parameter: user.arn("sandbox-admin", "user")})


def writer_trusts(member, *principals):
    allow = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": [*principals]}}
    member.iam.update_assume_role_policy(RoleName="eksid-writer", PolicyDocument=policy(allow))


@case("spoke-role-missing", cluster=False)
def deploy_the_missing_role(user):
    iam = join(user).iam
    for name in iam.list_role_policies(RoleName="eksid-writer")["PolicyNames"]:
        iam.delete_role_policy(RoleName="eksid-writer", PolicyName=name)
    iam.delete_role(RoleName="eksid-writer")
    redeploy(user, (yield DOCTOR))


@case("spoke-role-untrusting", cluster=False)
def deploy_the_trust_again(user):
    writer_trusts(join(user), user.arn("other"))
    redeploy(user, (yield DOCTOR))


@case("spoke-role-too-open", cluster=False)
def take_the_other_principal_out(user):
    member = join(user)
    writer_trusts(member, user.sandbox.outputs["WriterRoleArn"], user.arn("other"))
    writer_trusts(member, found(r"only (\S+) should", (yield DOCTOR)))
