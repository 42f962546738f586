"""The inventory, arranged for the checks of a review."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from eksid.api.access.inventory import Inventory
from eksid.api.access.model import Access
from eksid.api.access.powers import Power, powers_of
from eksid.api.access.review.offers import Offer
from eksid.api.access.verdicts import reading_of
from eksid_core.model.clusters import ClusterId
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import AccessPolicy
from eksid_core.model.names import (
    check_path,
    cluster_labels,
    names_principal,
    no_such_principal,
    some,
)
from eksid_core.model.principals import is_service_linked
from eksid_core.model.text import Invalid
from eksid_core.planning.principals import Reading
from eksid_core.readiness.rows import Row

Powers = dict[Power, frozenset[ClusterId]]  # with where each holds


@dataclass(frozen=True)
class Survey:
    """An inventory, with what the checks need of the files and the table."""

    inventory: Inventory
    policies: Mapping[str, Mapping[str, AccessPolicy]]  # by account and name
    overdue: Sequence[Row] = ()
    guardrails: Mapping[str, Guardrail] = field(default_factory=dict)  # by FILE/GUARDRAIL
    offers: Sequence[Offer] = ()

    @cached_property
    def access(self) -> list[Access]:
        """All access but that of service-linked roles, which only AWS can assume or change."""
        access = self.inventory.access
        return [each for each in access if not is_service_linked(self.canonical(each.principal))]

    @cached_property
    def live(self) -> list[Access]:
        return [access for access in self.access if not access.dead]

    @cached_property
    def powers(self) -> dict[str, Powers]:
        """The powers that each principal has or may request, by `canonical` ARN."""
        found: dict[str, dict[Power, set[ClusterId]]] = defaultdict(lambda: defaultdict(set))
        for access in self.live:
            for power in self.powers_of(access):
                found[self.canonical(access.principal)][power].add(access.cluster_id)
        for offer in self.offers:
            for caller in offer.callers:
                for power in offer.powers_of(caller):
                    found[caller][power] |= offer.clusters
        return {
            arn: {power: frozenset(where) for power, where in powers.items()}
            for arn, powers in found.items()
        }

    def named(self, written: str | None) -> set[str]:
        """Returns the ARNs that --principal means. A typo must not read as a clean review."""
        known = {name for access in self.access for name in access.names}
        known |= {(row.principal, row.via) for row in self.overdue}
        known |= {(arn, None) for offer in self.offers for arn in (*offer.callers, *offer.roles)}
        named = {arn for arn, via in known if arn and names_principal(written, arn, via)}
        if written and not self.inventory.failures:
            check_path(written, named, self.inventory.existing)
            if not named:
                raise Invalid(no_such_principal(written, known))
        return named | set(map(self.canonical, named)) | (set() if written else {""})

    def powers_of(self, access: Access) -> tuple[Power, ...]:
        """Returns the powers that the access gives, under its account's custom policies."""
        policies = self.policies.get(access.account, {})
        return powers_of(access.kind, access.subject, access.namespace, policies)

    def reading(self, arn: str) -> Reading | None:
        """Returns what IAM showed of the principal."""
        return reading_of(arn, self.inventory.iam)

    def canonical(self, arn: str) -> str:
        """Returns the ARN as IAM has it. An association can spell its path or case otherwise."""
        reading = self.reading(arn)
        return reading.identity.arn if reading else arn

    @cached_property
    def _labels(self) -> dict[ClusterId, str]:
        return cluster_labels(each.id for each in self.inventory.clusters)

    def show(self, clusters: Iterable[ClusterId]) -> str:
        """Returns the clusters' shortest names, for a sentence."""
        return some(sorted(self._labels[each] for each in clusters))
