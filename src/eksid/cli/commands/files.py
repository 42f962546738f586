"""The `files` command."""

from enum import StrEnum
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.mappings.files import FileHistory, FileList
from eksid.cli.ending import Confirmation, end, show
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import say, say_document, say_table
from eksid.cli.plans import say_plan
from eksid_core.model.commands import command
from eksid_core.model.text import show_time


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
    """List the applied files or their history, print one, or delete one and what it granted."""
    installation = Installation(stack)
    if verb is Verb.LIST:
        end(installation.files(), _say_list, json)
    if verb is Verb.HISTORY:
        end(installation.file_history(name), _say_history, json)
    if verb is Verb.SHOW:
        end(installation.file(name or ""), lambda file: say_document(file.text), json)
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    plan = installation.plan_delete(name or "")
    confirmation.ask(plan, say_plan, f"Delete {name}?")
    show(installation.delete(plan), lambda _: say(f"Deleted {name}."), json)


def _say_list(found: FileList) -> None:
    rows = [
        (f.name, f.revision, show_time(f.applied) if f.applied else "", f.by, f.set or "")
        for f in found.files
    ]
    if rows:
        say_table(("NAME", "REVISION", "APPLIED", "BY", "SET"), rows)
    else:
        say(f"No file is applied. `{command('init')}` writes a first one.")


def _say_history(history: FileHistory) -> None:
    for apply in history.applies:
        when = show_time(apply.time) if apply.time else ""
        say(f"{apply.id}  {when}  {apply.what} by {apply.by}", bold=True)
        for file in apply.files:
            say(f"  {file.action:<7}{file.name}")
    if not history.applies:
        say(f"No apply is on record. `{command('history')}` has those of an earlier release.")
