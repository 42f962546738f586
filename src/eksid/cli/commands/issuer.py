"""The `issuer` command."""

import json as jsonlib
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.generate.issuer import IssuerSetup
from eksid.api.yaml_text import to_yaml
from eksid.cli.ending import end
from eksid.cli.options import Json, StackName
from eksid.cli.output import say


def issuer(
    name: Annotated[str, typer.Argument(help="A name from selfManagedClusters.")],
    service_account: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMESPACE/NAME", help="Whom the trust policy names. May be repeated."
        ),
    ] = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Print a self-managed cluster's API server flags, kubeadm settings and a trust policy."""
    setup = Installation(stack).issuer(name, service_accounts=service_account or ())
    end(setup, _say_setup, json)


def _say_setup(setup: IssuerSetup) -> None:
    _section(
        "kube-apiserver flags. On a running cluster, repeat the first with the old issuer.",
        "\n".join(setup.flags) + "\n",
    )
    _section("The same for kubeadm 1.31 or later.", to_yaml(setup.kubeadm))
    _section(
        "A trust policy, for a role that eksid does not edit.",
        jsonlib.dumps(setup.trustPolicy, indent=2),
    )


def _section(title: str, text: str) -> None:
    say(f"# {title}", bold=True)
    for line in text.split("\n"):
        say(line)
