"""Prints the results of `files`."""

from eksid.api.mappings.files import FileHistory, FileList
from eksid.cli.output import say, say_table
from eksid_core.model.commands import command
from eksid_core.model.text import show_time


def say_list(found: FileList) -> None:
    """Prints the applied files as a table."""
    rows = [
        (f.name, f.revision, show_time(f.applied) if f.applied else "", f.by, f.set or "")
        for f in found.files
    ]
    if rows:
        say_table(("NAME", "REVISION", "APPLIED", "BY", "SET"), rows)
    else:
        say(f"No file is applied. `{command('init')}` writes a first one.")


def say_history(history: FileHistory) -> None:
    """Prints each apply, with the files that it changed."""
    for apply in history.applies:
        when = show_time(apply.time) if apply.time else ""
        say(f"{apply.id}  {when}  {apply.what} by {apply.by}", bold=True)
        for file in apply.files:
            say(f"  {file.action:<7}{file.name}")
    if not history.applies:
        say(f"No apply is on record. `{command('history')}` has those of an earlier release.")
