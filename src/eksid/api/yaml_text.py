"""Writes all the YAML that eksid prints, so that every reader takes it the same way."""

import re
from typing import Any

import yaml

# Readers disagree on what bare text is: kubectl takes y for true and 1e3 for a number, where PyYAML
# sees text. Every number, date and special key starts with a digit or a symbol. That leaves these
# words, and a lone exponent, which some YAML 1.1 readers take for a number.
_BARE = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null|e[-+]?\d+)$)[a-z/][ -~]*", re.I | re.A)
_LONGEST_INLINE_LIST = 80


class _Dumper(yaml.SafeDumper):
    """Writes the style of the examples: indented lists, and short ones on a line."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True  # CloudFormation refuses them

    def text(self, value: str) -> yaml.Node:
        # PyYAML itself quotes what would otherwise be syntax, such as ": " or " #".
        style = None if _BARE.fullmatch(value) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", value, style)

    def items(self, value: list[Any]) -> yaml.Node:
        is_text = all(isinstance(item, str) for item in value)
        inline = is_text and len(str(value)) < _LONGEST_INLINE_LIST
        return self.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=inline)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.items)


def to_yaml(document: dict[str, Any]) -> str:
    """Returns the document in ASCII, with its keys in their order and no line folded."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=2**30)
