"""The inventory of exactly one cluster, for `diff` and `import --check`."""

from dataclasses import dataclass, replace

from eksid.api.access.iam import whole_inventory
from eksid.api.access.inventory import Question, who
from eksid.api.access.live import Resource
from eksid.api.access.ways import Way, ways_of
from eksid.api.errors import Failed
from eksid_core.model.clusters import Cluster
from eksid_core.model.names import cluster_labels, some
from eksid_core.model.reasons import NO_REASON
from eksid_core.model.text import Invalid
from eksid_core.planning.grants import Grant
from eksid_core.planning.revocations import REVOKED
from eksid_core.stack import Stack


@dataclass(frozen=True)
class LiveAccess:
    """An entry or an association, and what the inventory makes of it."""

    resource: Resource
    ways: list[Way]

    @property
    def dead(self) -> bool:
        return bool(self.ways[0].dead)

    def lasts(self, kind: str = "", subject: str = "") -> bool:
        """False if eksid is going to take away this way in or, without one, the whole resource."""
        resource, first = self.resource, self.ways[0]
        if resource.record is None:
            return not resource.to_be_removed
        if first.code == REVOKED:
            return False
        grants = tuple(filter(_is_permanent, resource.record.grants))
        if (kind, subject) not in {(way.kind, way.subject) for way in self.ways}:
            return bool(grants)  # such as the default username, which nothing asks for
        later = replace(resource, record=replace(resource.record, grants=grants))
        ways = ways_of(later, first.cluster_id, NO_REASON, NO_REASON, {})
        return any(way.grants for way in ways if (way.kind, way.subject) == (kind, subject))


@dataclass(frozen=True)
class ClusterAccess:
    cluster: Cluster
    live: list[LiveAccess]
    irsa: list[Way]
    failures: list[str]


def read_cluster(stack: Stack, written: str, *, all_irsa: bool = False) -> ClusterAccess:
    """Raises `Invalid` unless the name fits one cluster, and `Failed` if that cannot be read."""
    with stack.store.table.watching() as unreadable:
        inventory = whole_inventory(stack, written) if all_irsa else who(stack, Question(written))
    failures = [*inventory.failures, *(item.gap for item in unreadable)]
    if len(inventory.clusters) > 1:
        names = some(sorted(cluster_labels(each.id for each in inventory.clusters).values()))
        raise Invalid(f"{written!r} matches {names}. Name one, as ACCOUNT/REGION/NAME if need be.")
    if not inventory.resources:
        raise Failed("\n".join(f"Could not read {failure}" for failure in failures))
    ((cluster, resources),) = inventory.resources
    # An entry goes by its principal, and an association by its service account.
    live = {each.name: LiveAccess(each, []) for each in resources}
    for way in inventory.access:
        if way.kind != "irsa":
            live[way.subject if way.kind == "pod-identity" else way.principal].ways.append(way)
    irsa = [way for way in inventory.access if way.kind == "irsa"]
    return ClusterAccess(cluster, list(live.values()), irsa, failures)


def _is_permanent(grant: Grant) -> bool:
    return grant.in_force and not (grant.expires or grant.going or grant.state == "held")
