"""The key of a resource on one cluster."""

from typing import Any, Self

from pydantic_core import core_schema


class ResourceKey(str):
    """KIND#NAME, such as association#payments/api. It sorts and prints as that text."""

    __slots__ = ()

    @classmethod
    def of(cls, kind: str, name: str = "") -> Self:
        return cls(f"{kind}#{name}")

    @property
    def kind(self) -> str:
        return self.partition("#")[0]

    @property
    def name(self) -> str:
        return self.partition("#")[2]

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
