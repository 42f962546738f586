"""Finds and reads presets, built in or the user's own, and files of statements."""

from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from eksid.api.generate.roles.spec import PolicySpec, Preset, StatementSpec
from eksid.api.mappings.documents import decode, load_yaml, read_bytes
from eksid.api.mappings.problems import FileErrors, Problem
from eksid.api.mappings.syntax.sections import Section
from eksid_core.model.presets import SERVICE_ACCOUNTS
from eksid_core.model.text import Invalid, did_you_mean

S = TypeVar("S", bound=Section)
DATA = files("eksid.api.generate.roles") / "data"


def is_file(word: str) -> bool:
    """Returns whether the word is a path, and not a preset's name."""
    return word == "-" or any(mark in word for mark in "./\\")


def built_in(word: str) -> Preset:
    """Returns the built-in preset of this name."""
    name = word.lower()
    if name not in SERVICE_ACCOUNTS:
        hint = did_you_mean(name, SERVICE_ACCOUNTS, "See `eksid role --list`, or name a file.")
        raise Invalid(f"There is no preset {word!r}. {hint}")
    data = DATA.joinpath(f"{name}.yaml").read_bytes()
    return _read(Preset, data, name, name=name, serviceAccount=SERVICE_ACCOUNTS[name])


def all_built_in() -> list[Preset]:
    """Returns every built-in preset."""
    return [built_in(name) for name in SERVICE_ACCOUNTS]


def read_preset(path: Path) -> Preset:
    """Reads a preset of the user's own."""
    return _read(Preset, *read_bytes(path))


def read_statements(path: Path) -> tuple[StatementSpec, ...]:
    """Reads an IAM policy, or a list of statements."""
    return _read(PolicySpec, *read_bytes(path)).statement


def _read(spec: type[S], data: bytes, where: str, **given: str) -> S:
    document = load_yaml(decode(data, where), where)
    if not document.data:
        raise FileErrors(where, [Problem(1, "", "The file is empty. Check the path.")])
    written = document.data | given if isinstance(document.data, dict) else document.data
    return document.validated(where, lambda: spec.model_validate(written))
