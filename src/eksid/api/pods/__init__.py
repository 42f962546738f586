"""Checks that pods have their credentials, through the caller's kubeconfig."""
