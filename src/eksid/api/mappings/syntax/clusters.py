"""The `selfManagedClusters` part of the mappings file."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated

from pydantic import (
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    ValidationInfo,
    field_validator,
)
from pydantic_core import core_schema

from eksid.api.mappings.syntax.sections import (
    Fault,
    FileContext,
    Section,
    Sections,
    Written,
    parsed,
)
from eksid_core.model.clusters import CLUSTER_NAME
from eksid_core.model.mappings import SelfManagedCluster
from eksid_core.model.text import Invalid, canonical

MAX_KEYS = 20
MAX_TAGS = 50

Jwk = dict[str, str]


def _name(written: str) -> str:
    if not re.fullmatch(CLUSTER_NAME, written, re.ASCII):
        raise Invalid(
            f"{written!r} cannot name a cluster. Use up to 100 letters, digits, hyphens and "
            "underscores, starting with a letter or digit."
        )
    return written


def _tag_text(longest: int) -> Callable[[str], str]:
    def parse(written: str) -> str:
        if not 0 < len(written) <= longest or not written.isprintable():
            raise Invalid(f"{written!r} cannot be in a tag. Use 1 to {longest} characters.")
        return written

    return parse


def _tags(written: object) -> object:
    if not isinstance(written, dict | None):
        raise Invalid("Expected tags as fields. Write them like {env: prod}.")
    if len(written or {}) > MAX_TAGS:
        raise Invalid(f"A cluster may have {MAX_TAGS} tags. Remove some.")
    return written or {}


def _keys(written: object, info: ValidationInfo[FileContext]) -> list[Jwk]:
    return info.context.read_keys(written)


TagKey = Annotated[str, parsed(_tag_text(128))]
TagValue = Annotated[str, parsed(_tag_text(256), {"type": ["string", "number", "boolean"]})]
Keys = Annotated[
    list[Jwk],
    GetPydanticSchema(
        lambda _type, _handler: core_schema.with_info_plain_validator_function(_keys),
        lambda _core, _handler: {"type": ["string", "object"]},
    ),
]


class SelfManagedClusterSpec(Section):
    """A cluster outside EKS, whose pods get roles through IRSA."""

    model_config = ConfigDict(title="Self-managed cluster")

    name: Annotated[str, parsed(_name)]
    """The cluster's name. It ends the issuer's URL, so renaming makes a new issuer."""
    tags: Annotated[dict[TagKey, TagValue], BeforeValidator(_tags)] = {}  # noqa: RUF012
    """Tags for selectors to match, like {env: prod}."""
    public_keys: Sections[Keys]
    """Service account public keys, as PEM, certificates or JWKS: inline, or paths from here."""

    @field_validator("public_keys")
    @classmethod
    def _not_too_many(cls, items: tuple[list[Jwk], ...]) -> tuple[list[Jwk], ...]:
        if (count := len(_distinct(items))) > MAX_KEYS:
            raise Invalid(f"This has {count} keys, and the limit is {MAX_KEYS}. Drop retired ones.")
        return items

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        if "publicKeys" in written and written["publicKeys"] in (None, []):
            yield ("publicKeys",), "This lists no key. Give the path of the cluster's sa.pub."

    def compile(self) -> SelfManagedCluster:
        keys = {"keys": _distinct(self.public_keys)}
        jwks = canonical(keys)
        return SelfManagedCluster(self.name, tuple(sorted(self.tags.items())), jwks)


def _distinct(items: tuple[list[Jwk], ...]) -> list[Jwk]:
    by_id: dict[str, Jwk] = {}
    for key in (key for keys in items for key in keys):
        # STS would use the later key only.
        if by_id.setdefault(key["kid"], key) != key:
            raise Invalid(f"Two different keys have the kid {key['kid']!r}. Give each its own.")
    return list(by_id.values())
