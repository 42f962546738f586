"""A mappings file, once it has been read and checked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from pydantic import AwareDatetime

from eksid_core.model.asks import Access, Ask, NodeEntry
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.presets import OwnPreset
from eksid_core.model.principals import PrincipalRef, is_collection
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import AccessRequest, Requests
from eksid_core.model.revocations import Revocation
from eksid_core.model.selectors import Selector
from eksid_core.model.stored import required_when_stored
from eksid_core.model.tags import TagSet, Vocabulary, parse_tags

TEMPORARY = "grant/"  # starts the source of a temporary grant; no file can have such a name


@dataclass(frozen=True)
class AccessPolicy:
    """A custom policy: Kubernetes rules, or the name of a ClusterRole that exists already."""

    name: str
    rules: str = ""  # as canonical JSON
    cluster_role: str = ""

    _required = required_when_stored("rules", "cluster_role")


@dataclass(frozen=True)
class Mapping:
    """What one principal asks for, and on which clusters."""

    name: str
    principal: PrincipalRef
    selector: Selector
    asks: tuple[Ask, ...]
    expires: AwareDatetime | None = None
    description: str = ""

    def on(self, clusters: Iterable[str]) -> Iterator[Self]:
        """Yields the plain mappings that it stands for, given the names of the clusters.

        Traits play no part, so a retag cannot make eksid forget which role a name meant.
        """
        if not self.principal.per_cluster:
            yield self
            return
        for name in clusters:
            if selector := self.selector.only(name):
                yield replace(self, principal=self.principal.on(name), selector=selector)


@dataclass(frozen=True)
class NodePolicy:
    """A managed policy to attach to the roles of some nodes."""

    policy: str  # an ARN, perhaps with {account}
    node_groups: tuple[str, ...] = ()  # patterns over managed node groups' names
    node_roles: tuple[PrincipalRef, ...] = ()


@dataclass(frozen=True)
class ClusterSetting:
    """What the selected clusters need, whoever uses them."""

    selector: Selector
    asks: tuple[Ask, ...]
    node_policies: tuple[NodePolicy, ...] = ()
    foreign_access: Literal["report", "remove"] | None = None
    allow_foreign: tuple[str, ...] = ()  # patterns over role/PATH/NAME or a whole ARN


@dataclass(frozen=True)
class SelfManagedCluster:
    """A cluster outside EKS, with its public keys."""

    name: str
    tags: tuple[tuple[str, str], ...]
    jwks: str  # canonical JSON


@dataclass(frozen=True)
class MappingsFile:
    """A checked mappings file, as the table stores it."""

    name: str
    # ("all",), account ids, or nothing for the stack's own account.
    accounts: tuple[str, ...] = ()
    mappings: tuple[Mapping, ...] = ()
    cluster_settings: tuple[ClusterSetting, ...] = ()
    guardrails: tuple[Guardrail, ...] = ()
    access_policies: tuple[AccessPolicy, ...] = ()
    self_managed_clusters: tuple[SelfManagedCluster, ...] = ()
    presets: tuple[OwnPreset, ...] = ()

    def applies_to(self, account: str, stack_account: str) -> bool:
        return "all" in self.accounts or account in (self.accounts or (stack_account,))


@dataclass(frozen=True)
class TemporaryGrant:
    """Access given by `eksid grant`. Until it is over, it counts as a file with one mapping."""

    id: str
    mapping: Mapping  # it always expires
    accounts: tuple[str, ...]
    reason: str
    cause: Cause
    ended_by: Cause | None = None

    @property
    def source(self) -> str:
        return TEMPORARY + self.id

    @property
    def file(self) -> MappingsFile:
        return MappingsFile(self.source, self.accounts, (self.mapping,))

    def is_over(self, now: datetime) -> bool:
        return self.ended_by is not None or (self.mapping.expires or now) <= now


@dataclass(frozen=True)
class Overrides:
    """The revocations and temporary grants that administrators have ordered by command."""

    revocations: tuple[Revocation, ...] = ()
    grants: tuple[TemporaryGrant, ...] = ()
    # The temporary grants and requests that are over, by source.
    ended: dict[str, TemporaryGrant | AccessRequest] = field(default_factory=dict)
    unreadable: tuple[tuple[str, Reason], ...] = ()  # by source

    def revocation_of(self, arn: str) -> Revocation | None:
        """Returns the revocation that covers the principal, preferring one with --foreign."""
        covering = [each for each in self.revocations if each.covers(arn)]
        return max(covering, key=lambda each: each.foreign, default=None)


@dataclass(frozen=True)
class AppliedFiles:
    """What the applied files say about one account."""

    account: str
    files: tuple[MappingsFile, ...]  # those of the temporary grants too
    overrides: Overrides = field(default_factory=Overrides)
    applied_at: tuple[tuple[str, datetime], ...] = ()  # by file; none while they are only planned
    # Those of files for other accounts, each after its file's name and accounts. Denials cite them.
    guardrails_elsewhere: tuple[tuple[str, tuple[str, ...], Guardrail], ...] = ()
    requests: Requests = field(default_factory=Requests)
    cluster_names: tuple[str, ...] = ()  # what {cluster} stands for, if a file uses it

    @classmethod
    def among(cls, files: Sequence[MappingsFile], account: str, stack_account: str) -> Self:
        """Returns what those of the files that apply to the account say about it."""
        applying = tuple(file for file in files if file.applies_to(account, stack_account))
        elsewhere = tuple(
            (file.name, file.accounts, guardrail)
            for file in files
            if not file.applies_to(account, stack_account)
            for guardrail in file.guardrails
        )
        return cls(account, applying, guardrails_elsewhere=elsewhere)

    def with_clusters(self, clusters: Iterable[ClusterId]) -> Self:
        """Returns it with {cluster} standing for those of these clusters that are the account's."""
        if not (self.per_cluster or any(role.per_cluster for role, _ in self._node_policy_roles)):
            return self
        new = {id.name for id in clusters if id.account == self.account} - {*self.cluster_names}
        names = tuple(sorted([*self.cluster_names, *new]))
        return replace(self, cluster_names=names) if new else self

    @cached_property
    def per_cluster(self) -> dict[str, Mapping]:
        """The mappings whose role has {cluster}, as they are written, by their grants' source."""
        return {
            f"file/{file.name}/{mapping.name}": mapping
            for file in self.files
            for mapping in file.mappings
            if mapping.principal.per_cluster
        }

    @cached_property
    def _by_key(self) -> dict[str, list[tuple[str, Mapping]]]:
        by_key = defaultdict(list)
        for file in self.files:
            for mapping in (m for written in file.mappings for m in written.on(self.cluster_names)):
                by_key[mapping.principal.key(self.account)].append((file.name, mapping))
        return by_key

    @cached_property
    def mappings(self) -> dict[str, list[tuple[str, Mapping]]]:
        """The mappings that name each role or user, with their files' names, by its key."""
        return {key: found for key, found in self._by_key.items() if not is_collection(key)}

    @cached_property
    def collections(self) -> dict[str, list[tuple[str, Mapping]]]:
        """The mappings that name each IAM group or permission set, in the same form."""
        return {key: found for key, found in self._by_key.items() if is_collection(key)}

    def through(self, member_of: Iterable[str]) -> list[tuple[str, Mapping]]:
        return [found for key in member_of for found in self.collections.get(key, ())]

    @cached_property
    def access_policies(self) -> dict[str, AccessPolicy]:
        return {each.name: each for file in self.files[::-1] for each in file.access_policies}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        presets = {p.name: p.service_account for file in self.files[::-1] for p in file.presets}
        return Vocabulary(frozenset(self.access_policies), presets)

    def tag_sets(self, tags: dict[str, str], before: Iterable[TagSet] = ()) -> tuple[TagSet, ...]:
        return parse_tags(tags, before, self.vocabulary)

    @cached_property
    def self_managed(self) -> dict[str, tuple[str, SelfManagedCluster]]:
        """The self-managed clusters by name, each with its file's name.

        They count only in the stack's own account.
        """
        return {
            cluster.name: (file.name, cluster)
            for file in self.files[::-1]
            for cluster in file.self_managed_clusters
        }

    @cached_property
    def custom_policy_selectors(self) -> set[Selector]:
        """The selectors of the mappings and guardrails that name a custom policy."""
        custom = self.access_policies.keys()
        return {
            mapping.selector
            for file in self.files
            for mapping in file.mappings
            if any(isinstance(ask, Access) and ask.custom for ask in mapping.asks)
        } | {g.selector for _, g in self.guardrails if custom & {*g.access, *g.cluster_access}}

    @cached_property
    def by_subject(self) -> dict[str, set[str]]:
        """The keys of the principals that ask for each subject, such as a service account."""
        keys = defaultdict(set)
        for key, mappings in self.mappings.items():
            for _, mapping in mappings:
                for ask in mapping.asks:
                    keys[ask.subject].add(key)
        for request in self.requests.in_force:
            for ask in request.asks:
                keys[ask.subject].add(request.role.key)
        return dict(keys)

    @cached_property
    def guardrails(self) -> list[tuple[str, Guardrail]]:
        return [(file.name, guardrail) for file in self.files for guardrail in file.guardrails]

    def guardrails_covering(self, role: str) -> list[tuple[str, Guardrail]]:
        """Returns the guardrails for a role's path and name, with its team filled in.

        Every cluster asks the same, so the answer is kept.
        """
        if role not in self._covering:
            self._covering[role] = [
                (file, bound)
                for file, guardrail in self.guardrails
                if (bound := guardrail.for_role(role))
            ]
        return self._covering[role]

    @cached_property
    def _covering(self) -> dict[str, list[tuple[str, Guardrail]]]:
        return {}

    @cached_property
    def cluster_settings(self) -> list[tuple[str, ClusterSetting]]:
        return [(file.name, setting) for file in self.files for setting in file.cluster_settings]

    @cached_property
    def _node_policy_roles(self) -> set[tuple[PrincipalRef, Selector]]:
        return {
            (role, setting.selector)
            for _, setting in self.cluster_settings
            for policy in setting.node_policies
            for role in policy.node_roles
        }

    @cached_property
    def node_policy_keys(self) -> set[str]:
        """The keys of the roles that a node policy names."""
        return {
            role.on(name).key(self.account)
            for role, selector in self._node_policy_roles
            for name in (filter(selector.only, self.cluster_names) if role.per_cluster else [""])
        }

    @cached_property
    def node_roles(self) -> set[str]:
        """The keys of the roles that get a node entry, or that a node policy names."""
        return self.node_policy_keys | {
            key
            for key, mappings in self.mappings.items()
            if any(isinstance(ask, NodeEntry) for _, mapping in mappings for ask in mapping.asks)
        }

    @cached_property
    def named(self) -> set[str]:
        """The keys of the principals that a mapping or a request names. The table needs each."""
        return {*self.mappings, *self.requests.principals}

    def files_naming(self, principal: str) -> set[str]:
        return {file for file, _ in self.mappings.get(principal, ())}

    def sources_by_bare_name(self, principal: str) -> dict[str, str]:
        """Returns the files that name the principal without an ARN, by their grants' source."""
        return {
            f"file/{file}/{mapping.name}": file
            for file, mapping in self.mappings.get(principal, ())
            if mapping.principal.arn(self.account) is None
        }


def clashes(
    files: Iterable[MappingsFile], applied: Iterable[MappingsFile] = ()
) -> Iterator[tuple[str, str, str]]:
    """Yields the file, field and message for each name that two files declare differently."""
    first: dict[tuple[str, str], tuple[str, object]] = {}
    for file, is_new in [*((each, False) for each in applied), *((each, True) for each in files)]:
        for section, declared in (
            ("accessPolicies", file.access_policies),
            ("presets", file.presets),
            ("selfManagedClusters", file.self_managed_clusters),
        ):
            for each in declared:
                other, theirs = first.setdefault((section, each.name), (file.name, each))
                if is_new and theirs != each:
                    text = f"the file {other} declares {each.name} differently."
                    yield file.name, section, f"{text} Rename one, or make them the same."
