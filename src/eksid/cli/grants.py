"""Prints the rows of `status` for the terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from eksid.api.repeats import items_once
from eksid.cli.output import say_labelled
from eksid_core.model.commands import command
from eksid_core.model.names import cluster_labels, short, some
from eksid_core.readiness.rows import Row


def say_rows(rows: Sequence[Row], *, every_cluster: bool = False) -> None:
    """Prints rows, with those that are alike on many clusters as one."""
    for paragraph in items_once(paragraphs(rows, every_cluster=every_cluster)):
        say_labelled(*paragraph)


def paragraphs(
    rows: Sequence[Row], *, every_cluster: bool = False
) -> Iterator[tuple[str, str, str, str]]:
    """Yields the state, title, reason and approval of each group of like rows.

    What needs attention comes last.
    """
    labels = cluster_labels(row.cluster_id for row in rows)
    several_accounts = len({row.account for row in rows}) > 1
    groups: dict[tuple[bool, str, str, str, str, str], list[str]] = defaultdict(list)
    for row in rows:
        foreign = f":{row.account}:" not in (row.principal or "")
        who = short(row.principal, with_account=several_accounts or foreign)
        what = " ".join(filter(None, (who and f"{who}:", row.kind, row.subject)))
        source = f"{row.source}, stale" if row.stale else row.source
        reason = row.reason
        if row.ending_since and row.state == "active":
            reason = f"It has expired, and has not been revoked yet. Run `{command('sync')}`."
        state = "overdue" if row.overdue else "broken" if row.broken else row.state
        group = groups[row.needs_attention, state, what, source, reason, row.hold or ""]
        if row.cluster_id:
            group.append(labels[row.cluster_id])
    for (_, state, what, source, reason, hold), clusters in sorted(groups.items()):
        names = ", ".join(sorted(clusters)) if every_cluster else some(sorted(clusters))
        where = f" on {names}" if clusters else ""
        approve = f"To let it go ahead: {command('approve', hold)}" if hold else ""
        yield state, f"{what}{where} ({source})", reason, approve
