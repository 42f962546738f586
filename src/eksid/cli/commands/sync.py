"""The `sync` and `approve` commands."""

from dataclasses import replace
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.operate.sync import Approved, Sweep
from eksid.cli.ending import end
from eksid.cli.grants import say_rows
from eksid.cli.options import Json, StackName
from eksid.cli.output import say, say_warnings
from eksid_core.model.commands import command
from eksid_core.model.names import count


def sync(
    deep: Annotated[
        bool, typer.Option("--deep", help="Describe every resource, and retry what AWS refused.")
    ] = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Start a sweep now."""
    end(Installation(stack).sync(deep=deep), _say_sweep, json)


def _say_sweep(sweep: Sweep) -> None:
    if sweep.unfinished:
        say_warnings(["Time ran out while listing IAM. Run this again to list the rest."])
    others = sweep.other_accounts
    say(
        f"Queued {count(len(sweep.clusters), 'cluster')} and "
        f"{count(sweep.principals_to_read, 'changed principal')}. "
        + (f"So are {count(others, 'other account')}. " if others else "")
        + f"`{command('status')}` shows the result."
    )


def approve(
    hold: Annotated[str, typer.Argument(metavar="ID", help="A hold's id, from `eksid status`.")],
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Let the changes that are held under an id go ahead, and no others."""

    def say_approved(result: Approved) -> None:
        say_rows([replace(row, hold=None) for row in result.grants])
        say(f"Approved {hold}: {count(len(result.grants), 'grant')}.", bold=True)

    end(Installation(stack).approve(hold), say_approved, json)
