"""Prints the results of `grant`."""

from eksid.api.revoke.delivery import Ended, Granted
from eksid.api.revoke.temporary import GrantPlan, Temporary, TemporaryGrants
from eksid.api.team.requests import Refusal
from eksid.cli.grants import say_rows
from eksid.cli.output import say, say_labelled, say_table, say_warnings
from eksid_core.model.commands import command, for_this_stack
from eksid_core.model.names import cluster_labels, some
from eksid_core.model.text import show_time


def say_refusal(refusal: Refusal) -> None:
    """Prints why a request was refused."""
    if refusal.obstacles:
        say_rows(refusal.obstacles)
    else:
        say_labelled("denied", refusal.reason, for_this_stack(refusal.fix))
    say("Refused. Nothing was stored.", "red", bold=True)


def say_ended(ended: Ended, shown: bool) -> None:
    """Prints what became of an ended grant. `shown` means that the preview named it."""
    if not shown:
        say_grants(ended)
    say_rows(ended.remaining)
    if ended.gone:
        say(f"Ended {ended.id}. Its access is gone.", bold=True)
    elif ended.remaining:
        say(f"Ended {ended.id}, but its access was not seen to go.", "red", bold=True)
    else:
        check = command("status --principal", ended.principal)
        say(f"Ended {ended.id}. To see its access go: {check}", bold=True)


def say_granted(given: Granted, waited: bool) -> None:
    """Prints whether the access is in place, and how to end it."""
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


def say_plan(plan: GrantPlan) -> None:
    """Prints what would be granted, and what stands in its way."""
    where = ", ".join(cluster_labels(plan.clusters).values())
    whom = [f"to {arn}" for arn in plan.principals]
    say_labelled("grant", _what(plan), *whom, f"on {where}", colour="green")
    say_rows(plan.obstacles)
    say_warnings(plan.warnings)


def say_list(found: TemporaryGrants) -> None:
    """Prints the grants in force, or that there is none."""
    if found.grants:
        say_grants(*found.grants)
    elif not found.failures:
        say("No temporary grant is in force.")


def say_grants(*grants: Temporary) -> None:
    """Prints temporary grants as a table."""
    rows = [(g.id, g.principal, g.clusters, _what(g), _until(g), g.by, g.reason) for g in grants]
    say_table(("ID", "PRINCIPAL", "CLUSTERS", "ACCESS", "UNTIL", "BY", "REASON"), rows)


def _what(given: GrantPlan | Temporary) -> str:
    others = {"pod-identity": given.pod_identity, "irsa": given.irsa, "group": given.groups}
    labelled = (f"{kind}:{subject}" for kind, subjects in others.items() for subject in subjects)
    return " ".join((*given.access, *labelled))


def _until(given: Temporary) -> str:
    return show_time(given.expires) if given.expires else ""
