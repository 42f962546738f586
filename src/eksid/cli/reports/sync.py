"""Prints the results of `sync`."""

from eksid.api.operate.sync import Sweep
from eksid.cli.output import say, say_warnings
from eksid_core.model.commands import command
from eksid_core.model.names import count


def say_sweep(sweep: Sweep) -> None:
    """Prints what the sweep queued."""
    if sweep.unfinished:
        say_warnings(["Time ran out while listing IAM. Run this again to list the rest."])
    others = sweep.other_accounts
    say(
        f"Queued {count(len(sweep.clusters), 'cluster')} and "
        f"{count(sweep.principals_to_read, 'changed principal')}. "
        + (f"So are {count(others, 'other account')}. " if others else "")
        + f"`{command('status')}` shows the result."
    )
