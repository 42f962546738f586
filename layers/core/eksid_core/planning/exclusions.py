"""Finds the selectors that exclude. A slip in one gives access, so commands check them all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from eksid_core.model.mappings import TEMPORARY, AppliedFiles
from eksid_core.model.principals import Principal
from eksid_core.model.selectors import Selector

Place = tuple[str, str]  # the source of its rows, and how a sentence names it


def excluding(
    applied: AppliedFiles, principals: Mapping[str, Principal]
) -> dict[Selector, list[Place]]:
    """Returns each selector of the files and tags that has an exclusion, with where it is used."""
    found: dict[Selector, list[Place]] = defaultdict(list)
    for selector, source, where in _selectors(applied, principals):
        if selector.excluded and (source, where) not in found[selector]:
            found[selector].append((source, where))
    return found


def _selectors(
    applied: AppliedFiles, principals: Mapping[str, Principal]
) -> Iterator[tuple[Selector, str, str]]:
    for file in applied.files:
        source, of_file = f"file/{file.name}", f"of the file {file.name}"
        for mapping in file.mappings:
            if file.name.startswith(TEMPORARY):
                yield mapping.selector, file.name, file.name
            else:
                where = f"the mapping {mapping.name} {of_file}"
                yield mapping.selector, f"{source}/{mapping.name}", where
        for guardrail in file.guardrails:
            yield guardrail.selector, source, f"the guardrail {guardrail.name} {of_file}"
        for setting in file.cluster_settings:
            yield setting.selector, source, f"the cluster settings {of_file}"
    for key, principal in sorted(principals.items()):
        for tags in principal.tag_sets:
            if tags.selector and not tags.errors:
                yield tags.selector, tags.source, f"the tags of {key}"
