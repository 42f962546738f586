"""Converts between the values that eksid works with and their declared, stored shapes."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache
from inspect import get_annotations
from operator import attrgetter
from typing import Any, ClassVar, get_args

from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic_core import core_schema as core

_SCHEMAS: dict[Any, type] = {str: str}


def _build(shape: Any) -> TypeAdapter[Any]:
    if shape not in _SCHEMAS:
        raise TypeError(f"{shape} has no stored shape. Declare one in store/schemas/.")
    return TypeAdapter(_SCHEMAS[shape])


# Built on first use, so that a function starts without paying for shapes it never reads.
codec: Callable[[Any], TypeAdapter[Any]] = cache(_build)


class Stored:
    """A subclass's annotations are the JSON fields in which the dataclass `of` is stored.

    A default is for items that lack the field. `attributes` says where in the dataclass a field
    goes, if the names differ.
    """

    _of: ClassVar[Any]
    _attributes: ClassVar[dict[str, str]]

    def __init_subclass__(cls, of: Any, attributes: Mapping[str, str] | None = None) -> None:
        cls._of = of
        cls._attributes = {name: name for name in get_annotations(cls)} | dict(attributes or {})
        if of:
            _SCHEMAS[of] = cls

    @staticmethod
    def upgrade(values: dict[str, Any]) -> dict[str, Any]:
        """Turns what was read, by attribute, into the arguments of today's dataclass."""
        return values

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> core.CoreSchema:
        mapped = {path.partition(".")[0] for path in cls._attributes.values()}
        if unmapped := mapped ^ {field.name for field in fields(cls._of)}:
            raise TypeError(
                f"{cls.__name__} and {cls._of.__name__} disagree about {sorted(unmapped)}. "
                "Declare a new field with a default, or map a renamed one in `attributes`."
            )
        read, written = {}, {}
        for name, hint in get_annotations(cls).items():
            schema = handler.generate_schema(hint)
            written[name] = core.typed_dict_field(schema)
            if name in vars(cls):
                schema = core.with_default_schema(schema, default=vars(cls)[name])
            read[cls._attributes[name]] = core.typed_dict_field(schema, validation_alias=name)
        getters = [(name, attrgetter(path)) for name, path in cls._attributes.items()]
        return core.no_info_after_validator_function(
            lambda values: cls._of(**cls.upgrade(values)),
            core.typed_dict_schema(read),
            serialization=core.plain_serializer_function_ser_schema(
                lambda value: {name: get(value) for name, get in getters},
                return_schema=core.typed_dict_schema(written),
            ),
        )


class OneOf(Stored, of=None):
    """A family of shapes. Each member subclasses the family, and gives its `tag` as a Literal."""

    _tag: ClassVar[str]
    _members: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, of: Any, tag: str = "", **more: Any) -> None:
        super().__init_subclass__(of, **more)
        if tag:
            cls._tag, cls._members = tag, {}
        else:
            cls._members.update(dict.fromkeys(get_args(get_annotations(cls)[cls._tag]), of))

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> core.CoreSchema:
        if "_members" not in vars(cls):
            return super().__get_pydantic_core_schema__(_, handler)

        def member(tag: object) -> TypeAdapter[Any]:
            if str(tag) not in cls._members:
                raise ValueError(f"{cls.__name__} has no member whose {cls._tag} is {tag!r}")
            return codec(cls._members[str(tag)])

        return core.no_info_after_validator_function(
            lambda stored: member(stored.get(cls._tag)).validate_python(stored),
            core.dict_schema(),
            serialization=core.plain_serializer_function_ser_schema(
                lambda value: member(getattr(value, cls._tag)).dump_python(value, mode="json")
            ),
        )
