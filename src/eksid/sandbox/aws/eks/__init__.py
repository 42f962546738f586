"""EKS. moto has no identity APIs and its clusters have no lifecycle, so none of it is used."""

from eksid.sandbox.aws.eks.service import Eks

__all__ = ["Eks"]
