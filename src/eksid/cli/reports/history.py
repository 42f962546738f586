"""Prints the results of `history`."""

from pydantic import TypeAdapter

from eksid.api.operate.history import History, HistoryLine, cluster_of
from eksid.cli.output import say, say_labelled
from eksid.cli.spreadsheet import say_csv
from eksid_core.model.names import cluster_labels, short
from eksid_core.model.text import show_time

_COLOURS = {"granted": "green", "revoked": "yellow", "refused": "red"}


def say_as_csv(history: History) -> None:
    """Prints the history as CSV."""
    columns = list(TypeAdapter(HistoryLine).json_schema(mode="serialization")["properties"])
    say_csv(columns, [[getattr(line, name) for name in columns] for line in history.history])


def say_lines(history: History) -> None:
    """Prints the history as text."""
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
