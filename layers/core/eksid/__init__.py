"""eksid keeps IAM and EKS in step."""

__version__ = "0.3.0"
