"""What an issuer's documents are, and what asks for them."""

from dataclasses import dataclass
from typing import Literal

from eksid_core.model.asks import ASKS
from eksid_core.planning.resources import SPECS


@SPECS.member
@dataclass(frozen=True)
class Documents:
    """A self-managed cluster's OIDC discovery document and keys, as canonical JSON."""

    discovery: str
    jwks: str
    kind: Literal["documents"] = "documents"


@ASKS.member
@dataclass(frozen=True)
class Issuer:
    """A self-managed cluster's public keys, to be published."""

    url: str
    jwks: str
    kind: Literal["issuer"] = "issuer"

    @property
    def subject(self) -> str:
        return ""
