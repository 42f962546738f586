"""The `grant` command."""

import shlex
from functools import partial
from typing import Annotated

import typer

from eksid.api import Installation, RequestRefused
from eksid.api.connection import DEFAULT_STACK
from eksid.api.revoke.delivery import Ended, Granted
from eksid.api.revoke.revocations import DEFAULT_WAIT
from eksid.api.revoke.temporary import GrantPlan, Temporary, TemporaryGrants
from eksid.api.team.requests import Refusal
from eksid.cli.ending import Confirmation, end
from eksid.cli.grants import say_rows
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import confirm, say, say_labelled, say_table, say_warnings
from eksid_core.model.commands import command, for_this_stack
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
    irsa: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMESPACE/NAME...", help="The same, through IRSA."),
    ] = None,
    groups: Annotated[
        list[str] | None, typer.Option(metavar="GROUP...", help="Kubernetes groups.")
    ] = None,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="TIME", help="Like 90m, 2h or 3d."),
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why. The history keeps it.")] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait until it is in place, or gone.")
    ] = False,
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
    """Give access that ends by itself, or as a team ask for it, with no file to edit."""
    installation = Installation(stack)
    asks = [words for words in (access, pod_identity, irsa, groups) if words]
    giving = any((role, user, permission_set, clusters, asks, duration))
    if giving + listing + (ending is not None) > 1 or (more and not asks) or (listing and wait):
        raise Invalid("Give one grant with its options, or pass --list, or --end ID.")
    if more and len(asks) > 1:
        raise Invalid(f"Repeat the option before {shlex.quote(more[0])}, to say which it is for.")
    if more:
        asks[0] += more
    if listing:
        end(installation.temporary_grants(), _say_list, json)
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    if ending is not None:
        if dry_run or not yes:  # with --yes, a request may be over already
            found = installation.temporary_grant(ending)
            confirmation.ask(found, _say_grants, "End this grant?", attention=True)
        else:
            confirm(None)
        ended = installation.end_grant(ending, wait=wait, timeout=timeout)
        end(ended, partial(_say_ended, shown=not yes), json)
    try:
        plan = installation.plan_grant(
            role=role,
            user=user,
            permission_set=permission_set,
            clusters=" ".join(clusters) if clusters else None,
            access=access or (),
            pod_identity=pod_identity or (),
            irsa=irsa or (),
            groups=groups or (),
            duration=duration,
            reason=reason,
        )
        confirmation.ask(plan, _say_plan, f"Grant this for {plan.duration}?", attention=True)
        given = installation.grant(plan, wait=wait, timeout=timeout)
    except RequestRefused as refused:
        end(refused.result, _say_refusal, json, attention=True)
    end(
        given,
        partial(_say_granted, waited=wait),
        json,
        attention=not given.granted if wait else None,
    )


def _say_refusal(refusal: Refusal) -> None:
    if refusal.obstacles:
        say_rows(refusal.obstacles)
    else:
        say_labelled("denied", refusal.reason, for_this_stack(refusal.fix))
    say("Refused. Nothing was stored.", "red", bold=True)


def _say_ended(ended: Ended, shown: bool) -> None:
    if not shown:
        _say_grants(ended)
    say_rows(ended.remaining)
    if ended.gone:
        say(f"Ended {ended.id}. Its access is gone.", bold=True)
    elif ended.remaining:
        say(f"Ended {ended.id}, but its access was not seen to go.", "red", bold=True)
    else:
        check = command("status --principal", ended.principal)
        say(f"Ended {ended.id}. To see its access go: {check}", bold=True)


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


def _say_list(found: TemporaryGrants) -> None:
    if found.grants:
        _say_grants(*found.grants)
    elif not found.failures:
        say("No temporary grant is in force.")


def _say_grants(*grants: Temporary) -> None:
    rows = [(g.id, g.principal, g.clusters, _what(g), _until(g), g.by, g.reason) for g in grants]
    say_table(("ID", "PRINCIPAL", "CLUSTERS", "ACCESS", "UNTIL", "BY", "REASON"), rows)


def _what(given: GrantPlan | Temporary) -> str:
    others = {"pod-identity": given.pod_identity, "irsa": given.irsa, "group": given.groups}
    labelled = (f"{kind}:{subject}" for kind, subjects in others.items() for subject in subjects)
    return " ".join((*given.access, *labelled))


def _until(given: Temporary) -> str:
    return show_time(given.expires) if given.expires else ""
