"""Provides the base class and the field types of the sections of a mappings file."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from inspect import signature
from itertools import islice
from typing import Annotated, Any, NoReturn, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, InitErrorDetails, core_schema

from eksid_core.model.asks import Ask, Setting
from eksid_core.model.presets import OwnPresets
from eksid_core.model.text import Invalid, did_you_mean, nearest

FieldPath = tuple[str | int, ...]
Fault = tuple[FieldPath, str]
Written = dict[str, Any]

# An editor takes an unquoted 123 for a number, which eksid reads as text.
TEXT_SCHEMA = {"type": ["string", "integer"]}
WORD = re.compile(r"[^\s,]+")
# Explaining a fault is slow, so a list or a section is read no further once it has this many.
MAX_FAULTS = 100
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class FileContext:
    """What a value's parser needs from outside the value."""

    policies: frozenset[str]  # the custom ones that the file declares
    presets: OwnPresets  # those that the file declares
    read_preset: Callable[[str], str]  # from a preset file's path to its service account
    # Reading keys takes files and a cryptography library, so the CLI supplies this.
    read_keys: Callable[[object], list[dict[str, str]]]
    # Lists that were written as text, by field. Aliases can repeat a long one many times.
    lists: dict[tuple[object, str], tuple[Any, ...]]


def _no_file(written: object) -> NoReturn:
    raise Invalid("Only a whole mappings file can name another file.")


_ALONE = FileContext(
    frozenset(), {}, _no_file, _no_file, lists={}
)  # for a section outside any file


def as_text(value: object) -> str:
    """Returns a scalar as trimmed text, or raises `Invalid`."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    if value is None:
        raise Invalid("This is empty. Give a value, or remove it.")
    if isinstance(value, dict):
        raise Invalid(
            "Expected text, but found fields. Remove any space after a colon, "
            "and quote text that starts with {."
        )
    raise Invalid("Expected one piece of text. Give a single value, without brackets or a dash.")


def read_by(read: Callable[[Any], object], schema: dict[str, Any]) -> GetPydanticSchema:
    """Marks a field as read by one of the model's parsers, and says what editors should accept."""
    return GetPydanticSchema(
        lambda _type, _handler: core_schema.no_info_plain_validator_function(read),
        lambda _core, _handler: dict(schema),
    )


def parsed(parse: Callable[[str], object], schema: dict[str, Any] = TEXT_SCHEMA) -> Any:
    """Marks a field as text that `parse` reads."""
    return read_by(lambda value: parse(as_text(value)), schema)


def parsed_in_file(
    parse: Callable[[str, FileContext], object], schema: dict[str, Any] = TEXT_SCHEMA
) -> GetPydanticSchema:
    """Marks a field as text that may name one of the file's custom policies or presets."""

    def read(value: object, info: ValidationInfo[FileContext | None]) -> object:
        return parse(as_text(value), info.context or _ALONE)

    return GetPydanticSchema(
        lambda _type, _handler: core_schema.with_info_plain_validator_function(read),
        lambda _core, _handler: dict(schema),
    )


def is_on(value: object) -> bool:
    """Whether the value is true, or a word for true."""
    return value is True or (isinstance(value, str) and _FLAGS.get(value.strip().lower(), False))


def _flag(value: object) -> bool:
    if isinstance(value, bool) or (isinstance(value, str) and value.strip().lower() in _FLAGS):
        return is_on(value)
    raise Invalid("Expected true or false. Write one of them.")


def as_list(value: object) -> list[Any]:
    """Returns the value as a list. Text is split into words, as a tag's value is."""
    if isinstance(value, str):
        return WORD.findall(value)
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def _read_items(written: object, read: Callable[[list[Any]], tuple[Any, ...]]) -> tuple[Any, ...]:
    items: list[Any] = []
    faults: list[Fault] = []
    for index, item in enumerate(as_list(written)):
        try:
            items += read([item])
        except ValidationError as error:
            faults += [((index, *path[1:]), message) for path, message in faults_of(error)]
            if len(faults) >= MAX_FAULTS:
                break
    if faults:
        raise _refusal(faults)
    return tuple(items)


class OneOrMany:
    """Marks a tuple that may also be written as a single item, or left empty."""

    @staticmethod
    def __get_pydantic_core_schema__(source: Any, handler: Any) -> core_schema.CoreSchema:
        def read(written: object, inner: Any, info: ValidationInfo[object]) -> tuple[Any, ...]:
            if not (isinstance(written, str) and isinstance(info.context, FileContext)):
                return _read_items(written, inner)
            if (key := (read, written)) not in info.context.lists:
                info.context.lists[key] = _read_items(written, inner)
            return info.context.lists[key]

        return core_schema.with_info_wrap_validator_function(read, handler(source))

    @staticmethod
    def __get_pydantic_json_schema__(core: Any, handler: Any) -> dict[str, Any]:
        listed = handler(core)
        return {"anyOf": [listed, listed["items"], {"type": "null"}]}


T = TypeVar("T")
Many = Annotated[tuple[T, ...], OneOrMany]
# Text is never a section, and splitting it would give a fault for every word.
Sections = Annotated[
    Many[T], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
Flag = Annotated[bool, read_by(_flag, {"type": "boolean"})]


@dataclass(frozen=True)
class Asks:
    """Marks a field whose values are asks of one kind. A flag that is on gives a `Setting`."""

    kind: Any  # the asks' own `kind`


def _distinct(values: Iterable[T]) -> tuple[T, ...]:
    """Returns the values in order, without repeats."""
    return tuple(dict.fromkeys(values))


class Section(BaseModel):
    """A group of fields. It reports all its faults together, each as an `Invalid`."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        # The functions import the model but never read a file.
        defer_build=True,
    )

    @classmethod
    def prepare(cls, written: object, context: FileContext) -> object:
        """Expands a short form into fields."""
        return written

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        """Yields the faults that span fields.

        It sees the fields unparsed, so that a bad value hides no other fault.
        """
        yield from ()

    @classmethod
    def ask_fields(cls) -> dict[str, Asks]:
        """Returns the fields that are marked with `Asks`, by their Python names."""
        marks = ((name, m) for name, field in cls.model_fields.items() for m in field.metadata)
        return {name: mark for name, mark in marks if isinstance(mark, Asks)}

    def _as(self, model: Callable[..., T], **given: object) -> T:
        """Builds the dataclass `model`. A field that is not given comes from its namesake here."""
        names = signature(model).parameters.keys() - given.keys()
        return model(**{name: _compiled(getattr(self, name)) for name in names}, **given)

    @property
    def asks(self) -> tuple[Ask, ...]:
        """The values of all the fields that are marked with `Asks`."""
        return _distinct(
            Setting(mark.kind) if value is True else _compiled(value)
            for name, mark in self.ask_fields().items()
            for value in filter(None, as_list(getattr(self, name)))
        )

    @model_validator(mode="wrap")
    @classmethod
    def _gather_faults(
        cls,
        written: Any,
        handler: ModelWrapValidatorHandler[Self],
        info: ValidationInfo[FileContext | None],
    ) -> Self:
        written = cls.prepare(written, info.context or _ALONE)
        if not isinstance(written, dict):
            raise Invalid(
                f"Expected fields, each as `field: value`: {', '.join(cls.field_names())}."
            )
        if len(written) > MAX_FAULTS:
            raise Invalid(
                f"This has {len(written):,} fields. Use only: {', '.join(cls.field_names())}."
            )
        try:
            section = handler(written)
        except ValidationError as error:
            meant = cls._with_typos_corrected(written)
            faults = [
                (detail["loc"], cls._explain(detail))
                for detail in error.errors(include_url=False, include_input=False)
                # A misspelt field is one fault, not also a missing field.
                if not (detail["type"] == "missing" and detail["loc"][0] in meant)
            ]
            raise _refusal([*faults, *islice(cls.mistakes(meant), MAX_FAULTS)]) from None
        if faults := list(islice(cls.mistakes(written), MAX_FAULTS)):
            raise _refusal(faults)
        return section

    @classmethod
    def field_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def _with_typos_corrected(cls, written: Written) -> Written:
        names = cls.field_names()
        guessed = {nearest(str(key), names): written[key] for key in written if key not in names}
        return {name: value for name, value in guessed.items() if name} | written

    @classmethod
    def _explain(cls, detail: ErrorDetails) -> str:
        match detail["type"]:
            case "value_error":
                return str(detail["ctx"]["error"])
            case "extra_forbidden":
                hint = did_you_mean(str(detail["loc"][0]), cls.field_names())
                return f"There is no such field. {hint}"
            case "missing":
                field = dict(zip(cls.field_names(), cls.model_fields.values(), strict=True))
                return f"This is missing. Add it. {field[str(detail['loc'][0])].description}"
        return f"{detail['msg']}."


def _compiled(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value.compile() if hasattr(value, "compile") else value
    if value and isinstance(value[0], Section):
        return tuple(map(_compiled, value))
    return _distinct(value)


def _refusal(faults: list[Fault]) -> ValidationError:
    details = [
        InitErrorDetails(type="value_error", loc=path, input=None, ctx={"error": Invalid(message)})
        for path, message in faults
    ]
    return ValidationError.from_exception_data("mappings file", details)


def faults_of(error: ValidationError) -> list[Fault]:
    """Returns each fault that a section found, with the path to its field."""
    details = error.errors(include_url=False, include_input=False)
    return [
        (each["loc"], str(each.get("ctx", {}).get("error", f"{each['msg']}."))) for each in details
    ]
