"""Writes stacks/spoke.yaml from stacks/source/ and the parts of template.yaml that it shares.

It copies text, not parsed YAML, so that the result keeps the layout and comments of its sources.
The top of stacks/source/spoke.yaml explains the `#include` lines.
"""

import re
import textwrap
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import yaml

from eksid_core import __version__

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "stacks/source/spoke.yaml"
TARGET = ROOT / "stacks/spoke.yaml"
HEADER = "# Written by `make spoke`. To change it, edit stacks/source/ or template.yaml.\n"
INCLUDE = re.compile(r"(?m)^( *)#include (\S+)(.*)\n")


def render() -> str:
    """Returns the text of the spoke's template."""

    def included(line: re.Match[str]) -> str:
        indent, file, names = line.groups()
        text = (ROOT / file).read_text()
        return textwrap.indent(excerpt(text, names.split()) if names else text, indent)

    _instructions, source = SOURCE.read_text().split("\n---\n")
    spoke = HEADER + INCLUDE.sub(included, source.replace("@VERSION@", __version__))
    yaml.compose(spoke)  # refuses an excerpt that uses one of the hub's anchors
    return spoke


def excerpt(template: str, names: list[str]) -> str:
    """Returns the lines of the key or statement that the names lead to, without its anchors."""
    node, start = yaml.compose(template), 0
    for name in names:
        found = {line: part for called, line, part in parts(node) if called == name}
        if len(found) != 1:
            raise ValueError(
                f"#include {' '.join(names)}: {name} must match one key or Sid, not {len(found)}."
            )
        ((start, node),) = found.items()
    first, *rest = template.splitlines(keepends=True)[start:]
    deeper = " " * (len(first) - len(first.lstrip()) + 1)
    lines = [first, *takewhile(lambda line: line.startswith(deeper), rest)]
    return re.sub(r"(?<=[:-] )&[\w-]+\s+", "", textwrap.dedent("".join(lines)))


def parts(node: yaml.Node | None) -> Iterator[tuple[str, int, yaml.Node]]:
    """Yields the name, first line and node of each key and statement in the node, at any depth."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from parts(item)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if key.value == "Sid":
                yield value.value, node.start_mark.line, node
            else:
                yield key.value, key.start_mark.line, value
                yield from parts(value)


if __name__ == "__main__":
    TARGET.write_text(render())
