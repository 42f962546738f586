"""`adopt` and `release`."""

from collections.abc import Callable
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.errors import Failed
from eksid.api.migrate.ownership import OwnershipPlan
from eksid.cli.options import ClusterFilter, DryRun, Json, PrincipalFilter, StackName, Yes
from eksid.cli.output import (
    check_json_can_go_ahead,
    confirm,
    finish,
    say,
    say_hints,
    say_json,
    say_labelled,
)
from eksid_core.model.names import count

Everything = Annotated[bool, typer.Option("--all", help="On every cluster, for every principal.")]


def adopt(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    everything: Everything = False,
    prune: Annotated[
        bool,
        typer.Option("--prune", help="Also adopt what gives more than is asked, and cut it back."),
    ] = False,
    orphans: Annotated[
        bool,
        typer.Option(
            "--orphans",
            help="Instead take back what has eksid's owner tag and no record, as after a restore.",
        ),
    ] = False,
    owner: Annotated[
        str | None,
        typer.Option(metavar="ID", help="With --orphans: the eksid/owner value of a lost table."),
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Take over existing resources that a mapping asks for.

    Without --cluster or --principal it takes them all, as with --all.
    """
    installation = Installation(stack)
    plan = installation.plan_adoption(
        cluster=cluster,
        principal=principal,
        prune=prune,
        orphans=orphans,
        owner=owner,
        dry_run=dry_run,
    )
    _confirm_and_run(plan, installation.adopt, dry_run, yes, json)


def release(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    everything: Everything = False,
    ending: Annotated[
        bool, typer.Option("--ending", help="Only access that has lost its reason.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Give resources up. They stay as they are, and eksid no longer changes or revokes them."""
    installation = Installation(stack)
    plan = installation.plan_release(
        cluster=cluster, principal=principal, everything=everything, ending=ending, dry_run=dry_run
    )
    _confirm_and_run(plan, installation.release, dry_run, yes, json)


def _confirm_and_run(
    plan: OwnershipPlan,
    run: Callable[[OwnershipPlan], OwnershipPlan],
    dry_run: bool,
    yes: bool,
    json: bool,
) -> None:
    say_hints(plan.hints)
    check_json_can_go_ahead(json=json, yes=yes, dry_run=dry_run)
    if not json:
        _say_plan(plan)
    if plan.possible and not dry_run:
        confirm(f"{plan.verb.title()} {count(plan.possible, 'resource')}?", yes=yes)
        plan = run(plan)
    if json:
        say_json(plan)
    else:
        for failure in plan.failures:
            say_labelled("failed", failure, colour="red")
        if plan.done and not plan.failures:
            say("Done.")
    if plan.failures:
        raise Failed(f"Could not {plan.verb} everything. The rest is unaffected.")
    finish(attention=plan.needs_attention)


def _say_plan(plan: OwnershipPlan) -> None:
    for each in plan.resources:
        say_labelled(
            "leave" if each.obstacle else plan.verb,
            each.title,
            each.obstacle or "",
            *(f"{'would' if each.obstacle else 'then'} {step}" for step in each.steps),
            *(f"Warning: {warning}" for warning in each.warnings),
            colour="yellow" if each.obstacle or each.warnings else "green",
        )
    left = len(plan.resources) - plan.possible
    say(f"{count(plan.possible, 'resource')} to {plan.verb}, {left} left alone.", bold=True)
