"""Reads other tools' documents, whose shape nothing has checked."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from eksid.api.mappings.documents import Document, load_manifests
from eksid.api.mappings.problems import FileErrors, show_path
from eksid.api.mappings.syntax.sections import FieldPath, is_on
from eksid_core.model.policies import parse_policy
from eksid_core.model.text import Invalid, did_you_mean


@dataclass(frozen=True)
class Input:
    """One document of a file to import."""

    where: str
    text: str
    data: object
    document: Document | None = None

    @classmethod
    def load(cls, text: str, where: str) -> list["Input"]:
        """Returns each document in the text."""
        # Terraform's state can nest deeper than the YAML loader goes, and JSON has escapes that
        # YAML lacks. Whatever is wrong with the text, that loader explains it.
        with suppress(ValueError, RecursionError):
            data = json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_unique)
            return [cls(where, text, data)]
        return [cls(where, text, each.data, each) for each in load_manifests(text, where)]

    def checked(self) -> "Input":
        """Returns the document, or raises if it has faults. Call it only on those that are used."""
        if self.document and self.document.problems:
            raise FileErrors(self.where, self.document.problems)
        return self

    def line(self, path: FieldPath) -> int | None:
        return self.document.problem(path, "").line if self.document else None

    def place(self, path: FieldPath, line: int | None = None) -> str:
        line = line or self.line(path)
        return f"{self.where}{f':{line}' if line else ''}: {show_path(path)}"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("A key appears twice.")
    return fields


class Fields:
    """An object's fields, whatever their letter case, as the Go tools that own them read it."""

    def __init__(self, value: object, what: str = "This") -> None:
        if not isinstance(value, dict | None):
            raise Invalid(f"{what} should hold fields, each as `field: value`. Correct it.")
        self._written: dict[str, Any] = value or {}
        self._values = {key.lower(): each for key, each in self._written.items()}
        if len(self._values) < len(self._written):
            raise Invalid(f"{what} has a field twice, in different letter case. Keep one.")

    def get(self, name: str) -> Any:
        return self._values.get(name.lower())

    def only(self, known: Collection[str]) -> None:
        """Raises `Invalid` for an unknown field, which may have been meant to narrow the grant."""
        lowered = {name.lower() for name in known}
        for name in self._written:
            if name.lower() not in lowered:
                raise Invalid(
                    f"eksid does not know the field {name!r}. {did_you_mean(name, known)}"
                )

    def others(self, known: Collection[str]) -> dict[str, Any]:
        """Returns the fields that have a value and are not among `known`, as they were written."""
        lowered = {name.lower() for name in known}
        return {k: v for k, v in self._written.items() if v and k.lower() not in lowered}

    def fields(self, name: str) -> "Fields":
        return Fields(self.get(name), name)

    def text(self, name: str) -> str:
        if not isinstance(value := self.get(name), str | None):
            raise Invalid(f"{name} should be one piece of text. Correct it.")
        return value or ""

    def required(self, name: str) -> str:
        if not (value := self.text(name)):
            raise Invalid(f"This has no {name}. Add it.")
        return value

    def items(self, name: str) -> list[Any]:
        if not isinstance(value := self.get(name) or [], list):
            raise Invalid(f"{name} should be a list. Put a dash before each item.")
        return value

    def texts(self, name: str) -> tuple[str, ...]:
        if not all(isinstance(each, str) for each in self.items(name)):
            raise Invalid(f"Each item of {name} should be one piece of text. Correct it.")
        return tuple(self.items(name))

    def flag(self, name: str) -> bool:
        value = self.get(name)
        if not is_on(value) and str(value).lower() not in ("none", "false", "no", "off"):
            raise Invalid(f"{name} should be true or false. Write one of them.")
        return is_on(value)


def policies(attached: Iterable[tuple[str, Fields]]) -> dict[str, tuple[str, ...]]:
    """Returns the namespaces by policy name, from policy ARNs and their scopes."""
    found: dict[str, tuple[str, ...]] = {}
    for arn, scope in attached:
        name = arn.partition(":eks::aws:cluster-access-policy/")[2]
        # A file may spell a policy loosely, as `admin`. EKS gave nothing for such an ARN.
        if not name or parse_policy(arn).name != name:
            raise Invalid(f"{arn!r} is not an EKS access policy's ARN. Correct it.")
        namespaces = tuple(sorted(set(scope.texts("namespaces"))))
        # No namespaces means the whole cluster from here on, so a doubtful scope must not pass.
        if scope.text("type").lower() != ("namespace" if namespaces else "cluster"):
            raise Invalid(
                f"The scope of {name} is unclear. "
                "Give the type cluster alone, or the type namespace with namespaces."
            )
        if found.setdefault(name, namespaces) != namespaces:
            raise Invalid(f"{name} has two scopes, and EKS keeps only one. List it once.")
    return found
