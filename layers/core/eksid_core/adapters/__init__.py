"""Calls AWS and Kubernetes, and turns their replies and errors into eksid's own types."""
