"""`doctor`."""

from collections import Counter

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.cli.options import Json, StackName
from eksid.cli.output import finish, say, say_json, say_labelled
from eksid_core.model.names import count

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "unknown": "magenta"}


def doctor(stack: StackName = DEFAULT_STACK, json: Json = False) -> None:
    """Check the installation, and say how to fix what is wrong.

    Exits with 3 if there is a problem, or a check could not be made. Warnings alone exit with 0.
    """
    result = Installation(stack).doctor()
    if json:
        say_json(result)
    else:
        several = len({each.account for each in result.findings} - {None}) > 1
        for each in sorted(result.findings, key=lambda each: list(_COLOURS).index(each.status)):
            message = (
                f"{each.account}: {each.message}" if each.account and several else each.message
            )
            say_labelled(each.status, message, *each.fix.split("\n"), colour=_COLOURS[each.status])
        totals = Counter(each.status for each in result.findings)
        unmade = f", {count(totals['unknown'], 'check')} not made" if totals["unknown"] else ""
        summary = f"{count(totals['problem'], 'problem')}, {count(totals['warning'], 'warning')}"
        say(f"{summary}{unmade}.", bold=True)
    finish(attention=result.needs_attention)
