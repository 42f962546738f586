"""Ends a command: prints its result and what is missing from it, and picks an exit code.

A result may have `hints`, `failures` and `needs_attention`. Each means the same in every command.
"""

import json as jsonlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NoReturn, TypeVar

import typer

from eksid.api.errors import Failed
from eksid.api.repeats import lines_once
from eksid.cli.output import Exit, confirm, say, say_document
from eksid_core.model.commands import for_this_stack
from eksid_core.model.text import Invalid, show_time

R = TypeVar("R")

_INCOMPLETE = "The result is incomplete, since not everything could be read."
_IF_DENIED = (
    " Use a role with the stack's OperatorPolicyArn. If you do, look for an SCP or a permissions "
    "boundary that denies the call, or for a spoke that needs an upgrade."
)


def check_one_format(**chosen: bool) -> None:
    """Refuses more than one of these options."""
    if sum(chosen.values()) > 1:
        *others, last = (f"--{name}" for name in chosen)
        raise Invalid(f"Choose one of {', '.join(others)} and {last}.")


def _as_json(value: object, name: str = "") -> object:
    """Returns a dumped value with its times to the second, and its fixes as they are shown."""
    match value:
        case dict():
            return {key: _as_json(item, key) for key, item in value.items()}
        case list() | tuple():
            return [_as_json(item) for item in value]
        case datetime():
            return show_time(value)
        case str() if name == "fix":
            return for_this_stack(value)
    return value


def show(
    result: R, printer: Callable[[R], None], json: bool, gap: str = "read", after: object = None
) -> None:
    """Prints a result, as JSON or with `printer`, and then its hints and failures.

    Those go to standard error, so that no redirection hides them. `gap` is the verb that failed.
    `after` is the plan that was confirmed, whose notes have been printed unless this is JSON.
    """

    def new(field: str) -> Iterator[str]:
        said = set(() if json else getattr(after, field, ()))
        return lines_once(note for note in getattr(result, field, ()) if note not in said)

    if json:
        from pydantic import TypeAdapter

        fields = TypeAdapter(type(result)).dump_python(result)
        say_document(jsonlib.dumps(_as_json(fields), indent=2) + "\n")
    else:
        printer(result)
    for hint in new("hints"):
        say(hint, err=True)
    for failure in new("failures"):
        say(f"Could not {gap} {failure}", "red", err=True)


def exit_with(result: object, attention: bool | None = None, failed: str = "") -> NoReturn:
    """Exits with 1 if the result has failures, with 3 if it needs attention, and otherwise 0."""
    if failures := getattr(result, "failures", ()):
        denied = any("AccessDenied" in failure for failure in failures)
        raise Failed(failed or _INCOMPLETE + _IF_DENIED * denied)
    if attention is None:
        attention = getattr(result, "needs_attention", False)
    raise typer.Exit(Exit.ATTENTION if attention else Exit.FINE)


def end(
    result: R,
    printer: Callable[[R], None],
    json: bool,
    *,
    attention: bool | None = None,
    failed: str = "",
    after: object = None,
) -> NoReturn:
    """Prints a result and exits.

    `attention` overrides the result's own. `failed` is for a change: what its failures mean.
    """
    show(result, printer, json, "finish" if failed else "read", after)
    exit_with(result, attention, failed)


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    """The options of a command that changes something. Make it before planning, to check them."""

    yes: bool
    json: bool
    dry_run: bool | None = None  # None if the command has no such option

    def __post_init__(self) -> None:
        if self.json and not (self.yes or self.dry_run):
            options = "--yes" if self.dry_run is None else "--dry-run or --yes"
            raise Invalid(f"--json shows nothing to confirm. Add {options}.")

    def ask(
        self,
        plan: R,
        printer: Callable[[R], None],
        question: str | None,
        attention: bool | None = None,
    ) -> None:
        """Shows the plan, and returns only if it may be carried out. A dry run ends here.

        Without a question, nobody needs to agree. `attention` is as for `end`, in a dry run.
        """
        if self.dry_run:
            end(plan, printer, self.json, attention=attention)
        if not self.json:
            show(plan, printer, json=False)
        confirm(None if self.yes else question)
