"""Prints the results of `sync`."""

from eksid.api.operate.sync import Sweep
from eksid.cli.output import say, say_warnings
from eksid_core.model.commands import command
from eksid_core.model.names import count


def say_sweep(sweep: Sweep) -> None:
    """Prints what the sweep queued."""
    if sweep.unfinished:
        say_warnings(["Time ran out while listing IAM. Run this again to list the rest."])
    clusters = count(len(sweep.clusters), "cluster")
    principals = count(sweep.principals_to_read, "changed principal")
    others = count(sweep.other_accounts, "other account")
    more = f", and a sweep of {others}" if sweep.other_accounts else ""
    say(f"Queued {clusters} and {principals}{more}. `{command('status')}` shows the result.")
