"""Writes text for other tools to deploy: `role`, `rbac` and `issuer`."""
