"""A cluster's OIDC provider in IAM."""

from eksid_core.kinds.kind import Kind
from eksid_core.kinds.provider.driver import ProviderDriver
from eksid_core.kinds.provider.rules import Providers

KIND = Kind(Providers(), ProviderDriver)
