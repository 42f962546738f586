"""The `adopt` and `release` commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.migrate.ownership import OwnershipPlan
from eksid.cli.ending import Confirmation, end
from eksid.cli.options import ClusterFilter, DryRun, Json, PrincipalFilter, StackName, Yes
from eksid.cli.output import say, say_labelled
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
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    installation = Installation(stack)
    plan = installation.plan_adoption(
        cluster=cluster,
        principal=principal,
        prune=prune,
        orphans=orphans,
        owner=owner,
        dry_run=dry_run,
    )
    _confirm_and_run(plan, installation.adopt, confirmation)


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
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    installation = Installation(stack)
    plan = installation.plan_release(
        cluster=cluster, principal=principal, everything=everything, ending=ending, dry_run=dry_run
    )
    _confirm_and_run(plan, installation.release, confirmation)


def _confirm_and_run(
    plan: OwnershipPlan, run: Callable[[OwnershipPlan], OwnershipPlan], confirmation: Confirmation
) -> None:
    if not plan.possible:
        end(plan, _say_plan, confirmation.json)
    confirmation.ask(plan, _say_plan, f"{plan.verb.title()} {count(plan.possible, 'resource')}?")
    failed = f"Could not {plan.verb} everything. The rest is unaffected."
    end(run(plan), _say_done, confirmation.json, failed=failed)


def _say_done(result: OwnershipPlan) -> None:
    if result.done and not result.failures:
        say("Done.")


def _say_plan(plan: OwnershipPlan) -> None:
    for resource in plan.resources:
        say_labelled(
            "leave" if resource.obstacle else plan.verb,
            resource.title,
            resource.obstacle or "",
            *(f"{'would' if resource.obstacle else 'then'} {step}" for step in resource.steps),
            *(f"Warning: {warning}" for warning in resource.warnings),
            colour="yellow" if resource.obstacle or resource.warnings else "green",
        )
    left = len(plan.resources) - plan.possible
    say(f"{count(plan.possible, 'resource')} to {plan.verb}, {left} left alone.", bold=True)
