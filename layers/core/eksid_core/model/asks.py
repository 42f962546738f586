"""Defines the single things that a mapping can ask for. One ask on one cluster is a grant."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol

from pydantic import (
    model_validator,
)

from eksid_core.model import text
from eksid_core.model.policies import AUTO_NODE, CLUSTER_ADMIN, PolicyRef, parse_policy, short_name
from eksid_core.model.presets import NO_PRESETS, OwnPresets, expand
from eksid_core.model.stored import Family, required_when_stored
from eksid_core.model.text import Invalid


class _Ask(Protocol):
    """One item of a mapping, as a frozen dataclass. A kind's folder may define more."""

    @property
    def kind(self) -> str: ...

    @property
    def subject(self) -> str: ...


ASKS = Family("ASKS")
Ask = Annotated[_Ask, ASKS]


@ASKS.member
@dataclass(frozen=True)
class PodIdentity:
    """Asks for a Pod Identity association."""

    namespace: str
    service_account: str
    target_role_arn: str | None = None
    disable_session_tags: bool = False
    policy: str | None = None
    kind: Literal["pod-identity"] = "pod-identity"

    _required = required_when_stored("target_role_arn", "disable_session_tags", "policy")

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.service_account}"


@ASKS.member
@dataclass(frozen=True)
class Irsa:
    """Asks that a service account may assume the role through IRSA."""

    subject: str  # namespace/serviceaccount
    kind: Literal["irsa"] = "irsa"

    @property
    def namespace(self) -> str:
        return self.subject.partition("/")[0]


@ASKS.member
@dataclass(frozen=True)
class Access:
    """Asks for an access policy, on one namespace or the whole cluster."""

    policy: str
    namespace: str | None = None
    custom: bool = False  # a file declares the policy; otherwise it is AWS's
    kind: Literal["access"] = "access"

    @model_validator(mode="before")
    @classmethod
    def _from_stored(cls, stored: Any) -> Any:
        """Fills in `custom` for 0.1.0, in which only AWS's policies began with a capital."""
        if isinstance(stored, dict) and stored.get("custom") is None:
            return stored | {"custom": not str(stored.get("policy"))[:1].isupper()}
        return stored

    @property
    def ref(self) -> PolicyRef:
        return PolicyRef(self.policy, self.custom)

    @property
    def subject(self) -> str:
        return short_name(str(self.ref)) + (f"@{self.namespace}" if self.namespace else "")


@ASKS.member
@dataclass(frozen=True)
class Group:
    """Asks for a Kubernetes group on the access entry."""

    subject: str
    kind: Literal["group"] = "group"


@ASKS.member
@dataclass(frozen=True)
class Username:
    """Asks for the access entry's Kubernetes username."""

    subject: str
    kind: Literal["username"] = "username"


@ASKS.member
@dataclass(frozen=True)
class NodeEntry:
    """Asks for an access entry for nodes."""

    subject: str  # the entry's type, such as EC2_LINUX
    kind: Literal["node"] = "node"


@ASKS.member
@dataclass(frozen=True)
class Setting:
    """Asks for something that a cluster needs, whoever uses it."""

    kind: Literal["oidc-provider", "pod-identity-agent", "access-entries"]

    @property
    def subject(self) -> str:
        return ""


ADMIN = Access(CLUSTER_ADMIN)


def parse_pod_identity(word: str, presets: OwnPresets = NO_PRESETS) -> PodIdentity:
    """Parses namespace/serviceaccount, or a preset's name."""
    namespace, _, name = expand(word, presets).partition("/")
    return PodIdentity(text.namespace(namespace), text.service_account(name))


def parse_irsa(word: str, presets: OwnPresets = NO_PRESETS) -> Irsa:
    if "*" in word:
        raise Invalid(f"{word!r}: eksid trusts service accounts one by one. List each.")
    return Irsa(parse_pod_identity(word, presets).subject)


def parse_access(
    word: str, custom: Collection[str] = (), *, wildcards: bool = False, nodes: bool = False
) -> Access:
    """Parses POLICY or POLICY@NAMESPACE. `custom` holds the names of the custom policies.

    `nodes` says that the caller can make a node's entry, as only a mapping can.
    """
    written, at, namespace = word.partition("@")
    if "*" in namespace and not wildcards:
        raise Invalid(f"{word!r}: only a mappings file may use * in a namespace.")
    policy = parse_policy(written, custom)
    if policy.name == AUTO_NODE and (at or not nodes):
        raise Invalid(
            f"{word!r}: Auto Mode's nodes can join only with this policy on the whole cluster, in "
            "an entry of their own type. Write a mapping with type: EC2 and no namespace."
        )
    if "*" in namespace and policy.custom:
        raise Invalid(f"{word!r}: a custom policy is bound namespace by namespace. List each.")
    scope = text.namespace(namespace, wildcards=True) if at else None
    return Access(policy.name, scope, policy.custom)


def parse_group(word: str) -> Group:
    return Group(text.group(word))
