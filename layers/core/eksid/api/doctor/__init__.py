"""The checks that `eksid doctor` makes. To add one, write a generator of findings and list it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from eksid.api.connection import Connection
from eksid.api.doctor import delivery, fleet, installation, members, versions
from eksid.api.doctor.findings import Finding, attempt

_OfAnAccount = Callable[[Connection, str], Iterable[Finding]]

OF_THE_STACK: dict[str, Callable[[Connection], Iterable[Finding]]] = {
    "mode": installation.mode,
    "stream": installation.stream,
    "table": installation.table,
    "sweep": installation.sweep,
    "dead-letters": installation.dead_letters,
    "alarms": installation.alarms,
    "version": versions.hub,
}
FROM_THE_TABLE: dict[str, _OfAnAccount] = {
    "guardrail": fleet.guardrail,
    "tags": fleet.tags,
    "holds": fleet.holds,
}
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
    findings: list[Finding]

    @property
    def needs_attention(self) -> bool:
        return any(each.needs_attention for each in self.findings)


def examine(connection: Connection) -> Iterator[Finding]:
    for name, check in OF_THE_STACK.items():
        yield from (replace(each, check=name) for each in attempt(name, partial(check, connection)))
    home, *others = connection.stack.accounts()
    yield from _make(FROM_THE_TABLE | FROM_INSIDE, connection, home)
    for account in others:
        yield from _make({"account": members.swept, **FROM_THE_TABLE}, connection, account)
        entry = list(_make({"operator": members.operator}, connection, account))
        yield from entry
        if all(finding.status == "ok" for finding in entry):
            spoke = {"roles": members.roles, "version": versions.spoke}
            yield from _make({**spoke, **FROM_INSIDE}, connection, account)


def _make(
    checks: dict[str, _OfAnAccount], connection: Connection, account: str
) -> Iterator[Finding]:
    for name, check in checks.items():
        for finding in attempt(name, partial(check, connection, account)):
            yield replace(finding, check=name, account=account)
