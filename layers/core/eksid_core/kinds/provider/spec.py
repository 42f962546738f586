"""What an OIDC provider is."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Provider:
    client_ids: tuple[str, ...]
    kind: Literal["provider"] = "provider"
