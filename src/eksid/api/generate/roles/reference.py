"""Describes the built-in presets, for `eksid role --list` and for docs/presets.md."""

from collections.abc import Iterator
from dataclasses import dataclass

from eksid.api.generate.roles.arns import KINDS
from eksid.api.generate.roles.catalog import all_built_in
from eksid.api.generate.roles.permissions import is_per_cluster
from eksid.api.generate.roles.spec import Preset
from eksid_core.model.results import NotInJson

MARKER = "<!-- `make presets` writes the rest of this page from the presets' data. -->"
DATA_FOLDER = "../src/eksid/api/generate/roles/data"


@dataclass(frozen=True)
class PresetSummary:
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
    presets: list[PresetSummary]


def list_presets() -> PresetList:
    presets = [
        PresetSummary(
            each.name,
            each.service_account,
            each.summary,
            [KINDS[kind].option for kind in each.kinds],
            [KINDS[kind].option for kind in each.needs],
            is_per_cluster(each),
            [source.model_dump() for source in each.checked],
            " ".join(_usage(each)),
        )
        for each in all_built_in()
    ]
    return PresetList(presets)


def _usage(preset: Preset) -> list[str]:
    """Its options, as a usage line has them: those that may be left out are in brackets."""
    needed = " or ".join(KINDS[name].option for name in preset.needs)
    others = [f"[{KINDS[name].option}]" for name in preset.kinds if name not in preset.needs]
    return [needed, *others] if needed else others


def refreshed(page: str) -> str:
    """The page, with all that follows its marker written again."""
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
    if services := {name.partition(":")[0] for each in preset.statements for name in each.action}:
        grants.append(", ".join(sorted(services)))
    yield f"- [Permissions]({DATA_FOLDER}/{preset.name}.yaml): {'; '.join(grants)}."
    for name, arn in (preset.defaults or {}).items():
        yield f"- Without `{KINDS[name].option}`: `{arn.removeprefix(KINDS[name].prefix)}`."
    yield from (f"- {note}" for note in preset.notes)
