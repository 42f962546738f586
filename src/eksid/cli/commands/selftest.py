"""The `selftest` command."""

from typing import Annotated

import boto3
from typer import Option

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.operate.selftest import DEFAULT_TIMEOUT, SelftestPlan
from eksid.api.operate.selftest.report import SelftestReport
from eksid.cli.ending import Confirmation, end
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import say, say_labelled
from eksid_core.model.commands import command, for_this_stack
from eksid_core.model.reasons import Reason

_BROUGHT_BY = {"event": "an event", "sweep": "a sweep", "other": "other work"}


def selftest(
    cluster: Annotated[
        str,
        Option(
            "--cluster", metavar="CLUSTER", help="NAME, REGION/NAME, ACCOUNT/REGION/NAME or ARN."
        ),
    ],
    role_prefix: Annotated[
        str | None,
        Option(
            metavar="PATH/START", help="Of the role. By default, one that PassableRoles admits."
        ),
    ] = None,
    permissions_boundary: Annotated[
        str | None, Option(metavar="POLICY", help="For the role: a policy's name or ARN.")
    ] = None,
    member_profile: Annotated[
        str | None,
        Option(metavar="PROFILE", help="Your AWS profile for the cluster's account, if a member."),
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="For each wait: for an event, then for a sweep.")
    ] = DEFAULT_TIMEOUT,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Prove the installation: tag a temporary role, and watch a cluster follow.

    Exits with 3 if a step fails, or if no event came. --json masks account ids and callers' names.
    """
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    installation = Installation(stack)
    plan = installation.plan_selftest(
        cluster,
        role_prefix=role_prefix,
        permissions_boundary=permissions_boundary,
        member_session=boto3.Session(profile_name=member_profile) if member_profile else None,
        timeout=timeout,
    )
    confirmation.ask(plan, _say_plan, "Run the selftest?")
    report = installation.selftest(plan)
    end(report.masked() if json else report, _say_report, json)


def _say_plan(plan: SelftestPlan) -> None:
    boundary = f"with the boundary {plan.permissions_boundary}" if plan.permissions_boundary else ""
    say_labelled("apply", f"the file {plan.name}, with a guardrail for the role below alone")
    say_labelled("create", f"{plan.role}, which has no permissions", boundary)
    say_labelled(
        "grant", f"it Pod Identity and view in the namespace {plan.name} of {plan.cluster}"
    )
    say_labelled("remove", f"all of that. `{command('rollback')}` passes over the two applies.")
    for name in plan.other_runs:
        say_labelled("remove", f"what the run {name} made, unless it is under way")


def _say_report(report: SelftestReport) -> None:
    said: set[Reason] = set()
    for step in report.steps:
        text = step.name
        if step.brought_by:
            text += f" after {step.seconds} s, by {_BROUGHT_BY[step.brought_by]} ({step.cause})"
        lines = []
        for reason in step.reasons:
            if reason not in said:
                lines += [reason.text, *for_this_stack(reason.fix).split("\n")]
        said.update(step.reasons)
        label, colour = ("ok", "green") if step.ok else ("failed", "red")
        say_labelled(label, text, *lines, colour=colour)
    say("The selftest passed." if report.passed else "The selftest failed.", bold=True)
