"""The `files` command."""

from enum import StrEnum
from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import Confirmation, end, show
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import say, say_document


class Verb(StrEnum):
    """What `eksid files` is asked to do."""

    LIST = "list"
    SHOW = "show"
    HISTORY = "history"
    DELETE = "delete"


def files(
    verb: Annotated[Verb, typer.Argument()] = Verb.LIST,
    name: Annotated[str | None, typer.Argument(help="The file's `name`.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """List, print or delete applied files, or show their history.

    Deleting a file revokes what it granted.

    \b
    Example:
      eksid files show platform
    """
    from eksid.api import Installation
    from eksid.cli.plans import say_plan
    from eksid.cli.reports.files import say_history, say_list

    installation = Installation(stack)
    if verb is Verb.LIST:
        end(installation.files(), say_list, json)
    if verb is Verb.HISTORY:
        end(installation.file_history(name), say_history, json)
    if verb is Verb.SHOW:
        end(installation.file(name or ""), lambda file: say_document(file.text), json)
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    plan = installation.plan_delete(name or "")
    confirmation.ask(plan, say_plan, f"Delete {name}?")
    show(installation.delete(plan), lambda _: say(f"Deleted {name}."), json, after=plan)
