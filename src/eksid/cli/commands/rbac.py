"""The `rbac` command."""

from pathlib import Path
from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import end
from eksid.cli.options import ClusterFilter, Json, StackName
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
    from eksid.api import Installation
    from eksid.api.generate.rbac import rbac_of_file
    from eksid.cli.reports.rbac import say_manifests

    if file and cluster:
        raise Invalid(
            "Only the stack knows which mappings reach a cluster. "
            "Leave out --cluster, or apply the file and leave out its name."
        )
    result = rbac_of_file(file) if file else Installation(stack).rbac(cluster=cluster)
    end(result, say_manifests, json)
