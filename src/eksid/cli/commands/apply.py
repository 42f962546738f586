"""The `plan`, `apply` and `rollback` commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from eksid.api.choices import DEFAULT_STACK, FailOn
from eksid.cli import completion, plan_options
from eksid.cli.ending import Confirmation, check_one_format, exit_with, show
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid_core.model.text import Invalid

SomePaths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="PATH",
        help="Mappings files or directories; - is standard input.",
        autocompletion=completion.tag_value,
    ),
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
    """Show what files would change, cluster by cluster.

    Without a path, it plans the applied files.

    \b
    Examples:
      eksid plan eksid.yaml
      eksid plan mappings/ --set platform --prune --markdown
    """
    from eksid.api import Installation
    from eksid.api.plan.saved_plans import NEEDS_FILES, NO_REPAIR
    from eksid.api.plan.tags import SUPPOSED
    from eksid.cli.markdown import say_markdown
    from eksid.cli.plans import say_plan

    check_one_format(markdown=markdown, json=json)
    if out and repair:
        raise Invalid(NO_REPAIR)
    if out and (role or terraform):
        raise Invalid(SUPPOSED)
    if out and not paths:
        raise Invalid(NEEDS_FILES)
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
    show(result, say_markdown if markdown else say_plan, json)
    if out:
        installation.save_plan(result, out)
    exit_with(result, any(map(result.has, fail_on)) if fail_on else None)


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
    """Show the plan for files, confirm, and store them.

    They are stored in one step. The stack does the rest.

    \b
    Examples:
      eksid apply eksid.yaml
      eksid apply mappings/ --set platform --prune --yes
    """
    from eksid.api import Installation
    from eksid.cli.reports.apply import confirm_and_apply

    if saved and (paths or set or prune or move or repair):
        raise Invalid("--plan has its files and options in it. Leave the others out.")
    confirmation = Confirmation(yes=yes, json=json)
    installation = Installation(stack)
    if saved:
        planned = installation.load_plan(saved)
    else:
        planned = installation.plan(paths or [], set=set, prune=prune, move=move, repair=repair)
    confirm_and_apply(installation, planned, confirmation)


def rollback(
    id: Annotated[
        str | None,
        typer.Argument(metavar="ID", help="From `eksid files history`; by default the last."),
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Put back the files that an apply changed, as a new apply.

    \b
    Example:
      eksid rollback --dry-run
    """
    from eksid.api import Installation
    from eksid.cli.reports.apply import confirm_and_apply

    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    installation = Installation(stack)
    planned = installation.plan_rollback(id)
    confirm_and_apply(installation, planned, confirmation)
