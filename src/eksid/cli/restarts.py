"""Prints what `pods --restart` would do, or did."""

from collections import Counter
from itertools import groupby

from eksid.api.pods.restart import Restart
from eksid.cli.output import say, say_labelled
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import count, some

_COLOURS = {"planned": "yellow", "replaced": "green", "left": "magenta", "evicted": "red"}


def say_restart(result: Restart) -> None:
    """Prints the pods by workload, and then the totals."""
    groups = groupby(result.pods, lambda r: (r.state, r.cluster, r.namespace, r.workload, r.reason))
    for (state, *place, reason), rows in groups:
        text = f"{some([row.name for row in rows], 'pod')}: {for_this_stack(reason)}"
        say_labelled(state, "  ".join(place), text, colour=_COLOURS.get(state))
    states = Counter(row.state for row in result.pods)
    totals = ", ".join(f"{number} {state}" for state, number in states.items())
    summary = f"{count(len(result.pods), 'pod')}: {totals}." if totals else "No pod to restart."
    say(summary, bold=True)
