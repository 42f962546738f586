"""The `status` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import end
from eksid.cli.options import ClusterFilter, Json, PrincipalFilter, StackName


def status(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    attention: Annotated[
        bool, typer.Option("--attention", help="Only grants that need attention.")
    ] = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Show every grant, with its state and the reason.

    \b
    Example:
      eksid status --cluster prod-eu --attention
    """
    from eksid.api import Installation
    from eksid.cli.reports.status import say_status

    result = Installation(stack).status(cluster=cluster, principal=principal, attention=attention)
    end(result, say_status, json)
