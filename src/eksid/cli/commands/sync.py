"""The `sync` and `approve` commands."""

from dataclasses import replace
from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import end
from eksid.cli.options import Json, StackName
from eksid.cli.output import say


def sync(
    deep: Annotated[
        bool, typer.Option("--deep", help="Describe every resource, and retry what AWS refused.")
    ] = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Start a sweep now."""
    from eksid.api import Installation
    from eksid.cli.reports.sync import say_sweep

    end(Installation(stack).sync(deep=deep), say_sweep, json)


def approve(
    hold: Annotated[str, typer.Argument(metavar="ID", help="A hold's id, from `eksid status`.")],
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Let the changes under one hold go ahead, and no others."""
    from eksid.api import Installation
    from eksid.api.operate.sync import Approved
    from eksid.cli.grants import say_rows
    from eksid_core.model.names import count

    def say_approved(result: Approved) -> None:
        say_rows([replace(row, hold=None) for row in result.grants])
        say(f"Approved {hold}: {count(len(result.grants), 'grant')}.", bold=True)

    end(Installation(stack).approve(hold), say_approved, json)
