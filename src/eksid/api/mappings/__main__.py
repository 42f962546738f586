"""Prints the schema: python -m eksid.api.mappings > docs/eksid.schema.json"""

from eksid.api.mappings.schema import schema_text

if __name__ == "__main__":
    print(schema_text(), end="")
