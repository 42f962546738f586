"""EKS knows nothing of IRSA, so the table says which roles to read, and their trust decides."""

from dataclasses import dataclass

from eksid_core.controller.unworked import current_records
from eksid_core.kinds.trust.rules import Trusts, parts_of
from eksid_core.model.clusters import Cluster
from eksid_core.model.principals import is_foreign
from eksid_core.planning.resources import Record
from eksid_core.stack import Stack


@dataclass(frozen=True)
class AskedIrsa:
    """A service account that eksid was asked to let into a role, whether or not it did."""

    cluster: Cluster
    role: str  # its key
    subject: str
    record: Record


def asked_irsa(stack: Stack, cluster: Cluster) -> list[AskedIrsa]:
    found = []
    for record in current_records(stack, cluster, kind=Trusts.name):
        role, issuer, subject = parts_of(record.key.name)
        if f"https://{issuer}" == cluster.issuer and not is_foreign(role):
            found.append(AskedIrsa(cluster, role, subject, record))
    return found
