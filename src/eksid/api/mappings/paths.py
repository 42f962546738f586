"""Finds and reads the mappings files in some files and directories."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from eksid.api.mappings.documents import load_yaml
from eksid.api.mappings.problems import FileErrors
from eksid.api.mappings.reader import read_mappings_file
from eksid.api.mappings.starter import SCHEMA_FILE
from eksid_core.adapters.progress import progress
from eksid_core.model.mappings import clashes
from eksid_core.model.text import Invalid
from eksid_core.store.files import Content

MOST_FILES = 2_000
_SUFFIXES = (".yaml", ".yml", ".json")

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def read_paths(paths: Paths) -> dict[Path, Content | FileErrors]:
    """Returns each file's content or its problems. Two files may not have the same `name`.

    The editors' schema is passed over even if it is named, since a shell's glob names it.
    """
    given = [Path(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    unique: dict[Path, Path] = {}
    for path in (found for each in given for found in _files_in(each) if found.name != SCHEMA_FILE):
        unique.setdefault(path.resolve(), path)
        if len(unique) > MOST_FILES:
            raise Invalid(
                f"{path}: there are more than {MOST_FILES:,} files. Name a smaller folder."
            )
    if given and not unique:
        places = ", ".join(map(str, given))
        raise Invalid(f"{places}: there is no .yaml, .yml or .json mappings file. Check the path.")

    files: dict[Path, Content | FileErrors] = {}
    by_name: dict[str, Content] = {}
    for path in progress(unique.values(), len(unique), "Reading files"):
        try:
            files[path] = content = Content(*read_mappings_file(path), path=str(path))
        except FileErrors as errors:
            files[path] = errors
            continue
        if (first := by_name.setdefault(name := content.model.name, content)) is not content:
            same = f"{first.path} is also named {name}, and one would replace the other."
            (files[path],) = located({name: content}, [(name, "name", f"{same} Rename one.")])
    clashing = located(by_name, clashes(each.model for each in by_name.values()))
    return files | {Path(errors.where): errors for errors in clashing}


def located(
    contents: Mapping[str, Content], problems: Iterable[tuple[str, str, str]]
) -> list[FileErrors]:
    """Adds the path and line to each problem, given as a file's name, a field and a message."""
    by_name = defaultdict(list)
    for name, field, message in problems:
        by_name[name].append((field, message))
    errors = []
    for name, found in by_name.items():
        where = contents[name].path or name
        document = load_yaml(contents[name].text, where)
        errors.append(FileErrors(where, [document.problem((f,), message) for f, message in found]))
    return errors


def read_valid(paths: Paths) -> dict[str, Content]:
    """Returns the files by name, or raises `Invalid` with every problem of every file."""
    found = read_paths(paths).values()
    if errors := [str(each) for each in found if isinstance(each, FileErrors)]:
        raise Invalid("\n".join(errors))
    if not found:
        raise Invalid("Name a mappings file, or a directory of them.")
    return {each.model.name: each for each in found if isinstance(each, Content)}


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    # Passing over a folder in silence would let --prune delete its files.
    for folder, folders, names in os.walk(path, onerror=_refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for link in (Path(folder, name) for name in folders if Path(folder, name).is_symlink()):
            raise Invalid(
                f"{link}: eksid follows no link to a folder. Remove it, and name that folder too."
            )
        for name in sorted(names):
            if not name.startswith(".") and name.lower().endswith(_SUFFIXES):
                yield Path(folder, name)


def _refuse(error: OSError) -> None:
    raise Invalid(f"{error.filename}: {error.strerror}. Make the folder readable.") from error
