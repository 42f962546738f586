"""Works out what a Terraform plan says of the provider behind each resource."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from eksid.api.plan.references import References
from eksid.api.terraform import Part, Resource, TerraformPlan
from eksid_core.model.arns import Arn

_REGION = re.compile(r"[a-z]+(-[a-z]+)+-\d+")
_ACCOUNT = re.compile(r"[0-9]{12}")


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

        def value(expression: object) -> Any:
            return self._references.value(expression, module)

        def listed(*expressions: object) -> tuple[str, ...]:
            lists = [found for found in map(value, expressions) if isinstance(found, list)]
            return tuple(str(item) for found in lists for item in found)

        def seen(attribute: str, mode: str, *types: str) -> list[str]:
            known = self._known[key]
            return [
                str(v.get(attribute, "")) for r, v in known if r.mode == mode and r.type in types
            ]

        # Of a chain of roles, the last one acts. A variable may hold its ARN, or only its account.
        assumed = [str(value(role.get("role_arn"))) for role in written.assume_role[-1:]]
        callers = [*seen("arn", "data", "aws_caller_identity"), *assumed]
        made = seen("arn", "managed", "aws_iam_role", "aws_eks_cluster")
        accounts = (
            [Arn.parse(caller).account or caller for caller in callers],
            [Arn.parse(arn).account for arn in made],
            listed(written.allowed_account_ids),
        )
        regions = ([str(value(written.region))], seen("name", "data", "aws_region"))
        return Provider(
            account=_settled(accounts, _ACCOUNT),
            region=_settled(regions, _REGION),
            caller=next((caller for caller in callers if Arn.parse(caller).account), None),
            default_tags=self._default_tags(written, module),
            ignored_keys=listed(*(block.get("keys") for block in written.ignore_tags)),
            ignored_prefixes=listed(*(block.get("key_prefixes") for block in written.ignore_tags)),
        )

    def _default_tags(self, written: _Expressions, module: str) -> dict[str, Any] | None:
        """Returns the default tags if they are constants, or an empty variable.

        The plan shows `var.tags` and `merge(var.tags, ...)` alike. Other tags are in `tags_all`.
        """
        found: dict[str, Any] = {}
        for block in written.default_tags:
            tags = self._references.value(block.get("tags"), module)
            if not isinstance(tags, dict) or (tags and "constant_value" not in block["tags"]):
                return None
            found |= tags
        return found


def _settled(clues: Iterable[Iterable[str]], form: re.Pattern[str]) -> str | None:
    """Returns the value of the first clue that leaves just one of this form."""
    choices = (set(filter(form.fullmatch, clue)) for clue in clues)
    return next((values.pop() for values in choices if len(values) == 1), None)
