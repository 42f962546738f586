"""Prints the results of `selftest`."""

from eksid.api.operate.selftest import SelftestPlan
from eksid.api.operate.selftest.report import SelftestReport
from eksid.cli.output import say, say_labelled
from eksid_core.model.commands import command, for_this_stack
from eksid_core.model.reasons import Reason

_BROUGHT_BY = {"event": "an event", "sweep": "a sweep", "other": "other work"}


def say_plan(plan: SelftestPlan) -> None:
    """Prints what the selftest would make and remove."""
    boundary = f"with the boundary {plan.permissions_boundary}" if plan.permissions_boundary else ""
    say_labelled("apply", f"the file {plan.name}, with a guardrail for the role below alone")
    say_labelled("create", f"{plan.role}, which has no permissions", boundary)
    say_labelled(
        "grant", f"it Pod Identity and view in the namespace {plan.name} of {plan.cluster}"
    )
    say_labelled("remove", f"all of that. `{command('rollback')}` passes over the two applies.")
    for name in plan.other_runs:
        say_labelled("remove", f"what the run {name} made, unless it is under way")


def say_report(report: SelftestReport) -> None:
    """Prints each step, and each reason once."""
    said: set[Reason] = set()
    for step in report.steps:
        text = step.name
        if step.brought_by:
            text += f" after {step.seconds} s, by {_BROUGHT_BY[step.brought_by]} ({step.cause})"
        lines = []
        for reason in step.reasons:
            if reason not in said:
                lines += [reason.text, *for_this_stack(reason.fix).split("\n")]
        said.update(step.reasons)
        label, colour = ("ok", "green") if step.ok else ("failed", "red")
        say_labelled(label, text, *lines, colour=colour)
    say("The selftest passed." if report.passed else "The selftest failed.", bold=True)
