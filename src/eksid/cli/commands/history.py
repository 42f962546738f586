"""The `history` command."""

from typing import Annotated

import typer
from pydantic import TypeAdapter

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.operate.history import History, HistoryLine, cluster_of
from eksid.cli.ending import end
from eksid.cli.options import ClusterFilter, Json, PrincipalFilter, StackName
from eksid.cli.output import say, say_labelled
from eksid.cli.spreadsheet import say_csv
from eksid_core.model.names import cluster_labels, short
from eksid_core.model.text import show_time

_COLOURS = {"granted": "green", "revoked": "yellow", "refused": "red"}


def history(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Like 90m, 12h, 30d or 2027-01-31T18:00Z.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Leave out what came after this.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help="Only the latest lines. Without --since or --csv, 200."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Show each grant, change, refusal and revocation, with who caused it."""
    limit = limit or (None if since or csv else 200)
    result = Installation(stack).history(
        cluster=cluster, principal=principal, since=since, until=until, limit=limit
    )
    end(result, _say_csv if csv else _say_lines, json)


def _say_csv(history: History) -> None:
    columns = list(TypeAdapter(HistoryLine).json_schema(mode="serialization")["properties"])
    say_csv(columns, [[getattr(line, name) for name in columns] for line in history.history])


def _say_lines(history: History) -> None:
    lines = history.history
    labels = cluster_labels(map(cluster_of, lines))
    heading = None
    for line in lines:
        cause = line.origin
        if cause != heading:
            by = f" by {cause.caller}" if cause.caller else ""
            id = f" ({cause.event_id})" if cause.event_id else ""
            say(f"{show_time(line.time)}  {cause.what}{by}{id}", bold=True)
            heading = cause
        cluster = cluster_of(line)
        where = f" on {labels[cluster]}" if cluster else ""
        if line.action == "changed":
            say_labelled(line.action, f"{line.detail}{where}")
            continue
        who = f"{short(line.principal)}:" if line.principal else ""
        what = " ".join(filter(None, (who, line.kind, line.subject)))
        by = line.requester and f"requested by {short(line.requester)}"
        why = ", ".join(filter(None, (line.source, by, line.rule and f"guardrail {line.rule}")))
        text = f"{what}{where}" + (f" ({why})" if why else "")
        say_labelled(line.action, text, line.detail, colour=_COLOURS.get(line.action))
    if not lines:
        say("Nothing is on record for that.")
