"""The `explain` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import end
from eksid.cli.options import ClusterFilter, Json, StackName


def explain(
    role: Annotated[
        str | None,
        typer.Argument(metavar="[ROLE]", help="A role, user, IAM group or permission set."),
    ] = None,
    cluster: ClusterFilter = None,
    service_account: Annotated[
        str | None,
        typer.Option("--service-account", metavar="NAMESPACE/NAME", help="Needs --cluster."),
    ] = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Say why a role, a cluster or a service account on one has or lacks a grant, and the fix."""
    from eksid.api import Installation
    from eksid.cli.reports.explain import say_explanation

    result = Installation(stack).explain(role, cluster=cluster, service_account=service_account)
    end(result, say_explanation, json)
