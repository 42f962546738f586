"""The inventory, arranged for the checks of a review."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from eksid.api.access.inventory import Inventory
from eksid.api.access.review.powers import Power, powers_of
from eksid.api.access.ways import Way
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import cluster_labels, names_principal, no_such_principal, some
from eksid_core.model.policies import AccessPolicy
from eksid_core.model.principals import account_of, is_service_linked, key_of_arn
from eksid_core.model.text import Invalid
from eksid_core.planning.principals import Reading
from eksid_core.readiness.rows import Row

Powers = dict[Power, frozenset[ClusterId]]  # with where each holds


@dataclass(frozen=True)
class Survey:
    inventory: Inventory
    policies: Mapping[str, Mapping[str, AccessPolicy]]  # by account and name
    overdue: Sequence[Row] = ()

    @cached_property
    def ways(self) -> list[Way]:
        """All but those of service-linked roles, which only AWS can assume or change."""
        ways = self.inventory.access
        return [way for way in ways if not is_service_linked(self.canonical(way.principal))]

    @cached_property
    def live(self) -> list[Way]:
        return [way for way in self.ways if not way.dead]

    @cached_property
    def powers(self) -> dict[str, Powers]:
        """By `canonical` ARN."""
        found: dict[str, dict[Power, set[ClusterId]]] = defaultdict(lambda: defaultdict(set))
        for way in self.live:
            for power in self.powers_of(way):
                found[self.canonical(way.principal)][power].add(way.cluster_id)
        return {
            arn: {power: frozenset(where) for power, where in powers.items()}
            for arn, powers in found.items()
        }

    def named(self, written: str | None) -> set[str]:
        """The ARNs that --principal means. A mistyped name must not read as a clean review."""
        known: set[tuple[str | None, str | None]] = {
            (arn, None) for way in self.ways for arn in (way.principal, way.target_role) if arn
        }
        records = (each.record for _, found in self.inventory.resources for each in found)
        known |= {(g.arn, g.via) for r in records if r for g in r.grants if g.via and g.placed}
        known |= {(row.principal, row.via) for row in self.overdue}
        named = {arn for arn, via in known if arn and names_principal(written, arn, via)}
        if written and not (named or self.inventory.failures):
            raise Invalid(no_such_principal(written, known))
        return named | set(map(self.canonical, named)) | (set() if written else {""})

    def powers_of(self, way: Way) -> tuple[Power, ...]:
        return powers_of(way, self.policies.get(way.account, {}))

    def reading(self, arn: str) -> Reading | None:
        account = account_of(arn)
        return self.inventory.iam.get(account, {}).get(key_of_arn(arn, account))

    def canonical(self, arn: str) -> str:
        """The ARN as IAM has it. An association can spell its path or its case differently."""
        reading = self.reading(arn)
        return reading.identity.arn if reading else arn

    @cached_property
    def _labels(self) -> dict[ClusterId, str]:
        return cluster_labels(each.id for each in self.inventory.clusters)

    def show(self, clusters: Iterable[ClusterId]) -> str:
        return some(sorted(self._labels[each] for each in clusters))
