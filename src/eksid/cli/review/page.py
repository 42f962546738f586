"""Writes a review as an HTML page: its gaps, then its findings, with indirect paths drawn."""

from dataclasses import fields
from typing import Any

from eksid.api.access.review.findings import SEVERITIES, Finding, PathStep, Review
from eksid.cli.output import say_document
from eksid.cli.pages.document import byline, document
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import cluster_labels


def say_page(review: Review) -> None:
    """Prints the page."""
    say_document(page(review))


def page(review: Review) -> str:
    """Returns the page's HTML."""
    # Findings and steps name the same lists of clusters many times, so each list is stored once.
    places: dict[tuple[str, ...], int] = {}

    def packed(item: Finding | PathStep) -> dict[str, Any]:
        values = {field.name: getattr(item, field.name) for field in fields(item)}
        return values | {"clusters": places.setdefault(item.clusters, len(places))}

    findings = [
        packed(finding)
        | {"fix": for_this_stack(finding.fix)}
        | {"paths": [list(map(packed, path.steps)) for path in finding.paths]}
        for finding in review.findings
    ]
    labels = cluster_labels(cluster.id for cluster in review.clusters)
    data = {
        "byline": byline(
            f"review --unused-days {review.unused_days}", review.question, review.taken
        ),
        "severities": SEVERITIES,
        "failures": review.failures,
        "clusters": [
            {"id": str(c.id), "label": labels[c.id], "read": c.read} for c in review.clusters
        ],
        "places": list(places),
        "findings": findings,
    }
    return document("eksid.cli.review", "Access review", data)
