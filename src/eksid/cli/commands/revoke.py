"""The `revoke` and `reinstate` commands."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK, DEFAULT_WAIT
from eksid.cli.ending import Confirmation, end
from eksid.cli.options import DryRun, Json, StackName, Yes
from eksid.cli.output import say
from eksid_core.model.text import Invalid

_WHOM = "A name, role/NAME, user/NAME, permission-set/NAME, or an ARN."
_Principal = Annotated[
    str | None, typer.Option("--principal", metavar="NAME", help="The same as PRINCIPAL.")
]


def _once(argument: str | None, option: str | None) -> str | None:
    if argument is not None and option is not None:
        raise Invalid("Name the principal once.")
    return option if argument is None else argument


def revoke(
    principal: Annotated[str | None, typer.Argument(help=_WHOM)] = None,
    named: _Principal = None,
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
    """Take away all that eksid gave a principal, and keep it away.

    A principal is a role, a user or a permission set.

    \b
    Example:
      eksid revoke role/ci-deploy --reason "Leaked token"
    """
    from eksid.api import Installation
    from eksid.cli.reports.revoke import say_plan, say_result, say_revocations

    installation, principal = Installation(stack), _once(principal, named)
    if listing == (principal is not None):
        raise Invalid("Name a principal to revoke, or pass --list alone.")
    if principal is None:
        end(installation.revocations(), lambda found: say_revocations(found.revocations), json)
    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    plan = installation.plan_revocation(principal, reason=reason or "", foreign=foreign)
    confirmation.ask(plan, say_plan, f"Revoke {plan.principal}?", attention=True)
    failed = "The revocation is in force, but some of the access may remain."
    end(installation.revoke(plan, timeout=timeout), say_result, json, failed=failed)


def reinstate(
    principal: Annotated[str | None, typer.Argument(help=_WHOM)] = None,
    named: _Principal = None,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Lift a revocation.

    The principal gets again whatever files, tags and requests ask.
    """
    from eksid.api import Installation
    from eksid.cli.reports.revoke import say_reinstatement

    if (principal := _once(principal, named)) is None:
        raise Invalid("Name a principal to reinstate.")
    confirmation = Confirmation(yes=yes, json=json)
    installation = Installation(stack)
    plan = installation.plan_reinstatement(principal)
    question = "Lift this, and give back whatever files, tags and requests ask for?"
    confirmation.ask(plan, say_reinstatement, question)
    names = ", ".join(revocation.principal for revocation in plan.reinstated)
    end(installation.reinstate(plan), lambda _: say(f"Reinstated {names}.", bold=True), json)
