"""Reads the preset files that a mappings file names. Only the service account matters here."""

from collections.abc import Callable
from functools import cache
from os.path import isfile
from pathlib import Path

from eksid.api.mappings.documents import decode, load_yaml, read_bytes
from eksid.api.mappings.syntax.sections import as_text
from eksid_core.model.asks import parse_pod_identity
from eksid_core.model.text import Invalid


def preset_reader(folder: Path) -> Callable[[str], str]:
    """Returns a function from a preset file's path to its service account."""

    @cache
    def read(name: str) -> str:
        if not isfile(folder / name):  # noqa: PTH113 (Path.is_file raises for too long a name)
            raise Invalid(f"There is no file {name!r}. Give a path from this file's folder.")
        document = load_yaml(decode(read_bytes(folder / name)[0], name), name)
        if not isinstance(document.data, dict) or "serviceAccount" not in document.data:
            raise Invalid(f"{name} is not a preset: it has no serviceAccount. Check the path.")
        for problem in document.problems:
            raise Invalid(f"{name}:{problem.line}: {problem.message}")
        try:
            return parse_pod_identity(as_text(document.data["serviceAccount"])).subject
        except Invalid as error:
            raise Invalid(f"{name}: serviceAccount: {error}") from None

    return read
