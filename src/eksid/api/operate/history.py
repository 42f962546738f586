"""Searches the history of every account."""

import heapq
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from eksid.api.fleet import recorded_arns
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import (
    check_path,
    names_cluster,
    names_principal,
    no_such_cluster,
    no_such_principal,
    principal_name,
)
from eksid_core.model.principals import is_collection
from eksid_core.model.results import NotInJson
from eksid_core.model.text import Invalid, duration, matches, moment, show_time
from eksid_core.planning.history import Action, HistoryEntry
from eksid_core.stack import Stack
from eksid_core.store.partitions import sortable
from eksid_core.store.table import UnreadableItem


@dataclass(frozen=True)
class HistoryLine:
    """One thing that happened. Its fields are also the CSV's columns, so a new one goes last."""

    time: datetime
    action: Action
    account: str
    region: str
    cluster: str
    principal: str
    kind: str
    subject: str
    source: str
    state: str
    rule: str
    detail: str
    cause: str
    caller: str
    event_id: str
    via: str
    code: str  # of the reason in `detail`
    requester: str  # the role or user whose request it is
    origin: NotInJson[Cause]  # the same for all the lines that one action caused


@dataclass(frozen=True)
class History:
    """The lines that a search found."""

    history: list[HistoryLine]  # oldest first
    failures: list[str]
    hints: NotInJson[list[str]]  # what was left out, or why nothing was found


def history(
    stack: Stack,
    cluster: str | None,
    principal: str | None,
    between: tuple[str, str],
    limit: int | None,
) -> History:
    """Returns the latest `limit` lines that match, from present and former accounts."""
    accounts = [
        (line for _, line in stack.store.history(account).items(between, backwards=True))
        for account in stack.accounts() + stack.former_accounts()
    ]
    search = _Search(cluster, principal, _collections_by_source(stack) if principal else {})
    matching = filter(
        search.matches, heapq.merge(*accounts, key=lambda line: line.time, reverse=True)
    )
    with stack.store.table.watching() as unreadable:
        lines = [_flat(entry) for entry in islice(matching, limit)][::-1]
    hints = [] if lines else list(search.unmatched())
    if next(matching, None):
        hints.append(f"These are the latest {limit}. For more, pass --since or --limit.")
    else:
        check_path(
            principal, recorded_arns(stack, principal), (arn for arn, _ in search.principals)
        )
    return History(lines, [item.gap for item in unreadable], hints)


@dataclass
class _Search:
    """The filters of a search. It remembers the names that it passes, to suggest them."""

    cluster: str | None
    principal: str | None
    collections: Mapping[str, str]
    clusters: set[ClusterId | None] = field(default_factory=set)
    principals: set[tuple[str, str | None]] = field(default_factory=set)

    def matches(self, line: HistoryEntry) -> bool:
        cluster, via = cluster_of(line), line.via or self.collections.get(line.source)
        if line.action == "ordered" and not line.requester:
            return self.cluster is None and _is_order_about(self.principal, line.subject)
        self.clusters.add(cluster)
        names = {(line.principal, via), (line.requester or line.principal, via)}
        self.principals |= names
        return names_cluster(self.cluster, cluster) and any(
            names_principal(self.principal, *name) for name in names
        )

    def unmatched(self) -> Iterator[str]:
        cluster, principal = self.cluster, self.principal
        if cluster and not any(names_cluster(cluster, id) for id in self.clusters):
            yield no_such_cluster(cluster, filter(None, self.clusters))
        if principal and not any(
            names_principal(principal, *known_as) for known_as in self.principals
        ):
            yield no_such_principal(principal, self.principals)


def _is_order_about(written: str | None, whom: str) -> bool:
    """Whether the filter may name whom an order names, which can be several accounts and kinds."""
    if written is None:
        return True
    if (one := principal_name(written)) and (other := principal_name(whom)):
        return one.fits(other.kind, other.name, other.account)
    return matches(*(each.rpartition("/")[2].lower() for each in (written, whom)))


def _collections_by_source(stack: Stack) -> dict[str, str]:
    """Returns the group or permission set that each mapping names, for lines without `via`."""
    files = {}
    with suppress(UnreadableItem):  # the history is needed most when something is broken
        files = stack.store.files.current()
    return {
        f"file/{name}/{mapping.name}": key
        for name, file in files.items()
        for mapping in file.mappings
        if is_collection(key := mapping.principal.key(stack.settings.account))
    }


def period(since: str | datetime | None, until: str | datetime | None) -> tuple[str, str]:
    """Returns the first and last sort keys of the lines from `since` to `until`, both included."""
    start = sortable(_time(since, "--since")) if since else "0"
    if until is None:
        return start, "~"
    end = keys_after(past_time(until, "--until"))
    if end < start:
        raise Invalid(f"--until {until} is before --since {since}. Swap them.")
    return start, end


def keys_after(time: datetime) -> str:
    """Returns a sort key after those of this time, and before those of later times."""
    return f"{sortable(time)}~"


def past_time(when: str | datetime, option: str) -> datetime:
    """Parses a time that is not in the future.

    Times are shown in whole seconds, so one that is written that way means its second's end.
    """
    if isinstance(when, datetime) and when.tzinfo is None:
        raise Invalid(f"{option}: {when} has no zone. Give the datetime a tzinfo.")
    time, now = _time(when, option), datetime.now(UTC)
    if time > now:
        raise Invalid(f"{option}: {show_time(time)} is in the future. It is now {show_time(now)}.")
    if isinstance(when, str) and not time.microsecond:
        return min(time.replace(microsecond=999_999), now)
    return time


def _time(when: str | datetime, option: str) -> datetime:
    if isinstance(when, datetime):
        return when.astimezone(UTC)
    with suppress(Invalid):
        return datetime.now(UTC) - duration(when, or_zero=True)
    try:
        return moment(when)
    except Invalid as error:
        raise Invalid(f"{option}: {error} An age, like 90m, 12h or 30d, also works.") from error


def cluster_of(line: HistoryEntry | HistoryLine) -> ClusterId | None:
    """Returns the cluster that a line is about, if any."""
    return ClusterId(line.account, line.region, line.cluster) if line.cluster else None


def _flat(entry: HistoryEntry) -> HistoryLine:
    cause = entry.cause
    values: dict[str, Any] = vars(entry) | {
        "cause": cause.what,
        "caller": cause.caller,
        "event_id": cause.event_id,
    }
    return HistoryLine(**values, origin=cause)
