"""Puts a plan into words, for the terminal and for Markdown alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from eksid.api.mappings.normalised import Value
from eksid.api.plan.edits import Edit, FieldChange
from eksid.api.plan.effects import PlannedStep
from eksid.api.plan.plans import Plan
from eksid_core.model.names import cluster_labels, count, some
from eksid_core.model.text import show_time

Group = tuple[str, list[str]]  # a heading and its lines

_SIGNS = {"add": "+", "change": "~", "move": "~", "delete": "-"}


def edit_groups(plan: Plan) -> Iterator[Group]:
    """Yields a heading and the edits for each file that changes."""
    by_file: dict[str, list[str]] = defaultdict(list)
    for edit in plan.edits:
        by_file[edit.file] += _edit_lines(edit)
    for file in plan.files:
        if file.action == "delete" or by_file[file.name]:
            verb = "Delete" if file.action == "delete" else "In"
            yield f"{verb} the file {file.name}:", by_file[file.name]


def _edit_lines(edit: Edit) -> list[str]:
    fields = edit.fields if edit.action != "delete" else []
    if (edit.action, edit.kind) == ("add", "mapping"):  # its steps show the rest
        fields = [change for change in fields if change.field == "expires"]
    if edit.kind == "file":
        return [f"{_SIGNS[edit.action]} {_field_line(change)}" for change in fields]
    moved = f", moved here from {edit.moved_from}" if edit.moved_from else ""
    title = f"{_SIGNS[edit.action]} {edit.kind} {edit.name}{moved}"
    return [title, *(f"    {_field_line(change)}" for change in fields)]


def _field_line(change: FieldChange) -> str:
    old, new = change.old, change.new
    if old is None:
        return f"{change.field}: {_shown(new)}"
    if isinstance(old, list) and isinstance(new, list) and {*old} != {*new}:
        changed = {"adds": sorted({*new} - {*old}), "drops": sorted({*old} - {*new})}
        words = [f"{verb} {_shown(item)}" for verb, item in changed.items() if item]
        return f"{change.field}: {'; '.join(words)}"
    return f"{change.field}: {_shown(old)} -> {_shown(new)}"


def _shown(value: Value) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "(not set)" if value is None else "true" if value is True else str(value)


def step_groups(plan: Plan, steps: Iterable[PlannedStep]) -> Iterator[Group]:
    """Yields the steps under the clusters that share them, so that each is listed once."""
    labels = cluster_labels(preview.cluster.id for preview in plan.preview.clusters)
    clusters_by_line: dict[str, list[str]] = defaultdict(list)
    for step in steps:
        aside = " (already due)" if plan.compared and not step.caused else ""
        clusters_by_line[step.brief + aside].append(labels[step.cluster_id])
    lines_by_clusters: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for line, clusters in clusters_by_line.items():
        lines_by_clusters[tuple(sorted(clusters))].append(line)
    for group in sorted(lines_by_clusters, key=lambda group: (-len(group), group)):
        yield f"On {some(group)}:", lines_by_clusters[group]


def admin_lines(plan: Plan) -> Iterator[str]:
    """Yields a warning for the clusters that would lose their last administrator."""
    labels = cluster_labels(preview.cluster.id for preview in plan.preview.clusters)
    by_time = defaultdict(list)
    for loss in plan.last_admins:
        by_time[loss.expires].append(labels[loss.cluster_id])
    for time, clusters in by_time.items():
        when = f"expires at {show_time(time)}" if time else "goes, once its hold is approved"
        yield (
            f"The last administrator of {some(sorted(clusters))} {when}. "
            "Map cluster-admin to another principal to keep a way in."
        )


def summary(plan: Plan) -> str:
    """Returns the plan's totals, as one line."""
    changes = plan.preview.changes
    if not changes:
        return f"No changes on {count(len(plan.preview.clusters), 'cluster')}."
    totals = Counter(
        "create" if c.live is None else "delete" if c.want is None else "change" for _, c in changes
    )
    clusters = count(len({cluster.id for cluster, _ in changes}), "cluster")
    return (
        f"Plan: {totals['create']} to create, {totals['change']} to change, "
        f"{totals['delete']} to delete, on {clusters}."
    )
