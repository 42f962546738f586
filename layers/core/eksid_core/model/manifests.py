"""Kubernetes objects, as JSON."""

from typing import Any

Manifest = dict[str, Any]

API_GROUP = "rbac.authorization.k8s.io"


def scope_of(found: Manifest) -> str:
    return str(found["metadata"].get("namespace", ""))


def labels_of(found: Manifest) -> dict[str, str]:
    return dict(found["metadata"].get("labels") or {})
