"""Turns a file's bytes into a checked `MappingsFile`."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from eksid.api.mappings.documents import decode, load_yaml, read_bytes
from eksid.api.mappings.preset_files import preset_reader
from eksid.api.mappings.private_keys import ADVICE, private_key_line
from eksid.api.mappings.problems import FileErrors, Problem
from eksid.api.mappings.syntax.clusters import Jwk
from eksid.api.mappings.syntax.file import FileSpec
from eksid_core.model.mappings import MappingsFile

# A name alone is too common to tell by.
_OWN_FIELDS = {*FileSpec.field_names()} - {"name"}


def read_mappings(data: bytes, where: str) -> MappingsFile:
    """Returns the checked file, or raises `FileErrors` with every problem, at `where`."""
    return _read_text(decode(data, where), where, Path())


def read_mappings_file(path: Path) -> tuple[MappingsFile, str]:
    """Returns the checked file and its text. The path `-` is standard input."""
    data, where = read_bytes(path)
    text = decode(data, where)
    return _read_text(text, where, path.parent), text


def _key_reader(folder: Path) -> Callable[[object], list[Jwk]]:
    @cache
    def reader() -> Callable[[object], list[Jwk]]:
        from eksid.api.mappings.public_keys import KeyReader  # slow, and few files have keys

        return KeyReader(folder)

    return lambda written: reader()(written)


def _read_text(text: str, where: str, folder: Path) -> MappingsFile:
    # First and alone: other messages quote values, and `apply` stores the text with its comments.
    if line := private_key_line(text):
        raise FileErrors(where, [Problem(line, "", f"This is a private key. Remove it. {ADVICE}")])
    document = load_yaml(text, where)
    if document.data is None:
        raise FileErrors(where, [Problem(1, "", "The file is empty. Start one with `eksid init`.")])
    if isinstance(document.data, dict) and not document.data.keys() & _OWN_FIELDS:
        message = (
            "This is not a mappings file: it has no version, mappings or guardrails. Add them, or "
            "keep it out of a directory that eksid reads, or start its name with a dot."
        )
        raise FileErrors(where, [Problem(1, "", message)])
    read = partial(FileSpec.read, document.data, _key_reader(folder), preset_reader(folder))
    return document.validated(where, read).compile()
