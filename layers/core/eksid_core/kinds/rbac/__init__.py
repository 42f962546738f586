"""The Kubernetes objects of one custom access policy."""

from typing import Literal

from eksid_core.kinds.kind import Kind
from eksid_core.kinds.rbac.driver import RbacDriver
from eksid_core.kinds.rbac.rules import Rbacs
from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.store.schemas.parts import StoredSpec

KIND = Kind(Rbacs(), RbacDriver)


class StoredRbac(StoredSpec, of=Rbac):
    rules: str = ""
    cluster_role: str = ""
    scopes: tuple[str, ...] = ()
    kind: Literal["rbac"]
