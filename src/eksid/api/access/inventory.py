"""Takes the inventory of a fleet. What cannot be read is noted, and stops nothing else."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from eksid.api.access.dead import judge
from eksid.api.access.irsa import AskedIrsa, asked_irsa
from eksid.api.access.live import Resource, read_resources
from eksid.api.access.origins import Beginnings, beginnings
from eksid.api.access.ways import Way, irsa_way, ways_of
from eksid_core.adapters.aws import AwsFailure, translated
from eksid_core.adapters.progress import busy, progress
from eksid_core.controller.sweep import clusters_of
from eksid_core.kinds.association.spec import Association
from eksid_core.model import text
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.names import (
    may_name_account,
    names_cluster,
    names_principal,
    near_names,
    no_such_principal,
)
from eksid_core.model.principals import is_foreign, key_of_arn
from eksid_core.model.reasons import NO_REASON
from eksid_core.model.results import NotInJson
from eksid_core.planning.principals import Reading
from eksid_core.planning.revocations import REVOKED, revoked
from eksid_core.readiness.rows import left_behind
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key, sortable

_CLUSTERS_AT_ONCE = 8
_LIST_FROM = 10  # principals; from here on, one listing of the account replaces a read of each

_Read = list[tuple[Cluster, list[Resource]]]


@dataclass(frozen=True)
class Question:
    cluster: str | None = None
    principal: str | None = None
    namespace: str | None = None
    whole_iam: bool = False  # list every role and user, even where a few reads would do

    def check(self) -> None:
        if (namespace := self.namespace) is not None:
            if "*" in namespace:
                raise text.Invalid(f"{namespace!r}: --namespace takes one namespace, with no *.")
            text.namespace(namespace)


@dataclass(frozen=True)
class ListedCluster:
    account: str
    region: str
    name: str
    read: bool = True
    aws_auth: bool | None = False  # it is in force, and unseen; None if the past is unknown

    @property
    def id(self) -> ClusterId:
        return ClusterId(self.account, self.region, self.name)


@dataclass
class Inventory:
    taken: datetime
    access: list[Way] = field(default_factory=list)
    clusters: list[ListedCluster] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    question: NotInJson[Question] = field(default=Question())
    unmatched: NotInJson[str] = ""  # names a filter that matches nothing
    resources: NotInJson[_Read] = field(default_factory=list)  # of each cluster that was read
    iam: NotInJson[dict[str, dict[str, Reading]]] = field(default_factory=dict)  # by account, key

    @property
    def needs_attention(self) -> bool:
        return any(way.dead for way in self.access)


@dataclass
class Seen:
    """All that was met before the question narrowed it, to offer when that matches nothing."""

    clusters: set[str] = field(default_factory=set)
    principals: set[tuple[str | None, str | None]] = field(default_factory=set)  # ARN and via


def who(stack: Stack, question: Question) -> Inventory:
    question.check()
    inventory, seen = Inventory(datetime.now(UTC), question=question), Seen()
    ways: list[Way] = []
    for account in stack.accounts():
        if not may_name_account(question.cluster, account):
            continue
        read = _read_clusters(stack, account, inventory, seen)
        inventory.resources += read
        with busy("Reading IAM and history"):
            ways += _ways(stack, account, read, inventory, seen)
    inventory.failures += left_behind(
        stack,
        lambda row: (
            names_cluster(question.cluster, row.cluster_id)
            and names_principal(question.principal, row.principal, row.via)
        ),
    )
    if (cluster := question.cluster) is not None and not (inventory.clusters or inventory.failures):
        regions, near = ", ".join(stack.settings.regions), near_names(cluster, seen.clusters)
        raise text.Invalid(f"No cluster in {regions} matches {cluster!r}.{near} Check the name.")
    fill(inventory, ways, seen)
    return inventory


def fill(inventory: Inventory, ways: list[Way], seen: Seen) -> None:
    """Lists the ways that reach the namespace. A mistyped name must not read as "nobody"."""
    principal, namespace = inventory.question.principal, inventory.question.namespace
    inventory.access = [way for way in ways if namespace is None or way.may_reach(namespace)]
    if principal and not any(names_principal(principal, *each) for each in seen.principals):
        inventory.unmatched = no_such_principal(principal, seen.principals)
    elif namespace and not inventory.access:
        near = near_names(namespace, {way.namespace for way in ways if way.namespace})
        inventory.unmatched = f"Nothing matches --namespace {namespace}.{near}"


def _ways(stack: Stack, account: str, read: _Read, inventory: Inventory, seen: Seen) -> list[Way]:
    question, failures = inventory.question, inventory.failures
    keys = {key_of_arn(each.principal, account) for _, resources in read for each in resources}
    irsa: list[AskedIrsa] = []
    readings = None
    with noting(failures, f"the IRSA roles of {account}, so none is listed"):
        asked = stack.pool.map(lambda each: asked_irsa(stack, each[0]), read)
        irsa = [each for found in asked for each in found]
    gap = f"IAM in {account}, so dead entries are not flagged"
    with noting(
        failures, f"{gap}, and the IRSA roles of the account are left out" if irsa else gap
    ):
        keys |= {each.role for each in irsa}
        readings = inventory.iam[account] = _readings(stack, account, keys, question)
    began: Beginnings = {}
    ours = [cluster for cluster, resources in read if any(each.ours for each in resources)]
    with noting(failures, f"the history of {account}, so callers are not shown"):
        began = _beginnings(stack, account, ours + [each.cluster for each in irsa])

    ways: list[Way] = []
    overrides = stack.store.files.overrides.current()
    for cluster, resources in read:
        for resource in resources:
            dead = caveat = NO_REASON
            if readings is not None:
                dead, caveat = judge(resource, cluster, readings, stack.settings)
            caveat = resource.foreign or caveat
            if revocation := overrides.revocation_of(resource.principal):
                caveat = revoked(revocation)
            found = ways_of(resource, cluster.id, dead, caveat, began, inventory.taken)
            ways += (way for way in found if is_for(way, resource, question))
    for each in irsa:
        if (
            readings
            and each.role in readings
            and (way := irsa_way(each, readings[each.role], began, inventory.taken))
        ):
            if revocation := overrides.revocation_of(way.principal):
                way = replace(way, caveat=revoked(revocation).text, code=REVOKED)
            seen.principals.add((way.principal, None))
            ways += [way] if names_principal(question.principal, way.principal) else []
    return ways


@contextmanager
def noting(failures: list[str], what: str) -> Iterator[None]:
    try:
        with translated():
            yield
    except AwsFailure as error:
        failures.append(f"{what}: {error}")


def _read_clusters(stack: Stack, account: str, inventory: Inventory, seen: Seen) -> _Read:
    question = inventory.question

    def attempt(id: ClusterId) -> tuple[Cluster, list[Resource]] | AwsFailure | None:
        try:
            with translated():
                if id.self_managed:  # it has only IRSA, and EKS does not know it
                    known = stack.store.clusters(account).get(cluster_sort_key(id))
                    return (known, []) if known and not known.gone else None
                cluster = stack.eks(account, id.region).cluster(id)
                return (cluster, read_resources(stack, cluster)) if cluster else None
        except AwsFailure as error:
            return error

    everywhere = clusters_of(stack, account, inventory.failures)
    seen.clusters |= {id.name for id in everywhere}
    ids = [id for id in everywhere if names_cluster(question.cluster, id)]
    read: _Read = []
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
        results = progress(pool.map(attempt, ids), len(ids), "Reading clusters")
        for id, result in zip(ids, results, strict=True):
            if result is None:
                continue
            listed = partial(ListedCluster, id.account, id.region, id.name)
            if isinstance(result, AwsFailure):
                inventory.clusters.append(listed(read=False))
                inventory.failures.append(f"{id}: {result}")
                continue
            cluster, resources = result
            aws_auth = cluster.authentication_mode != "API" and not id.self_managed
            inventory.clusters.append(listed(aws_auth=aws_auth))
            seen.principals |= {each for r in resources for each in principals_of(r)}
            read.append((cluster, [r for r in resources if _concerns(r, question.principal)]))
    return read


def principals_of(resource: Resource) -> set[tuple[str | None, str | None]]:
    spec = resource.live.spec
    target = spec.target_role_arn if isinstance(spec, Association) else None
    grants = resource.record.grants if resource.record else ()
    through = {(None, grant.via) for grant in grants if grant.via and grant.placed}
    return {(resource.principal, None), (target, None), *through}


def _concerns(resource: Resource, principal: str | None) -> bool:
    return any(names_principal(principal, *each) for each in principals_of(resource))


def is_for(way: Way, resource: Resource, question: Question) -> bool:
    """A group's name finds what the group gives, and not all else that its members have."""
    if any(names_principal(question.principal, arn) for arn in (way.principal, way.target_role)):
        return True
    sources = {origin.source for origin in way.grants}
    return any(
        grant.source in sources and names_principal(question.principal, None, grant.via)
        for grant in (resource.record.grants if resource.record else ())
    )


def _readings(stack: Stack, account: str, keys: set[str], question: Question) -> dict[str, Reading]:
    """Those that exist. One that a listing lacks is read by itself, since a listing can lag."""
    local = {key for key in keys if not is_foreign(key)}
    if not (local or question.whole_iam):
        return {}
    iam = stack.iam(account)
    listed = iam.read_all() if question.whole_iam or len(local) >= _LIST_FROM else {}
    rest = sorted(local - listed.keys())
    read = zip(rest, stack.pool.map(iam.read, rest), strict=True)
    return listed | {key: reading for key, reading in read if reading}


def _beginnings(stack: Stack, account: str, clusters: list[Cluster]) -> Beginnings:
    if not clusters:
        return {}
    since = sortable(min(cluster.created for cluster in clusters))
    lines = stack.store.history(account).items((since, "~"))
    return beginnings((line for _, line in lines), clusters)
