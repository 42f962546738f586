"""Reads the output of `terraform show -json`: a plan for `eksid plan`, or a state for `import`."""

import re
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import AliasPath, BaseModel, ConfigDict, Field, ValidationError, model_validator

from eksid.api.mappings.problems import show_path
from eksid_core.model.text import Invalid

INSTANCE_KEY = r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]'
MODULE_CALL = rf"module\.[\w-]+(?:{INSTANCE_KEY})?\."


def block_of(address: str) -> str:
    """Returns the address without instance keys, which names a block in the configuration."""
    return re.sub(INSTANCE_KEY, "", address)


def kind_of(document: object) -> Literal["plan", "state", "raw state"] | None:
    """Returns which of Terraform's documents this is. A raw state is the .tfstate file itself."""
    keys = document.keys() if isinstance(document, dict) else set()
    if keys & {"planned_values", "resource_changes"}:
        return "plan"
    if "lineage" in keys or {"terraform_version", "resources"} <= keys:
        return "raw state"
    return "state" if "format_version" in keys else None


class Part(BaseModel):
    """An object in Terraform's JSON. A field that is null counts as left out."""

    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data

    @classmethod
    def read(cls, data: object) -> Self:
        """Returns the checked object, or raises `Invalid` with the first field that is wrong."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            fix = "Give the output of `terraform show -json` unchanged."
            raise Invalid(f"{show_path(first['loc'])}: {first['msg']}. {fix}") from None


class Resource(Part):
    """A resource in a state, in a plan's changes, or in its configuration."""

    address: str
    type: str = ""
    mode: str = "managed"
    values: Any = None
    depends_on: tuple[str, ...] = ()
    tainted: bool = False
    deposed_key: str = ""
    change: dict[str, Any] = {}
    provider_config_key: str = ""
    expressions: dict[str, Any] = {}
    for_each_expression: dict[str, Any] = {}

    @property
    def module(self) -> str:
        """The address of its module's instance and a dot, or nothing in the root module."""
        calls = re.match(f"(?:{MODULE_CALL})*", self.address)
        return calls[0] if calls else ""

    @property
    def block(self) -> str:
        return block_of(self.address)


class Module(Part):
    """A module of a state, which has `child_modules`, or of a configuration, which has calls."""

    address: str = ""
    resources: tuple[Resource, ...] = ()
    child_modules: tuple["Module", ...] = ()
    module_calls: dict[str, "ModuleCall"] = {}
    outputs: dict[str, Any] = {}

    def walk(self) -> Iterator[tuple[str, Resource]]:
        """Yields every resource at any depth, after its module's address."""
        modules = [(self.address, self)]
        for address, module in modules:
            yield from ((address, resource) for resource in module.resources)
            modules += [(child.address, child) for child in module.child_modules]
            for name, call in module.module_calls.items():
                modules.append((f"{address}.module.{name}".lstrip("."), call.module))


class ModuleCall(Part):
    """A `module` block."""

    module: Module
    expressions: dict[str, Any] = {}
    for_each_expression: dict[str, Any] = {}


class _Variable(Part):
    value: Any = None


class _Deferred(Part):
    resource_change: Resource


class TerraformState(Part):
    """The output of `terraform show -json`."""

    root: Module = Field(
        default_factory=Module, validation_alias=AliasPath("values", "root_module")
    )


class Configuration(Part):
    """The blocks that a plan was made from."""

    provider_config: dict[str, Any] = {}
    root_module: Module = Field(default_factory=Module)


class TerraformPlan(Part):
    """The output of `terraform show -json PLAN`."""

    errored: bool = False
    variables: dict[str, _Variable] = {}
    prior_state: TerraformState = Field(default_factory=TerraformState)
    resource_changes: tuple[Resource, ...] = ()
    deferred_changes: tuple[_Deferred, ...] = ()
    configuration: Configuration = Field(default_factory=Configuration)
