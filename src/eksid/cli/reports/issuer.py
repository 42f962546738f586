"""Prints the results of `issuer`."""

import json as jsonlib

from eksid.api.generate.issuer import IssuerSetup
from eksid.api.yaml_text import to_yaml
from eksid.cli.output import say


def say_setup(setup: IssuerSetup) -> None:
    """Prints what a self-managed cluster needs."""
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
