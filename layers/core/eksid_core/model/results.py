"""Marks the fields of a command's result that its JSON leaves out."""

from typing import Annotated, TypeVar

from pydantic import Field, GetPydanticSchema
from pydantic_core.core_schema import any_schema

T = TypeVar("T")

# pydantic is not asked to describe the type, so it can be anything, such as a connection.
NotInJson = Annotated[T, GetPydanticSchema(lambda *_: any_schema()), Field(exclude=True)]
