"""The mappings file as users write it. `FileSpec.compile` gives the frozen `MappingsFile`.

To add a field, declare it with a docstring, which editors show. Mark it with `Asks` if its values
are asks. Any other field needs a namesake in the dataclass that its section compiles to.
"""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self

from pydantic import ConfigDict, field_validator
from pydantic.alias_generators import to_camel

from eksid.api.mappings.syntax import fields
from eksid.api.mappings.syntax.clusters import Jwk, SelfManagedClusterSpec
from eksid.api.mappings.syntax.nodes import NodePolicySpec, NodeType, node_entry_mistakes
from eksid.api.mappings.syntax.policies import AccessPolicySpec, PolicyName
from eksid.api.mappings.syntax.presets import PresetName, PresetTarget, declared_presets
from eksid.api.mappings.syntax.sections import (
    Asks,
    Fault,
    FileContext,
    Flag,
    Many,
    Section,
    Sections,
    Written,
    as_list,
    as_text,
    is_on,
)
from eksid_core.model import teams
from eksid_core.model.arns import Arn
from eksid_core.model.asks import Access, PodIdentity, parse_pod_identity
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import ClusterSetting, Mapping, MappingsFile
from eksid_core.model.presets import OwnPreset
from eksid_core.model.text import Invalid

MAX_POLICIES_PER_ENTRY = 20
_PRINCIPALS = ("role", "user", "iamGroup", "permissionSet")
_ALLOWANCES = ("podIdentity", "irsa", "access", "clusterAccess", "groups")


def _or_short_form(schema: dict[str, Any]) -> None:
    schema["type"] = ["object", "string"]


def _uses_team(written: object) -> bool:
    return any(isinstance(item, str) and teams.TEAM in item for item in as_list(written))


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
    def prepare(cls, written: object, context: FileContext) -> object:
        if isinstance(written, dict):
            return written
        short = parse_pod_identity(as_text(written), context.presets)
        return {"namespace": short.namespace, "serviceAccount": short.service_account}

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        if "policy" in written and not is_on(written.get("disableSessionTags")):
            yield ("policy",), "EKS takes a policy only with disableSessionTags: true. Add that."

    def compile(self) -> PodIdentity:
        return self._as(PodIdentity, kind="pod-identity")


class MappingSpec(Section):
    """What one role, user, group or permission set gets, and on which clusters."""

    model_config = ConfigDict(title="Mapping")

    name: fields.Name
    """A name for the mapping, unique in this file."""
    description: fields.Description = ""
    """Why it exists, for those who read `explain`, `who` and `review`."""
    role: fields.Role = None
    """An IAM role: its name in each cluster's account, or its ARN. Either may hold {cluster}."""
    user: fields.User = None
    """An IAM user: its name, looked up in each cluster's account, or its ARN with its path."""
    iam_group: fields.IamGroup = None
    """An IAM group's name. Each member gets an access entry."""
    permission_set: fields.PermissionSet = None
    """An Identity Center permission set's exact name. Its role is found in each account."""
    clusters: fields.Clusters
    """Which clusters: all, names, key=value, region:REGION, account:ID, compute:auto, not:TERM."""
    pod_identity: Annotated[Many[PodIdentitySpec], Asks("pod-identity")] = ()
    """Service accounts whose pods get the role."""
    irsa: Annotated[Many[fields.IrsaAsk], Asks("irsa")] = ()
    """Service accounts, as namespace/serviceaccount, whose pods get the role through IRSA."""
    access: Annotated[Many[fields.AccessAsk], Asks("access")] = ()
    """Access policies: `view` for the whole cluster, `edit@payments` for a namespace."""
    groups: Annotated[Many[fields.GroupAsk], Asks("group")] = ()
    """Kubernetes groups on the access entry."""
    username: Annotated[fields.UsernameAsk, Asks("username")] = None
    """The access entry's Kubernetes username. {user} is an IAM user's name."""
    type: Annotated[NodeType, Asks("node")] = None
    """Makes the access entry one for nodes, such as EC2_LINUX."""
    expires: fields.Expiry = None
    """When the grants end, with a zone: 2027-01-31T18:00Z."""

    @field_validator("pod_identity")
    @classmethod
    def _one_association_each(
        cls, specs: tuple[PodIdentitySpec, ...]
    ) -> tuple[PodIdentitySpec, ...]:
        first: dict[str, PodIdentity] = {}
        for ask in (spec.compile() for spec in specs):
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
        asks = list(map(to_camel, cls.ask_fields()))
        if not any(as_list(written.get(field)) for field in asks):
            yield (), f"This mapping asks for nothing. Add one of: {', '.join(asks)}."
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
        return self._as(Mapping, principal=principal, selector=self.clusters)


class ClusterSettingSpec(Section):
    """What clusters need, whoever uses them."""

    model_config = ConfigDict(title="Cluster setting")

    clusters: fields.Clusters
    """Which clusters: all, names, key=value, region:REGION, account:ID, compute:auto, not:TERM."""
    oidc_provider: Annotated[Flag, Asks("oidc-provider")] = False
    """Keeps an IAM OIDC provider for each cluster. It goes with this setting or the cluster."""
    pod_identity_agent: Annotated[Flag, Asks("pod-identity-agent")] = False
    """Installs the Pod Identity agent add-on where it is absent. Never undone."""
    enable_access_entries: Annotated[Flag, Asks("access-entries")] = False
    """Moves CONFIG_MAP clusters to API_AND_CONFIG_MAP. AWS cannot undo this."""
    node_policies: Sections[NodePolicySpec] = ()
    """Managed policies for the nodes' roles. Needs the stack parameter ManageNodePolicies."""
    foreign_access: fields.ForeignAccess = None
    """Alarms on access that eksid did not make, or removes it. That needs RemoveForeignAccess."""
    allow_foreign: Many[fields.ForeignPattern] = ()
    """Principals whose foreign access is meant, like role/break-glass or role/aws-reserved/*."""

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        settings = [field for field in cls.field_names() if field != "clusters"]
        if not any(field in written for field in settings):
            yield (), f"This sets nothing. Add one of: {', '.join(settings)}."

    def compile(self) -> ClusterSetting:
        return self._as(ClusterSetting, selector=self.clusters)


class GuardrailSpec(Section):
    """What the tags on some roles may ask for."""

    model_config = ConfigDict(title="Guardrail")

    name: fields.Name
    """A name for the guardrail, unique in this file."""
    description: fields.Description = ""
    """Why it exists, for those who read `explain`, `who` and `review`."""
    roles: Many[fields.RolePattern]
    """Case-sensitive patterns over a role's path and name, like apps/{team}/*."""
    clusters: fields.Clusters
    """Which clusters: all, names, key=value, region:REGION, account:ID, compute:auto, not:TERM."""
    namespaces: Many[fields.NamespacePattern] = ()
    """Where podIdentity, irsa and access are allowed: names, or patterns with * and {team}."""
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
    """Kubernetes groups, or patterns with * and {team}, that are allowed."""
    max_duration: fields.Duration = None
    """Allows only tags whose eksid/expires is at most this long after eksid first saw it: 8h."""
    requesters: Many[fields.RequesterPattern] = ()
    """Who may ask for the same with `eksid grant`, like role/ci/{team}/*. Needs maxDuration."""

    @field_validator("roles")
    @classmethod
    def _one_team_each(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        teams.check_roles(patterns)
        return patterns

    @field_validator("namespaces", "groups")
    @classmethod
    def _teams_apart(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        teams.check_apart(patterns)
        return patterns

    @field_validator("requesters")
    @classmethod
    def _callers_apart(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        # A pattern with no account may be about the account that another names.
        teams.check_apart(patterns, lambda p: Arn.parse(p).resource if p.startswith("arn:") else p)
        return patterns

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        if "roles" in written and not as_list(written["roles"]):
            yield ("roles",), "This covers no role. List patterns like apps/payments/*."
        elif not _uses_team(written.get("roles")):
            for field in ("namespaces", "groups", "requesters"):
                if _uses_team(written.get(field)):
                    yield (field,), "Nothing fills in {team}. Put it in roles, like apps/{team}/*."
        if as_list(written.get("requesters")) and "maxDuration" not in written:
            yield ("requesters",), "Requests must end. Add a maxDuration, such as 3d."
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
        return self._as(Guardrail, selector=self.clusters)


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
        """Returns the parsed file, or raises a `ValidationError` that holds the faults."""
        sections = written if isinstance(written, dict) else {}
        declared = sections.get("accessPolicies")
        names = frozenset(map(str, declared) if isinstance(declared, dict) else ())
        presets = declared_presets(sections.get("presets"), read_preset)
        context = FileContext(names, presets, read_preset, read_keys, lists={})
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
    def prepare(cls, written: object, context: FileContext) -> object:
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
        policies = (spec.compile(name) for name, spec in sorted(self.access_policies.items()))
        presets = (OwnPreset(*each) for each in sorted(self.presets.items()))
        return self._as(MappingsFile, access_policies=tuple(policies), presets=tuple(presets))
