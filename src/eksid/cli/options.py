"""Options that several commands share."""

import os
from typing import Annotated

from typer import Option

from eksid.api.choices import DEFAULT_STACK
from eksid_core.model.commands import name_stack


def _remember(name: str) -> str:
    name_stack(None if name == (os.environ.get("EKSID_STACK") or DEFAULT_STACK) else name)
    return name


StackName = Annotated[
    str, Option("--stack", metavar="NAME", callback=_remember, help="The CloudFormation stack.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
Html = Annotated[bool, Option("--html", help="Print a self-contained page.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Go ahead without asking.")]
ClusterFilter = Annotated[
    str | None,
    Option("--cluster", metavar="CLUSTER", help="NAME, REGION/NAME, ACCOUNT/REGION/NAME or ARN."),
]
PrincipalFilter = Annotated[
    str | None,
    Option("--principal", "--role", metavar="NAME", help="A role, user, group or permission set."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Only show what would be done.")]
KubeContext = Annotated[
    str | None,
    Option("--context", metavar="NAME", help="The kubeconfig's context, for a tunnel."),
]
