"""How dataclasses become the JSON of table items and queued jobs, and back.

A dataclass is its own schema. docs/architecture.md says how to change one that is stored.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import TypeAdapter, model_validator
from pydantic_core import core_schema

T = TypeVar("T")

# Built on first use, so that a function does not pay for types that it never reads.
adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def required_when_stored(*names: str) -> Any:
    """Returns a validator that refuses stored JSON without these fields, despite their defaults.

    Otherwise a damaged item would read as "no tags" or "no policies", and so change access.
    """

    def check(stored: Any) -> Any:
        if isinstance(stored, dict) and (missing := [each for each in names if each not in stored]):
            raise ValueError(f"{', '.join(missing)} must be there")
        return stored

    return model_validator(mode="before")(check)


class Family:
    """An open set of dataclasses, which their field `kind` tells apart in JSON.

    Annotate a type with it. Unlike a union, it lets a kind of resource add members from its folder.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.members: dict[str, type] = {}

    def member(self, cls: type[T]) -> type[T]:
        """Adds a dataclass whose `kind` is a Literal. Use it as a decorator."""
        for kind in get_args(get_type_hints(cls)["kind"]):
            if self.members.setdefault(kind, cls) is not cls:
                raise TypeError(f"{self.name} already has a member of kind {kind!r}.")
        return cls

    def _adapter(self, kind: object) -> TypeAdapter[Any]:
        if str(kind) not in self.members:
            raise ValueError(f"No class of kind {kind!r} is marked with @{self.name}.member.")
        return adapter(self.members[str(kind)])

    def __get_pydantic_core_schema__(self, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(
            lambda stored: self._adapter(stored.get("kind")).validate_python(stored),
            core_schema.dict_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda value: self._adapter(value.kind).dump_python(value, mode="json")
            ),
        )
