"""The fake EKS. It does not use moto's, which lacks the identity APIs and a cluster's lifecycle."""

from eksid.sandbox.aws.eks.service import Eks

__all__ = ["Eks"]
