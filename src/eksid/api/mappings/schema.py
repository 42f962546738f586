"""Generates the JSON Schema of the mappings file, for editors."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import WithDefaultSchema

from eksid.api.mappings.syntax.file import FileSpec


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: WithDefaultSchema) -> JsonSchemaValue:
        # Editors insert a default on completion, and a blank value is often refused.
        return self.generate_inner(schema["schema"])


def json_schema() -> dict[str, Any]:
    schema = FileSpec.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema}


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"
