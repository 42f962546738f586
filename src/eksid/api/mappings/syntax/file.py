"""The mappings file as users write it. `FileSpec.compile` gives the frozen `MappingsFile`.

To add a field, declare it with a docstring, which editors show, and use it in `compile`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, Self, TypeVar

from pydantic import ConfigDict, field_validator

from eksid.api.mappings.syntax import fields
from eksid.api.mappings.syntax.clusters import Jwk, SelfManagedClusterSpec
from eksid.api.mappings.syntax.nodes import NodePolicySpec, NodeType, node_entry_mistakes
from eksid.api.mappings.syntax.policies import AccessPolicySpec, PolicyName
from eksid.api.mappings.syntax.presets import PresetName, PresetTarget, declared_presets
from eksid.api.mappings.syntax.sections import (
    Context,
    Fault,
    Flag,
    Many,
    Section,
    Sections,
    Written,
    as_list,
    as_text,
    is_on,
)
from eksid_core.model.asks import Access, Ask, PodIdentity, Setting, parse_pod_identity
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import ClusterSetting, Mapping, MappingsFile
from eksid_core.model.presets import OwnPreset
from eksid_core.model.text import Invalid

MAX_POLICIES_PER_ENTRY = 20
_PRINCIPALS = ("role", "user", "iamGroup", "permissionSet")
_ASKS = ("podIdentity", "irsa", "access", "groups", "username", "type")
_SETTINGS = (
    "oidcProvider",
    "podIdentityAgent",
    "enableAccessEntries",
    "nodePolicies",
    "foreignAccess",
    "allowForeign",
)
_ALLOWANCES = ("podIdentity", "irsa", "access", "clusterAccess", "groups")

T = TypeVar("T")


def _or_short_form(schema: dict[str, Any]) -> None:
    schema["type"] = ["object", "string"]


class PodIdentitySpec(Section):
    """A Pod Identity association: namespace/serviceaccount, or these fields."""

    model_config = ConfigDict(title="Association", json_schema_extra=_or_short_form)

    namespace: fields.Namespace
    """The service account's namespace, without wildcards."""
    service_account: fields.ServiceAccount
    """The service account's name."""
    target_role_arn: fields.TargetRole = None
    """A second role, which the first assumes for the pod. {account} is the cluster's account."""
    disable_session_tags: Flag = False
    """Leaves out the session tags that EKS adds to the pod's credentials."""
    policy: fields.SessionPolicy = None
    """An IAM policy, as YAML or JSON text, that narrows the session. Needs disableSessionTags."""

    @classmethod
    def prepare(cls, written: object, context: Context) -> object:
        if isinstance(written, dict):
            return written
        short = parse_pod_identity(as_text(written), context.presets)
        return {"namespace": short.namespace, "serviceAccount": short.service_account}

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        if "policy" in written and not is_on(written.get("disableSessionTags")):
            yield ("policy",), "EKS takes a policy only with disableSessionTags: true. Add that."

    @cached_property
    def ask(self) -> PodIdentity:
        return PodIdentity(
            namespace=self.namespace,
            service_account=self.service_account,
            target_role_arn=self.target_role_arn,
            disable_session_tags=self.disable_session_tags,
            policy=self.policy,
        )


class MappingSpec(Section):
    """What one role, user, group or permission set gets, and on which clusters."""

    model_config = ConfigDict(title="Mapping")

    name: fields.Name
    """A name for the mapping, unique in this file."""
    role: fields.Role = None
    """An IAM role: its name, looked up in each cluster's account, or its ARN with its path."""
    user: fields.User = None
    """An IAM user: its name, looked up in each cluster's account, or its ARN with its path."""
    iam_group: fields.IamGroup = None
    """An IAM group's name. Each member gets an access entry."""
    permission_set: fields.PermissionSet = None
    """An Identity Center permission set's exact name. Its role is found in each account."""
    clusters: fields.Clusters
    """Which clusters: all, or names, key=value tags, region:REGION and account:ID."""
    pod_identity: Many[PodIdentitySpec] = ()
    """Service accounts whose pods get the role."""
    irsa: Many[fields.IrsaAsk] = ()
    """Service accounts, as namespace/serviceaccount, whose pods get the role through IRSA."""
    access: Many[fields.AccessAsk] = ()
    """Access policies: `view` for the whole cluster, `edit@payments` for a namespace."""
    groups: Many[fields.GroupAsk] = ()
    """Kubernetes groups on the access entry."""
    username: fields.UsernameAsk = None
    """The access entry's Kubernetes username. {user} is an IAM user's name."""
    type: NodeType = None
    """Makes the access entry one for nodes, such as EC2_LINUX."""
    expires: fields.Expiry = None
    """When the grants end, with a zone: 2027-01-31T18:00Z."""

    @field_validator("pod_identity")
    @classmethod
    def _one_association_each(
        cls, specs: tuple[PodIdentitySpec, ...]
    ) -> tuple[PodIdentitySpec, ...]:
        first: dict[str, PodIdentity] = {}
        for ask in (spec.ask for spec in specs):
            if first.setdefault(ask.subject, ask) != ask:
                raise Invalid(
                    f"{ask.subject} is listed twice with different options, "
                    "and a service account has one association. Keep one."
                )
        return specs

    @field_validator("access")
    @classmethod
    def _fits_one_entry(cls, access: tuple[Access, ...]) -> tuple[Access, ...]:
        count = len({ask.policy for ask in access if not ask.custom})
        if count > MAX_POLICIES_PER_ENTRY:
            raise Invalid(
                f"This lists {count} policies, and an access entry takes "
                f"{MAX_POLICIES_PER_ENTRY}. Remove some, or use a group and RBAC."
            )
        return access

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        named = [field for field in _PRINCIPALS if field in written]
        if not named:
            yield (), f"This mapping names nobody. Add one of: {', '.join(_PRINCIPALS)}."
        for extra in named[1:]:
            yield (extra,), f"This mapping has a {named[0]} already. Give each its own mapping."
        if not any(as_list(written.get(field)) for field in _ASKS):
            yield (), f"This mapping asks for nothing. Add one of: {', '.join(_ASKS)}."
        for field in ("podIdentity", "irsa"):
            if named and "role" not in named and written.get(field):
                yield (field,), "Pods can only take a role. Name a role, or remove this."
        yield from node_entry_mistakes(written)
        username = written.get("username")
        if not isinstance(username, str):
            return
        if named in (["role"], ["permissionSet"]) and "{user}" in username:
            yield ("username",), "A role has no {user}. Use its session, as in ci:{{SessionName}}."
        if named == ["iamGroup"] and "{user}" not in username:
            yield (
                ("username",),
                "Members would share this name. Put {user} in it, as in dev:{user}.",
            )

    def compile(self) -> Mapping:
        principal = self.role or self.user or self.iam_group or self.permission_set
        assert principal is not None
        asks: list[Ask] = [spec.ask for spec in self.pod_identity]
        asks += [
            *self.irsa,
            *self.access,
            *self.groups,
            *(ask for ask in (self.username, self.type) if ask),
        ]
        return Mapping(self.name, principal, self.clusters, _distinct(asks), self.expires)


class ClusterSettingSpec(Section):
    """What clusters need, whoever uses them."""

    model_config = ConfigDict(title="Cluster setting")

    clusters: fields.Clusters
    """Which clusters: all, or names, key=value tags, region:REGION and account:ID."""
    oidc_provider: Flag = False
    """Keeps an IAM OIDC provider for each cluster. It goes with this setting or the cluster."""
    pod_identity_agent: Flag = False
    """Installs the Pod Identity agent add-on where it is needed and absent. Never undone."""
    enable_access_entries: Flag = False
    """Moves CONFIG_MAP clusters to API_AND_CONFIG_MAP. AWS cannot undo this."""
    node_policies: Sections[NodePolicySpec] = ()
    """Managed policies for the nodes' roles. Needs the stack parameter ManageNodePolicies."""
    foreign_access: fields.ForeignAccess = None
    """Alarms on access that eksid did not make, or removes it. That needs RemoveForeignAccess."""
    allow_foreign: Many[fields.ForeignPattern] = ()
    """Principals whose foreign access is meant, like role/break-glass or role/aws-reserved/*."""

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        if not any(field in written for field in _SETTINGS):
            yield (), f"This sets nothing. Add one of: {', '.join(_SETTINGS)}."

    def compile(self) -> ClusterSetting:
        wanted = {
            Setting("oidc-provider"): self.oidc_provider,
            Setting("pod-identity-agent"): self.pod_identity_agent,
            Setting("access-entries"): self.enable_access_entries,
        }
        asks = tuple(ask for ask, on in wanted.items() if on)
        policies = tuple(spec.compile() for spec in self.node_policies)
        return ClusterSetting(
            self.clusters, asks, policies, self.foreign_access, _distinct(self.allow_foreign)
        )


class GuardrailSpec(Section):
    """What the tags on some roles may ask for."""

    model_config = ConfigDict(title="Guardrail")

    name: fields.Name
    """A name for the guardrail, unique in this file."""
    roles: Many[fields.RolePattern]
    """Case-sensitive patterns over a role's path and name, like apps/payments/*."""
    clusters: fields.Clusters
    """Which clusters: all, or names, key=value tags, region:REGION and account:ID."""
    namespaces: Many[fields.NamespacePattern] = ()
    """Namespaces, or patterns with *, in which podIdentity, irsa and access are allowed."""
    pod_identity: Flag = False
    """Allows Pod Identity associations in those namespaces."""
    irsa: Flag = False
    """Allows IRSA for service accounts in those namespaces."""
    edit_trust: Flag = False
    """With ManageTrustPolicies, lets eksid add the trust statements that those two need."""
    access: Many[fields.AllowedPolicy] = ()
    """Access policies allowed in those namespaces."""
    cluster_access: Many[fields.AllowedPolicy] = ()
    """Access policies allowed across the cluster, and so in any namespace."""
    groups: Many[fields.GroupPattern] = ()
    """Kubernetes groups, or patterns with *, that are allowed."""
    max_duration: fields.Duration = None
    """Allows only tags whose eksid/expires is at most this long after eksid first saw it: 8h."""

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        if "roles" in written and not as_list(written["roles"]):
            yield ("roles",), "This covers no role. List patterns like apps/payments/*."
        # An allowance that is written but switched off is deliberate: it revokes.
        if not any(field in written for field in _ALLOWANCES):
            yield (), f"This guardrail allows nothing. Add one of: {', '.join(_ALLOWANCES)}."
        elif written.get("namespaces") and not {"podIdentity", "irsa", "access"} & {*written}:
            message = "Namespaces limit only podIdentity, irsa and access. Add one, or remove this."
            yield ("namespaces",), message
        if not as_list(written.get("namespaces")):
            for field in ("podIdentity", "irsa"):
                if is_on(written.get(field)):
                    yield (field,), 'This needs namespaces. List them, or write "*" for any.'
            if written.get("access"):
                yield ("access",), "This needs namespaces. List them, or use clusterAccess."

    def compile(self) -> Guardrail:
        return Guardrail(
            name=self.name,
            roles=_distinct(self.roles),
            selector=self.clusters,
            namespaces=_distinct(self.namespaces),
            pod_identity=self.pod_identity,
            access=_distinct(self.access),
            cluster_access=_distinct(self.cluster_access),
            groups=_distinct(self.groups),
            irsa=self.irsa,
            edit_trust=self.edit_trust,
            max_duration=self.max_duration,
        )


class FileSpec(Section):
    """Mappings, cluster settings and guardrails, applied together by `eksid apply`."""

    model_config = ConfigDict(
        title="eksid mappings file", json_schema_extra={"patternProperties": {"^x-": {}}}
    )

    version: fields.Version
    """The version of the format, which is 1."""
    name: fields.Name
    """A name for the file. Applying it replaces what was last applied under this name."""
    accounts: Many[fields.Account] = ()
    """The accounts whose clusters the file is for, or all. By default, the stack's account."""
    mappings: Sections[MappingSpec] = ()
    """What roles and users get. Guardrails do not limit these."""
    cluster_settings: Sections[ClusterSettingSpec] = ()
    """What clusters need, whoever uses them."""
    self_managed_clusters: Sections[SelfManagedClusterSpec] = ()
    """Clusters outside EKS, whose keys eksid publishes so that they can use IRSA."""
    access_policies: dict[PolicyName, AccessPolicySpec] = {}  # noqa: RUF012 (pydantic copies it)
    """Custom access policies, by name. Mappings, guardrails and tags can use them."""
    presets: dict[PresetName, PresetTarget] = {}  # noqa: RUF012
    """Names for service accounts: each is namespace/serviceaccount, or a preset file's path."""
    guardrails: Sections[GuardrailSpec] = ()
    """What role tags may ask for. Tags grant nothing without one."""

    @classmethod
    def read(
        cls,
        written: object,
        read_keys: Callable[[object], list[Jwk]],
        read_preset: Callable[[str], str],
    ) -> Self:
        """Raises a `ValidationError` that holds the faults."""
        sections = written if isinstance(written, dict) else {}
        declared = sections.get("accessPolicies")
        names = frozenset(map(str, declared) if isinstance(declared, dict) else ())
        presets = declared_presets(sections.get("presets"), read_preset)
        context = Context(names, presets, read_preset, read_keys, lists={})
        return cls.model_validate(written, context=context)

    @field_validator("accounts")
    @classmethod
    def _all_or_some(cls, accounts: tuple[str, ...]) -> tuple[str, ...]:
        if not accounts:
            raise Invalid("This lists no account. Give ids or all, or remove it for the stack's.")
        if "all" in accounts and set(accounts) != {"all"}:
            raise Invalid("This has both all and account ids. Keep one or the other.")
        return accounts

    @classmethod
    def prepare(cls, written: object, context: Context) -> object:
        if not isinstance(written, dict):
            return written
        # As in Compose files, x- fields give YAML anchors somewhere to live.
        return {key: value for key, value in written.items() if not str(key).startswith("x-")}

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        for field in ("mappings", "guardrails", "selfManagedClusters"):
            first: dict[str, int] = {}
            for index, item in enumerate(as_list(written.get(field))):
                name = item.get("name") if isinstance(item, dict) else None
                if isinstance(name, str | int):
                    taken = first.setdefault(as_text(str(name)), index)
                    if taken != index:
                        message = f"{field}[{taken}] is also named {name!r}. Rename one."
                        yield (field, index, "name"), message

    def compile(self) -> MappingsFile:
        return MappingsFile(
            name=self.name,
            accounts=_distinct(self.accounts),
            mappings=tuple(spec.compile() for spec in self.mappings),
            cluster_settings=tuple(spec.compile() for spec in self.cluster_settings),
            guardrails=tuple(spec.compile() for spec in self.guardrails),
            self_managed_clusters=tuple(spec.compile() for spec in self.self_managed_clusters),
            access_policies=tuple(
                spec.compile(name) for name, spec in sorted(self.access_policies.items())
            ),
            presets=tuple(OwnPreset(*each) for each in sorted(self.presets.items())),
        )


def _distinct(values: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))
