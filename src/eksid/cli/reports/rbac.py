"""Prints the results of `rbac`."""

from eksid.api.generate.rbac import Manifests
from eksid.api.yaml_text import to_yaml
from eksid.cli.output import say, say_document


def say_manifests(result: Manifests) -> None:
    """Prints the manifests as YAML."""
    if result.items:
        say_document("".join(f"---\n{to_yaml(manifest)}" for manifest in result.items))
    else:
        say("No custom access policy is in use, so there are no manifests.", err=True)
