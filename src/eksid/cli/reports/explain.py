"""Prints the results of `explain`."""

import shlex
from dataclasses import replace

from eksid.api.explain.answers import Explanation, GrantExplanation
from eksid.api.repeats import once_for_clusters
from eksid.cli.output import say, say_labelled
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import cluster_labels, short, some
from eksid_core.model.text import show_time

_COLOURS = {"ok": "green", "note": "cyan", "unknown": "yellow", "broken": "red"}


def say_explanation(result: Explanation) -> None:
    """Prints why each grant is there, or is not."""
    labels = cluster_labels(cluster.id for answer in result.answers for cluster in answer.clusters)
    for index, (answer, more) in enumerate(once_for_clusters(result.answers, _as_note)):
        if index:
            say()
        _say_answer(answer, labels)
        if more:
            say_labelled("note", more, colour="cyan")


def _as_note(answer: GrantExplanation) -> str:
    """Returns all that an answer says. A fix that names its cluster keeps like answers apart."""
    where = " ".join(str(cluster.id) for cluster in answer.clusters)
    return f"{where} {replace(answer, clusters=[])}"


def _say_answer(answer: GrantExplanation, labels: dict[ClusterId, str]) -> None:
    what = " ".join(filter(None, (answer.kind, answer.subject)))
    title = ": ".join(filter(None, (short(answer.principal), what)))
    if names := sorted(labels[cluster.id] for cluster in answer.clusters):
        title = f"{title} on {some(names)}".strip()
    if title:
        say(title, bold=True)
    for link in answer.links:
        say_labelled(link.verdict, f"{link.name:<11}{link.text}", colour=_COLOURS[link.verdict])
    if answer.fix:
        say_labelled("fix", for_this_stack(answer.fix), colour="yellow")
    for key, value in (answer.annotation or {}).items():
        namespace, _, name = (answer.subject or "").partition("/")
        command = f"kubectl annotate serviceaccount -n {namespace} {name}"
        say_labelled("needs", f"{command} {shlex.quote(f'{key}={value}')}", colour="cyan")
    if times := sorted(show_time(cluster.made) for cluster in answer.clusters if cluster.made):
        same = times[0] == times[-1]
        when = times[0] if same else f"Between {times[0]} and {times[-1]}, by cluster"
        say_labelled("made", when, colour="cyan")
    for note in answer.notes:
        say_labelled("note", note, colour="cyan")
