"""The checks that `eksid doctor` makes. To add one, write a generator of findings and list it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from eksid.api.connection import Connection
from eksid.api.operate.doctor import delivery, fleet, installation, members, records, versions
from eksid.api.operate.doctor.findings import DoctorFinding, attempt
from eksid_core.readiness.rows import Row, recorded_account, rows_of

_OfAnAccount = Callable[[Connection, str], Iterable[DoctorFinding]]

OF_THE_STACK: dict[str, Callable[[Connection], Iterable[DoctorFinding]]] = {
    "mode": installation.mode,
    "stream": installation.stream,
    "rules": delivery.rules,
    "table": installation.table,
    "sweep": installation.sweep,
    "dead-letters": installation.dead_letters,
    "alarms": installation.alarms,
    "version": versions.hub,
}
FROM_THE_TABLE: dict[str, _OfAnAccount] = {
    "guardrail": fleet.guardrail,
    "requests": fleet.requests,
    "tags": fleet.tags,
}
FROM_THE_ROWS = {"holds": records.holds, "overdue": records.overdue, "reads": records.reads}
# In a member account, these need the operator's role.
FROM_INSIDE: dict[str, _OfAnAccount] = {
    "trail": delivery.trail,
    "iam-events": delivery.iam_events,
    "cluster-events": delivery.cluster_events,
    "statements": fleet.statements,
    "clusters": fleet.clusters,
    "orphans": fleet.orphans,
}


@dataclass(frozen=True)
class Diagnosis:
    """All that `doctor` found."""

    findings: list[DoctorFinding]

    @property
    def needs_attention(self) -> bool:
        return any(finding.needs_attention for finding in self.findings)


def examine(connection: Connection) -> Iterator[DoctorFinding]:
    """Makes every check: of the stack, of each account, then of the accounts that have left."""
    for name, check in OF_THE_STACK.items():
        yield from (
            replace(finding, check=name) for finding in attempt(name, partial(check, connection))
        )
    home, *others = connection.stack.accounts()
    yield from _make(FROM_THE_TABLE, connection, home)
    yield from _from_the_rows(connection, home)
    yield from _make(FROM_INSIDE, connection, home)
    for account in others:
        yield from _make({"account": members.swept, **FROM_THE_TABLE}, connection, account)
        yield from _from_the_rows(connection, account)
        entry = list(_make({"operator": members.operator}, connection, account))
        yield from entry
        if all(finding.status == "ok" for finding in entry):
            spoke = {"roles": members.roles, "version": versions.spoke}
            yield from _make({**spoke, **FROM_INSIDE}, connection, account)
    yield from attempt("the accounts that have left", partial(_where_left, connection))


def _where_left(connection: Connection) -> Iterator[DoctorFinding]:
    for account in connection.stack.former_accounts():
        found = _from_the_rows(connection, account, left=True)
        yield from (finding for finding in found if finding.status != "ok")


def _from_the_rows(
    connection: Connection, account: str, *, left: bool = False
) -> Iterator[DoctorFinding]:
    @cache
    def rows() -> list[Row]:
        recorded = recorded_account(connection.stack, account, grants_only=True, left=left)
        return [row for row in rows_of(connection.stack, [recorded]) if row.account == account]

    def findings(name: str) -> Iterator[DoctorFinding]:
        return checks[name](rows())

    checks: dict[str, Callable[[list[Row]], Iterator[DoctorFinding]]]
    checks = {"passable": partial(fleet.passable, connection.stack), **FROM_THE_ROWS}
    for name in checks:
        for finding in attempt(name, partial(findings, name)):
            yield replace(finding, check=name, account=account)


def _make(
    checks: dict[str, _OfAnAccount], connection: Connection, account: str
) -> Iterator[DoctorFinding]:
    for name, check in checks.items():
        for finding in attempt(name, partial(check, connection, account)):
            yield replace(finding, check=name, account=account)
