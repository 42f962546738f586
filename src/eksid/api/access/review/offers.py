"""Works out what each caller could get with `eksid grant`, from the guardrails and today's IAM."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from eksid.api.access.inventory import Inventory
from eksid.api.access.powers import Power, powers_allowed
from eksid.api.access.trust import admitted_pods
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.names import short, some
from eksid_core.model.principals import is_service_linked
from eksid_core.model.settings import Settings
from eksid_core.model.text import matches_any, overlap
from eksid_core.planning.principals import Reading


@dataclass(frozen=True)
class Offer:
    """What one guardrail lets some callers request for some roles, in one account and team."""

    rule: str  # FILE/GUARDRAIL
    guardrail: Guardrail  # with the team filled in
    callers: tuple[str, ...]
    roles: tuple[str, ...]
    clusters: frozenset[ClusterId]
    bindings: tuple[Power, ...]  # the service accounts that can be given to the roles
    access: tuple[Power, ...]  # what the roles can be given

    def powers_of(self, caller: str) -> Iterator[Power]:
        """Yields what the caller could do after a request."""
        yield from self.bindings
        own = caller in self.roles
        whom = "itself" if own else some([*map(short, self.roles)], "role")
        asked = f"{self.rule} lets it request that for {whom}"
        asked += "" if own else ", which it may be able to assume"
        for power in self.access:
            how = f"{power.how}, and {asked}"
            yield replace(power, how=how, certain=power.certain and own, requested=True)


def offers(inventory: Inventory, applied: AppliedFiles, settings: Settings) -> Iterator[Offer]:
    """Yields the offers that have a caller, a role and a cluster in the account today."""
    if not any(guardrail.requesters for _, guardrail in applied.guardrails):
        return
    account, readings = applied.account, inventory.iam.get(applied.account, {})
    everyone = {
        arn: reading
        for reading in readings.values()
        if not is_service_linked(arn := reading.identity.arn)
        and not applied.overrides.revocation_of(arn)
    }
    covered: dict[tuple[str, Guardrail], list[Reading]] = defaultdict(list)
    for _, reading in sorted(everyone.items()):
        if reading.identity.key.startswith("role/"):
            for file, guardrail in applied.guardrails_covering(reading.identity.path_and_name):
                if guardrail.requesters:
                    covered[file, guardrail].append(reading)
    here = [cluster for id, cluster in inventory.described.items() if id.account == account]
    for (file, guardrail), roles in covered.items():
        rule, clusters = f"{file}/{guardrail.name}", [*filter(guardrail.selector.matches, here)]
        callers = [arn for arn in everyone if not guardrail.objection_to_caller(arn, account)]
        if callers and clusters:
            yield Offer(
                rule,
                guardrail,
                tuple(sorted(callers)),
                tuple(role.identity.arn for role in roles),
                frozenset(cluster.id for cluster in clusters),
                tuple(_bindings(rule, guardrail, roles, clusters, settings)),
                tuple(powers_allowed(guardrail, applied.access_policies)),
            )


def _bindings(
    rule: str,
    guardrail: Guardrail,
    roles: list[Reading],
    clusters: list[Cluster],
    settings: Settings,
) -> Iterator[Power]:
    """Yields a power for each namespace in which a service account could get some of the roles.

    IRSA that a role trusts by itself needs no request, so the inventory has it already.
    """
    edits_trust = guardrail.edit_trust and settings.manage_trust
    admitted = {
        role.identity.arn: {"*/*"} if edits_trust else admitted_pods(role.trust, clusters)
        for role in roles
        if guardrail.pod_identity and matches_any(settings.passable_roles, role.identity.arn)
    }
    for namespace in guardrail.namespaces:
        by_kind = {
            "pod-identity": [
                arn
                for arn, subjects in admitted.items()
                if any(overlap(namespace, subject.partition("/")[0]) for subject in subjects)
            ],
            "irsa": [role.identity.arn for role in roles if guardrail.irsa and edits_trust],
        }
        for kind, arns in by_kind.items():
            if arns:
                how = (
                    f"can be requested under {rule}, and gives the role to whoever runs pods there"
                )
                access = f"{kind} {namespace}/*"
                yield Power(how, namespace=namespace, access=access, requested=True, binds=(*arns,))
