"""Turns a preset into the text of an IAM role, for `eksid role`.

In `generate.roles`, `catalog` reads a preset in the format of `spec`. `role` combines it with the
user's choices, and `cloudformation` or `terraform` writes the result. Until then an ARN holds
`{partition}` and `{account}`, which each writer leaves for the deployment to fill in.
"""

from dataclasses import dataclass
from pathlib import Path

from eksid.api.choices import Format
from eksid.api.errors import public_errors
from eksid.api.generate.roles import catalog, cloudformation, terraform
from eksid.api.generate.roles.role import Choices, make_role
from eksid_core.model.text import Invalid


@dataclass(frozen=True)
class RoleText:
    """A role's template or module, with any warnings about it."""

    text: str
    warnings: list[str]


@public_errors()
def role(preset: str, choices: Choices, format: Format = Format.CLOUDFORMATION) -> RoleText:
    """Writes the role of a preset, given by its name or its file. It needs no AWS."""
    own = catalog.is_file(preset)
    if not own and "@" in preset:
        raise Invalid(f"{preset!r}: name only the preset here, and give --namespace separately.")
    chosen = catalog.read_preset(Path(preset)) if own else catalog.built_in(preset)
    if not choices.clusters:
        raise Invalid("Say where the role is for: --clusters env=prod, or --clusters all.")
    made = make_role(chosen, choices, built_in=not own)
    write = terraform.write if format == Format.TERRAFORM else cloudformation.write
    return RoleText(write(made), made.warnings)
