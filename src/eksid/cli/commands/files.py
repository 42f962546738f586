"""`files`."""

from enum import StrEnum
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.mappings.files import FileHistory, FileList
from eksid.cli.commands.apply import finish_plan
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import (
    check_json_can_go_ahead,
    confirm,
    say,
    say_document,
    say_json,
    say_table,
)
from eksid.cli.plans import say_plan
from eksid_core.model.text import show_time


class Verb(StrEnum):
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
        (say_json if json else _say_list)(installation.files())
    elif verb is Verb.HISTORY:
        (say_json if json else _say_history)(installation.file_history(name))
    elif verb is Verb.DELETE and dry_run:
        planned = installation.plan_delete(name or "")
        (say_json if json else say_plan)(planned)
        finish_plan(planned)
    elif verb is Verb.DELETE:
        _delete(installation, name or "", yes=yes, json=json)
    elif json:
        say_json(installation.file(name or ""))
    else:
        say_document(installation.file(name or "").text)


def _say_list(found: FileList) -> None:
    rows = [
        (f.name, f.revision, show_time(f.applied) if f.applied else "", f.by, f.set or "")
        for f in found.files
    ]
    if rows:
        say_table(("NAME", "REVISION", "APPLIED", "BY", "SET"), rows)
    else:
        say("No file is applied. `eksid init` writes a first one.")


def _say_history(history: FileHistory) -> None:
    for apply in history.applies:
        when = show_time(apply.time) if apply.time else ""
        say(f"{apply.id}  {when}  {apply.what} by {apply.by}", bold=True)
        for file in apply.files:
            say(f"  {file.action:<7}{file.name}")
    if not history.applies:
        say("No apply is on record. `eksid history` has those of an earlier release.")


def _delete(installation: Installation, name: str, *, yes: bool, json: bool) -> None:
    check_json_can_go_ahead(json=json, yes=yes)
    planned = installation.plan_delete(name)
    if not json:
        say_plan(planned)
    confirm(f"Delete {name}?", yes=yes)
    result = installation.delete(planned)
    if json:
        say_json(result)
    else:
        say(f"Deleted {name}.")
