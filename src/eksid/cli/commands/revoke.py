"""The `revoke` and `reinstate` commands."""

from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.revoke.matches import MatchedRequest
from eksid.api.revoke.remaining import RemainingAccess
from eksid.api.revoke.revocations import (
    DEFAULT_WAIT,
    InForce,
    Reinstatement,
    RevocationPlan,
    Revoked,
)
from eksid.cli.ending import Confirmation, end
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import say, say_labelled, say_table, say_warnings
from eksid_core.model.commands import command
from eksid_core.model.names import count, short, some
from eksid_core.model.text import Invalid, show_time

_WHOM = "A name, role/NAME, user/NAME, permission-set/NAME, or an ARN."
_MOST_REQUESTS = 20


def revoke(
    principal: Annotated[str | None, typer.Argument(help=_WHOM)] = None,
    reason: Annotated[str | None, typer.Option(help="Why. The history keeps it.")] = None,
    foreign: Annotated[
        bool, typer.Option("--foreign", help="Also delete others' entries and associations for it.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the stack.")
    ] = DEFAULT_WAIT,
    listing: Annotated[bool, typer.Option("--list", help="Show what is revoked.")] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Take away all that eksid gave a role, user or permission set, and keep it away."""
    installation = Installation(stack)
    if listing == (principal is not None):
        raise Invalid("Name a principal to revoke, or pass --list alone.")
    if principal is None:
        end(installation.revocations(), lambda found: _say_revocations(found.revocations), json)
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    plan = installation.plan_revocation(principal, reason=reason or "", foreign=foreign)
    confirmation.ask(plan, _say_plan, f"Revoke {plan.principal}?", attention=True)
    failed = "The revocation is in force, but some of the access may remain."
    end(installation.revoke(plan, timeout=timeout), _say_result, json, failed=failed)


def reinstate(
    principal: Annotated[str, typer.Argument(help=_WHOM)],
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Lift a revocation. The principal gets again whatever files, tags and requests ask."""
    confirmation = Confirmation(yes=yes, json=json)
    installation = Installation(stack)
    plan = installation.plan_reinstatement(principal)
    question = "Lift this, and give back whatever files, tags and requests ask for?"
    confirmation.ask(plan, _say_reinstatement, question)
    names = ", ".join(revocation.principal for revocation in plan.reinstated)
    end(installation.reinstate(plan), lambda _: say(f"Reinstated {names}.", bold=True), json)


def _say_revocations(revocations: list[InForce]) -> None:
    rows = [
        (r.principal, show_time(r.since) if r.since else "", r.by, "yes" * r.foreign, r.reason)
        for r in revocations
    ]
    if rows:
        say_table(("PRINCIPAL", "SINCE", "BY", "FOREIGN", "REASON"), rows)
    else:
        say("Nothing is revoked.")


def _say_plan(plan: RevocationPlan) -> None:
    for match in plan.matches:
        where = some([id.name for id in match.clusters]) or "no cluster"
        say_labelled("revoke", f"{match.principal}, on {where}", colour="red")
    _say_requests("deny", plan.requests)
    say_warnings(plan.warnings)


def _say_reinstatement(plan: Reinstatement) -> None:
    _say_revocations(plan.reinstated)
    _say_requests("revive", plan.requests)
    if plan.requests:
        say(f"End any that stolen credentials made: {command('grant --end ID')}")


def _say_requests(label: str, requests: list[MatchedRequest]) -> None:
    for each in requests[:_MOST_REQUESTS]:
        whose = f"request/{each.id}, by {short(each.caller)} for {short(each.role)}"
        what = f"{', '.join(each.asks)} on {each.clusters}, until {show_time(each.expires)}"
        say_labelled(label, whose, what, colour="red")
    if more := requests[_MOST_REQUESTS:]:
        say_labelled(label, f"{count(len(more), 'more request')}, which --json lists", colour="red")


def _say_result(result: Revoked) -> None:
    """Prints the commands in the order in which to run them: stolen credentials come first."""
    if result.sessions:
        say("Everywhere", bold=True)
        _say_leftovers(result.sessions)
    for cluster in result.clusters:
        say(str(cluster.id), bold=True)
        for gone in cluster.gone:
            text = f"{short(gone.principal)}: {gone.kind} {gone.subject}"
            say_labelled("gone", text, colour="green")
        _say_leftovers(cluster.still_works)
    if any(left.certain for cluster in result.clusters for left in cluster.still_works):
        say("What remains can start new sessions. Once it is gone, revoke again to stop those.")
    gone_in_all = count(sum(len(cluster.gone) for cluster in result.clusters), "grant")
    say(f"Revoked {result.principal}: {gone_in_all} gone.", bold=True)


def _say_leftovers(leftovers: list[RemainingAccess]) -> None:
    for leftover in leftovers:
        label, colour = ("remains", "red") if leftover.certain else ("check", "yellow")
        say_labelled(label, leftover.text, f"$ {leftover.command}", colour=colour)
