"""`explain`: the chain from a mapping to the live resource, up to its first broken link.

`principal`, `service_account` and `cluster` choose the grants to follow. `facts` reads them afresh
and plans them, and `chain` turns the planner's results into links. A kind's `explain.py` adds more.
"""

from collections.abc import Callable
from functools import partial

from eksid.api.explain.answers import Chain, Explanation, explanation_of
from eksid.api.explain.cluster import explain_cluster
from eksid.api.explain.facts import AccountFacts, ClusterFacts
from eksid.api.explain.principal import explain_principal
from eksid.api.explain.service_account import explain_service_account
from eksid.api.fleet import FleetReader
from eksid_core.model.asks import PodIdentity, parse_pod_identity
from eksid_core.model.commands import command
from eksid_core.model.text import Invalid
from eksid_core.stack import Stack


def explain(
    stack: Stack, role: str | None, cluster: str | None, service_account: str | None
) -> Explanation:
    """Explains a principal, a cluster, or a service account on a cluster.

    It raises `AccessDenied` only if the caller cannot list the table's clusters, as a team cannot.
    Any later refusal is a gap.
    """
    fleet = FleetReader()
    with stack.store.table.watching() as unreadable:
        chains = _chains(stack, fleet, role, cluster, service_account)
    said = " ".join(fleet.failures)
    fleet.failures += [item.gap for item in unreadable if str(item) not in said]
    fleet.failures += [f"{c.cluster}: {link.gap}" for c in chains for link in c.links if link.gap]
    return explanation_of(chains, list(dict.fromkeys(fleet.failures)))


def _chains(
    stack: Stack,
    fleet: FleetReader,
    role: str | None,
    cluster: str | None,
    service_account: str | None,
) -> list[Chain]:
    if ask := asked_service_account(role, cluster, service_account):
        return _on_clusters(stack, fleet, cluster or "", partial(explain_service_account, ask))
    if role:
        return explain_principal(stack, fleet, role.strip(), cluster)
    return _on_clusters(stack, fleet, cluster or "", explain_cluster)


def asked_service_account(
    role: str | None, cluster: str | None, service_account: str | None
) -> PodIdentity | None:
    """Checks that the arguments ask about one thing, and returns it if it is a service account."""
    if (role or (cluster and role is None)) and service_account is None:
        return None
    if cluster and role is None and service_account:
        return parse_pod_identity(service_account.strip())
    raise Invalid(
        f"Ask about one thing: `{command('explain ROLE')}`, "
        f"`{command('explain --cluster CLUSTER')}`, or "
        f"`{command('explain --cluster CLUSTER --service-account NAMESPACE/NAME')}`."
    )


def _on_clusters(
    stack: Stack, fleet: FleetReader, written: str, ask: Callable[[ClusterFacts], list[Chain]]
) -> list[Chain]:
    ids = fleet.clusters(stack, written)
    chains: list[Chain] = []
    for account in sorted({id.account for id in ids}):
        with fleet.noting(account):
            chains += AccountFacts(stack, account, ids).on_clusters(fleet, ids, ask)
    if not chains and not fleet.failures:
        raise Invalid(f"The cluster {written} has been deleted. Name another.")
    return chains
