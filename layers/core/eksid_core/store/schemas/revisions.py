"""A revision of an applied file."""

from datetime import datetime, timedelta
from typing import Literal

from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import (
    ClusterSetting,
    Mapping,
    MappingsFile,
    NodePolicy,
    SelfManagedCluster,
)
from eksid_core.model.presets import OwnPreset
from eksid_core.model.principals import PrincipalRef
from eksid_core.store.codec import Stored
from eksid_core.store.schemas.parts import (
    StoredAccessPolicy,
    StoredAsk,
    StoredSelector,
    StoredSetting,
)


class StoredPrincipalRef(Stored, of=PrincipalRef):
    kind: Literal["role", "user", "group", "permission-set"]
    written: str


class StoredMapping(Stored, of=Mapping):
    name: str
    principal: StoredPrincipalRef
    selector: StoredSelector
    asks: tuple[StoredAsk, ...]
    expires: datetime | None = None


class StoredNodePolicy(Stored, of=NodePolicy):
    policy: str
    node_groups: tuple[str, ...] = ()
    node_roles: tuple[StoredPrincipalRef, ...] = ()


class StoredClusterSetting(Stored, of=ClusterSetting):
    selector: StoredSelector
    asks: tuple[StoredSetting, ...]
    node_policies: tuple[StoredNodePolicy, ...] = ()
    foreign_access: Literal["report", "remove"] | None = None
    allow_foreign: tuple[str, ...] = ()


class StoredGuardrail(Stored, of=Guardrail):
    name: str
    roles: tuple[str, ...]
    selector: StoredSelector
    namespaces: tuple[str, ...] = ()
    pod_identity: bool = False
    access: tuple[str, ...] = ()
    cluster_access: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    irsa: bool = False
    edit_trust: bool = False
    max_duration: timedelta | None = None


class StoredSelfManagedCluster(Stored, of=SelfManagedCluster):
    name: str
    tags: tuple[tuple[str, str], ...]
    jwks: str


class StoredOwnPreset(Stored, of=OwnPreset):
    name: str
    service_account: str


class StoredMappingsFile(Stored, of=MappingsFile):
    name: str
    accounts: tuple[str, ...] = ()
    mappings: tuple[StoredMapping, ...] = ()
    cluster_settings: tuple[StoredClusterSetting, ...] = ()
    guardrails: tuple[StoredGuardrail, ...] = ()
    access_policies: tuple[StoredAccessPolicy, ...] = ()
    self_managed_clusters: tuple[StoredSelfManagedCluster, ...] = ()
    presets: tuple[StoredOwnPreset, ...] = ()
