"""What an OIDC provider is."""

from dataclasses import dataclass
from typing import Literal

from eksid_core.planning.resources import SPECS


@SPECS.member
@dataclass(frozen=True)
class Provider:
    """An OIDC provider's audiences."""

    client_ids: tuple[str, ...]
    kind: Literal["provider"] = "provider"
