"""Keeps IAM and EKS in step. This package is all of eksid that Lambda runs."""

__version__ = "0.3.0"
