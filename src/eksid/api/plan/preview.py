"""Works out from fresh reads what the stack would do across the fleet. It writes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from eksid.api.fleet import FleetReader
from eksid.api.plan.dry_run import ClusterPreview, current_cluster, preview_cluster
from eksid_core.adapters.aws import AwsFailure
from eksid_core.adapters.progress import busy
from eksid_core.controller.sweep import clusters_of, read_principals
from eksid_core.kinds.outsiders import Outsiders
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.mappings import AppliedFiles, MappingsFile
from eksid_core.model.principals import Principal
from eksid_core.planning.changes import Change
from eksid_core.planning.resources import Record
from eksid_core.planning.work import CheckDepth
from eksid_core.planning.world import World
from eksid_core.readiness.agent import Agents
from eksid_core.readiness.elsewhere import Fleet, recorded_fleet
from eksid_core.readiness.rows import AccountState, Row
from eksid_core.stack import Stack


@dataclass
class Preview:
    """What the stack would do on each cluster, and the rows of `status` afterwards."""

    clusters: list[ClusterPreview] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # what could not be read

    @property
    def changes(self) -> list[tuple[Cluster, Change]]:
        return [(each.cluster, c) for each in self.clusters for c in each.changes if c.steps]


class Side(NamedTuple):
    """The fleet with a change, or without it."""

    stack: Stack
    files: dict[str, MappingsFile] | None  # None: the applied ones


def preview_fleet(sides: Sequence[Side], accounts: list[str], depth: CheckDepth) -> list[Preview]:
    """Previews every cluster of the accounts, once for each side."""
    stack, results = sides[0].stack, [Preview() for _ in sides]
    fleet = recorded_fleet(stack)

    def preview(account: str, _: FleetReader) -> list[Preview]:
        first = _preview_account(sides[0], account, depth, [], fleet)
        return [first] + [
            _preview_account(
                side, account, depth, first.clusters if side.stack is stack else [], fleet
            )
            for side in sides[1:]
        ]

    with stack.store.table.watching() as unreadable:
        found = FleetReader().in_accounts(preview, accounts)
    for parts in found:
        for result, part in zip(results, parts, strict=True):
            result.clusters += part.clusters
            result.rows += part.rows
            result.failures += part.failures
    said = " ".join(failures := results[0].failures)
    failures += [text for text in dict.fromkeys(map(str, unreadable)) if text not in said]
    return results


def _preview_account(
    side: Side, account: str, depth: CheckDepth, other_side: list[ClusterPreview], fleet: Fleet
) -> Preview:
    """Previews an account. A cluster that the change does not touch is planned only once."""
    stack, failures = side.stack, list[str]()
    applied = stack.store.files.applied(account, side.files)
    try:
        with busy(f"Reading IAM in {account}"):
            ids = clusters_of(stack, account, failures, applied)
            applied = applied.with_clusters(ids)
            principals = {key: new for key, _, new in read_principals(stack, applied) if new}
    except AwsFailure as error:
        if account == stack.settings.account:
            raise
        return Preview(failures=[*failures, f"{account}: {error}"])
    planned = {
        each.cluster.id: replace(
            each, world=replace(each.world, applied=applied, principals=principals)
        )
        for each in other_side
        if each.holds_for(applied, principals)
    }
    rest = [id for id in ids if id not in planned]
    planned |= {
        each.cluster.id: each
        for each in preview_clusters(stack, rest, applied, principals, depth, failures)
    }
    clusters = [planned[id] for id in ids if id in planned]
    after = [(each.cluster, each.records) for each in clusters]
    state = AccountState(applied, principals, after, outsiders=Outsiders(stack), fleet=fleet)
    rows = [*state.rows(stack.settings.partition), *state.foreign_rows()]
    return Preview(clusters, Agents(stack).with_faults([state], rows), failures)


def preview_clusters(
    stack: Stack,
    ids: list[ClusterId],
    applied: AppliedFiles,
    principals: Mapping[str, Principal],
    depth: CheckDepth,
    failures: list[str],
    doubted: Callable[[Record, World], bool] = lambda *_: False,
) -> list[ClusterPreview]:
    """Previews each cluster. One that cannot be read is added to `failures`."""

    def preview(id: ClusterId) -> ClusterPreview | None:
        if cluster := current_cluster(stack, id, depth, applied):
            return preview_cluster(stack, cluster, applied, principals, depth, doubted)
        return None

    previews = FleetReader(failures).map(preview, ids, "Planning")
    failures += [f"{id}: {each.failure}" for id, each in previews.items() if each.failure]
    return list(previews.values())
