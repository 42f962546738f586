"""Prints text. What users wrote stays text: no markup is read, and no control character passes."""

import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import typer

from eksid.api.errors import Failed
from eksid.api.escaping import printable
from eksid.api.repeats import lines_once
from eksid_core.adapters.progress import reporting_to
from eksid_core.model.commands import lacks_stack

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

COLOURS = {
    "active": "green",
    "external": "cyan",
    "pending": "yellow",
    "held": "magenta",
    **dict.fromkeys(("invalid", "denied", "blocked", "conflict"), "red"),
}


class Exit(IntEnum):
    """A command's exit code."""

    FINE = 0
    FAILED = 1
    WRONG_INPUT = 2
    ATTENTION = 3


@dataclass
class Printout:
    """What became of one command's output."""

    lost: OSError | None = None  # why standard output is incomplete
    changing: bool = False  # the command's job is a change, and its output only reports that
    lacks_stack: bool = False  # it quoted a command, as from the history, that needs --stack


printout: ContextVar[Printout] = ContextVar("printout")


@contextmanager
def _printing(*, err: bool) -> Iterator[None]:
    """Lets a command go on when it cannot print, since a full disk must not stop a revocation."""
    try:
        yield
    except OSError as error:
        if not err:
            printout.get(Printout()).lost = error
        _discard(sys.stderr if err else sys.stdout)


def _discard(stream: TextIO | None) -> None:
    """Sends the rest of a broken stream nowhere. Otherwise Python's last flush exits with 120."""
    if stream is not None:
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _write(text: str | bytes, *, err: bool = False, nl: bool = True, **style: Any) -> None:
    printout.get(Printout()).lacks_stack |= lacks_stack(str(text))
    with _printing(err=err):
        if (sys.stderr if err else sys.stdout) is None:  # closed before Python started
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        typer.echo(typer.style(text, **style) if style else text, nl=nl, err=err)


def flush() -> None:
    """Writes or discards what is still buffered."""
    for err in (False, True):
        _write("", err=err, nl=False)


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def say(
    line: str = "", colour: str | None = None, *, bold: bool = False, err: bool = False
) -> None:
    """Prints a line, with its control characters escaped."""
    _write(printable(line), fg=colour, bold=bold or None, err=err)


def say_labelled(label: str, text: str, *more: str, colour: str | None = None) -> None:
    """Prints a word in the margin, then lines that align with each other."""
    _write(f"{printable(label):<9}", fg=colour or COLOURS.get(label), nl=False)
    say(text)
    for line in filter(None, more):
        say(f"{'':<9}{line}")


def say_warnings(warnings: Iterable[str]) -> None:
    """Prints each warning, with its label."""
    for warning in lines_once(warnings):
        say_labelled("warning", warning, colour="yellow")


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints columns, never cut or wrapped, so that ARNs can be copied and searched for."""
    table = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for index, row in enumerate(table):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(line.rstrip(), bold=index == 0)


def say_document(text: str) -> None:
    """Prints a file: escaped on a terminal, and otherwise exactly, in UTF-8 whatever the locale."""
    if _is_terminal(sys.stdout):
        text = re.sub(r"[^\t\n]+", lambda run: printable(run[0]), text)
    _write(text.encode(errors="backslashreplace"), nl=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draws a bar for each slow step on a terminal, and nothing in a pipe."""
    tasks: dict[str, TaskID] = {}

    @cache
    def bars() -> "Progress":
        from rich.console import Console
        from rich.progress import Progress

        return Progress(console=Console(stderr=True), transient=True)

    @_printing(err=True)  # the terminal may hang up
    def show(what: str, done: int, total: int) -> None:
        if what not in tasks:
            tasks[what] = bars().add_task(what, total=total if total > 1 else None)
            bars().start()
        bars().update(tasks[what], completed=done)
        if done == total:
            bars().remove_task(tasks.pop(what))
        if not tasks:
            bars().stop()

    try:
        with reporting_to(show if _is_terminal(sys.stderr) else None):
            yield
    finally:
        if tasks:
            with _printing(err=True):
                bars().stop()


def confirm(question: str | None) -> None:
    """Returns if there is no question or the user agrees, and otherwise fails the command."""
    printed = printout.get(Printout())
    try:
        # Nobody is asked to agree to a preview that they could not see.
        if not question or (not printed.lost and typer.confirm(printable(question), err=True)):
            printed.changing = True
            return
    except (typer.Abort, OSError):
        say(err=True)
    raise Failed("Nothing was changed. To go ahead without being asked, pass --yes.")
