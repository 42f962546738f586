"""Carries out `adopt` and `release` on one cluster."""

from collections.abc import Sequence
from datetime import UTC, datetime

from eksid.api.errors import READ_ERRORS, Failed
from eksid.api.migrate.transfers import Handover
from eksid_core.adapters.retries import attempts
from eksid_core.kinds import RULES, driver_for
from eksid_core.model.batches import chunked
from eksid_core.model.causes import Cause
from eksid_core.model.commands import command
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.resources import Record
from eksid_core.planning.versions import Version
from eksid_core.planning.work import Work
from eksid_core.planning.world import World
from eksid_core.stack import Stack
from eksid_core.store.leases import Lease

_PER_LEASE = 25  # few enough to finish well before the lease ends, even when throttled


def hand_over(stack: Stack, world: World, handovers: Sequence[Handover], cause: Cause) -> list[str]:
    """Adopts or releases the resources, and returns a line for each that had to be left."""
    cluster = world.cluster.id
    managed = stack.admits(cluster.account)
    if not world.installation:
        raise Failed(f"The stack has not done any work yet. Run `{command('sync')}`, then retry.")
    busy = Failed(
        f"The stack is busy with {cluster}. Run `{command('wait --cluster', cluster)}`, then retry."
    )

    def attempt(handover: Handover) -> str | None:
        try:
            problem = _one(stack, world, handover, cause)
        except READ_ERRORS as error:
            problem = str(error)
        return problem and f"{cluster}: {handover.key}: {problem}"

    failures: list[str] = []
    for batch in chunked(handovers, _PER_LEASE):
        keys = tuple(each.key for each in batch)
        keys += tuple(key for kind in RULES for key in kind.prerequisites(world.cluster))
        principals = tuple({principal for each in batch for principal in each.principals})
        work = Work(cause, keys=keys, principals=principals, depth="describe")
        with Lease(stack.store.table, cluster).held(attempts(busy, seconds=150, longest_pause=1.5)):
            # Noted first, so that the stack looks at these even if this command is interrupted.
            stack.request([(cluster, work)] if managed else [])
            failures += filter(None, stack.pool.map(attempt, batch))
        # The first wake-up found the lease taken.
        stack.request([(cluster, Work(cause, keys=keys))] if managed else [])
    return failures


def _one(stack: Stack, world: World, handover: Handover, cause: Cause) -> str | None:
    """Changes the tag and then the claim, or returns why not. A second run finishes either half."""
    cluster, key = world.cluster, handover.key
    driver = driver_for(key.kind, stack, world)
    adopting, shown = handover.claim is not None, handover.live
    if shown and adopting and shown.owner == world.installation:
        driver.reclaim(key.name)
    elif shown:
        live = driver.observe(key.name, shown.ref)
        if live is None or (live.spec, live.created) != (shown.spec, shown.created):
            return "It has changed since it was shown. Run the command again."
        driver.mark(live, ours=adopting)
    old = stack.store.records(cluster.id).get(key)
    current = (
        old if old and old.cluster_created == cluster.created else Record(key, cluster.created)
    )
    line = HistoryEntry(
        world.now,
        "adopted" if adopting else "released",
        cause,
        cluster.id.account,
        cluster.id.region,
        cluster.id.name,
        principal=next((grant.arn for grant in current.grants), ""),
        kind=key.kind,
        subject=key.name,
    )
    new = handover.applied_to(current, world.installation)
    stack.store.save(
        cluster.id, [(old, new)], [line], [Version(cluster.id, old or current, datetime.now(UTC))]
    )
    return None
