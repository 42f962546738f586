"""Prints a plan for the terminal."""

from eksid.api.plan.plans import Plan
from eksid.cli.grants import say_rows
from eksid.cli.output import say, say_labelled, say_warnings
from eksid.cli.plan_lines import admin_lines, edit_groups, gain_groups, headline, step_groups

_COLOURS = {"+": "green", "~": "yellow", "-": "red"}


def say_plan(plan: Plan) -> None:
    """Prints the edits, the gains, the steps by their clusters, then what needs a person."""
    for heading, lines in (
        *edit_groups(plan),
        *gain_groups(plan),
        *step_groups(plan, plan.changes),
    ):
        say(heading, bold=True)
        for line in lines:
            say(f"  {line}", _COLOURS.get(line[0]))
        say()
    unusual = [row for row in plan.grants if row.needs_attention or row.deferred or not row.cluster]
    say_rows([row for row in unusual if row.caused or not plan.compared], every_cluster=True)
    if plan.compared and (older := [row for row in unusual if not row.caused]):
        say("As before this change:", bold=True)
        say_rows(older)
    warnings = [*admin_lines(plan), *plan.warnings]
    say_warnings(warnings)
    for line in plan.unknown:
        say_labelled("unknown", line, colour="yellow")
    for line in plan.collisions:
        say_labelled("collision", line, colour="red")
    if unusual or warnings or plan.unknown or plan.collisions:
        say()
    for line in headline(plan):
        say(line, bold=True)
