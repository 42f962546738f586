"""The `who` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import check_one_format, exit_with, show
from eksid.cli.options import ClusterFilter, Csv, Html, Json, PrincipalFilter, StackName


def who(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", metavar="NAME", help="Only what reaches it, or may."),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN", help="Who could at a past time, like 3d or 2027-01-31T18:00Z."
        ),
    ] = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
    csv: Csv = False,
    html: Html = False,
) -> None:
    """Show who can get into the clusters, through eksid or not.

    It also says who let them in.

    \b
    Examples:
      eksid who --cluster prod-eu --namespace payments
      eksid who --principal ci-deploy --at 3d
    """
    from eksid.api import Installation
    from eksid.cli.inventory import report
    from eksid.cli.inventory.page import say_page

    check_one_format(json=json, csv=csv, html=html)
    installation = Installation(stack)
    filters = {"cluster": cluster, "principal": principal, "namespace": namespace}
    inventory = installation.who(**filters) if at is None else installation.who_at(at, **filters)
    show(inventory, report.say_as_csv if csv else say_page if html else report.say_access, json)
    report.say_gaps(inventory)
    exit_with(inventory)
