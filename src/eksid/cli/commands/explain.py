"""The `explain` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli import completion
from eksid.cli.ending import end
from eksid.cli.options import ClusterFilter, Json, PrincipalFilter, StackName


def explain(
    role: Annotated[
        str | None,
        typer.Argument(metavar="PRINCIPAL", help="A role, user, IAM group or permission set."),
    ] = None,
    principal: PrincipalFilter = None,
    cluster: ClusterFilter = None,
    service_account: Annotated[
        str | None,
        typer.Option(
            "--service-account",
            metavar="NAMESPACE/NAME",
            help="Needs --cluster.",
            autocompletion=completion.presets,
        ),
    ] = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Say why a grant is there or missing, and the fix.

    It explains a role, a cluster, or a service account on a cluster.

    \b
    Examples:
      eksid explain payments-api
      eksid explain --cluster prod-eu --service-account payments/api
    """
    from eksid.api import Installation
    from eksid.cli.reports.explain import say_explanation

    result = Installation(stack).explain(
        role, principal=principal, cluster=cluster, service_account=service_account
    )
    end(result, say_explanation, json)
