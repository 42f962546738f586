"""The `init` and `validate` commands, which need no AWS."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from eksid.api import offline
from eksid.api.mappings import FileErrors
from eksid.api.plan.denials import Denial
from eksid.cli.ending import exit_with, show
from eksid.cli.options import Json
from eksid.cli.output import Exit, say, say_labelled, say_warnings
from eksid_core.model.names import count


def init(
    file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("eksid.yaml"),
) -> None:
    """Write a commented starter file with a first guardrail."""
    offline.init(file)
    say(f"Wrote {file}. Edit it, then run: eksid plan {file}")


def validate(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Mappings files or directories.")
    ] = None,
    tag: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="One of a role's tags. Repeat it for the others."),
    ] = None,
    role: Annotated[
        str | None,
        typer.Option(metavar="PATH/NAME", help="Also judge its tags by the files' guardrails."),
    ] = None,
    json: Json = False,
) -> None:
    """Check mappings files, or one role's tags, without calling AWS."""
    result = offline.validate(files or (), tag or (), role)
    show(result, partial(_say_validation, with_tags=bool(tag), with_role=bool(role)), json)
    if not result.valid:
        raise typer.Exit(Exit.WRONG_INPUT)
    exit_with(result, attention=bool(result.denied))


def _say_denials(denials: list[Denial], assumptions: list[str]) -> None:
    for denial in denials:
        what = " ".join(filter(None, (denial.kind, denial.subject, f"({denial.source})")))
        say_labelled(denial.state, what, f"For example on {denial.cluster}.", denial.reason)
    say_warnings(assumptions)
    if not (denials or assumptions):
        say("The guardrails allow them on every cluster that they could select.")


def _say_validation(result: offline.Validation, *, with_tags: bool, with_role: bool) -> None:
    for path, file in result.files.items():
        if isinstance(file, FileErrors):
            for line in str(file).split("\n"):
                say(line, err=True)
        else:
            sizes = count(len(file.mappings), "mapping"), count(len(file.guardrails), "guardrail")
            say(f"{path} is valid: {', '.join(sizes)}.")
    messages = [problem.message for problem in result.problems if problem.file is None]
    for message in messages:
        say(message, err=True)
    if with_tags and not messages:
        say("The tags are valid.")
    if with_role and result.valid:
        _say_denials(result.denied, result.assumptions)
