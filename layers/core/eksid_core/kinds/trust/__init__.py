"""Our statements in roles' trust policies, for IRSA and for Pod Identity."""

from eksid_core.kinds.kind import Kind
from eksid_core.kinds.trust.driver import TrustDriver
from eksid_core.kinds.trust.explain import LINKS
from eksid_core.kinds.trust.rules import Trusts

KIND = Kind(Trusts(), TrustDriver, LINKS)
