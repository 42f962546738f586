"""The `grant` command."""

import shlex
from functools import partial
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.revoke.delivery import Granted
from eksid.api.revoke.revocations import DEFAULT_WAIT
from eksid.api.revoke.temporary import LONGEST_GRANT, GrantPlan, Temporary
from eksid.cli.ending import Confirmation, end
from eksid.cli.grants import say_rows
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import say, say_labelled, say_table, say_warnings
from eksid_core.model.commands import command
from eksid_core.model.names import cluster_labels, some
from eksid_core.model.text import Invalid, show_time


def grant(
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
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
    pod_identity: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMESPACE/NAME...", help="Service accounts that get the role."),
    ] = None,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="TIME", help=f"Like 90m or 2h, up to {LONGEST_GRANT.days}d."),
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why. The history keeps it.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until it is in place.")] = False,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long --wait waits.")
    ] = DEFAULT_WAIT,
    listing: Annotated[bool, typer.Option("--list", help="Show the grants in force.")] = False,
    ending: Annotated[
        str | None, typer.Option("--end", metavar="ID", help="End this grant now.")
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Give access that ends by itself, with no file to edit."""
    installation = Installation(stack)
    giving = any((role, user, permission_set, clusters, access, pod_identity, duration, wait))
    if giving + listing + (ending is not None) > 1 or (more and not giving):
        raise Invalid("Give one grant with its options, or pass --list, or --end ID.")
    if more and bool(access) == bool(pod_identity):
        raise Invalid(f"Put --access or --pod-identity before {shlex.quote(more[0])}.")
    if listing:
        end(installation.temporary_grants(), lambda found: _say_grants(*found.grants), json)
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    if ending is not None:
        found = installation.temporary_grant(ending)
        confirmation.ask(found, _say_grants, "End this grant?", attention=True)
        end(installation.end_grant(ending), lambda gone: say(f"Ended {gone.id}.", bold=True), json)
    plan = installation.plan_grant(
        role=role,
        user=user,
        permission_set=permission_set,
        clusters=" ".join(clusters) if clusters else None,
        access=[*access, *(more or ())] if access else (),
        pod_identity=[*pod_identity, *(more or ())] if pod_identity else (),
        duration=duration,
        reason=reason,
    )
    confirmation.ask(plan, _say_plan, f"Grant this for {plan.duration}?", attention=True)
    given = installation.grant(plan, wait=wait, timeout=timeout)
    end(
        given,
        partial(_say_granted, waited=wait),
        json,
        attention=not given.granted if wait else None,
    )


def _say_granted(given: Granted, waited: bool) -> None:
    if waited:  # otherwise the plan has just shown them
        say_rows(given.obstacles)
    until, check = _until(given), command("wait --principal", given.principal)
    if given.granted:
        say(f"Granted until {until}.", bold=True)
    elif given.obstacles or waited:
        where = some(sorted({row.cluster for row in given.obstacles if row.cluster}))
        say(f"Not in place on {where or 'every cluster'}.", "red", bold=True)
        say(f"The request stands until {until}. After the fix above, run: {check}")
    else:
        say(f"Requested until {until}. To see it in place: {check}", bold=True)
    say(f"To end it sooner: {command('grant --end', given.id)}")


def _say_plan(plan: GrantPlan) -> None:
    where = ", ".join(cluster_labels(plan.clusters).values())
    whom = [f"to {arn}" for arn in plan.principals]
    say_labelled("grant", _what(plan), *whom, f"on {where}", colour="green")
    say_rows(plan.obstacles)
    say_warnings(plan.warnings)


def _say_grants(*grants: Temporary) -> None:
    rows = [(g.id, g.principal, g.clusters, _what(g), _until(g), g.by, g.reason) for g in grants]
    if rows:
        say_table(("ID", "PRINCIPAL", "CLUSTERS", "ACCESS", "UNTIL", "BY", "REASON"), rows)
    else:
        say("No temporary grant is in force.")


def _what(given: GrantPlan | Temporary) -> str:
    pods = (f"pod-identity:{subject}" for subject in given.pod_identity)
    return " ".join((*given.access, *pods))


def _until(given: Temporary) -> str:
    return show_time(given.expires) if given.expires else ""
