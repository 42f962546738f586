"""The `presets` part of the mappings file."""

from collections.abc import Callable
from typing import Annotated

from eksid.api.mappings.syntax.sections import as_text, parsed, parsed_in_file
from eksid_core.model.asks import parse_pod_identity
from eksid_core.model.policies import CUSTOM_NAME
from eksid_core.model.presets import SERVICE_ACCOUNTS
from eksid_core.model.text import Invalid


def _name(written: str) -> str:
    if not CUSTOM_NAME.fullmatch(written):
        raise Invalid(f"{written!r} cannot name a preset. Use lower-case letters, digits, hyphens.")
    if written in SERVICE_ACCOUNTS:
        raise Invalid(f"{written} is the name of a built-in preset. Pick another.")
    return written


def _service_account(written: str, read_preset: Callable[[str], str]) -> str:
    if written.lower().endswith((".yaml", ".yml", ".json")):
        return read_preset(written)
    return parse_pod_identity(written).subject


PresetName = Annotated[str, parsed(_name)]
PresetTarget = Annotated[
    str, parsed_in_file(lambda written, file: _service_account(written, file.read_preset))
]


def declared_presets(written: object, read_preset: Callable[[str], str]) -> dict[str, str]:
    """Reads the section ahead of the mappings, which may name its presets."""
    presets = {}
    for name, value in written.items() if isinstance(written, dict) else ():
        try:
            presets[str(name).strip()] = _service_account(as_text(value), read_preset)
        except Invalid:
            # The section reports this, and each mapping that names the preset need not.
            presets[str(name).strip()] = "default/default"
    return presets
