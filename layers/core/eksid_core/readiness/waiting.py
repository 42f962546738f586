"""Makes the stack read some clusters or principals afresh, and waits until it has finished."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from eksid_core.adapters.aws import AwsFailure
from eksid_core.adapters.retries import attempts
from eksid_core.controller.reading import read_cluster
from eksid_core.controller.sweep import clusters_of, read_principals
from eksid_core.kinds import RULES
from eksid_core.kinds.outsiders import Outsiders
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.names import (
    names_cluster,
    names_principal,
    no_such_cluster,
    no_such_principal,
    principal_name,
    some,
)
from eksid_core.model.principals import Principal, is_foreign, is_local, principal_key
from eksid_core.model.requests import AccessRequest, Requests
from eksid_core.model.selectors import Selector
from eksid_core.model.text import Invalid
from eksid_core.planning.mappings import request_mapping
from eksid_core.planning.principals import is_unread, observed
from eksid_core.planning.work import InputSnapshot, Priority, Work, work_for_principals
from eksid_core.readiness.agent import Agents
from eksid_core.readiness.new_associations import MINIMUM_AGE, new_associations
from eksid_core.readiness.rows import (
    AccountState,
    Row,
    recorded_account,
    row_of,
    stale_notes,
    table_rows,
)
from eksid_core.readiness.status import check_recorded_path, gate_rows, item_rows
from eksid_core.readiness.verdict import Readiness, Selection, is_ready
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key
from eksid_core.store.queue import RefreshPrincipal
from eksid_core.store.table import UnreadableItem

_LONGEST_PASS = timedelta(minutes=15)  # Lambda's limit


class Unanswered(Exception):
    """The grants could not be judged."""


class OutOfTime(Unanswered):
    """The stack did not finish before the deadline."""

    result: Readiness | None = None  # the grants as they stood
    asked = False  # the work is noted, so a later wait can resume this one


def check_timeout(seconds: float) -> None:
    """Raises `Invalid` for a timeout within which no gate can pass."""
    if not seconds > 0:
        raise Invalid(
            f"A timeout of {seconds:g} can never pass: the stack must first check the grants, and "
            f"a new association must be {MINIMUM_AGE.seconds} seconds old. Allow 60 or more."
        )


@dataclass(frozen=True)
class Deadline:
    """How long a wait may go on."""

    seconds: float
    started: float = field(default_factory=time.monotonic)
    one_look: bool = False  # give up instead of pausing

    @property
    def left(self) -> float:
        """The seconds that remain."""
        return self.started + self.seconds - time.monotonic()

    def missed(self, what: str) -> OutOfTime:
        """Returns the error for giving up on `what`."""
        return OutOfTime(f"Gave up after {self.seconds:g} s of waiting for {what}.")

    def polls(self, what: str) -> Iterator[None]:
        """Yields once for each look, with pauses between. Raises `OutOfTime` at the end."""
        late = self.missed(what)
        if self.one_look:
            return attempts(late, tries=1)
        return attempts(late, seconds=self.left, first_pause=0.25)


@dataclass(frozen=True)
class Waiter:
    """Waits for the selected grants. It reads and reports nothing outside `accounts`."""

    stack: Stack
    cause: Cause
    selection: Selection
    deadline: Deadline
    accounts: Sequence[str]
    closed: Sequence[str] = ()  # those of them that it cannot enter, and knows only from the table
    for_member: bool = False  # the caller may learn nothing of other accounts
    resuming: bool = False  # an earlier wait has noted the work, under the cause's id

    def readiness(self) -> Readiness:
        """Waits until the stack can do no more about the grants, and judges them."""
        with self.stack.store.table.watching() as unreadable:
            try:
                clusters = self._clusters()
                accounts = self._settled(clusters, unreadable)
            except OutOfTime as error:
                rows = self._rows(self._recorded()) + item_rows(self.accounts, unreadable)
                error.result = Readiness(False, rows, stale_notes(rows), timed_out=True)
                raise
        outsiders = Outsiders(self.stack)
        accounts = [replace(account, outsiders=outsiders) for account in accounts]
        rows, principal = self._rows(accounts), self.selection.principal
        check_recorded_path(principal, accounts, rows)
        readable = (each for each in accounts if each.applied.account not in self.closed)
        agents = Agents(self.stack)
        rows = agents.with_faults(readable, rows)
        rows += table_rows(self.stack, self.accounts[0])
        ready = is_ready(rows, for_principal=not self.selection.is_whole_cluster)
        # An unreadable cluster or resource has no rows, which must not pass for nothing wrong.
        ready &= not any(
            self._is_damaged(id, unreadable, records=self.selection.is_whole_cluster)
            for id in clusters
        )
        # Nor may a grant that the stack has just failed to look at.
        unread = {
            cluster.id: cluster.unread for account in accounts for cluster, _ in account.clusters
        }
        ready &= not any(
            row.cluster_id and RULES.kind_serving(row.kind) in unread.get(row.cluster_id, ())
            for row in rows
        )
        hints = []
        if principal and not rows:
            whole = [recorded_account(self.stack, id) for id in self.accounts]
            every = {(row.principal, row.via) for row in self._every(whole)}
            if not any(names_principal(principal, *pair) for pair in every):
                hints.append(no_such_principal(principal, every))
        warnings = agents.warnings(row for row in rows if row.account not in self.closed)
        warnings += sorted({row.reason for row in rows if row.ready and row.code == "not-checked"})
        warnings += stale_notes(rows) + [
            f"The spoke in {account} does not let the ready function in, so changes whose events "
            "are still on their way were not seen. Give that spoke the hub's ReadyRoleArn."
            for account in self.closed
        ]
        rows += [] if ready else item_rows(self.accounts, unreadable)
        return Readiness(ready, rows, warnings, hints)

    def _settled(
        self, clusters: list[ClusterId], unreadable: Sequence[UnreadableItem]
    ) -> list[AccountState]:
        """Returns the accounts, once the stack can do no more and no association is too new."""
        new: list[str] = []
        asked = self._asked_before(clusters) if self.resuming else self._ask(clusters)
        try:
            for _ in self.deadline.polls("the stack to finish"):
                new = []
                asked = [(id, work) for id, work in asked if self._is_unfinished(id, work)]
                if not asked:
                    accounts = self._recorded()
                    rows = self.selection.select(self._every(accounts))
                    pending = {row.cluster_id for row in rows if row.state == "pending"}
                    if all(self._is_damaged(id, unreadable, records=True) for id in pending if id):
                        new = new_associations(self.stack.home, accounts, rows)
                        if not new:
                            break
        except OutOfTime as error:
            aging = f"the association {some(new)} to be {MINIMUM_AGE.seconds} seconds old"
            late = self.deadline.missed(aging) if new else error
            late.asked = True
            raise late from None
        return accounts

    def _ask(self, clusters: list[ClusterId]) -> list[tuple[ClusterId, Work]]:
        """Has the stack read the principals afresh, then notes the work and returns it."""
        for account in sorted({cluster.account for cluster in clusters} or self.accounts):
            if account not in self.closed:
                refresh_principals(
                    self.stack, account, self.selection.principal, self.cause, self.deadline
                )
        work = list(self._work(clusters))
        self.stack.request(work, routine=True)
        return work

    def _asked_before(self, clusters: list[ClusterId]) -> list[tuple[ClusterId, Work]]:
        """Returns the work to wait for. The reason for a whole pass may be gone before it ends."""
        return [*self._work(clusters), *((id, Work(self.cause, whole=True)) for id in clusters)]

    def _recorded(self) -> list[AccountState]:
        """Returns the accounts, with only the records that the selection can be about."""
        cluster, namespace = self.selection.cluster, self.selection.namespace
        return [
            recorded_account(self.stack, id, cluster=cluster, namespace=namespace)
            for id in self.accounts
        ]

    def _every(self, accounts: list[AccountState]) -> list[Row]:
        return gate_rows(self.stack, accounts, for_member=self.for_member)

    def _rows(self, accounts: list[AccountState]) -> list[Row]:
        """Returns the selected rows, with those that wait for a group's members.

        Polling leaves the latter out, since it would not help them.
        """
        rows = self._every(accounts)
        if cluster := self.selection.cluster:
            rows += (row for account in accounts for row in account.awaiting_members(cluster))
        return self.selection.select(rows)

    def _is_damaged(self, id: ClusterId, items: Sequence[UnreadableItem], *, records: bool) -> bool:
        store = self.stack.store
        own = (store.clusters(id.account).pk, cluster_sort_key(id))
        return any((i.pk, i.sk) == own or (records and i.pk == store.records(id).pk) for i in items)

    def _clusters(self) -> list[ClusterId]:
        failures: list[str] = []
        every: list[ClusterId] = []
        for account in self.accounts:
            if account in self.closed:
                every += self.stack.store.cluster_ids(account)
            else:
                every += clusters_of(self.stack, account, failures)
        written = self.selection.cluster
        clusters = [id for id in every if names_cluster(written, id)]
        if failures and not (written and clusters):
            raise Unanswered(failures[0])
        if written and not clusters:
            raise Invalid(no_such_cluster(written, every, self.stack.settings.regions))
        return clusters

    def _work(self, clusters: list[ClusterId]) -> Iterator[tuple[ClusterId, Work]]:
        written = self.selection.principal
        if written is None:
            yield from ((id, Work(self.cause, whole=True, depth="describe")) for id in clusters)
            return
        store = self.stack.store
        rows = self._rows(self._recorded())
        recorded = {row.cluster_id for row in rows}
        for account in sorted({cluster.account for cluster in clusters}):
            applied = store.files.applied(account).with_clusters(clusters)
            applied = self._with_selected_requests(applied)
            asking = InputSnapshot(RULES, applied, store.known_principals(account))
            everyone = asking.principals.keys() | asking.applied.mappings.keys()
            keys = [key for key in everyone if _is_named(written, key, asking.principals.get(key))]
            # A role that {cluster} names is first read when its cluster is.
            awaited = any(is_unread(key, asking.principals.get(key), applied) for key in keys)
            ending = {row.cluster_id for row in rows if row.source in applied.overrides.ended}
            known = {cluster.id: cluster for cluster in store.clusters(account).values()}
            for selector in set(self._just_ended(applied)):
                ending |= {id for id, cluster in known.items() if selector.matches(cluster)}
            recorded |= ending
            ids = [id for id in clusters if id.account == account]
            fresh = self.stack.pool.map(self._fresh, ids, [known.get(id) for id in ids])
            for id, cluster in zip(ids, fresh, strict=True):
                work = cluster and work_for_principals(cluster, keys, asking, asking, self.cause)
                if work:
                    yield id, replace(work, depth="describe", urgent=False)
                # Only a whole pass is sure to read the cluster, and to find what must be revoked.
                unread = cluster and cluster.unread
                doubted = differs(cluster, known.get(id)) or unread or id in ending
                if doubted if work else id in recorded or (awaited and cluster and doubted):
                    yield id, Work(self.cause, whole=True, depth="list")

    def _with_selected_requests(self, applied: AppliedFiles) -> AppliedFiles:
        """Leaves out other namespaces' requests, of which one role may have hundreds."""
        selected = tuple(filter(self._is_selected, applied.requests.in_force))
        return replace(applied, requests=Requests(selected))

    def _is_selected(self, request: AccessRequest) -> bool:
        rows = [row_of(g, request.role.account, None) for g in request_mapping(request).grants]
        return bool(replace(self.selection, cluster=None).select(rows))

    def _just_ended(self, applied: AppliedFiles) -> Iterator[Selector]:
        """Yields where a pass from before a `grant --end` may yet give it, with no row to show."""
        since = datetime.now(UTC) - _LONGEST_PASS
        for over in applied.overrides.ended.values():
            if not (over.ended_by and over.ended_by.time and over.ended_by.time > since):
                continue
            if isinstance(over, AccessRequest):
                if self._is_selected(over):
                    yield over.selector
            elif _is_named(
                self.selection.principal, over.mapping.principal.key(applied.account), None
            ):
                yield over.mapping.selector

    def _fresh(self, id: ClusterId, known: Cluster | None) -> Cluster | None:
        """Returns the cluster from EKS, since its latest event may still be on the way."""
        if id.account in self.closed:
            return known
        try:
            live = read_cluster(self.stack, id, known, "nothing")
        except AwsFailure:
            if known is None:
                raise
            return known
        return replace(live, retagged=False) if live else None

    def _is_unfinished(self, cluster: ClusterId, work: Work) -> bool:
        """Returns whether the cluster still has a note that this wait depends on.

        Other waits do not count, and nor does work for other principals or namespaces.
        """
        notes = [
            note
            for note in self.stack.store.work(cluster).values()
            if note.cause.event_id == self.cause.event_id or note.priority != Priority.CHECK
        ]
        if self.selection.is_whole_cluster:
            return bool(notes)
        if not work.whole:
            return any(set(note.keys) & set(work.keys) for note in notes)
        ours = [note for note in notes if note.cause.event_id == self.cause.event_id]
        if self.selection.principal or not ours or any(note.whole for note in ours):
            return bool(ours)
        left = {key for note in ours for key in note.keys}
        records = self.stack.store.records_reaching(cluster, self.selection.namespace)
        grants = (grant for record in records if record.key in left for grant in record.grants)
        return bool(self.selection.select([row_of(g, cluster.account, cluster) for g in grants]))


def refresh_principals(
    stack: Stack, account: str, written: str | None, cause: Cause, deadline: Deadline
) -> None:
    """Has the stack read the named principals from IAM, and waits until it has.

    A tag's event may still be on its way, so the table could be behind.
    """
    applied = stack.store.files.applied(account)
    if (one := _one_principal(written or "", account)) is not None:
        stale = _still_stale(stack, applied, [one] if is_local(one) else [])
    else:
        stale = [
            key
            for key, old, new in read_principals(stack, applied)
            if old != new and (_is_named(written, key, old) or _is_named(written, key, new))
        ]
    stack.queue.send(RefreshPrincipal(account, key, cause, number=1) for key in stale)
    for _ in deadline.polls(f"the stack to read {len(stale)} principals") if stale else ():
        if not (stale := _still_stale(stack, applied, stale)):
            break


def _one_principal(written: str, account: str) -> str | None:
    """Returns the principal's key, if the text can mean only one. That saves a listing."""
    one = principal_name(written)
    if one is None or one.kind not in ("role", "user"):
        return None
    return principal_key(one.kind, one.name) if one.account in ("", account) else ""


def _still_stale(stack: Stack, applied: AppliedFiles, keys: list[str]) -> list[str]:
    if not keys:
        return []
    store, account = stack.store, applied.account
    known, node_roles = store.known_principals(account, keys), store.node_roles(account)
    readings = stack.pool.map(stack.iam(account).read, keys)
    return [
        key
        for key, reading in zip(keys, readings, strict=True)
        if known.get(key) != observed(key, known.get(key), reading, applied, node_roles)
    ]


def _is_named(written: str | None, key: str, principal: Principal | None) -> bool:
    if principal and principal.identity:
        return names_principal(written, principal.identity.arn, *principal.member_of)
    return names_principal(written, key if is_foreign(key) else f"arn:::::{key}")


def differs(live: Cluster | None, known: Cluster | None) -> bool:
    """Returns whether the cluster has changed since it was recorded, or either is missing."""
    return live is None or known is None or replace(live, retagged=known.retagged) != known
