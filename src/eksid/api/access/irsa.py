"""Finds IRSA access. EKS knows nothing of it, so each role's trust policy decides."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from eksid.api.access.model import Access
from eksid.api.access.trust import admitted_tokens
from eksid.api.access.verdicts import Readings
from eksid_core.kinds.trust.rules import Trusts, parts_of
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.principals import is_foreign
from eksid_core.planning.grants import Grant
from eksid_core.planning.principals import Reading
from eksid_core.planning.resources import Record
from eksid_core.planning.trust.verdicts import evaluate, irsa_request


class AskedIrsa(NamedTuple):
    """A service account that eksid was asked to let into a role, whether or not it did."""

    cluster: Cluster
    role: str  # its key
    subject: str
    record: Record


def asked_irsa(cluster: Cluster, records: Iterable[Record]) -> Iterator[AskedIrsa]:
    """Yields the IRSA that the records ask for on this cluster, and not on an earlier namesake."""
    for record in records:
        if record.key.kind == Trusts.name:
            role, issuer, subject = parts_of(record.key.name)
            if f"https://{issuer}" == cluster.issuer and not is_foreign(role):
                yield AskedIrsa(cluster, role, subject, record)


def irsa_access(
    asked: Iterable[AskedIrsa], iam: Readings, search: Iterable[Cluster] = ()
) -> list[Access]:
    """Returns the asked IRSA that trust policies admit, and all else they admit on `search`."""
    found = {}
    for cluster, key, subject, record in asked:
        if role := iam.get(cluster.id.account, {}).get(key):
            request = irsa_request(cluster.provider_arn, subject, at=datetime.now(UTC))
            verdict = evaluate(role.trust, request)
            grants = [g for g in record.grants if g.placed or g.state in ("active", "external")]
            if not verdict.refuses:
                access = irsa_of(cluster.id, role.identity.arn, subject, record, grants)
                found[cluster.id, access.principal, subject] = access.with_caveat(verdict.caveat)
    for access in trusted_irsa(search, (role for each in iam.values() for role in each.values())):
        found.setdefault((access.cluster_id, access.principal, access.subject), access)
    return list(found.values())


def trusted_irsa(clusters: Iterable[Cluster], roles: Iterable[Reading]) -> Iterator[Access]:
    """Yields every service account of the clusters that one of the roles trusts."""
    by_issuer = {each.issuer: each.id for each in clusters if each.issuer}
    for role in roles if by_issuer else ():
        for issuer, subject, verdict in admitted_tokens(role.trust):
            if id := by_issuer.get(issuer):
                yield irsa_of(id, role.identity.arn, subject).with_caveat(verdict.caveat)


def irsa_of(
    id: ClusterId,
    role: str,
    subject: str,
    record: Record | None = None,
    grants: Iterable[Grant] = (),
) -> Access:
    """Returns a service account's access to a role. It is ours if eksid wrote the statement."""
    return Access(
        *(id.account, id.region, id.name, role, "irsa", subject, subject.partition("/")[0]),
        owner="eksid" if record and record.claim else "other",
        behind=tuple(grants),
    )
