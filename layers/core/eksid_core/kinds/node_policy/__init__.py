"""Managed policies on the roles of a cluster's nodes."""

from typing import Literal

from eksid_core.kinds.kind import Kind
from eksid_core.kinds.node_policy.driver import NodePolicyDriver
from eksid_core.kinds.node_policy.rules import NodePolicies
from eksid_core.kinds.node_policy.spec import Attached, Attachment
from eksid_core.store.schemas.parts import StoredAsk, StoredSpec

KIND = Kind(NodePolicies(), NodePolicyDriver)


class StoredAttached(StoredSpec, of=Attached):
    intact: bool = True
    kind: Literal["attached"]


class StoredAttachment(StoredAsk, of=Attachment):
    policy: str
    role: str
    node_groups: tuple[str, ...] = ()
    kind: Literal["node-policy"]
