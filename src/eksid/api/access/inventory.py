"""Takes the inventory of a fleet's access, reading only what the question needs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain

from eksid.api.access.irsa import AskedIrsa, asked_irsa, irsa_access
from eksid.api.access.live import Picker, describe_cluster, read_access
from eksid.api.access.model import Access, Name
from eksid.api.access.origins import BEGINS_OR_ENDS, descriptions, with_origins
from eksid.api.access.verdicts import Judge
from eksid.api.errors import Failed
from eksid.api.fleet import FleetReader
from eksid_core.adapters.progress import busy
from eksid_core.kinds import ACCESS
from eksid_core.model import text
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.names import (
    check_path,
    cluster_labels,
    may_name_account,
    names_cluster,
    names_principal,
    near_names,
    no_such_principal,
    some,
)
from eksid_core.model.principals import is_foreign, key_of_arn
from eksid_core.model.results import NotInJson
from eksid_core.planning.grants import Grant
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.principals import Reading
from eksid_core.readiness.rows import left_behind
from eksid_core.stack import Stack
from eksid_core.store.partitions import sortable
from eksid_core.store.table import UnreadableItem

_LIST_FROM = 10  # principals; from here on, one listing of the account replaces a read of each


@dataclass(frozen=True)
class Question:
    """Which access is asked about."""

    cluster: str | None = None
    principal: str | None = None
    namespace: str | None = None
    whole_iam: bool = False  # list every role and user, to find IRSA that nothing asks for
    for_pods: bool = False  # only what service accounts have or had
    with_callers: bool = True  # read the account's history, to say who made each grant

    def check(self) -> None:
        """Raises `Invalid` if the namespace is not one."""
        if (namespace := self.namespace) is not None:
            if "*" in namespace:
                raise text.Invalid(f"{namespace!r}: --namespace takes one namespace, with no *.")
            text.namespace(namespace)

    def names_any(self, names: Iterable[Name]) -> bool:
        """Whether `principal` is one of these."""
        return any(names_principal(self.principal, *name) for name in names)

    def covers(self, access: Access) -> bool:
        """Whether the access is the principal's, and may reach the namespace."""
        reaches = self.namespace is None or access.may_reach(self.namespace)
        return reaches and (self.principal is None or self.names_any(access.names))


@dataclass(frozen=True)
class ListedCluster:
    """A cluster that the inventory is about, whether or not it could be read."""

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
    """The access that answers a question. What could not be read is in `failures`."""

    taken: datetime
    access: list[Access] = field(default_factory=list)
    clusters: list[ListedCluster] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    question: NotInJson[Question] = field(default=Question())
    unmatched: NotInJson[str] = ""  # names a filter that matches nothing
    implied: NotInJson[list[Access]] = field(default_factory=list)  # kept apart from `access`
    described: NotInJson[dict[ClusterId, Cluster]] = field(default_factory=dict)  # those read
    iam: NotInJson[dict[str, dict[str, Reading]]] = field(default_factory=dict)  # by account, key
    history: NotInJson[list[HistoryEntry]] = field(default_factory=list)

    @property
    def needs_attention(self) -> bool:
        return any(access.dead for access in self.access)

    @property
    def existing(self) -> list[str]:
        """The ARNs of the roles and users that IAM showed."""
        return [each.identity.arn for iam in self.iam.values() for each in iam.values()]


@dataclass
class Narrowing:
    """Applies a question, and remembers the names that it passes, to offer if nothing matches."""

    question: Question
    principals: set[Name] = field(default_factory=set)
    namespaces: set[str] = field(default_factory=set)

    def picker(self, stack: Stack, id: ClusterId) -> Picker:
        """Returns a test that skips each resource whose name shows that it is not asked about."""
        question = self.question

        @cache
        def recorded(kind: str) -> dict[ResourceKey, Sequence[Grant]]:
            return {each.key: each.grants for each in stack.store.records_of_kind(id, kind)}

        def pick(key: ResourceKey, _: str) -> bool:
            kind = ACCESS[key.kind]
            if question.for_pods and not kind.namespace_in(key.name):
                return False
            if question.principal and (arn := kind.principal_in(key.name)):
                grants = recorded(key.kind).get(key, ())
                names = {(arn, None), *((arn, grant.via) for grant in grants if grant.placed)}
                self.principals.update(names)
                return question.names_any(names)
            # With a principal too, all is read, to tell which of the two matches nothing.
            if not question.principal and (namespace := kind.namespace_in(key.name)):
                self.namespaces.add(namespace)
                return question.namespace in (None, namespace)
            return True

        return pick

    def keep(self, access: Iterable[Access]) -> list[Access]:
        """Returns the access that the question covers."""
        every = list(access)
        for each in every:
            self.principals |= each.names
            if each.namespace and self.question.names_any(each.names):
                self.namespaces.add(each.namespace)
        return list(filter(self.question.covers, every))

    def fill(self, inventory: Inventory, kept: list[Access]) -> None:
        """Puts the answer in the inventory. A mistyped name must not read as "nobody"."""
        principal, namespace = self.question.principal, self.question.namespace
        if not inventory.failures:
            check_path(principal, (arn for arn, _ in self.principals), inventory.existing)
        inventory.access = [each for each in kept if not each.implied]
        inventory.implied = [each for each in kept if each.implied]
        if principal and not self.question.names_any(self.principals):
            inventory.unmatched = no_such_principal(principal, self.principals)
        elif namespace and not inventory.access:
            near = near_names(namespace, self.namespaces)
            inventory.unmatched = f"Nothing matches --namespace {namespace}.{near}"


def who(stack: Stack, question: Question) -> Inventory:
    """Returns the access that AWS gives now."""
    question.check()
    inventory, narrowing = Inventory(datetime.now(UTC), question=question), Narrowing(question)
    fleet, described = FleetReader(inventory.failures), inventory.described
    with stack.store.table.watching() as unreadable:
        access, asked = _read_clusters(stack, fleet, inventory, narrowing)
        with busy("Reading IAM and history"):
            _read_iam(stack, fleet, inventory, access, asked)
            search = described.values() if question.whole_iam else ()
            access += narrowing.keep(irsa_access(asked, inventory.iam, search))
            if question.with_callers:
                inventory.history = _read_history(stack, fleet, inventory, access)
        overrides = stack.store.files.overrides.current()
    inventory.failures += (item.gap for item in unreadable)
    judge = Judge(inventory.iam, overrides, stack.settings, inventory.taken)
    judged = (judge.judged(each, described[each.cluster_id]) for each in access)
    texts = _descriptions(stack) if any(each.behind for each in access) else {}
    traced = with_origins(judged, inventory.history, described.values(), texts)
    narrowing.fill(inventory, list(traced))
    return inventory


def _descriptions(stack: Stack) -> dict[str, str]:
    with suppress(UnreadableItem):  # who has access does not depend on the files
        return descriptions(stack.store.files.current().values())
    return {}


def one_cluster(stack: Stack, question: Question) -> tuple[Cluster, Inventory]:
    """Returns the one cluster that the question names, and its access without the callers."""
    inventory = who(stack, replace(question, with_callers=False))
    if len(inventory.clusters) > 1:
        names = some(sorted(cluster_labels(each.id for each in inventory.clusters).values()))
        raise text.Invalid(
            f"{question.cluster!r} matches {names}. Name one, as ACCOUNT/REGION/NAME if need be."
        )
    if not inventory.described:
        raise Failed("\n".join(f"Could not read {failure}" for failure in inventory.failures))
    return next(iter(inventory.described.values())), inventory


def _read_clusters(
    stack: Stack, fleet: FleetReader, inventory: Inventory, narrowing: Narrowing
) -> tuple[list[Access], list[AskedIrsa]]:
    question = inventory.question

    def read(id: ClusterId) -> tuple[Cluster | None, list[Access], list[AskedIrsa]]:
        if (cluster := describe_cluster(stack, id)) is None or cluster.gone:
            return None, [], []
        access, records = read_access(stack, cluster, fleet.calls(id), narrowing.picker(stack, id))
        return cluster, access, list(asked_irsa(cluster, records))

    fleet.failures += left_behind(
        stack,
        lambda row: (
            names_cluster(question.cluster, row.cluster_id)
            and question.names_any([(row.principal, row.via)])
        ),
    )
    ids = []
    with suppress(Failed):  # the gaps that hide the cluster are then the answer
        ids = fleet.clusters(stack, question.cluster)
    found = fleet.map(read, ids)
    for id in ids:
        listed = partial(ListedCluster, id.account, id.region, id.name)
        if id not in found:
            inventory.clusters.append(listed(read=False))
        elif cluster := found[id][0]:
            inventory.described[id] = cluster
            aws_auth = cluster.authentication_mode != "API" and not id.self_managed
            inventory.clusters.append(listed(aws_auth=aws_auth))
    if not (inventory.clusters or fleet.failures):  # the table knew only deleted ones by that name
        fleet.choose(question.cluster, (), stack.settings.regions)
    return (
        narrowing.keep(each for _, access, _ in found.values() for each in access),
        [each for _, _, asked in found.values() for each in asked],
    )


def _read_iam(
    stack: Stack,
    fleet: FleetReader,
    inventory: Inventory,
    access: list[Access],
    asked: list[AskedIrsa],
) -> None:
    """Reads the principals that the access is judged by. A listing can lag, so it is not final."""
    arns = {arn for each in access for arn in each.roles}

    def read_account(account: str, own: FleetReader) -> dict[str, dict[str, Reading]]:
        roles = {each.role for each in asked if each.cluster.id.account == account}
        keys = roles | {key for arn in arns if not is_foreign(key := key_of_arn(arn, account))}
        named = may_name_account(inventory.question.cluster, account)
        if not (named or keys):
            return {}
        whole = named and inventory.question.whole_iam
        gap = f"IAM in {account}, so dead entries are not flagged"
        gap += ", and the IRSA roles of the account are left out" if roles else ""
        with own.noting(gap):
            listed = stack.iam(account).read_all() if whole or len(keys) >= _LIST_FROM else {}
            if rest := sorted(keys - listed.keys()):
                read = zip(rest, stack.pool.map(stack.iam(account).read, rest), strict=True)
                listed |= {key: reading for key, reading in read if reading}
            return {account: listed}
        return {}

    for found in fleet.in_accounts(read_account, stack.accounts()):
        inventory.iam |= found


def _read_history(
    stack: Stack, fleet: FleetReader, inventory: Inventory, access: list[Access]
) -> list[HistoryEntry]:
    pods = inventory.question.for_pods
    actions = (*BEGINS_OR_ENDS, "foreign") if pods else BEGINS_OR_ENDS
    ours = set(inventory.described) if pods else {a.cluster_id for a in access if a.behind}

    def read_account(account: str, own: FleetReader) -> list[HistoryEntry]:
        since = min(inventory.described[id].created for id in ours if id.account == account)
        with own.noting(f"the history of {account}, so callers are not shown"):
            found = stack.store.history(account).items((sortable(since), "~"))
            return [line for _, line in found if line.action in actions]
        return []

    return list(chain(*fleet.in_accounts(read_account, sorted({id.account for id in ours}))))
