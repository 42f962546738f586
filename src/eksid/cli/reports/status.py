"""Prints the results of `status`."""

from collections import Counter

from eksid.cli.grants import say_rows
from eksid.cli.output import say, say_labelled
from eksid_core.model.clusters import FREEZE_TAG
from eksid_core.model.names import count
from eksid_core.readiness.rows import stale_notes
from eksid_core.readiness.status import Status


def say_status(result: Status) -> None:
    """Prints the grants, and their totals by state."""
    rows = result.grants
    say_rows(rows)
    for cluster in result.frozen:
        say_labelled("frozen", f"{cluster} is tagged {FREEZE_TAG}=true.", colour="blue")
    for note in stale_notes(rows):
        say_labelled("stale", note, colour="yellow")
    states = Counter("broken" if row.broken else row.state for row in rows).most_common()
    totals = ", ".join(f"{number} {state}" for state, number in states)
    say(count(len(rows), "grant") + (f": {totals}." if rows else "."), bold=True)
