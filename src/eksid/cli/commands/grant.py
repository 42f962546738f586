"""`grant`."""

from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.revoke.temporary import LONGEST_GRANT, GrantPlan, Temporary
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import (
    check_json_can_go_ahead,
    confirm,
    finish,
    say,
    say_json,
    say_labelled,
    say_table,
)
from eksid_core.model.names import cluster_labels
from eksid_core.model.text import Invalid, show_time


def grant(
    more_access: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    role: Annotated[str | None, typer.Option(metavar="NAME", help="A role, or its ARN.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="A user, or its ARN.")] = None,
    permission_set: Annotated[
        str | None, typer.Option(metavar="NAME", help="An Identity Center permission set.")
    ] = None,
    clusters: Annotated[
        list[str] | None, typer.Option(metavar="SELECTOR", help="Names, key=value tags, or all.")
    ] = None,
    access: Annotated[
        list[str] | None, typer.Option(metavar="POLICY...", help="Like view, or edit@payments.")
    ] = None,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="TIME", help=f"Like 90m or 2h, up to {LONGEST_GRANT.days}d."),
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why. The history keeps it.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the grants in force.")] = False,
    end: Annotated[str | None, typer.Option(metavar="ID", help="End this grant now.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Give access that ends by itself, with no file to edit."""
    installation = Installation(stack)
    giving = any((role, user, permission_set, clusters, access, duration))
    if giving + listing + (end is not None) > 1 or (more_access and not access):
        raise Invalid("Give one grant with its options, or pass --list, or --end ID.")
    if listing:
        found = installation.temporary_grants()
        say_json(found) if json else _say_grants(found.grants)
        return
    check_json_can_go_ahead(json=json, yes=yes, dry_run=dry_run)
    if end is not None:
        _end(installation, end, dry_run=dry_run, yes=yes, json=json)
        return
    plan = installation.plan_grant(
        role=role,
        user=user,
        permission_set=permission_set,
        clusters=" ".join(clusters) if clusters else None,
        access=[*(access or ()), *(more_access or ())],
        duration=duration,
        reason=reason,
    )
    if dry_run:
        (say_json if json else _say_plan)(plan)
        finish(attention=True)
    if not json:
        _say_plan(plan)
    confirm(f"Grant this for {plan.duration}?", yes=yes)
    given = installation.grant(plan)
    if json:
        say_json(given)
    else:
        say(f"Granted until {_until(given)}. To end it sooner: eksid grant --end {given.id}")


def _end(installation: Installation, id: str, *, dry_run: bool, yes: bool, json: bool) -> None:
    found = installation.temporary_grant(id)
    if not json:
        _say_grants([found])
    if not dry_run:
        confirm("End this grant?", yes=yes)
        found = installation.end_grant(id)
    if json:
        say_json(found)
    elif not dry_run:
        say(f"Ended {found.id}.", bold=True)
    finish(attention=dry_run)


def _say_plan(plan: GrantPlan) -> None:
    where = ", ".join(cluster_labels(plan.clusters).values())
    whom = [f"to {arn}" for arn in plan.principals]
    say_labelled("grant", " ".join(plan.access), *whom, f"on {where}", colour="green")
    for warning in plan.warnings:
        say_labelled("warning", warning, colour="yellow")


def _say_grants(grants: list[Temporary]) -> None:
    rows = [
        (g.id, g.principal, g.clusters, " ".join(g.access), _until(g), g.by, g.reason)
        for g in grants
    ]
    if rows:
        say_table(("ID", "PRINCIPAL", "CLUSTERS", "ACCESS", "UNTIL", "BY", "REASON"), rows)
    else:
        say("No temporary grant is in force.")


def _until(given: Temporary) -> str:
    return show_time(given.expires) if given.expires else ""
