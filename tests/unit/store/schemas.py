"""Lists every stored field with its JSON schema. Run it to rewrite schemas.txt."""

import json
from pathlib import Path

from pydantic import TypeAdapter

import eksid_core.kinds  # noqa: F401 (its folders add their specs and asks)
from eksid_core.model.asks import ASKS
from eksid_core.model.stored import adapter
from eksid_core.planning.resources import SPECS
from eksid_core.store.queue import Job
from tests.releases.internals import SHAPES

SNAPSHOT = Path(__file__).with_name("schemas.txt")
TYPES = [*SHAPES.values(), Job, *ASKS.members.values(), *SPECS.members.values()]


def describe(types=TYPES):
    """Returns a line for each field of the types, and of the dataclasses that they hold."""
    _, schemas = TypeAdapter.json_schemas(
        [(each, "validation", adapter(each)) for each in types], ref_template="{model}"
    )
    lines = []
    for name, schema in schemas["$defs"].items():
        for field, shape in schema["properties"].items():
            shape.pop("title", None)
            need = "required" if field in schema.get("required", ()) else "has a default"
            lines.append(f"{name}.{field} {need} {json.dumps(shape, sort_keys=True)}")
    return sorted(lines)


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(describe()) + "\n")
