"""The `init` and `validate` commands, which need no AWS."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from eksid.cli import completion
from eksid.cli.ending import exit_with, show
from eksid.cli.options import Json
from eksid.cli.output import Exit, say


def init(
    file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("eksid.yaml"),
) -> None:
    """Write a commented starter file with a first guardrail."""
    from eksid.api import offline

    schema = offline.init(file)
    beside = f" and {schema}" if schema else ", and kept the schema beside it"
    say(f"Wrote {file}{beside}. Edit the file, then run: eksid plan {file}")


def validate(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Mappings files or directories.", autocompletion=completion.tag_value),
    ] = None,
    tag: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="One of a role's tags. Repeat it for the others.",
            autocompletion=completion.tags,
        ),
    ] = None,
    role: Annotated[
        str | None,
        typer.Option(
            "--role",
            "--principal",
            metavar="PATH/NAME",
            help="Also judge its tags by the files' guardrails.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Check mappings files, or one role's tags, without calling AWS.

    \b
    Examples:
      eksid validate eksid.yaml
      eksid validate --tag eksid/clusters=env=dev --tag eksid/access=view
    """
    from eksid.api import offline
    from eksid.cli.reports.offline import say_validation

    result = offline.validate(files or (), tag or (), role)
    show(result, partial(say_validation, with_tags=bool(tag), with_role=bool(role)), json)
    if not result.valid:
        raise typer.Exit(Exit.WRONG_INPUT)
    exit_with(result, attention=bool(result.denied))
