"""Runs a command, and turns every expected failure into one line and an exit code."""

import atexit
import gc
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from eksid.api.errors import Error, InvalidInput, public_errors
from eksid.cli.menu import make_app
from eksid.cli.output import Exit, Printout, flush, printout, say, showing_progress
from eksid_core import __version__
from eksid_core.model.commands import command, name_stack

app = make_app()

# The other commands that change something say so through `confirm`.
_CHANGE_WITHOUT_ASKING = ("init", "sync", "approve")


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"eksid {__version__}")
        raise typer.Exit


@app.callback()
def root(
    context: typer.Context,
    stack: Annotated[
        str | None,
        typer.Option(
            envvar="EKSID_STACK", metavar="NAME", help="The CloudFormation stack (default: eksid)."
        ),
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Keeps IAM and EKS in step.

    Exit codes: 0 fine, 1 failed, 2 wrong input, 3 differences or grants that need attention.
    `eksid COMMAND --help` has a command's options.
    """
    printout.get(Printout()).changing = context.invoked_subcommand in _CHANGE_WITHOUT_ASKING
    if stack:
        context.default_map = {str(context.invoked_subcommand): {"stack": stack}}


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command line, and exits with its code."""
    if arguments is None:  # the process is eksid's own
        # Otherwise Python ends by collecting all that was imported, a sixth of a short command.
        atexit.register(gc.freeze)
        # By default it walks a fleet's records over and over, a sixth of a large plan.
        gc.set_threshold(50_000)
    printout.set(printed := Printout())
    code = _run(arguments)
    if printed.lacks_stack:
        say(f"Quoted text is shown as it is. Start any command in it with: {command('')}", err=True)
    name_stack(None)
    if printed.lost:
        say(f"Cannot write to standard output: {printed.lost.strerror}.", err=True)
        if printed.changing:
            say("The command went ahead, and its exit code gives the result.", err=True)
        elif code in (Exit.FINE, Exit.ATTENTION):
            code = Exit.FAILED
    sys.exit(code)


def _run(arguments: Sequence[str] | None) -> int | str | None:
    """Runs the command, and returns its exit code."""
    try:
        with _stopping_as_on_ctrl_c(), public_errors(), showing_progress():
            app(arguments, prog_name="eksid")
    except SystemExit as stop:
        return stop.code or Exit.FINE
    except Error as error:
        for line in str(error).split("\n"):
            say(line, err=True)
        return Exit.WRONG_INPUT if isinstance(error, InvalidInput) else Exit.FAILED
    except OSError as error:
        say(f"The operating system refused: {error}", err=True)
        flush()  # typer prints help and usage by itself
        return Exit.FAILED
    return Exit.FINE


@contextmanager
def _stopping_as_on_ctrl_c() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP interrupt the command, so that it cleans up after itself."""
    ours = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) == signal.SIG_DFL  # nohup has SIGHUP ignored
        and threading.current_thread() is threading.main_thread()
    ]

    def handle(handler: Any) -> None:
        for number in ours:
            signal.signal(number, handler)

    def interrupt(*_: object) -> None:
        handle(signal.SIG_IGN)  # a closing terminal sends two, and the clean-up must finish
        raise KeyboardInterrupt

    handle(interrupt)
    try:
        yield
    finally:
        handle(signal.SIG_DFL)
