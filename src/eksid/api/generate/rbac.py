"""Writes the Kubernetes manifests of the custom access policies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eksid.api.errors import Failed, public_errors
from eksid.api.fleet import FleetReader
from eksid.api.mappings import read_mappings_file
from eksid_core.kinds.rbac.manifests import manifests
from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.model.asks import Access, Ask
from eksid_core.model.mappings import AccessPolicy, AppliedFiles
from eksid_core.stack import Stack


@dataclass(frozen=True)
class Manifests:
    """A Kubernetes list."""

    apiVersion: str
    kind: str
    items: list[dict[str, Any]]


@public_errors()
def rbac_of_file(path: str | Path) -> Manifests:
    """Returns the manifests of every policy that a mappings file defines. It needs no AWS."""
    file, _ = read_mappings_file(Path(path))
    policies = AppliedFiles("", (file,)).access_policies
    used = _custom(ask for mapping in file.mappings for ask in mapping.asks)
    return _manifests({policy: set(used.get(name, ())) for name, policy in policies.items()})


def rbac(stack: Stack, only: str | None) -> Manifests:
    """Returns the manifests of the policies in use, on every cluster or on `only`.

    It reads the stack's records, so tags count and guardrails have had their say.
    """
    known = [
        each for account in stack.accounts() for each in stack.store.clusters(account).values()
    ]
    # A wrong name must raise: on an empty answer, a pipeline that prunes deletes everything.
    clusters = FleetReader().choose(only, (each.id for each in known if not each.gone))
    applied = {a: stack.store.files.applied(a) for a in {cluster.account for cluster in clusters}}
    recorded = stack.pool.map(lambda cluster: stack.store.records(cluster).values(), clusters)
    scopes: dict[AccessPolicy, set[str]] = defaultdict(set)
    for cluster, records in zip(clusters, recorded, strict=True):
        policies = applied[cluster.account].access_policies
        used = _custom(grant.ask for record in records for grant in record.grants if grant.wanted)
        for name in used.keys() & policies.keys():
            scopes[policies[name]] |= used[name]
    return _manifests(scopes)


def _custom(asks: Iterable[Ask]) -> dict[str, set[str]]:
    scopes = defaultdict(set)
    for ask in asks:
        if isinstance(ask, Access) and ask.custom:
            scopes[ask.policy].add(ask.namespace or "")
    return scopes


def _manifests(scopes: Mapping[AccessPolicy, set[str]]) -> Manifests:
    specs = {}
    for policy, where in scopes.items():
        if policy.name in specs:
            raise Failed(f"Accounts define {policy.name} differently. Choose one with --cluster.")
        specs[policy.name] = Rbac(policy.rules, policy.cluster_role, tuple(sorted(where)))
    return Manifests("v1", "List", manifests(specs))
