"""The `history` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import check_one_format, end
from eksid.cli.options import ClusterFilter, Json, PrincipalFilter, StackName


def history(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Like 90m, 12h, 30d or 2027-01-31T18:00Z.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Leave out what came after this.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help="Only the latest lines. Without --since or --csv, 200."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Show each grant, change, refusal and revocation, and by whom.

    \b
    Example:
      eksid history --principal ci-deploy --since 30d
    """
    from eksid.api import Installation
    from eksid.cli.reports.history import say_as_csv, say_lines

    check_one_format(json=json, csv=csv)
    limit = limit or (None if since or csv else 200)
    result = Installation(stack).history(
        cluster=cluster, principal=principal, since=since, until=until, limit=limit
    )
    end(result, say_as_csv if csv else say_lines, json)
