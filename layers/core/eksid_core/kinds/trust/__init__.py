"""Our statements in roles' trust policies, for IRSA and for Pod Identity."""

from typing import Literal

from eksid_core.kinds.kind import Kind
from eksid_core.kinds.trust.driver import TrustDriver
from eksid_core.kinds.trust.explain import LINKS
from eksid_core.kinds.trust.rules import Trusts
from eksid_core.kinds.trust.spec import PodTrust, TrustStatement
from eksid_core.store.schemas.parts import StoredAsk, StoredSpec

KIND = Kind(Trusts(), TrustDriver, LINKS)


class StoredTrust(StoredSpec, of=TrustStatement):
    session_tags: bool = True
    intact: bool = True
    kind: Literal["trust"]


class StoredPodTrust(StoredAsk, of=PodTrust):
    subject: str
    session_tags: bool = True
    kind: Literal["trust"]
