"""Loads YAML or JSON into plain data, and remembers the line of every value.

Every scalar is text, or None, because YAML's guesses at types lose what users wrote: `no` becomes
false, and an account id with a leading zero an octal number. The data is built from the parser's
events, which lets the limits stop a file before it has been expanded.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

import yaml
from pydantic import ValidationError

from eksid.api.mappings.problems import FileErrors, Problem, show_path
from eksid.api.mappings.syntax.sections import MAX_FAULTS, WORD, FieldPath, faults_of
from eksid_core.model.teams import TEAM

T = TypeVar("T")

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 32
MAX_MANIFEST_DEPTH = 128  # a CustomResourceDefinition nests deeply
# These two count an anchor's contents again for each alias to it.
MAX_VALUES = 1_000_000
MAX_CHARACTERS = 32_000_000

_TOO_DEEP = "This is nested over the limit of {} levels. Flatten it."
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{kind}"
    for kind in ("str", "int", "float", "bool", "timestamp", "seq", "map")
}


class _Node(NamedTuple):
    data: Any
    line: int
    children: "dict[str | int, _Node] | None" = None
    height: int = 0
    unquoted: bool = False


@dataclass(frozen=True)
class Document:
    """One YAML document, with the line of every value."""

    data: object  # dicts, lists, text and None; aliases share their anchor's object
    # Duplicate keys. The caller must report them, together with whatever it finds in `data`.
    problems: tuple[Problem, ...]
    _root: _Node

    def problem(self, path: FieldPath, message: str) -> Problem:
        """Returns a problem on the line of `path`, or of as much of it as the file has."""
        return Problem(self._at(path).line, show_path(path), message)

    def validated(self, where: str, validate: Callable[[], T]) -> T:
        """Raises `FileErrors` with the document's own problems and those that `validate` finds."""
        try:
            result = validate()
        except ValidationError as error:
            found = (self.problem(path, message) for path, message in faults_of(error))
            raise FileErrors(where, [*self.problems, *found]) from None
        if self.problems:
            raise FileErrors(where, self.problems)
        return result

    def is_unquoted(self, path: FieldPath) -> bool:
        """Whether other YAML readers are free to take this text for a number or a boolean."""
        return self._at(path).unquoted

    def _at(self, path: FieldPath) -> _Node:
        node = self._root
        for step in path:
            # A step is skipped where a single item stands for a list.
            node = (node.children or {}).get(step, node)
        return node


def read_bytes(path: Path, limit: int = MAX_BYTES, advice: str = "Split it.") -> tuple[bytes, str]:
    """Returns a file's contents, or standard input's for `-`, and what to call it in messages.

    Raises `FileErrors` if the file cannot be read, or with `advice` if it is over the limit.
    """
    where = "<stdin>" if str(path) == "-" else str(path)
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        _refuse(where, None, f"Cannot read this file: {error.strerror}. Check the path.")
    _check_size(data, where, limit, advice)
    return data, where


def _check_size(data: bytes, where: str, limit: int, advice: str) -> None:
    if len(data) > limit:
        _refuse(where, None, f"The file is over the limit of {limit >> 20} MiB. {advice}")


def text_of(data: bytes, errors: str = "strict") -> str:
    """Returns the text, without its byte-order mark and with Unix line ends."""
    # YAML and JSON tell UTF-8, UTF-16 and UTF-32 apart by the same rule.
    text = data.decode(json.detect_encoding(data), errors)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes, where: str) -> str:
    """Returns the text, or raises `FileErrors` for a file that is too long or is not text."""
    _check_size(data, where, MAX_BYTES, "Split it.")
    try:
        return text_of(data)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        _refuse(where, line, "This is not UTF-8 or UTF-16 text. Save the file as UTF-8.")


def load_yaml(text: str, where: str) -> Document:
    """Returns the one document in `text`. Raises `FileErrors` for bad syntax, or past a limit."""
    documents = _load(text, where, manifest=False)
    return documents[0] if documents else Document(None, (), _Node(None, 1))


def load_manifests(text: str, where: str) -> list[Document]:
    """Returns every document in another tool's file that is not empty."""
    return _load(text, where, manifest=True)


def _load(text: str, where: str, *, manifest: bool) -> list[Document]:
    builder = _Builder(yaml.parse(text, Loader=_PARSER), where, manifest=manifest)
    if unprintable := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, unprintable.start()) + 1
        _refuse(where, line, f"YAML does not allow the character {unprintable[0]!r}. Remove it.")
    try:
        return list(builder.documents())
    except yaml.MarkedYAMLError as error:
        _refuse(where, *_explain(error, text.split("\n"), builder.max_depth))
    except FileErrors:
        raise
    except (ValueError, OverflowError) as error:
        # PyYAML lets these out for an escape that is no character.
        _refuse(where, 1, f"The file has a bad \\ or % escape ({error}). Correct it.")


def _refuse(where: str, line: int | None, message: str) -> NoReturn:
    raise FileErrors(where, [Problem(line, "", message)]) from None


def _explain(error: yaml.MarkedYAMLError, lines: list[str], max_depth: int) -> tuple[int, str]:
    number = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    line, context = lines[number - 1], error.context or ""
    # libyaml looks ahead, and can reach a limit of its own before ours.
    if "nesting depth" in (error.problem or ""):
        return number, _TOO_DEEP.format(max_depth)
    if "\t" in line:
        fix = "Use spaces, not tabs."
    elif odd := [n for n in (number, number - 1) if n and "\u00a0" in lines[n - 1]]:
        fix = f"Line {odd[0]} has a no-break space, as pasted text can. Type a plain space."
    elif line.startswith("```"):
        fix = "Remove the Markdown fence."
    elif "alias" in context:
        fix = "Put quotes around a value that starts with *."
    elif TEAM in line:
        fix = f"Put quotes around each value that holds {TEAM}, and check the brackets."
    else:
        fix = "Check the indentation, brackets and quotes."
    if context and error.context_mark and error.context_mark.line + 1 < number:
        context += f" from line {error.context_mark.line + 1}"
    return number, f"This is not valid YAML: {f'{error.problem} {context}'.strip()}. {fix}"


class _Builder:
    def __init__(self, events: Iterator[Any], where: str, *, manifest: bool) -> None:
        self.max_depth = MAX_MANIFEST_DEPTH if manifest else MAX_DEPTH
        self._manifest = manifest
        self._events = events
        self._where = where
        self._problems: list[Problem] = []
        # Each anchor's node, with the values and characters that it expands to.
        self._anchors: dict[str, tuple[_Node, int, int]] = {}
        self._values = 0
        self._characters = 0

    def documents(self) -> Iterator[Document]:
        seen = False
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                root = self._node(next(self._events), ())
                if root.data is None:
                    continue
                if seen and not self._manifest:
                    self._stop(root.line, "A second document starts here. Give it its own file.")
                seen = True
                yield Document(root.data, tuple(self._problems), root)
                self._problems = []

    def _node(self, event: Any, path: FieldPath) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, len(path))
        if event.tag not in _PLAIN_TAGS:
            self._stop(line, f"The YAML tag {event.tag!r} means nothing here. Write the value out.")
        values, characters = self._values, self._characters
        if isinstance(event, yaml.ScalarEvent):
            # In eksid's own files, text may stand for a list of its words.
            words = () if self._manifest else islice(WORD.finditer(event.value), MAX_VALUES + 1)
            self._count(line, len(path), sum(1 for _ in words) or 1, len(event.value))
            unquoted = not event.style and not event.tag
            is_null = unquoted and event.value in _NULLS
            node = _Node(None if is_null else event.value, line, unquoted=unquoted)
        else:
            self._count(line, len(path), 1, 0)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            children = self._items(path) if is_list else self._fields(path)
            data = {key: child.data for key, child in children.items()}
            height = max((child.height + 1 for child in children.values()), default=0)
            node = _Node(list(data.values()) if is_list else data, line, children, height)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values, self._characters - characters
        return node

    def _alias(self, anchor: str, line: int, depth: int) -> _Node:
        if anchor not in self._anchors:
            self._stop(
                line,
                f"*{anchor} refers to no earlier, finished anchor. "
                f"Define &{anchor} above, or put quotes around a value that starts with *.",
            )
        node, values, characters = self._anchors[anchor]
        self._count(line, depth + node.height, values, characters)
        return node

    def _items(self, path: FieldPath) -> dict[str | int, _Node]:
        items: dict[str | int, _Node] = {}
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items[len(items)] = self._node(event, (*path, len(items)))
        return items

    def _fields(self, path: FieldPath) -> dict[str | int, _Node]:
        fields: dict[str | int, _Node] = {}
        merged: dict[str | int, _Node] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event, (*path, ""))
            if isinstance(event, yaml.ScalarEvent) and event.value:
                key = _Node(event.value, key.line)  # even Null, an operator in IAM's conditions
            if not isinstance(key.data, str):
                self._stop(key.line, "A field's name must be text. Quote a value with {{ in it.")
            value = self._node(next(self._events), (*path, key.data))
            if key.data == "<<" and not getattr(event, "style", None):
                for name, each in self._merged(value, key.line).items():
                    merged.setdefault(name, each)
                continue
            if key.data in fields and len(self._problems) < MAX_FAULTS:
                message = f"This is already set on line {fields[key.data].line}. Keep one."
                self._problems.append(Problem(key.line, show_path((*path, key.data)), message))
            fields[key.data] = value._replace(line=key.line)  # the last wins, as in Go's tools
        return merged | fields

    def _merged(self, value: _Node, line: int) -> dict[str | int, _Node]:
        sources = (value.children or {}).values() if isinstance(value.data, list) else [value]
        merged: dict[str | int, _Node] = {}
        for source in reversed(list(sources)):
            if not isinstance(source.data, dict):
                self._stop(line, "<< merges fields. Give it an alias to fields, like <<: *common.")
            merged.update(source.children or {})
        return merged

    def _count(self, line: int, depth: int, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if depth > self.max_depth:
            self._stop(line, _TOO_DEEP.format(self.max_depth))
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            self._stop(
                line,
                f"With its aliases and lists expanded, the file passes the limit of "
                f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters here. "
                "Split it, or use fewer aliases.",
            )

    def _stop(self, line: int, message: str) -> NoReturn:
        raise FileErrors(self._where, [*self._problems, Problem(line, "", message)])
