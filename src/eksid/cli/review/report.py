"""Prints a review for the terminal, and as CSV."""

from collections import Counter
from collections.abc import Iterator, Mapping

from eksid.api.access.review.findings import Finding, Path, Review
from eksid.cli.output import say, say_labelled
from eksid.cli.spreadsheet import say_csv
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import cluster_labels, count, some

_COLOURS = {"high": "red", "medium": "yellow", "low": "cyan", "info": "blue"}
_MOST_PATHS = 10
_FIRST = ("access", "request")  # the kinds of step that begin a hop
_COLUMNS = "finding severity code summary principals clusters evidence fix certain reaches path"


def say_findings(review: Review) -> None:
    """Prints each finding, and the totals."""
    labels = {str(id): label for id, label in cluster_labels(c.id for c in review.clusters).items()}
    for finding in review.findings:
        headline = f"{finding.summary} ({finding.code})"
        say_labelled(finding.severity, headline, colour=_COLOURS[finding.severity])
        for label, text in _lines(finding, labels):
            say(f"{'':<9}{label:<6}{text}")
        say()
    counts = Counter(finding.severity for finding in review.findings)
    total = count(len(review.findings), "finding")
    read = count(sum(cluster.read for cluster in review.clusters), "cluster")
    split = ", ".join(f"{number} {severity}" for severity, number in counts.items())
    say(f"{total} on {read}" + (f": {split}." if split else "."), bold=True)


def _lines(finding: Finding, labels: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    paths = [_drawn(path, labels) for path in finding.paths[:_MOST_PATHS]]
    if more := len(finding.paths[_MOST_PATHS:]):
        paths.append(f"and {more} more: see --principal ROLE, --html, --csv or --json")
    parts = {
        "who": finding.principals,
        "on": [some([labels[id] for id in finding.clusters], most=8)] * bool(finding.clusters),
        "why": finding.evidence,
        "path": paths,
        "fix": [for_this_stack(finding.fix)],
    }
    for label, lines in parts.items():
        for index, line in enumerate(lines):
            yield "" if index else label, line


def _drawn(path: Path, labels: Mapping[str, str]) -> str:
    def parts() -> Iterator[str]:
        for step in path.steps:
            on = some([labels[id] for id in step.clusters]) if step.kind in _FIRST else ""
            name = f"request {step.name}" if step.kind == "request" else step.name
            yield name + (f" on {on}" if on else "") + ("" if step.certain else " (perhaps)")

    return " -> ".join(parts())


def say_as_csv(review: Review) -> None:
    """Prints a line for each path of a finding, or else one for each of its principals."""
    labels = {str(cluster.id): str(cluster.id) for cluster in review.clusters}

    def rows(finding: Finding) -> Iterator[list[object]]:
        why, fix = " ".join(finding.evidence), for_this_stack(finding.fix)
        for path in finding.paths:
            who, where = " ".join(finding.principals), " ".join(path.steps[0].clusters)
            yield [who, where, why, fix, path.certain, path.role, _drawn(path, labels)]
        for who in () if finding.paths else finding.principals or ("",):
            yield [who, " ".join(finding.clusters), why, fix, finding.certain, None, None]

    say_csv(
        _COLUMNS.split(),
        (
            [number, finding.severity, finding.code, finding.summary, *row]
            for number, finding in enumerate(review.findings, 1)
            for row in rows(finding)
        ),
    )
