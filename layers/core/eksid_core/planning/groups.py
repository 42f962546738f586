"""Tells the IAM group that a file meant from one that took its name later, under a path."""

from collections.abc import Mapping

from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Identity


def pin_of(key: str, group: Identity | None, applied: AppliedFiles) -> str:
    """Returns the id of the group if it is older than the apply that names it, or else nothing."""
    times = dict(applied.applied_at)
    named = min(
        (times[file] for file, _ in applied.collections[key] if file in times), default=None
    )
    return group.id if group and not group.is_newer_than(named) else ""


def at_a_path(groups: Mapping[str, Identity], applied: AppliedFiles) -> dict[str, Identity]:
    """Returns the mapped groups whose path is not `/`."""
    mapped = {key: group for key, group in groups.items() if key in applied.collections}
    return {key: group for key, group in mapped.items() if "/" in group.path_and_name}


def late_groups(
    groups: Mapping[str, Identity], pins: Mapping[str, str], applied: AppliedFiles
) -> dict[str, Identity]:
    """Returns the groups that did not have their names at the apply.

    Only a pin shows that an old group was renamed. Without one, the creation date decides.
    """
    meant = {key: pins.get(key, pin_of(key, group, applied)) for key, group in groups.items()}
    return {key: group for key, group in groups.items() if group.id != meant[key]}
