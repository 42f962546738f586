"""`who`."""

from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.cli.inventory import report
from eksid.cli.inventory.page import page
from eksid.cli.options import ClusterFilter, Csv, Html, Json, PrincipalFilter, StackName
from eksid.cli.output import Exit, check_one_format, finish, say_document, say_json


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
    """Show who can get into the clusters, through eksid or not, and who let them in."""
    check_one_format(json=json, csv=csv, html=html)
    installation = Installation(stack)
    filters = {"cluster": cluster, "principal": principal, "namespace": namespace}
    inventory = installation.who(**filters) if at is None else installation.who_at(at, **filters)
    if json:
        say_json(inventory)
    elif csv:
        report.say_as_csv(inventory)
    elif html:
        say_document(page(inventory))
    else:
        report.say_ways(inventory)
    report.say_gaps(inventory)
    if inventory.failures:
        raise typer.Exit(Exit.FAILED)
    finish(attention=inventory.needs_attention)
