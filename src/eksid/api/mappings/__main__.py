"""Prints the schema: python -m eksid.api.mappings > docs/eksid.schema.json"""

import json

from eksid.api.mappings.schema import json_schema

if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
