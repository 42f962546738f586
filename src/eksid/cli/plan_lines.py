"""Puts a plan into words, for the terminal and for Markdown alike."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from eksid.api.mappings.normalised import Value
from eksid.api.plan.edits import Edit, FieldChange
from eksid.api.plan.effects import PlannedStep
from eksid.api.plan.gains import Gain
from eksid.api.plan.plans import Plan
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import cluster_labels, count
from eksid_core.model.text import show_time

Group = tuple[str, list[str]]  # a heading and its lines

_SIGNS = {"add": "+", "change": "~", "move": "~", "delete": "-"}
_ADMIN_NOTES = {"yes": " (administrator)", "uncertain": " (possible administrator)", "no": ""}
_ENVIRONMENT_KEYS = ("env", "environment", "stage", "tier")
_FEW_CLUSTERS = 4
_GAINS_IN_HEADLINE = 3
_LONGEST_IN_HEADLINE = 120  # characters of one field


def gain_groups(plan: Plan) -> Iterator[Group]:
    """Yields each gain with all its fields, under its file. Administrators come first."""
    for file, gains in groupby(_ranked(plan.gains), lambda gain: gain.file):
        lines = []
        for gain in gains:
            lines.append(f"{_SIGNS[gain.action]} {gain.kind} {gain.name}{_ADMIN_NOTES[gain.admin]}")
            lines += [f"    {_whole_field(gain, change)}" for change in gain.fields]
        yield f"In the file {file}, these give or allow more:", lines


def _ranked(gains: Iterable[Gain]) -> list[Gain]:
    return sorted(gains, key=lambda gain: [*_ADMIN_NOTES].index(gain.admin))


def _whole_field(gain: Gain, change: FieldChange) -> str:
    if gain.action == "delete":
        return f"{change.field}: {_shown(change.old)}"
    differs = gain.action != "add" and change.old != change.new
    was = f" (was {_shown(change.old) if change.old else 'not set'})" if differs else ""
    return f"{change.field}: {_shown(change.new)}{was}"


def edit_groups(plan: Plan) -> Iterator[Group]:
    """Yields a heading and the edits for each file that changes. Added gains are left out."""
    shown = {("add", gain.file, gain.kind, gain.name) for gain in plan.gains}
    by_file: dict[str, list[str]] = defaultdict(list)
    for edit in plan.edits:
        if (edit.action, edit.file, edit.kind, edit.name) not in shown:
            by_file[edit.file] += _edit_lines(edit)
    for file in plan.files:
        if file.action == "delete" or by_file[file.name]:
            verb = "Delete" if file.action == "delete" else "In"
            yield f"{verb} the file {file.name}:", by_file[file.name]


def _edit_lines(edit: Edit) -> list[str]:
    fields = edit.fields if edit.action != "delete" else []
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
    clusters_by_line: dict[str, set[ClusterId]] = defaultdict(set)
    for step in steps:
        aside = _ADMIN_NOTES["uncertain"] if step.may_make_admin else ""
        aside += " (already due)" if plan.compared and not step.caused else ""
        clusters_by_line[step.brief + aside].add(step.cluster_id)
    lines_by_clusters: dict[tuple[ClusterId, ...], list[str]] = defaultdict(list)
    for line, clusters in clusters_by_line.items():
        lines_by_clusters[tuple(sorted(clusters))].append(line)
    named = _naming(plan)
    for group in sorted(lines_by_clusters, key=lambda group: (-len(group), group)):
        yield f"On {named(group)}:", lines_by_clusters[group]


def _naming(plan: Plan) -> Callable[[Sequence[ClusterId]], str]:
    """Returns a function that names every cluster, and counts many of them by environment."""
    tags = {preview.cluster.id: preview.cluster.tags for preview in plan.preview.clusters}
    labels = cluster_labels(tags)

    def named(ids: Sequence[ClusterId]) -> str:
        names = ", ".join(sorted(labels[id] for id in ids))
        if len(ids) <= _FEW_CLUSTERS:
            return names
        found = Counter(tag for id in ids for tag in tags[id].items())
        tally = [
            f"{number} with {key}={value}"
            for (key, value), number in sorted(found.items())
            if key.lower() in _ENVIRONMENT_KEYS
        ]
        return f"{', '.join([count(len(ids), 'cluster'), *tally])} ({names})"

    return named


def admin_lines(plan: Plan) -> Iterator[str]:
    """Yields a warning for the clusters that would lose their last administrator."""
    by_time = defaultdict(list)
    for loss in plan.last_admins:
        by_time[loss.expires].append(loss.cluster_id)
    for time, clusters in by_time.items():
        when = f"expires at {show_time(time)}" if time else "goes, once its hold is approved"
        yield (
            f"The last administrator of {_naming(plan)(clusters)} {when}. "
            "Map cluster-admin to another principal to keep a way in."
        )


def headline(plan: Plan, quoted: Callable[[str], str] = str) -> list[str]:
    """Returns the plan in a few sentences: the gains, the new administrators, then the totals.

    `quoted` marks users' text.
    """
    lines = []
    if gists := [quoted(_gist(gain)) for gain in _ranked(plan.gains)[:_GAINS_IN_HEADLINE]]:
        rest = len(plan.gains) - len(gists)
        more = f", and {rest} more" if rest else ""
        lines.append(f"Gives or allows more: {', '.join(gists)}{more}.")
    steps = [step for step in plan.changes if step.caused or not plan.compared]
    sure = {step.resource for step in steps if step.makes_admin}
    unsure = {step.resource for step in steps if step.may_make_admin} - sure
    if sure or unsure:
        numbers = [str(len(sure))] * bool(sure) + [f"{len(unsure)} uncertain"] * bool(unsure)
        lines.append(f"New administrators: {', and '.join(numbers)}.")
    return [*lines, _totals(plan)]


def _gist(gain: Gain) -> str:
    """Returns a gain on one line. Long values are abridged, so that each field has room."""
    fields = [
        c
        for c in gain.fields
        if c.field != "accounts" or c.new == ["all"] or (gain.action == "change" and c.old != c.new)
    ]
    deleted = gain.action == "delete"
    texts = (f"{c.field}: {_shown(c.old if deleted else c.new)}" for c in fields)
    verb = "deleting " if deleted else ""
    return f"{verb}{gain.kind} {_abridged(gain.name)} ({'; '.join(map(_abridged, texts))})"


def _abridged(text: str) -> str:
    return text if len(text) <= _LONGEST_IN_HEADLINE else f"{text[:_LONGEST_IN_HEADLINE]}..."


def _totals(plan: Plan) -> str:
    changes = plan.preview.changes
    if not changes:
        waiting = plan.gains or any(row.deferred for row in plan.grants)
        nothing = "Nothing to write yet" if waiting else "No changes"
        return f"{nothing} on {count(len(plan.preview.clusters), 'cluster')}."
    totals = Counter(
        "create" if c.live is None else "delete" if c.want is None else "change" for _, c in changes
    )
    clusters = count(len({cluster.id for cluster, _ in changes}), "cluster")
    return (
        f"Plan: {totals['create']} to create, {totals['change']} to change, "
        f"{totals['delete']} to delete, on {clusters}."
    )
