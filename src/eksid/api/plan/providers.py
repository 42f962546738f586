"""Works out what a Terraform plan says of the provider behind each resource."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from eksid.api.plan.references import References
from eksid.api.terraform import Part, Resource, TerraformPlan
from eksid_core.model.arns import Arn

_REGION = re.compile(r"[a-z]+(-[a-z]+)+-\d+")
_IN_ITS_ACCOUNT = ("aws_iam_role", "aws_eks_cluster")


@dataclass(frozen=True)
class Provider:
    """One configuration of the AWS provider. What the plan does not tell is None."""

    account: str | None = None
    region: str | None = None
    caller: str | None = None  # the ARN that Terraform acts as
    default_tags: dict[str, Any] | None = None
    ignored_keys: tuple[str, ...] = ()
    ignored_prefixes: tuple[str, ...] = ()

    def ignores(self, key: str) -> bool:
        """Whether `ignore_tags` covers the key."""
        return key in self.ignored_keys or key.startswith(self.ignored_prefixes)


class _Expressions(Part):
    region: Any = None
    allowed_account_ids: Any = None
    assume_role: list[dict[str, Any]] = Field(default_factory=list)
    default_tags: list[dict[str, Any]] = Field(default_factory=list)
    ignore_tags: list[dict[str, Any]] = Field(default_factory=list)


class _Block(Part):
    module_address: str = ""
    expressions: _Expressions = _Expressions()


class Providers:
    """The providers of a plan, from their blocks and from what they have already made or read."""

    def __init__(self, plan: TerraformPlan, references: References) -> None:
        self._references, self._blocks = references, plan.configuration.provider_config
        self._known: dict[str, list[tuple[Resource, dict[str, Any]]]] = defaultdict(list)
        self._providers = {"": Provider()}
        state = [(resource, resource.values) for _, resource in plan.prior_state.root.walk()]
        changes = [(resource, resource.change.get("before")) for resource in plan.resource_changes]
        for resource, values in state + changes:
            if isinstance(values, dict):
                self._known[self._key(resource)].append((resource, values))

    def of(self, resource: Resource) -> Provider:
        """Returns the resource's provider."""
        key = self._key(resource)
        if key not in self._providers:
            self._providers[key] = self._read(key)
        return self._providers[key]

    def _key(self, resource: Resource) -> str:
        key = self._references.blocks.get(resource.block, resource).provider_config_key
        # Older versions of Terraform write an inherited provider as MODULE:NAME.
        return next((k for k in (key, key.rpartition(":")[2]) if k in self._blocks), "")

    def _read(self, key: str) -> Provider:
        block = _Block.read(self._blocks[key])
        written, module = block.expressions, block.module_address and f"{block.module_address}."

        def texts(*expressions: object) -> Iterator[str]:
            for expression in expressions:
                value = self._references.value(expression, module)
                values = value if isinstance(value, list) else [value]
                yield from (text for text in values if isinstance(text, str))

        # Of a chain of roles, the last one acts.
        assumed = texts(*(role.get("role_arn") for role in written.assume_role[-1:]))
        known = self._known[key]
        callers = [str(v.get("arn")) for r, v in known if r.type == "aws_caller_identity"]
        callers = [arn for arn in (*callers, *assumed) if Arn.parse(arn).account]
        made = [
            str(v.get("arn")) for r, v in known if r.type in _IN_ITS_ACCOUNT and r.mode != "data"
        ]
        accounts = [{Arn.parse(arn).account for arn in arns} for arns in (callers, made)]
        accounts.append(set(texts(written.allowed_account_ids)))
        regions = [str(v.get("name")) for r, v in known if r.type == "aws_region"]
        defaults = [self._references.value(d.get("tags"), module) for d in written.default_tags]
        return Provider(
            account=next(filter(None, map(_only, accounts)), None),
            region=next(filter(_REGION.fullmatch, texts(written.region)), _only(set(regions))),
            caller=next(iter(callers), None),
            default_tags={name: value for tags in defaults for name, value in tags.items()}
            if all(isinstance(tags, dict) for tags in defaults)
            else None,
            ignored_keys=tuple(texts(*(i.get("keys") for i in written.ignore_tags))),
            ignored_prefixes=tuple(texts(*(i.get("key_prefixes") for i in written.ignore_tags))),
        )


def _only(values: set[str]) -> str | None:
    values = values - {""}
    return values.pop() if len(values) == 1 else None
