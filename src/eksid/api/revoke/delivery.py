"""Says whether a temporary grant will be given, and then whether it was."""

import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from eksid.api.connection import Connection
from eksid.api.errors import READ_ERRORS, Failed
from eksid.api.explain.facts import AccountFacts, ClusterFacts
from eksid.api.fleet import FleetReader
from eksid.api.revoke import temporary
from eksid.api.revoke.temporary import GrantPlan, Temporary
from eksid_core.model.causes import Cause
from eksid_core.model.commands import command
from eksid_core.model.mappings import TEMPORARY, TemporaryGrant
from eksid_core.model.names import short, some
from eksid_core.model.principals import is_collection, key_of_arn
from eksid_core.readiness.rows import Row, row_of
from eksid_core.readiness.verdict import Selection
from eksid_core.readiness.waiting import Deadline, Unanswered, Waiter, check_timeout

_NEW = f"{TEMPORARY}new"  # the source of a grant that is only planned


@dataclass(frozen=True)
class Granted(Temporary):
    """A temporary grant that has just been stored, with what is known of its effect."""

    granted: bool  # all of it has been seen in place, which takes a wait
    obstacles: list[Row]  # where it is not given, and why

    @property
    def needs_attention(self) -> bool:
        return bool(self.obstacles)


def foreseen(plan: GrantPlan) -> GrantPlan:
    """Returns the plan with what the stack's planner makes of it on each cluster.

    A failed read is only a warning, since this is the way in during an outage.
    """
    fleet, rows = FleetReader(), list[Row]()
    mapping = replace(plan.mapping, expires=datetime.now(UTC) + plan.length)
    for id in sorted({cluster.account for cluster in plan.clusters}):
        order = TemporaryGrant(
            _NEW.removeprefix(TEMPORARY), mapping, (id,), plan.reason, Cause("grant")
        )
        named = mapping.principal.key(id)
        members = {key_of_arn(arn, id) for arn in plan.principals if f"::{id}:" in arn}
        keys = members if is_collection(named) else {named}
        with fleet.noting(id):
            account = AccountFacts(plan.connection.stack, id)
            applied = account.applied
            overrides = replace(applied.overrides, grants=(*applied.overrides.grants, order))
            files = (*applied.files, order.file)
            account.applied = replace(applied, files=files, overrides=overrides)
            account.read(keys)
            rows += account.on_clusters(fleet, plan.clusters, partial(_rows, keys))
    displaced = [row for row in rows if row.source != _NEW]
    rows = [row for row in rows if row.source == _NEW]
    warnings = [f"It may not be given everywhere. Could not read {gap}" for gap in fleet.failures]
    if kept := [row for row in rows if row.state == "external"]:
        whom = some(sorted({f"{short(row.principal)} on {row.cluster}" for row in kept}))
        warnings.append(f"Someone else's resource gives this to {whom}, and does not end with it.")
    if displaced:
        whom = some(
            sorted({f"{r.subject} from {short(r.principal)} on {r.cluster}" for r in displaced})
        )
        warnings.append(f"Until it ends, it takes {whom}.")
    obstacles = [row for row in rows if not row.ready]
    return replace(plan, warnings=[*plan.warnings, *warnings], obstacles=obstacles)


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
    if timeout is not None:
        check_timeout(timeout)
    stored = temporary.grant(connection, plan)
    source = TEMPORARY + stored.id
    if timeout is None:
        obstacles = [replace(row, source=source) for row in plan.obstacles]
        return Granted(**vars(stored), granted=False, obstacles=obstacles)
    cause = connection.cause("wait", uuid.uuid4().hex, "wait")
    selection = Selection(principal=stored.principal)
    waiter = Waiter(connection.stack, cause, selection, Deadline(timeout), stored.accounts)
    try:
        rows = [row for row in waiter.readiness().grants if row.source == source]
    except (Unanswered, *READ_ERRORS) as error:
        raise Failed(
            f"The grant {stored.id} is stored, but was not seen in place. {error} "
            f"See `{command('status --principal', stored.principal)}`."
        ) from error
    obstacles = [row for row in rows if row.stale or not row.ready]
    return Granted(**vars(stored), granted=bool(rows) and not obstacles, obstacles=obstacles)
