"""The `review` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK, UNUSED_DAYS, Severity
from eksid.cli.ending import check_one_format, end
from eksid.cli.options import ClusterFilter, Csv, Html, Json, PrincipalFilter, StackName


def review(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    unused_days: Annotated[
        int, typer.Option(metavar="DAYS", help="Report roles with no recorded use for this long.")
    ] = UNUSED_DAYS,
    fail_on: Annotated[
        Severity | None,
        typer.Option(case_sensitive=False, help="Exit with 3 on a finding this severe, or worse."),
    ] = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
    csv: Csv = False,
    html: Html = False,
) -> None:
    """Find administrators, and indirect, foreign or unused access.

    It also finds access whose principal is gone.

    \b
    Example:
      eksid review --fail-on high
    """
    from eksid.api import Installation
    from eksid.cli.review import report
    from eksid.cli.review.page import say_page

    check_one_format(json=json, csv=csv, html=html)
    done = Installation(stack).review(cluster=cluster, principal=principal, unused_days=unused_days)
    printer = report.say_as_csv if csv else say_page if html else report.say_findings
    end(done, printer, json, attention=fail_on is not None and done.reaches(fail_on))
