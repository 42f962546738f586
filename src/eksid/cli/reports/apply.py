"""Prints the results of `apply` and `rollback`."""

from eksid.api import Installation
from eksid.api.mappings.files import Applied
from eksid.api.plan.plans import Plan
from eksid.cli.ending import Confirmation, show
from eksid.cli.output import say
from eksid.cli.plans import say_plan
from eksid_core.model.commands import command
from eksid_core.model.names import some


def confirm_and_apply(installation: Installation, plan: Plan, confirmation: Confirmation) -> None:
    """Shows the plan, asks, applies it, and prints the result."""
    confirmation.ask(plan, say_plan, None if plan.already_applied else f"Apply {_changed(plan)}?")
    show(installation.apply(plan), _say_applied, confirmation.json, after=plan)


def _changed(plan: Plan) -> str:
    return some([file.name for file in plan.files if file.action != "keep"], "file")


def _say_applied(result: Applied) -> None:
    started = " Its outstanding changes are queued." if result.changes else ""
    if result.applied:
        how = f"revision {result.revision}" if result.revision else str(result.id)
        say(f"Applied {_changed(result)} as {how}. `{command('status')}` shows the result.")
    elif result.file:
        say(f"{result.file.name} is already applied, as revision {result.revision}.{started}")
    else:
        say(f"Every file is already applied.{started}")
