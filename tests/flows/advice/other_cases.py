"""The fixes that `import`, `adopt` and `selftest` print."""

import json

import yaml

from eksid_core.adapters import retries
from tests.flows.advice.user import case, found, policy
from tests.support.fleet import arn, in_minutes


def aws_auth(user, *groups, accounts=None, **fields):
    """Writes aws-auth, with a row for the role api. Returns the command that checks it."""
    data = {"mapRoles": json.dumps([{"rolearn": arn("api"), "groups": groups, **fields}])}
    data |= {"mapAccounts": json.dumps(accounts)} if accounts else {}
    path = user.folder / "aws-auth.yaml"
    path.write_text(
        yaml.safe_dump({"kind": "ConfigMap", "metadata": {"name": "aws-auth"}, "data": data})
    )
    return ("import", path, "--cluster", "prod", "--check")


@case("needs-entry", brings=["rbac-decides"])
def import_the_row(user):
    user.role("api")
    command = aws_auth(user, "dev")
    found("`eksid import` without --check", (yield command))
    path = user.folder / "imported.yaml"
    path.write_text(user.run(*command[:-1]).out)
    assert user.run("apply", path, "--yes").code == 0


@case("entry-gives-less", brings=["rbac-decides"])
def give_the_entry_the_group(user):
    user.asks(access="view")
    user.maps(access="view", groups=found(r"lacks the group (\w+)", (yield aws_auth(user, "dev"))))


@case("entry-ends")
def ask_with_no_expiry(user):
    user.asks(groups="dev", expires=in_minutes(60))
    found("a mapping that does not expire", (yield aws_auth(user, "dev")))
    user.maps(groups="dev")


@case("username-differs")
def give_the_entry_the_username(user):
    user.asks(groups="dev")
    advice = yield aws_auth(user, "dev", username="builder")
    user.maps(groups="dev", username=found(r"its username (\w+)", advice))


@case("whole-account")
def remove_the_row(user):
    user.asks(groups="dev")
    found("Give an entry to each", (yield aws_auth(user, "dev", accounts=[user.account])))
    aws_auth(user, "dev")


@case("not-carried-over")
def remove_what_was_narrower(user):
    values = {
        "cluster_name": "prod",
        "principal_arn": user.role("api"),
        "kubernetes_groups": ["dev"],
    }
    values["access_entry_arn"] = f"arn:aws:eks:us-east-1:{user.account}:access-entry/prod/role/1"
    path = user.folder / "state.json"

    def write(**more):
        entry = {"address": "aws_eks_access_entry.api", "mode": "managed", "name": "api"}
        entry |= {"type": "aws_eks_access_entry", "values": values | more}
        state = {"format_version": "1.0", "values": {"root_module": {"resources": [entry]}}}
        path.write_text(json.dumps(state))

    write(only_on_mondays=True)
    found("only_on_mondays.* remove this", (yield ("import", path)))
    write()


@case("gives-more")
def prune(user):
    user.role("api")
    user.by_hand("api", "View", "Edit")
    user.maps(access="view")
    option = found(r"pass (--\w+)", (yield ("adopt", "--dry-run")))
    assert user.run("adopt", option, "--yes").code == 0


def selftest(user):
    """Returns the command, whose waits end after their second look."""
    for module in ("watching", "heartbeat"):
        user.monkeypatch.setattr(
            f"eksid.api.operate.selftest.{module}.attempts",
            lambda failure, **_: retries.attempts(failure, tries=2),
        )
    return ("selftest", "--cluster", "prod", "--yes")


@case("caller-refused")
def use_the_path_that_an_scp_demands(user):
    with user.denied("CreateRole", unless=lambda call: call.params.get("Path") == "/tests/"):
        option = found(r"a path \((--[\w-]+)\)", (yield selftest(user)))
        yield (*selftest(user), option, "tests/")


@case("caller-refused")
def use_the_boundary_that_an_scp_demands(user):
    allow = policy({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"})
    boundary = user.iam.create_policy(PolicyName="limit", PolicyDocument=allow)["Policy"]["Arn"]
    with user.denied(
        "CreateRole", unless=lambda c: c.params.get("PermissionsBoundary") == boundary
    ):
        option = found(r"a boundary \((--[\w-]+)\)", (yield selftest(user)))
        yield (*selftest(user), option, boundary)


@case("left-behind")
def remove_the_cause_and_run_it_again(user):
    with user.denied("DeleteRole"):
        advice = yield selftest(user)
    left = found(r"role/(\S+), .* run this again", advice)
    assert left in str(user.iam.list_roles())
    assert user.run(*selftest(user)).code == 0
    assert left not in str(user.iam.list_roles()) + user.run("files").out


@case("no-event")
def enable_the_rules(user):
    with user.events_lost():
        found("rules are enabled", (yield selftest(user)))


@case("timed-out")
def let_the_busy_stack_catch_up(user):
    with user.monkeypatch.context() as patch:
        patch.setattr(retries, "sleep", lambda seconds: None)
        advice = yield selftest(user)
    user.eksid(advice)
