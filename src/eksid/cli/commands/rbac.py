"""The `rbac` command."""

from pathlib import Path
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.generate.rbac import Manifests, rbac_of_file
from eksid.api.yaml_text import to_yaml
from eksid.cli.ending import end
from eksid.cli.options import ClusterFilter, Json, StackName
from eksid.cli.output import say, say_document
from eksid_core.model.text import Invalid


def rbac(
    file: Annotated[
        Path | None, typer.Argument(help="A mappings file to read offline, instead of the stack.")
    ] = None,
    cluster: ClusterFilter = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Print the Kubernetes manifests of the custom access policies."""
    if file and cluster:
        raise Invalid(
            "Only the stack knows which mappings reach a cluster. "
            "Leave out --cluster, or apply the file and leave out its name."
        )
    result = rbac_of_file(file) if file else Installation(stack).rbac(cluster=cluster)
    end(result, _say_manifests, json)


def _say_manifests(result: Manifests) -> None:
    if result.items:
        say_document("".join(f"---\n{to_yaml(manifest)}" for manifest in result.items))
    else:
        say("No custom access policy is in use, so there are no manifests.", err=True)
