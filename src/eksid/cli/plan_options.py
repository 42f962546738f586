"""The options of `plan` that describe roles and clusters as they are meant to be."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eksid.cli import completion

Role = Annotated[
    str | None,
    Option("--role", "--principal", metavar="PATH/NAME", help="Plan as if it had these tags."),
]
Tags = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="One of the role's tags. Repeat it for the others.",
        autocompletion=completion.tags,
    ),
]
Terraform = Annotated[
    Path | None,
    Option(metavar="PLAN.json", help="Plan the roles and clusters in `terraform show -json PLAN`."),
]
Account = Annotated[
    str | None, Option(metavar="ID", help="The account of roles and clusters that have no ARN yet.")
]
