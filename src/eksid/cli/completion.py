"""Offers values on Tab. It calls no AWS, so it knows only the built-in presets and policies."""

from collections.abc import Iterable

import typer

from eksid_core.model.policies import BUILT_IN_NAMES
from eksid_core.model.presets import SERVICE_ACCOUNTS

# By the name of a tag, which is also that of an option of `grant`.
_VALUES: dict[str, Iterable[str]] = {
    "access": BUILT_IN_NAMES,
    "pod-identity": SERVICE_ACCOUNTS,
    "irsa": SERVICE_ACCOUNTS,
}


def presets() -> list[str]:
    """Returns the presets' names. Typer keeps those that start with what was typed."""
    return list(SERVICE_ACCOUNTS)


def policies() -> list[str]:
    """Returns the names of AWS's access policies."""
    return list(BUILT_IN_NAMES)


def more_to_grant(context: typer.Context) -> list[str]:
    """Returns the values that can follow the first, as in `grant --access view edit`."""
    given = (name for name in _VALUES if context.params.get(name.replace("-", "_")))
    return [value for name in given for value in _VALUES[name]]


def tags(incomplete: str) -> list[str]:
    """Returns KEY=VALUE for each value of the tag that is being written."""
    key, equals, _ = incomplete.partition("=")
    return [f"{key}={value}" for value in _values_of_tag(key) if equals]


def tag_value(context: typer.Context) -> list[str]:
    """Returns the values for the last --tag, if bash has split it after its key.

    Bash makes a word of `=`, so that sign and the tag's value look like paths.
    """
    paths = context.params.get("paths") or context.params.get("files") or ()
    keys = context.params.get("tag") or [""]
    return list(_values_of_tag(keys[-1])) if not paths or paths[-1] == "=" else []


def _values_of_tag(key: str) -> Iterable[str]:
    prefix, name, *_ = *key.split("/"), ""
    return _VALUES.get(name, ()) if prefix == "eksid" and "=" not in key else ()
