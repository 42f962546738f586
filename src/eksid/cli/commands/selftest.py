"""The `selftest` command."""

from typing import Annotated

from typer import Option

from eksid.api.choices import DEFAULT_SELFTEST_TIMEOUT, DEFAULT_STACK
from eksid.cli.ending import Confirmation, end
from eksid.cli.options import DryRun, Json, StackName, Yes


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
    ] = DEFAULT_SELFTEST_TIMEOUT,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Prove the installation with a temporary role.

    It tags the role, and watches a cluster follow.
    Exits with 3 if a step fails, or if no event came. --json masks account ids and callers' names.

    \b
    Example:
      eksid selftest --cluster dev
    """
    import boto3

    from eksid.api import Installation
    from eksid.cli.reports.selftest import say_plan, say_report

    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    installation = Installation(stack)
    plan = installation.plan_selftest(
        cluster,
        role_prefix=role_prefix,
        permissions_boundary=permissions_boundary,
        member_session=boto3.Session(profile_name=member_profile) if member_profile else None,
        timeout=timeout,
    )
    confirmation.ask(plan, say_plan, "Run the selftest?")
    report = installation.selftest(plan)
    end(report.masked() if json else report, say_report, json)
