"""Prints the results of `revoke` and `reinstate`."""

from eksid.api.revoke.matches import MatchedRequest
from eksid.api.revoke.remaining import RemainingAccess
from eksid.api.revoke.revocations import InForce, Reinstatement, RevocationPlan, Revoked
from eksid.cli.output import say, say_labelled, say_table, say_warnings
from eksid_core.model.names import count, short, some
from eksid_core.model.text import show_time

_MOST_REQUESTS = 20


def say_revocations(revocations: list[InForce]) -> None:
    """Prints revocations as a table."""
    rows = [
        (r.principal, show_time(r.since) if r.since else "", r.by, "yes" * r.foreign, r.reason)
        for r in revocations
    ]
    if rows:
        say_table(("PRINCIPAL", "SINCE", "BY", "FOREIGN", "REASON"), rows)
    else:
        say("Nothing is revoked.")


def say_plan(plan: RevocationPlan) -> None:
    """Prints what a revocation matches."""
    for match in plan.matches:
        where = some([id.name for id in match.clusters]) or "no cluster"
        say_labelled("revoke", f"{match.principal}, on {where}", colour="red")
    _say_requests("end", plan.requests)
    say_warnings(plan.warnings)


def say_reinstatement(plan: Reinstatement) -> None:
    """Prints the revocations to lift, and the requests that stay ended."""
    say_revocations(plan.reinstated)
    _say_requests("ended", plan.requests)


def _say_requests(label: str, requests: list[MatchedRequest]) -> None:
    for each in requests[:_MOST_REQUESTS]:
        whose = f"request/{each.id}, by {short(each.caller)} for {short(each.role)}"
        what = f"{', '.join(each.asks)} on {each.clusters}, until {show_time(each.expires)}"
        say_labelled(label, whose, what, colour="red")
    if more := requests[_MOST_REQUESTS:]:
        say_labelled(label, f"{count(len(more), 'more request')}, which --json lists", colour="red")


def say_result(result: Revoked) -> None:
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
