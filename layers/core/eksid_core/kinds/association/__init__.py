"""Pod Identity associations: one role for each service account."""

from typing import Literal

from eksid_core.kinds.association.driver import AssociationDriver
from eksid_core.kinds.association.explain import LINKS
from eksid_core.kinds.association.rules import Associations
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.kind import Kind
from eksid_core.store.schemas.parts import StoredSpec

KIND = Kind(Associations(), AssociationDriver, LINKS)


class StoredAssociation(StoredSpec, of=Association):
    role_arn: str
    target_role_arn: str | None = None
    disable_session_tags: bool = False
    policy: str | None = None
    workload_identity: str | None = None
    kind: Literal["association"]
