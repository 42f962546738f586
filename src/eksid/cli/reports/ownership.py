"""Prints the results of `adopt` and `release`."""

from collections.abc import Callable

from eksid.api.migrate.ownership import OwnershipPlan
from eksid.api.repeats import items_once
from eksid.cli.ending import Confirmation, end
from eksid.cli.output import say, say_labelled
from eksid_core.model.names import count


def confirm_and_run(
    plan: OwnershipPlan, run: Callable[[OwnershipPlan], OwnershipPlan], confirmation: Confirmation
) -> None:
    """Shows the plan, asks, runs it, and exits."""
    if not plan.possible:
        end(plan, _say_plan, confirmation.json)
    confirmation.ask(plan, _say_plan, f"{plan.verb.title()} {count(plan.possible, 'resource')}?")
    failed = f"Could not {plan.verb} everything. The rest is unaffected."
    end(run(plan), _say_done, confirmation.json, failed=failed, after=plan)


def _say_done(result: OwnershipPlan) -> None:
    if result.done and not result.failures:
        say("Done.")


def _say_plan(plan: OwnershipPlan) -> None:
    careful = {each.title for each in plan.resources if each.obstacle or each.warnings}
    items = (
        (
            "leave" if resource.obstacle else plan.verb,
            resource.title,
            resource.obstacle or "",
            *(f"{'would' if resource.obstacle else 'then'} {step}" for step in resource.steps),
            *(f"Warning: {warning}" for warning in resource.warnings),
        )
        for resource in plan.resources
    )
    for item in items_once(items):
        say_labelled(*item, colour="yellow" if item[1] in careful else "green")
    left = len(plan.resources) - plan.possible
    say(f"{count(plan.possible, 'resource')} to {plan.verb}, {left} left alone.", bold=True)
