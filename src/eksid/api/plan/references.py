"""Follows the references in a Terraform plan, to learn where a value comes from."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from eksid.api.terraform import (
    INSTANCE_KEY,
    MODULE_CALL,
    Module,
    ModuleCall,
    Resource,
    TerraformPlan,
    block_of,
)

_NAME = rf"[\w-]+(?:{INSTANCE_KEY})?"
_RESOURCE = re.compile(rf"(?:data\.)?[\w-]+\.{_NAME}")
_OUTPUT = re.compile(rf"(module\.{_NAME})(?:\.([\w-]+))?")

_Reference = tuple[str, str]  # a module's instance, and a reference as it is written there


class References:
    """The blocks of a plan's configuration, and the resources that are still to come."""

    def __init__(self, plan: TerraformPlan) -> None:
        self._plan = plan
        self.blocks = {
            f"{module}.{block.address}".lstrip("."): block
            for module, block in plan.configuration.root_module.walk()
        }
        self._coming: dict[str, list[Resource]] = defaultdict(list)  # by block
        self._instances: dict[str, set[str]] = defaultdict(set)  # of modules, by block
        for resource in plan.resource_changes:
            if resource.change.get("actions") not in (["no-op"], ["delete"], ["forget"]):
                self._coming[resource.block].append(resource)
            for call in re.finditer(MODULE_CALL, resource.module):
                instance = resource.module[: call.end()]
                self._instances[block_of(instance)].add(instance)

    def value(self, expression: object, module: str = "") -> Any:
        """Returns an expression's constant, or the value of the one variable that it uses."""
        if isinstance(expression, dict) and "constant_value" in expression:
            return expression["constant_value"]
        used = list(_references(expression))
        if len(used) != 1 or not re.fullmatch(r"var\.[\w-]+", used[0]):
            return None
        name = used[0].removeprefix("var.")
        if module:
            parent, call = self._call(module)
            return self.value(call.expressions.get(name), parent)
        return self._plan.variables[name].value if name in self._plan.variables else None

    def sources(self, resource: Resource, attribute: str, types: Collection[str]) -> list[Resource]:
        """Returns the resources of these types that an unknown attribute may come from."""
        block = self.blocks.get(resource.block, resource)
        todo = list(_used(resource.module, block, block.expressions.get(attribute)))
        seen: set[_Reference] = set()
        found: dict[str, Resource] = {}
        while todo:
            if (reference := todo.pop()) in seen:
                continue
            seen.add(reference)
            todo += self._behind(*reference)
            for source in self._resources(*reference):
                if source.type in types:
                    found[source.address] = source
                elif source.mode == "data" or not source.type.startswith("aws"):
                    relay = self.blocks.get(source.block, source)  # such as time_sleep
                    todo += _used(source.module, relay, relay.expressions)
        # The plan leaves out the index of `cluster[each.key]`.
        indexed = {text for _, text in seen} & {"each.key", "count.index"}
        keys = set(re.findall(INSTANCE_KEY, resource.address)) if indexed else set()
        same = [found[at] for at in found if keys and keys <= set(re.findall(INSTANCE_KEY, at))]
        return same or list(found.values())

    def _resources(self, module: str, text: str) -> list[Resource]:
        named = _RESOURCE.match(text)
        address = module + (named[0] if named else "")
        coming = self._coming.get(block_of(address), [])
        return [r for r in coming if r.address == address or r.address.startswith(f"{address}[")]

    def _behind(self, module: str, text: str) -> Iterator[_Reference]:
        """Yields what a variable, a local or a module's output may be made of."""
        kind, _, rest = block_of(text).partition(".")
        if kind == "var" and module:
            parent, call = self._call(module)
            yield from _used(parent, call, call.expressions.get(rest.partition(".")[0]))
        elif kind == "local":  # the plan has no locals, so it may be anything in its module
            here = self._call(module)[1]
            yield from ((module, block.address) for block in here.module.resources)
            yield from ((module, f"var.{name}") for name in here.expressions)
            yield from ((module, f"module.{name}") for name in here.module.module_calls)
        elif called := _OUTPUT.match(text):
            address = module + called[1]
            outputs = self._call(f"{address}.")[1].module.outputs
            wanted = outputs.get(called[2]) if called[2] else outputs
            for instance in self._instances.get(block_of(f"{address}."), ()):
                if instance.startswith((f"{address}.", f"{address}[")):
                    yield from ((instance, used) for used in _references(wanted))

    def _call(self, module: str) -> tuple[str, ModuleCall]:
        """Returns the module's parent, and the block there that calls it."""
        steps = re.findall(MODULE_CALL, module)
        call = ModuleCall(module=self._plan.configuration.root_module)
        for step in steps:
            name = block_of(step).split(".")[1]
            call = call.module.module_calls.get(name) or ModuleCall(module=Module())
        return "".join(steps[:-1]), call


def _used(module: str, block: Resource | ModuleCall, expression: object) -> Iterator[_Reference]:
    for text in _references(expression):
        yield module, text
        if text.startswith("each.value"):
            yield from ((module, used) for used in _references(block.for_each_expression))


def _references(expression: object) -> Iterator[str]:
    """Yields the references at any depth. Terraform lists `a.b` after `a.b.c`: that is left out."""
    nested = [expression]
    for part in nested:
        if isinstance(part, list):
            nested += part
        elif isinstance(part, dict) and isinstance(written := part.get("references"), list):
            last = ""
            for text in map(str, written):
                if not last.startswith((f"{text}.", f"{text}[")):
                    yield text
                last = text
        elif isinstance(part, dict) and "constant_value" not in part:
            nested += part.values()
