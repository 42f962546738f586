"""Starts the work that a plan showed.

A plan reads AWS afresh, so it also shows work that no event will start: for a cluster or a role
that is older than the stack, or whose event was lost.
"""

from collections.abc import Iterator

from eksid.api.errors import StalePlan
from eksid.api.mappings.proposals import Proposal
from eksid.api.plan.dry_run import ClusterPreview
from eksid.api.plan.preview import Preview
from eksid_core.controller import ingest
from eksid_core.model.arns import Arn
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.names import some
from eksid_core.model.principals import Principal, is_foreign, key_of_arn
from eksid_core.planning.work import PASS_SIZE, Work, in_passes
from eksid_core.readiness.waiting import differs
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key
from eksid_core.store.queue import RefreshPrincipal
from eksid_core.store.table import UnreadableItem


def catch_up(stack: Stack, preview: Preview, cause: Cause) -> list[Principal] | None:
    """Brings the table's tags and groups up to those that the plan read.

    Otherwise a new guardrail or mapping could grant by old ones, which the plan did not show.
    Returns the roles that still have other tags, since a read soon after an event is doubted; or
    None if a damaged file is in the way, which must not stop the apply that repairs it.
    """
    fresh = {each.cluster.id.account: each.world.principals for each in preview.clusters}
    jobs = [
        RefreshPrincipal(account, key, cause, number=1)
        for account, read in fresh.items()
        for key, known in stack.store.known_principals(account).items()
        if _asks_by(known) != _asks_by(read.get(key))
    ]
    try:
        now = list(stack.pool.map(lambda job: ingest.refresh_principal(stack, job).principal, jobs))
    except UnreadableItem:
        return None
    planned = {(account, key): p.tags for account, read in fresh.items() for key, p in read.items()}
    return [p for p in now if p and p.tags and p.tags != planned.get((p.account, p.key))]


def check_settled(proposal: Proposal, unsettled: list[Principal]) -> None:
    """Raises `StalePlan` if a new or changed guardrail covers a role whose tags are in doubt."""
    before, after = (
        {(file.accounts, guardrail) for file in side.values() for guardrail in file.guardrails}
        for side in (proposal.before, proposal.after)
    )
    new = [guardrail for _, guardrail in after - before]
    arns = sorted(each.identity.arn for each in unsettled if each.identity)
    if covered := [arn for arn in arns if any(g.covers(Arn.parse(arn).path_and_name) for g in new)]:
        raise StalePlan(
            f"The tags of {some(covered, 'role')} have just changed, so a guardrail could allow "
            "what the plan did not show. Nothing was applied. Plan again in two minutes."
        )


def _asks_by(principal: Principal | None) -> object:
    return (principal.tags, principal.member_of) if principal else ({}, ())


def start(stack: Stack, preview: Preview, proposal: Proposal, cause: Cause) -> None:
    """Tells the stack where the plan found work. The stack reads again, and decides for itself."""
    accounts = {row.account for row in preview.rows}
    accounts |= {each.cluster.id.account for each in preview.clusters}
    for account in sorted(accounts):
        # The change of file itself has the stack read those that it starts or stops naming,
        # unless the stack cannot read what the file was.
        routed = {
            key
            for file in ([] if proposal.repairs else proposal.files)
            for key in _named(stack, file.old, account) ^ _named(stack, file.new, account)
        }
        keys = _outdated_principals(stack, preview, account) - routed
        stack.queue.send(RefreshPrincipal(account, key, cause, number=1) for key in sorted(keys))
    ids = [each.cluster.id for each in preview.clusters]
    known = stack.pool.map(
        lambda id: stack.store.clusters(id.account).get(cluster_sort_key(id)), ids
    )
    stack.request(
        (each.cluster.id, work)
        for each, recorded in zip(preview.clusters, known, strict=True)
        for work in _work(each, recorded, cause)
    )


def _named(stack: Stack, file: MappingsFile | None, account: str) -> set[str]:
    if file is None or not file.applies_to(account, stack.settings.account):
        return set()
    return {mapping.principal.key(account) for mapping in file.mappings}


def _outdated_principals(stack: Stack, preview: Preview, account: str) -> set[str]:
    known = stack.store.known_principals(account)
    for each in preview.clusters:
        if each.cluster.id.account == account:
            read = each.world.principals
            return {key for key in known.keys() | read.keys() if known.get(key) != read.get(key)}
    # With no cluster yet, the plan showed only who is asking.
    arns = {row.principal for row in preview.rows if row.account == account and row.principal}
    keys = {key_of_arn(arn, account) for arn in arns}
    return {key for key in keys - known.keys() if not is_foreign(key)}


def _work(planned: ClusterPreview, recorded: Cluster | None, cause: Cause) -> Iterator[Work]:
    changes = [change for change in planned.changes if change.steps]
    if differs(planned.cluster, recorded) or len(changes) > PASS_SIZE:
        yield Work(cause, whole=True, depth="list")
    elif changes:
        asking = {grant.principal for change in changes for grant in change.desired.grants}
        keys = tuple(change.key for change in changes)
        yield Work(cause, keys=keys, principals=tuple(sorted(asking)))
    drifted = [change.key for change in changes if change.live != change.desired.record.seen]
    yield from in_passes(Work(cause, depth="describe"), drifted)
