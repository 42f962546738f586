"""Prints the results of `wait`."""

from eksid.cli.grants import say_rows
from eksid.cli.output import say, say_warnings
from eksid_core.readiness.verdict import Readiness


def say_readiness(result: Readiness) -> None:
    """Prints the grants that were waited for."""
    rows = result.grants
    # A ready grant has a reason only if there is more to know, such as trust that is too wide.
    say_rows([row for row in rows if row.reason or not row.ready])
    say_warnings(result.warnings)
    say(result.summary, bold=True)
