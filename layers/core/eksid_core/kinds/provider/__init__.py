"""A cluster's OIDC provider in IAM."""

from typing import Literal

from eksid_core.kinds.kind import Kind
from eksid_core.kinds.provider.driver import ProviderDriver
from eksid_core.kinds.provider.rules import Providers
from eksid_core.kinds.provider.spec import Provider
from eksid_core.store.schemas.parts import StoredSpec

KIND = Kind(Providers(), ProviderDriver)


class StoredProvider(StoredSpec, of=Provider):
    client_ids: tuple[str, ...]
    kind: Literal["provider"]
