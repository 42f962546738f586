"""The `issuer` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli import completion
from eksid.cli.ending import end
from eksid.cli.options import Json, StackName


def issuer(
    name: Annotated[str, typer.Argument(help="A name from selfManagedClusters.")],
    service_account: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMESPACE/NAME",
            help="Whom the trust policy names. May be repeated.",
            autocompletion=completion.presets,
        ),
    ] = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Print the API server flags for a self-managed cluster.

    It also prints kubeadm settings and a trust policy.
    """
    from eksid.api import Installation
    from eksid.cli.reports.issuer import say_setup

    setup = Installation(stack).issuer(name, service_accounts=service_account or ())
    end(setup, say_setup, json)
