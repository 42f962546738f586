"""Lists every grant that the table knows of, with its state."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from eksid_core.kinds.outsiders import Outsiders
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import command
from eksid_core.model.names import (
    check_path,
    names_cluster,
    names_principal,
    no_such_cluster,
    no_such_principal,
    some,
)
from eksid_core.model.results import NotInJson
from eksid_core.readiness.agent import Agents
from eksid_core.readiness.rows import (
    AccountState,
    Row,
    item_row,
    recorded_account,
    recorded_accounts,
    rows_of,
    table_rows,
    together,
)
from eksid_core.stack import Stack
from eksid_core.store.table import UnreadableItem

_Read = tuple[list[AccountState], list[Row], list[Row]]  # the accounts, their rows, damaged items


@dataclass(frozen=True)
class Status:
    """The grants that match the filters, and the frozen clusters."""

    grants: list[Row]
    frozen: list[ClusterId]
    hints: NotInJson[list[str]] = field(default_factory=list)  # why nothing was found

    @property
    def needs_attention(self) -> bool:
        return any(row.needs_attention for row in self.grants)


def status(stack: Stack, cluster: str | None, principal: str | None, attention: bool) -> Status:
    """Reads the grants from the table. With `attention`, only those that need it."""

    def read(only: str | None) -> _Read:
        with stack.store.table.watching() as unreadable:
            try:
                accounts = recorded_accounts(stack, only)
            except UnreadableItem:
                accounts = recorded_accounts(stack, only, grants_only=True)
        items = [item_row(stack.settings.account, item) for item in unreadable]
        return accounts, rows_of(stack, accounts), items

    return _filtered(stack, read, cluster, principal, attention)


def team_status(
    stack: Stack,
    ids: Sequence[str],
    cluster: str | None,
    principal: str | None,
    *,
    attention: bool,
    for_member: bool,
) -> Status:
    """Reads the grants that a gate in these accounts could learn of. Foreign access is not one."""
    outsiders = Outsiders(stack)

    def read(only: str | None) -> _Read:
        with stack.store.table.watching() as unreadable:
            accounts = [recorded_account(stack, id, outsiders, cluster=only) for id in ids]
        every = table_rows(stack, ids[0]) + gate_rows(stack, accounts, for_member=for_member)
        return accounts, every, item_rows(ids, unreadable)

    return _filtered(stack, read, cluster, principal, attention)


def gate_rows(stack: Stack, accounts: Sequence[AccountState], *, for_member: bool) -> list[Row]:
    """Returns the accounts' rows. A member may learn nothing of other accounts."""
    rows = [row for account in together(accounts) for row in account.rows(stack.settings.partition)]
    if for_member:
        # A shared file's mapping that reaches no cluster here may name another account's.
        return [row for row in rows if row.cluster or not row.source.startswith("file/")]
    return rows


def item_rows(accounts: Sequence[str], unreadable: Sequence[UnreadableItem]) -> list[Row]:
    """Returns a row for each unreadable item that belongs to one of the accounts."""
    return [
        item_row(account, item)
        for item in unreadable
        for account in accounts
        if account in item.pk.split("#")[1:3]
    ]


def check_recorded_path(
    principal: str | None, accounts: Sequence[AccountState], rows: Sequence[Row]
) -> None:
    """Raises `Invalid` if the table shows that the principal has another path."""
    known = (each.identity for account in accounts for each in account.principals.values())
    real = chain((each.arn for each in known if each), (r.principal for r in rows if r.ready))
    check_path(principal, real, (row.principal for row in rows))


def _filtered(
    stack: Stack,
    read: Callable[[str | None], _Read],
    cluster: str | None,
    principal: str | None,
    attention: bool,
) -> Status:
    accounts, every, items = read(cluster)
    if cluster:
        every += (row for account in accounts for row in account.awaiting_members(cluster))
    named = [
        row
        for row in every
        if row.kind == "table"  # its hold bears on every cluster and principal
        or (
            names_cluster(cluster, row.cluster_id)
            and names_principal(principal, row.principal, row.via)
        )
    ]
    if cluster and not named:  # only the whole fleet can say what was meant
        accounts, every, items = read(None)
    check_recorded_path(principal, accounts, every)
    named = Agents(stack).with_faults(accounts, named, associations=True)
    rows = [row for row in named if row.needs_attention or not attention]
    # No filter hides these, since an item that cannot be read may be about anyone.
    rows += items
    frozen = [
        known.id
        for account in accounts
        for known, _ in account.clusters
        if known.ignored and names_cluster(cluster, known.id)
    ]
    hints = [] if named else list(_why_nothing(accounts, every, cluster, principal))
    return Status(rows, frozen, hints)


def _why_nothing(
    accounts: list[AccountState], every: list[Row], cluster: str | None, principal: str | None
) -> Iterator[str]:
    known = [cluster.id for account in accounts for cluster, _ in account.clusters]
    principals = {(row.principal, row.via) for row in every}
    unknown = []
    if cluster and not any(names_cluster(cluster, id) for id in known):
        unknown.append(no_such_cluster(cluster, known))
    if principal and not any(names_principal(principal, *known_as) for known_as in principals):
        unknown.append(no_such_principal(principal, principals))
    yield from unknown
    if cluster and principal and not unknown:
        yield f"{principal} has grants, but none on {cluster}."
    managed = [account for account in accounts if not account.left]
    unread = [a.applied.account for a in managed if a.freshness.stale or not a.freshness.listed]
    if unread:
        yield (
            f"No recent sweep has read all of {some(unread, 'account')}, so grants may be "
            f"missing here. Run `{command('sync')}`."
        )
