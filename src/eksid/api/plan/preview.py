"""Works out from fresh reads what the stack would do across the fleet. It writes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
from eksid_core.planning.work import CheckDepth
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


def preview_fleet(
    stack: Stack,
    files: dict[str, MappingsFile] | None = None,
    *,
    accounts: list[str] | None = None,
    deep: bool = False,
) -> Preview:
    """Previews every cluster with the applied files, or with `files` instead."""
    with stack.store.table.watching() as unreadable:
        result = _preview(stack, files, stack.accounts() if accounts is None else accounts, deep)
    said = " ".join(result.failures)
    result.failures += [text for text in dict.fromkeys(map(str, unreadable)) if text not in said]
    return result


def _preview(
    stack: Stack, files: dict[str, MappingsFile] | None, accounts: list[str], deep: bool
) -> Preview:
    result, outsiders = Preview(), Outsiders(stack)
    for account in accounts:
        applied = stack.store.files.applied(account, files)
        try:
            with busy(f"Reading IAM in {account}"):
                ids = clusters_of(stack, account, result.failures, applied)
                applied = applied.with_clusters(ids)
                principals = {key: new for key, _, new in read_principals(stack, applied) if new}
        except AwsFailure as error:
            if account == stack.settings.account:
                raise
            result.failures.append(f"{account}: {error}")
            continue
        depth: CheckDepth = "describe" if deep else "list"
        clusters = preview_clusters(stack, ids, applied, principals, depth, result.failures)
        result.clusters += clusters
        after = [(each.cluster, each.records) for each in clusters]
        account_after = AccountState(applied, principals, after, outsiders=outsiders)
        result.rows += [
            *account_after.rows(stack.settings.partition),
            *account_after.foreign_rows(),
        ]
    return result


def preview_clusters(
    stack: Stack,
    ids: list[ClusterId],
    applied: AppliedFiles,
    principals: Mapping[str, Principal],
    depth: CheckDepth,
    failures: list[str],
) -> list[ClusterPreview]:
    """Previews each cluster. One that cannot be read is added to `failures`."""

    def preview(id: ClusterId) -> ClusterPreview | None:
        cluster = current_cluster(stack, id, depth, applied)
        return preview_cluster(stack, cluster, applied, principals, depth) if cluster else None

    previews = FleetReader(failures).map(preview, ids, "Planning")
    failures += [f"{id}: {each.failure}" for id, each in previews.items() if each.failure]
    return list(previews.values())
