"""Options that several commands share."""

import os
from typing import Annotated

from typer import BadParameter, Option

from eksid.api.choices import DEFAULT_STACK
from eksid_core.model.commands import name_stack


def _remember(name: str) -> str:
    name_stack(None if name == (os.environ.get("EKSID_STACK") or DEFAULT_STACK) else name)
    return name


def _not_blank(name: str | None) -> str | None:
    """Refuses what an unset shell variable gives. It would match nothing, which reads as fine."""
    if name is not None and not name.strip():
        raise BadParameter("It is empty. Give a name, or leave the option out.")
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
    Option(
        "--cluster",
        metavar="CLUSTER",
        callback=_not_blank,
        help="NAME, REGION/NAME, ACCOUNT/REGION/NAME or ARN.",
    ),
]
PrincipalFilter = Annotated[
    str | None,
    Option(
        "--principal",
        "--role",
        metavar="NAME",
        callback=_not_blank,
        help="A role, user, group or permission set.",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Only show what would be done.")]
KubeContext = Annotated[
    str | None,
    Option("--context", metavar="NAME", help="The kubeconfig's context, for a tunnel."),
]
