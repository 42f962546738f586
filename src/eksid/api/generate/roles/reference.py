"""Describes the built-in presets, for `eksid role --list` and for docs/presets.md."""

from collections.abc import Iterator
from dataclasses import dataclass

from eksid.api.generate.roles.arns import RESOURCE_TYPES
from eksid.api.generate.roles.catalog import all_built_in
from eksid.api.generate.roles.permissions import is_per_cluster
from eksid.api.generate.roles.spec import Preset
from eksid_core.model.results import NotInJson

MARKER = "<!-- `make presets` writes the rest of this page from the presets' data. -->"
DATA_FOLDER = "../src/eksid/api/generate/roles/data"


@dataclass(frozen=True)
class PresetSummary:
    """One preset, as `eksid role --list` shows it."""

    name: str
    serviceAccount: str
    summary: str
    options: list[str]
    needsOneOf: list[str]
    perCluster: bool
    checked: list[dict[str, str]]
    usage: NotInJson[str]


@dataclass(frozen=True)
class PresetList:
    """The built-in presets."""

    presets: list[PresetSummary]


def list_presets() -> PresetList:
    """Describes every built-in preset."""
    presets = [
        PresetSummary(
            preset.name,
            preset.service_account,
            preset.summary,
            [RESOURCE_TYPES[kind].option for kind in preset.kinds],
            [RESOURCE_TYPES[kind].option for kind in preset.needs],
            is_per_cluster(preset),
            [source.model_dump() for source in preset.checked],
            " ".join(_usage(preset)),
        )
        for preset in all_built_in()
    ]
    return PresetList(presets)


def _usage(preset: Preset) -> list[str]:
    """Returns the preset's options, with those that may be left out in brackets."""
    needed = " or ".join(RESOURCE_TYPES[name].option for name in preset.needs)
    others = [
        f"[{RESOURCE_TYPES[name].option}]" for name in preset.kinds if name not in preset.needs
    ]
    return [needed, *others] if needed else others


def refreshed(page: str) -> str:
    """Returns the page, with all that follows its marker written again."""
    presets = all_built_in()
    lines = [page.partition(MARKER)[0] + MARKER, ""]
    lines += ["| Preset | Service account | Options |", "|---|---|---|"]
    for preset in presets:
        options = f"`{' '.join(_usage(preset))}`" if preset.kinds else ""
        lines.append(
            f"| [{preset.name}](#{preset.name}) | `{preset.service_account}` | {options} |"
        )
    for preset in presets:
        lines += ["", f"### {preset.name}", "", *_section(preset)]
    return "\n".join(lines) + "\n"


def _section(preset: Preset) -> Iterator[str]:
    scoped = " [Scoped to each cluster](#one-role-for-many-clusters)."
    yield f"{preset.summary}.{scoped if is_per_cluster(preset) else ''}"
    yield ""
    grants = [f"`{arn.rpartition('/')[2]}`" for arn in preset.managed_policies]
    if services := {
        name.partition(":")[0] for statement in preset.statements for name in statement.action
    }:
        grants.append(", ".join(sorted(services)))
    yield f"- [Permissions]({DATA_FOLDER}/{preset.name}.yaml): {'; '.join(grants)}."
    for name, arn in (preset.defaults or {}).items():
        kind = RESOURCE_TYPES[name]
        yield f"- Without `{kind.option}`: `{arn.removeprefix(kind.prefix)}`."
    yield from (f"- {note}" for note in preset.notes)
