"""The `grant` command."""

import shlex
from functools import partial
from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK, DEFAULT_WAIT
from eksid.cli import completion
from eksid.cli.ending import Confirmation, end
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import confirm
from eksid_core.model.text import Invalid


def grant(
    more: Annotated[
        list[str] | None,
        typer.Argument(hidden=True, metavar="VALUE", autocompletion=completion.more_to_grant),
    ] = None,
    principal: Annotated[
        str | None, typer.Option(metavar="NAME", help="A role, user or permission set.")
    ] = None,
    role: Annotated[str | None, typer.Option(metavar="NAME", help="A role, or its ARN.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="A user, or its ARN.")] = None,
    permission_set: Annotated[
        str | None, typer.Option(metavar="NAME", help="An Identity Center permission set.")
    ] = None,
    clusters: Annotated[
        list[str] | None, typer.Option(metavar="SELECTOR", help="Names, key=value tags, or all.")
    ] = None,
    access: Annotated[
        list[str] | None,
        typer.Option(
            metavar="POLICY...",
            help="Like view, or edit@payments.",
            autocompletion=completion.policies,
        ),
    ] = None,
    pod_identity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMESPACE/NAME...",
            help="Service accounts that get the role.",
            autocompletion=completion.presets,
        ),
    ] = None,
    irsa: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMESPACE/NAME...",
            help="The same, through IRSA.",
            autocompletion=completion.presets,
        ),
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
    """Give or request access that ends by itself.

    There is no file to edit. For a team it is a request, within a guardrail.

    \b
    Examples:
      eksid grant --role ops --clusters eu --access edit --for 2h --reason Outage
      eksid grant --list
    """
    from eksid.api import Installation, RequestRefused
    from eksid.cli.reports.grant import (
        say_ended,
        say_granted,
        say_grants,
        say_list,
        say_plan,
        say_refusal,
    )

    installation = Installation(stack)
    asks = [words for words in (access, pod_identity, irsa, groups) if words]
    giving = any((principal, role, user, permission_set, clusters, asks, duration))
    if giving + listing + (ending is not None) > 1 or (more and not asks) or (listing and wait):
        raise Invalid("Give one grant with its options, or pass --list, or --end ID.")
    if more and len(asks) > 1:
        raise Invalid(f"Repeat the option before {shlex.quote(more[0])}, to say which it is for.")
    if more:
        asks[0] += more
    if listing:
        end(installation.temporary_grants(), say_list, json)
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    if ending is not None:
        if dry_run or not yes:  # with --yes, a request may be over already
            found = installation.temporary_grant(ending)
            confirmation.ask(found, say_grants, "End this grant?", attention=True)
        else:
            confirm(None)
        ended = installation.end_grant(ending, wait=wait, timeout=timeout)
        end(ended, partial(say_ended, shown=not yes), json)
    try:
        plan = installation.plan_grant(
            principal=principal,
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
        confirmation.ask(plan, say_plan, f"Grant this for {plan.duration}?", attention=True)
        given = installation.grant(plan, wait=wait, timeout=timeout)
    except RequestRefused as refused:
        end(refused.result, say_refusal, json, attention=True)
    end(
        given,
        partial(say_granted, waited=wait),
        json,
        attention=not given.granted if wait else None,
    )
