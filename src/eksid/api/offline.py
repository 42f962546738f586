"""Runs `init` and `validate`, which need no AWS."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from eksid.api.errors import InvalidInput, public_errors
from eksid.api.mappings import STARTER, FileErrors
from eksid.api.mappings.paths import read_paths
from eksid.api.mappings.schema import schema_text
from eksid.api.mappings.starter import SCHEMA_FILE
from eksid.api.plan.denied import Denial
from eksid.api.plan.planned import asked_role, nothing_asked, read_tags
from eksid.api.writing import write_file
from eksid_core.model.mappings import AppliedFiles, MappingsFile
from eksid_core.model.results import NotInJson
from eksid_core.store.files import Content


@dataclass(frozen=True)
class InputProblem:
    """One mistake in a mappings file, or in a role's tags."""

    file: str | None  # None: it is in the tags
    line: int | None
    field: str
    message: str


@dataclass(frozen=True)
class Validation:
    """What `validate` found."""

    valid: bool
    problems: list[InputProblem]
    denied: list[Denial]  # valid tags that the guardrails would refuse somewhere
    files: NotInJson[dict[Path, MappingsFile | FileErrors]]
    assumptions: list[str]  # what `denied` rests on, and only the stack can tell


def init(path: str | Path = "eksid.yaml") -> Path | None:
    """Writes a commented starter file, and the schema for editors beside it. It replaces neither.

    Returns the schema's path, or None if something of that name was there already.
    """
    path = Path(path)
    schema = path.parent / SCHEMA_FILE
    if path.name.lower() == SCHEMA_FILE:
        raise InvalidInput(f"{path}: that is the schema's name. Name a file like eksid.yaml.")
    write_file(path, STARTER.encode(), replace=False)
    if os.path.lexists(schema):
        return None
    try:
        write_file(schema, schema_text().encode(), replace=False)
    except BaseException:
        path.unlink()  # so that it can be run again
        raise
    return schema


@public_errors()
def validate(
    paths: Iterable[str | Path] = (), tags: Collection[str] = (), role: str | None = None
) -> Validation:
    """Checks mappings files, and one role's tags, each written as KEY=VALUE.

    With `role`, as PATH/NAME or an ARN, it also judges the tags by the files' guardrails.
    """
    written, messages = read_tags(tags)
    asked = None if role is None else asked_role(role, written)
    files = {
        path: each.model if isinstance(each, Content) else each
        for path, each in read_paths(paths).items()
    }
    problems = [
        InputProblem(str(path), problem.line, problem.field, problem.message)
        for path, errors in files.items()
        if isinstance(errors, FileErrors)
        for problem in errors.problems
    ]
    valid = tuple(each for each in files.values() if isinstance(each, MappingsFile))
    if tags:
        said = set(map(str.lower, messages))
        found = _tag_problems(written, AppliedFiles("", valid))
        messages += [message for message in found if message.lower() not in said]
        problems += [InputProblem(None, None, "tags", message) for message in messages]
    elif not files:
        raise InvalidInput("Name a file, or give a role's tags with --tag KEY=VALUE.")
    if asked and not files:
        raise InvalidInput("--role checks tags against guardrails. Name the files that hold them.")
    if problems or not asked:
        return Validation(not problems, problems, [], files, [])
    from eksid.api.plan.denials import denials, hub_only  # slow: it loads the planner

    return Validation(True, [], denials(asked, valid), files, list(hub_only(asked, valid)))


def _tag_problems(tags: dict[str, str], applied: AppliedFiles) -> list[str]:
    sets = applied.tag_sets(tags)
    errors = dict.fromkeys(error for each in sets for error in each.errors)
    return list(errors) if sets else [nothing_asked(tags)]
