"""Notes of work to do on a cluster, and which of them a change of inputs calls for.

Notes are kept in the table. A message on the queue only wakes the cluster.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Annotated, Literal, get_args

from pydantic import Field, with_config

from eksid_core.model.causes import Cause
from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Principal, key_of_arn
from eksid_core.model.requests import AccessRequest
from eksid_core.model.selectors import Selector
from eksid_core.planning.mappings import (
    ResolvedMapping,
    mappings_of,
    request_mapping,
    setting_grants,
)
from eksid_core.planning.rules import RuleBook

# How many resources a pass takes on before it looks for more urgent work.
PASS_SIZE = 100

# What to check in AWS besides differences from memory: nothing, what exists, that and the owner of
# all that is not claimed, or every detail.
CheckDepth = Literal["nothing", "list", "search", "describe"]


class Priority(IntEnum):
    """The order of notes, lowest first. The numbers start the sort keys of stored notes."""

    REVOCATION = -1  # its minus sorts before any digit
    WHOLE = 0  # after a retag, only a whole pass can tell whether a loss is held
    URGENT = 1
    NORMAL = 2
    BACKLOG = 3
    CHECK = 4  # another look for a wait, though nothing is known to have changed


@with_config(serialize_by_alias=True)
@dataclass(frozen=True)
class Work:
    """A note that some resources of a cluster, or all of them, need a pass."""

    cause: Cause
    whole: bool = False
    keys: tuple[ResourceKey, ...] = ()
    principals: tuple[str, ...] = ()  # who may newly want those keys
    depth: Annotated[CheckDepth, Field(alias="look")] = "nothing"
    urgent: bool = False  # it may revoke
    backlog: bool = False  # what a long pass has left for later
    tried: bool = False  # a pass has failed at it, so it must not keep other work waiting
    revoking: bool = False  # with no keys, it is about every resource that has a revoked grant
    swept_principals: str = ""  # from a routine sweep: a fingerprint of the table's principals

    @property
    def priority(self) -> Priority:
        if self.revoking:
            return Priority.REVOCATION
        if self.cause.kind == "wait" and self.depth == "describe" and not self.urgent:
            return Priority.CHECK
        if self.whole:
            return Priority.WHOLE
        if self.urgent:
            return Priority.URGENT
        return Priority.BACKLOG if self.backlog else Priority.NORMAL

    @property
    def is_call(self) -> bool:
        """Whether it stands for someone's call on one resource."""
        by_aws = self.cause.kind == "call"
        return by_aws and self.depth == "describe" and not self.backlog and len(self.keys) == 1

    def covers(self, key: ResourceKey) -> bool:
        return self.whole or key in self.keys


@dataclass(frozen=True)
class Scope:
    """Several notes of work, taken together."""

    notes: tuple[Work, ...]

    @property
    def whole(self) -> bool:
        return any(note.whole for note in self.notes)

    @property
    def revoking(self) -> bool:
        return any(note.revoking for note in self.notes)

    @property
    def depth(self) -> CheckDepth:
        """Returns how closely to check the whole cluster."""
        depths = [note.depth for note in self.notes if note.whole]
        return max(depths, key=get_args(CheckDepth).index, default="nothing")

    @cached_property
    def keys(self) -> frozenset[ResourceKey]:
        return frozenset(key for note in self.notes for key in note.keys)

    @property
    def principals(self) -> set[str]:
        return {key for note in self.notes for key in note.principals}

    def describes(self, key: ResourceKey) -> bool:
        """Whether a note asks for the resource to be read from AWS."""
        return any(note.depth == "describe" and note.covers(key) for note in self.notes)

    def searches(self, key: ResourceKey | None = None) -> bool:
        """Whether to look for orphans: on the whole cluster, or at a key that a search left."""
        if key is None:
            return self.depth in ("search", "describe")
        return any(n.backlog and n.depth == "describe" and key in n.keys for n in self.notes)

    def only_checks(self, key: ResourceKey) -> bool:
        """Whether the resource is here just for another look, and not for a change of inputs."""
        return not any(note.depth == "nothing" and note.covers(key) for note in self.notes)

    def cause(self, key: ResourceKey | None = None) -> Cause:
        """Returns the cause to credit: that of a note which names the resource, if one does.

        Of several, one with a caller comes first.
        """
        naming = [note for note in self.notes if key in note.keys]
        notes = naming or [note for note in self.notes if note.whole] or self.notes
        return min(
            notes, key=lambda note: (not note.cause.caller, note.whole and note.backlog)
        ).cause


def work_for_revocation(cause: Cause, *, foreign: bool) -> list[Work]:
    """Returns each cluster's notes for a revocation. Removing foreign access takes a whole pass."""
    search = [Work(cause, whole=True, depth="search")] if foreign else []
    return [Work(cause, revoking=True), *search]


def in_passes(work: Work, keys: Sequence[ResourceKey]) -> Iterator[Work]:
    """Splits work on these resources into notes that each fit in one pass."""
    for start in range(0, len(keys), PASS_SIZE):
        yield replace(work, keys=tuple(keys[start : start + PASS_SIZE]))


@dataclass(frozen=True)
class InputSnapshot:
    """The files and some principals, as they were before a change or are after it."""

    rules: RuleBook
    applied: AppliedFiles
    principals: Mapping[str, Principal | None]

    def mappings(self, key: str, partition: str) -> list[ResolvedMapping]:
        return list(mappings_of(key, self.principals.get(key), self.applied, partition))


def work_for_principals(
    cluster: Cluster, keys: Iterable[str], old: InputSnapshot, new: InputSnapshot, cause: Cause
) -> Work | None:
    """Returns work on what these principals asked for on the cluster, or now ask for."""
    resources: set[ResourceKey] = set()
    principals = []
    urgent = False
    for key in keys:
        before, after = (
            [m for m in side.mappings(key, cluster.partition) if _reaches(m.selector, cluster)]
            for side in (old, new)
        )
        if not before and not after:
            continue
        principals.append(key)
        for side, mappings in ((old, before), (new, after)):
            for grant in (grant for mapping in mappings for grant in mapping.grants):
                resources |= side.rules.keys_for(grant, side.applied, cluster)
        staying = {grant.id for mapping in after for grant in mapping.grants if grant.wanted}
        urgent |= any(grant.id not in staying for mapping in before for grant in mapping.grants)
        urgent |= any(a.selector != b.selector for a, b in zip(before, after, strict=False))
    if not resources:
        return None
    if len(resources) > PASS_SIZE:
        return Work(cause, whole=True)
    return Work(cause, keys=tuple(sorted(resources)), principals=tuple(principals), urgent=urgent)


def work_for_request(
    cluster: Cluster, request: AccessRequest, rules: RuleBook, applied: AppliedFiles
) -> Work | None:
    """Returns work on only what this request asks for, however many others its role has."""
    if not _reaches(request.selector, cluster):
        return None
    grants = request_mapping(request).grants
    keys = {key for grant in grants for key in rules.keys_for(grant, applied, cluster)}
    cause, ended = request.ended_by or request.cause, request.ended_by is not None
    return Work(cause, keys=tuple(sorted(keys)), principals=(request.role.key,), urgent=ended)


def work_for_node_role(
    cluster: Cluster, key: str, inputs: InputSnapshot, cause: Cause
) -> Work | None:
    """Returns another look at what the cluster's settings give a role that has just been made."""
    resources = {
        inputs.rules.key_of(grant, cluster.issuer)
        for file, setting in inputs.applied.cluster_settings
        for grant in setting_grants(file, setting, cluster, inputs.rules)
        if key_of_arn(grant.arn, cluster.id.account) == key
    }
    return Work(cause, keys=tuple(sorted(resources)), depth="describe") if resources else None


def _reaches(selector: Selector | None, cluster: Cluster) -> bool:
    return selector is not None and (cluster.retagged or selector.matches(cluster))


def changed_principals(old: AppliedFiles, new: AppliedFiles) -> list[str]:
    """Returns the keys of the principals whose mappings differ."""
    return _changed(old.mappings, new.mappings)


def changed_collections(old: AppliedFiles, new: AppliedFiles) -> list[str]:
    """Returns the keys of the IAM groups and permission sets whose mappings differ."""
    return _changed(old.collections, new.collections)


def _changed(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def work_for_files(
    cluster: Cluster, old: InputSnapshot, new: InputSnapshot, cause: Cause
) -> Work | None:
    """Returns the work that a change of files makes for one cluster, if any.

    The snapshots must hold the principals that the change touches.
    """
    was, now = old.applied, new.applied
    changed = sorted({*changed_principals(was, now), *new.principals})
    settings = set(was.cluster_settings) ^ set(now.cluster_settings)
    selectors = {setting.selector for _, setting in settings}
    selectors |= was.custom_policy_selectors ^ now.custom_policy_selectors
    # Even a guardrail for other clusters changes what a denial here says.
    everywhere = (was.guardrails, was.access_policies) != (now.guardrails, now.access_policies)
    everywhere |= was.node_roles != now.node_roles
    if any(s.foreign_access and _reaches(s.selector, cluster) for _, s in settings):
        return Work(cause, whole=True, depth="list")
    if everywhere or any(_reaches(selector, cluster) for selector in selectors):
        return Work(cause, whole=True)
    return work_for_principals(cluster, changed, old, new, cause)
