"""`plan`, `apply` and `rollback`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.errors import Failed
from eksid.api.plan.plans import FailOn, Plan
from eksid.cli import plan_options
from eksid.cli.markdown import markdown as as_markdown
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import check_json_can_go_ahead, confirm, finish, say, say_document, say_json
from eksid.cli.plans import say_plan
from eksid_core.model.names import some
from eksid_core.model.text import Invalid

SomePaths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[PATH]...", help="Mappings files or directories; - is standard input."),
]
SetName = Annotated[
    str | None, Option("--set", metavar="NAME", help="These files belong together under this name.")
]
Prune = Annotated[bool, Option("--prune", help="Also delete the set's other files.")]
Move = Annotated[bool, Option("--move", help="Take these files from the sets that hold them.")]
Repair = Annotated[bool, Option("--repair", help="Replace a list of files that is unreadable.")]


def plan(
    paths: SomePaths = None,
    set: SetName = None,
    prune: Prune = False,
    move: Move = False,
    repair: Repair = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save it for `apply --plan`.")] = None,
    deep: Annotated[
        bool,
        Option("--deep", help="Describe every resource, to find edits whose events were lost."),
    ] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print a pull-request comment.")] = False,
    fail_on: Annotated[
        list[FailOn] | None,
        Option(help="What exits with 3; by default, changes and attention. It can be repeated."),
    ] = None,
    role: plan_options.Role = None,
    tag: plan_options.Tags = None,
    terraform: plan_options.Terraform = None,
    account: plan_options.Account = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Show what would change, cluster by cluster. Without a path, for the applied files."""
    if markdown and json:
        raise Invalid("--markdown and --json are two forms of the plan. Choose one.")
    installation = Installation(stack)
    result = installation.plan(
        paths or None,
        set=set,
        prune=prune,
        move=move,
        repair=repair,
        deep=deep,
        role=role,
        tags=tag or (),
        terraform=terraform,
        account=account,
    )
    if markdown:
        say_document(as_markdown(result))
    else:
        (say_json if json else say_plan)(result)
    if out:
        installation.save_plan(result, out)
    finish_plan(result, fail_on)


def finish_plan(result: Plan, fail_on: list[FailOn] | None = None) -> None:
    if result.failures:
        raise Failed("The plan is incomplete, since not everything could be read.")
    finish(attention=any(map(result.has, fail_on)) if fail_on else result.needs_attention)


def apply(
    paths: SomePaths = None,
    set: SetName = None,
    prune: Prune = False,
    move: Move = False,
    repair: Repair = False,
    saved: Annotated[
        Path | None, Option("--plan", metavar="FILE", help="Apply a plan from `plan --out`.")
    ] = None,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Show the plan for files, confirm, and store them in one step. The stack does the rest."""
    if saved and (paths or set or prune or move or repair):
        raise Invalid("--plan has its files and options in it. Leave the others out.")
    check_json_can_go_ahead(json=json, yes=yes)
    installation = Installation(stack)
    if saved:
        planned = installation.load_plan(saved)
    else:
        planned = installation.plan(paths or [], set=set, prune=prune, move=move, repair=repair)
    _confirm_and_apply(installation, planned, yes=yes, json=json)


def rollback(
    id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="From `eksid files history`; by default the last."),
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Put back the files that an apply changed, as a new apply."""
    check_json_can_go_ahead(json=json, yes=yes, dry_run=dry_run)
    installation = Installation(stack)
    planned = installation.plan_rollback(id)
    if dry_run:
        (say_json if json else say_plan)(planned)
        finish_plan(planned)
    _confirm_and_apply(installation, planned, yes=yes, json=json)


def _confirm_and_apply(installation: Installation, planned: Plan, *, yes: bool, json: bool) -> None:
    changed = [each.name for each in planned.files if each.action != "keep"]
    if not json:
        say_plan(planned)
    confirm(f"Apply {some(changed, 'file')}?", yes=yes or planned.already_applied)
    result = installation.apply(planned)
    if json:
        say_json(result)
    elif result.applied:
        how = f"revision {result.revision}" if result.revision else str(result.id)
        say(f"Applied {some(changed, 'file')} as {how}. `eksid status` shows the result.")
    else:
        started = " Its outstanding changes are queued." if result.changes else ""
        if result.file:
            say(f"{result.file.name} is already applied, as revision {result.revision}.{started}")
        else:
            say(f"Every file is already applied.{started}")
