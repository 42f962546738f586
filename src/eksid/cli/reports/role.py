"""Prints the results of `role`."""

from eksid.api.generate.roles.reference import PresetList
from eksid.cli.output import say_table


def say_presets(found: PresetList) -> None:
    """Prints the presets as a table."""
    rows = [(preset.name, preset.serviceAccount, preset.usage) for preset in found.presets]
    say_table(("PRESET", "SERVICE ACCOUNT", "OPTIONS"), rows)
