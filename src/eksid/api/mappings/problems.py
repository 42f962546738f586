"""Describes what is wrong with a file, and where."""

from collections.abc import Iterable
from dataclasses import dataclass

from eksid.api.mappings.syntax.sections import FieldPath
from eksid_core.model.text import Invalid

_LONGEST_SHOWN = 600


@dataclass(frozen=True)
class Problem:
    """One mistake in a file."""

    line: int | None  # None: the file as a whole
    field: str  # such as mappings[2].access[0], or empty
    message: str


class FileErrors(Invalid):
    """Every problem in one file, in the order of its lines."""

    def __init__(self, where: str, problems: Iterable[Problem]) -> None:
        self.where = where
        self.problems = tuple(sorted(problems, key=lambda problem: problem.line or 0))
        super().__init__(where, self.problems)

    def __str__(self) -> str:
        return "\n".join(map(self._show, self.problems))

    def _show(self, problem: Problem) -> str:
        place = f"{self.where}:{problem.line}" if problem.line else self.where
        return ": ".join(
            _abridged(part) for part in (place, problem.field, problem.message) if part
        )


def show_path(path: FieldPath) -> str:
    """Returns the path to a field as text, such as mappings[2].access."""
    steps = (
        f"[{step}]" if isinstance(step, int) else f".{step if step.isprintable() else repr(step)}"
        for step in path
    )
    return "".join(steps).removeprefix(".")


def _abridged(text: str) -> str:
    """Messages quote the value, which can be huge. The advice is at the end."""
    half = _LONGEST_SHOWN // 2
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:half]}...{text[-half:]}"
