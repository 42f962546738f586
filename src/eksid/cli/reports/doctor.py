"""Prints the results of `doctor`."""

from collections import Counter

from eksid.api.operate.doctor import Diagnosis
from eksid.cli.output import say, say_labelled
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import count

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "unknown": "magenta"}


def say_diagnosis(result: Diagnosis) -> None:
    """Prints each finding, with its fix."""
    several = len({finding.account for finding in result.findings} - {None}) > 1
    for finding in sorted(result.findings, key=lambda f: list(_COLOURS).index(f.status)):
        account = f"{finding.account}: " if finding.account and several else ""
        fix = for_this_stack(finding.fix).split("\n")
        say_labelled(
            finding.status, account + finding.message, *fix, colour=_COLOURS[finding.status]
        )
    totals = Counter(finding.status for finding in result.findings)
    unmade = f", {count(totals['unknown'], 'check')} not made" if totals["unknown"] else ""
    summary = f"{count(totals['problem'], 'problem')}, {count(totals['warning'], 'warning')}"
    say(f"{summary}{unmade}.", bold=True)
