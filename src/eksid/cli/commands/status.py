"""The `status` command."""

from collections import Counter
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.cli.ending import end
from eksid.cli.grants import say_rows
from eksid.cli.options import ClusterFilter, Json, PrincipalFilter, StackName
from eksid.cli.output import say, say_labelled
from eksid_core.model.clusters import FREEZE_TAG
from eksid_core.model.names import count
from eksid_core.readiness.rows import stale_notes
from eksid_core.readiness.status import Status


def status(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    attention: Annotated[
        bool, typer.Option("--attention", help="Only grants that need attention.")
    ] = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Show every grant, with its state and the reason."""
    result = Installation(stack).status(cluster=cluster, principal=principal, attention=attention)
    end(result, _say_status, json)


def _say_status(result: Status) -> None:
    rows = result.grants
    say_rows(rows)
    for cluster in result.frozen:
        say_labelled("frozen", f"{cluster} is tagged {FREEZE_TAG}=true.", colour="blue")
    for note in stale_notes(rows):
        say_labelled("stale", note, colour="yellow")
    states = Counter(row.state for row in rows).most_common()
    totals = ", ".join(f"{number} {state}" for state, number in states)
    say(count(len(rows), "grant") + (f": {totals}." if rows else "."), bold=True)
