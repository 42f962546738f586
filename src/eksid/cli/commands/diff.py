"""The `diff` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import end
from eksid.cli.options import Json, StackName

Cluster = Annotated[
    str, typer.Argument(metavar="CLUSTER", help="NAME, REGION/NAME, ACCOUNT/REGION/NAME or ARN.")
]


def diff(
    first: Cluster, second: Cluster, stack: StackName = DEFAULT_STACK, json: Json = False
) -> None:
    """Show the access that one cluster has and another lacks.

    It includes access that eksid did not give.

    \b
    Example:
      eksid diff prod-blue prod-green
    """
    from eksid.api import Installation
    from eksid.cli.reports.diff import say_comparison

    end(Installation(stack).diff(first, second), say_comparison, json)
