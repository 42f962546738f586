"""Says whether a temporary grant will be given, whether it was, and whether it is gone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from eksid.api.connection import Connection
from eksid.api.errors import READ_ERRORS, Failed
from eksid.api.explain.facts import AccountFacts, ClusterFacts
from eksid.api.fleet import FleetReader
from eksid.api.operate import wait
from eksid.api.revoke import temporary
from eksid.api.revoke.temporary import GrantPlan, GrantRequest, Temporary
from eksid_core.model.causes import Cause
from eksid_core.model.commands import command
from eksid_core.model.mappings import TEMPORARY, TemporaryGrant
from eksid_core.model.names import short, some
from eksid_core.model.principals import is_collection, key_of_arn
from eksid_core.model.results import NotInJson
from eksid_core.readiness.rows import Row, row_of
from eksid_core.readiness.verdict import Readiness, Selection
from eksid_core.readiness.waiting import Deadline

_NEW = f"{TEMPORARY}new"  # the source of a grant that is only planned

Waiter = Callable[[Selection, Deadline], Readiness]


@dataclass(frozen=True)
class Granted(Temporary):
    """A temporary grant that has just been stored, with what is known of its effect."""

    granted: bool  # all of it has been seen in place, which takes a wait
    obstacles: list[Row]  # where it is not given, and why
    hints: NotInJson[list[str]] = field(default_factory=list)

    @property
    def needs_attention(self) -> bool:
        return bool(self.obstacles)


@dataclass(frozen=True)
class Ended(Temporary):
    """A temporary grant that is over, with what is known of its access."""

    gone: bool  # none of it is left, which takes a wait
    remaining: list[Row]  # what still gives it, or could not be read

    @property
    def needs_attention(self) -> bool:
        return bool(self.remaining)


def foreseen(connection: Connection, request: GrantRequest) -> GrantPlan:
    """Returns an administrator's plan, with what the planner makes of it on each cluster.

    A failed read is only a warning, since this is the way in during an outage.
    """
    plan = temporary.plan(connection, request)
    assert plan.mapping
    fleet, rows = FleetReader(), list[Row]()
    mapping = replace(plan.mapping, expires=datetime.now(UTC) + request.length)
    for id in sorted({cluster.account for cluster in plan.clusters}):
        order = TemporaryGrant(
            _NEW.removeprefix(TEMPORARY), mapping, (id,), plan.reason, Cause("grant")
        )
        named = mapping.principal.key(id)
        members = {key_of_arn(arn, id) for arn in plan.principals if f"::{id}:" in arn}
        keys = members if is_collection(named) else {named}
        with fleet.noting(id):
            account = AccountFacts(connection.stack, id, ())
            applied = account.applied
            overrides = replace(applied.overrides, grants=(*applied.overrides.grants, order))
            files = (*applied.files, order.file)
            account.applied = replace(applied, files=files, overrides=overrides)
            account.read(keys)
            rows += account.on_clusters(fleet, plan.clusters, partial(_rows, keys))
    displaced = [row for row in rows if row.source != _NEW]
    rows = [row for row in rows if row.source == _NEW]
    warnings = [f"It may not be given everywhere. Could not read {gap}" for gap in fleet.failures]
    warnings += _outlasting(rows)
    if displaced:
        whom = some(
            sorted({f"{r.subject} from {short(r.principal)} on {r.cluster}" for r in displaced})
        )
        warnings.append(f"Until it ends, it takes {whom}.")
    obstacles = [row for row in rows if not row.ready]
    return replace(plan, warnings=[*plan.warnings, *warnings], obstacles=obstacles)


def _outlasting(rows: list[Row]) -> list[str]:
    """Returns a warning if some of a grant's rows rest on what eksid will not remove."""
    kept = {f"{short(row.principal)} on {row.cluster}" for row in rows if row.state == "external"}
    text = f"Someone else's resource gives this to {some(sorted(kept))}, and does not end with it."
    return [text] if kept else []


def _rows(principals: set[str], facts: ClusterFacts) -> list[Row]:
    """Returns the rows that the new grant would have after a pass, and those it would displace."""
    account = facts.account
    mappings = (m for key in principals for m in account.mappings(key, account.fresh.get(key)))
    keys = {facts.key_of(g) for mapping in mappings for g in mapping.grants if g.source == _NEW}
    resources = facts.resources(keys, principals)
    records = (facts.plan(resources[key]).record_predicted(facts.world) for key in sorted(keys))
    working = {g.id for key in keys for g in resources[key].record.grants if g.state == "active"}
    return [
        row_of(grant, account.id, facts.id)
        for record in records
        for grant in record.grants
        if grant.source == _NEW or (grant.id in working and grant.state == "conflict")
    ]


def grant(connection: Connection, plan: GrantPlan, timeout: float | None) -> Granted:
    """Stores the grant. With a `timeout`, waits for the stack and reports what that has seen."""
    stored = temporary.grant(connection, plan)
    obstacles = [replace(row, source=stored.source) for row in plan.obstacles]
    waiter = partial(wait.with_own_rights, connection=connection, accounts=stored.accounts)
    return followed(stored, obstacles, timeout, waiter)


def followed(
    stored: Temporary, foreseen: list[Row], timeout: float | None, waiter: Waiter
) -> Granted:
    """Returns the stored grant with the foreseen obstacles, or with those that a wait has seen."""
    if timeout is None:
        return Granted(**vars(stored), granted=False, obstacles=foreseen)
    found = _settled(stored, timeout, waiter, "is stored, but was not seen in place")
    rows = [row for row in found.grants if row.source == stored.source]
    obstacles = [row for row in rows if row.stale or not row.ready]
    granted, hints = bool(rows) and not obstacles, [*found.warnings, *_outlasting(rows)]
    return Granted(**vars(stored), granted=granted, obstacles=obstacles, hints=hints)


def seen_out(over: Temporary, before: list[Row], timeout: float | None, waiter: Waiter) -> Ended:
    """Returns an ended grant. With a `timeout`, waits and reports what is left of its access.

    `before` has its principal's rows from before it ended, which say where it gave what.
    """
    if timeout is None:
        return Ended(**vars(over), gone=False, remaining=[])
    found = _settled(over, timeout, waiter, "is ended, but its access was not seen to go")
    had = [row for row in before if row.source == over.source]
    given = set(map(_access, had))
    remaining = [
        row
        for row in found.grants
        if (row.source == over.source and not row.ended)
        or (_access(row) in given and (row.ready or row.ending_since))
    ]
    # Someone else's resource has no row once nothing asks for it.
    shown = set(map(_access, remaining))
    remaining += [row for row in had if row.state == "external" and _access(row) not in shown]
    # A damaged item may be the very record that would show what is left.
    remaining += {
        row.subject: row for row in (*before, *found.grants) if row.kind == "item"
    }.values()
    return Ended(**vars(over), gone=not remaining, remaining=remaining)


def _access(row: Row) -> tuple[object, ...]:
    return row.cluster_id, row.principal, row.kind, row.subject


def _settled(stored: Temporary, timeout: float, waiter: Waiter, otherwise: str) -> Readiness:
    selection = Selection(principal=stored.by_name, namespace=_only_namespace(stored))
    try:
        return waiter(selection, Deadline(timeout))
    except (Failed, *READ_ERRORS) as error:
        raise Failed(
            f"The grant {stored.id} {otherwise}. {error} "
            f"See `{command('status --principal', stored.principal)}`."
        ) from error


def _only_namespace(stored: Temporary) -> str | None:
    """Returns the namespace that all of it is in, if any. The wait can then leave out others."""
    namespaces = {subject.partition("/")[0] for subject in (*stored.pod_identity, *stored.irsa)}
    namespaces |= {subject.partition("@")[2] for subject in stored.access}
    only = namespaces.pop() if len(namespaces) == 1 and not stored.groups else ""
    return only if only and "*" not in only else None
