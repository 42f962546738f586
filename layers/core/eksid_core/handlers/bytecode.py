"""Bytecode for the methods that `dataclasses` writes.

A .pyc file does not hold them, so Python would compile them at every start, which takes a fifth of
its time. The layer's build runs this module to compile them once. They are looked up by their exact
source, and a class that is not found is compiled as usual.
"""

import dataclasses
import marshal
import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from types import CodeType

_NAME = f"__pycache__/dataclasses.{sys.implementation.cache_tag}.marshal"


def _compile_through(known: dict[str, CodeType]) -> None:
    def run(source: str, *namespaces: dict[str, object]) -> None:
        if source not in known:
            known[source] = compile(source, "<string>", "exec")
        exec(known[source], *namespaces)

    vars(dataclasses)["exec"] = run  # hides the built-in from that module alone


def load() -> None:
    """Does nothing outside a built layer."""
    if (path := Path(__file__).parent / _NAME).exists():
        _compile_through(marshal.loads(path.read_bytes()))


def save(layer: Path) -> None:
    known: dict[str, CodeType] = {}
    _compile_through(known)
    for package in ("adapters", "controller", "kinds", "readiness"):
        for module in pkgutil.walk_packages([f"{layer}/eksid/{package}"], f"eksid.{package}."):
            import_module(module.name)
    (layer / "eksid/handlers" / _NAME).write_bytes(marshal.dumps(known))


if __name__ == "__main__":
    save(Path(sys.argv[1]))
