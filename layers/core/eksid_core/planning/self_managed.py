"""Turns the files' `selfManagedClusters` into clusters."""

from datetime import UTC, datetime

from eksid_core.model.clusters import SELF_MANAGED, Cluster, ClusterId
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.settings import Settings

# One that is declared again has the same issuer, and so is the same cluster.
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)


def declared_ids(applied: AppliedFiles, settings: Settings) -> set[ClusterId]:
    """Returns the ids of the account's self-managed clusters.

    An API server has one issuer, so each cluster lives in one account: the stack's.
    """
    names = applied.self_managed if applied.account == settings.account else ()
    return {ClusterId(applied.account, SELF_MANAGED, name) for name in names}


def declared_cluster(
    id: ClusterId, applied: AppliedFiles, settings: Settings, known: Cluster | None
) -> Cluster | None:
    """Returns the self-managed cluster with this id, if a file declares it."""
    if id not in declared_ids(applied, settings):
        return None
    earlier = known.issuer if known else None
    return Cluster(
        id,
        f"arn:{settings.partition}:eksid:{id.region}:{id.account}:cluster/{id.name}",
        _CREATED,
        tags=dict(applied.self_managed[id.name][1].tags),
        issuer=f"{settings.issuer_url}/{id.name}" if settings.issuer_url else earlier,
    )
