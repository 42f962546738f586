"""Prints the results of `doctor`."""

from collections import Counter

from eksid.api.operate.doctor import Diagnosis
from eksid.api.repeats import items_once
from eksid.cli.output import say, say_labelled
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import count

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "unknown": "magenta"}


def say_diagnosis(result: Diagnosis) -> None:
    """Prints each finding, with its fix."""
    several = len({finding.account for finding in result.findings} - {None}) > 1
    items = []
    for finding in sorted(result.findings, key=lambda f: list(_COLOURS).index(f.status)):
        account = f"{finding.account}: " if finding.account and several else ""
        fix = for_this_stack(finding.fix).split("\n")
        items.append((finding.status, account + finding.message, *fix))
    for item in items_once(items):
        say_labelled(*item, colour=_COLOURS[item[0]])
    totals = Counter(finding.status for finding in result.findings)
    unmade = f", {count(totals['unknown'], 'check')} not made" if totals["unknown"] else ""
    summary = f"{count(totals['problem'], 'problem')}, {count(totals['warning'], 'warning')}"
    say(f"{summary}{unmade}.", bold=True)
