"""Works through one cluster's notes, under its lease."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from eksid_core.adapters.aws import AwsFailure, Refused, Unreachable
from eksid_core.adapters.roster import Roster
from eksid_core.controller.aftermath import alarming, cluster_after
from eksid_core.controller.context import Context
from eksid_core.controller.passes import Pass, run_pass
from eksid_core.controller.precedence import STEP_ASIDE, Precedence
from eksid_core.controller.reading import read_cluster
from eksid_core.controller.unchanged import is_unchanged
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import UNREADABLE, Cluster, ClusterId, unread_cluster
from eksid_core.planning.history import HistoryEntry, call_entry
from eksid_core.planning.rules import Rules
from eksid_core.planning.work import PASS_SIZE, Priority, Scope, Work
from eksid_core.stack import Stack
from eksid_core.store.leases import Lease
from eksid_core.store.partitions import cluster_sort_key
from eksid_core.store.table import UnreadableItem

# Seconds before each redelivery; the last repeats. A message's age follows from its count.
RETRY_AFTER = (5, 10, 20, 40, 60, 120)
CLUSTER_READY_AFTER = (30, 90, 120)  # EKS's own event, if it sends one, ends this wait sooner
PATIENCE = 8  # deliveries, about six minutes, until what may be IAM's lag counts as a refusal
LAST_DELIVERY = 40  # then the notes wait for the next sweep; the queue gives up at 60
_SET_ASIDE = timedelta(seconds=10)
_STAYS_FRESH = timedelta(seconds=30)


@dataclass(frozen=True)
class Delivery:
    """One receipt of a cluster's job from the queue."""

    message: str
    number: int  # from 1
    cause: Cause
    has_time: Callable[[], bool]
    roster: Roster  # shared by the invocation's deliveries


class Listener(Protocol):
    """Hears what a job does, to publish it as events and metrics."""

    def happened(self, entries: Sequence[HistoryEntry]) -> None:
        """Receives the lines that a pass has added to the history."""

    def found(self, counts: Mapping[str, int]) -> None:
        """Receives, after every pass, the counts that the alarms watch."""

    def settled(self, cluster: ClusterId, cause: Cause) -> None:
        """Hears that the cluster has no work left, after work that changed something."""


def backoff(delivery: int, delays: tuple[int, ...] = RETRY_AFTER) -> int:
    """Returns the seconds to wait after this delivery of a job."""
    return delays[min(delivery, len(delays)) - 1]


def reconcile(
    stack: Stack, cluster: ClusterId, delivery: Delivery, listener: Listener
) -> int | None:
    """Does the cluster's noted work. Returns the seconds after which to come back, if any."""
    lease = Lease(stack.store.table, cluster)
    job = _Job(stack, cluster, delivery, lease, listener)
    woken = False
    while lease.take():
        waiter = lease.waiter
        try:
            if delivery.number > 1 and waiter not in ("", delivery.message) and not woken:
                delay = None  # a newer message is waiting for the same things
            else:
                waiter = delivery.message
                delay = job.drain()
                if delay is None and lease.changed and not job.given_up:
                    listener.settled(cluster, job.last_cause or delivery.cause)
                    lease.changed = False
                if delay is None or delivery.number >= LAST_DELIVERY:
                    waiter, delay = "", None
        finally:
            woken = lease.release(waiter, lease.digest)
        if not woken:
            return delay
        if not delivery.has_time():
            return 1
    # The holder will look again, unless it was an earlier delivery of this very message.
    return backoff(delivery.number) if 1 < delivery.number < LAST_DELIVERY else None


class _DescribeFailed(Exception):
    """EKS would not describe the cluster."""

    def __init__(self, cause: AwsFailure) -> None:
        self.cause = cause


class _Job:
    """Runs passes over one cluster's notes for as long as one delivery lasts."""

    def __init__(
        self, stack: Stack, id: ClusterId, delivery: Delivery, lease: Lease, listener: Listener
    ) -> None:
        self.stack = stack
        self.id = id
        self.delivery = delivery
        self.lease = lease
        self.listener = listener
        self.last_cause: Cause | None = None
        patient = delivery.number < PATIENCE
        self.precedence = Precedence(stack.store, id, delivery.cause, delivery.number)
        self.context = Context(stack, self._may_go_on, patient, delivery.roster, self.report)
        self.notes = stack.store.work(id)
        self.registry = stack.store.clusters(id.account)
        self.cluster: Cluster | None = None
        self.read_at: datetime | None = None
        self.may_record = True
        self.given_up = False  # until the next sweep
        self.set_aside: dict[str, datetime] = {}
        self.retried = False  # the last pass was one of work that has failed before
        self.credited: set[Cause] = set()  # those that this job has put in the history

    def _may_go_on(self) -> bool:
        return self.delivery.has_time() and not self.precedence.interrupts()

    def report(self, entries: Sequence[HistoryEntry]) -> None:
        """Passes history lines to the listener, and notes whether eksid changed anything."""
        self.credited |= {entry.cause for entry in entries}
        if ours := [entry for entry in entries if entry.action != "foreign"]:
            self.lease.changed, self.last_cause = True, ours[-1].cause
        if entries:
            self.listener.happened(entries)

    def drain(self) -> int | None:
        """Runs passes until no note is due. Returns the seconds after which to come back."""
        table_held = bool(self.stack.store.identity.establish(self.stack.queue))
        try:
            self.cluster, _ = self.registry.get_versioned(cluster_sort_key(self.id))
        except UnreadableItem:
            self.may_record = False  # EKS can say the same, and the item is left for its repair
        while True:
            # Retries take turns with other work, so that no number of them can starve it.
            notes, waiting = self._next_notes(retries=not self.retried)
            if self.retried and not notes:
                notes, waiting = self._next_notes(retries=True)
            if not notes:
                break
            self.retried = any(note.tried for note in notes.values())
            if not self.delivery.has_time():
                return 1
            if self.precedence.defers(Scope(tuple(notes.values()))):
                return STEP_ASIDE
            if not table_held and self._is_unchanged(notes):
                self.notes.delete(*notes)
            else:
                self._pass(notes)
        if not waiting or self.given_up:
            return None
        slow = self.cluster is not None and self.cluster.in_transition
        return backoff(self.delivery.number, CLUSTER_READY_AFTER if slow else RETRY_AFTER)

    def _next_notes(self, *, retries: bool) -> tuple[dict[str, Work], bool]:
        """Returns one pass's notes, most urgent first, and whether any others must wait."""
        notes: dict[str, Work] = {}
        size, waiting, now = 0, False, datetime.now(UTC)
        for sort_key, note in self.notes.items(page=PASS_SIZE // 2):
            if self.set_aside.get(sort_key, now) > now or (note.tried and not retries):
                waiting = True
                continue
            size += len(note.keys) or 1
            # Revocations have a pass to themselves, so that no creation is throttled beside them.
            if notes and (size > PASS_SIZE or note.revoking != next(iter(notes.values())).revoking):
                break
            if note.priority == Priority.CHECK and any(
                other.priority <= Priority.URGENT for other in notes.values()
            ):
                break  # a pass describes before it revokes, so waits share the next one
            notes[sort_key] = note
        return notes, waiting

    def _is_unchanged(self, notes: dict[str, Work]) -> bool:
        cluster, digest, scope = self.cluster, self.lease.digest, Scope(tuple(notes.values()))
        return bool(cluster and digest and is_unchanged(self.stack, cluster, scope, digest))

    def _pass(self, notes: dict[str, Work]) -> None:
        self.lease.digest = None
        try:
            scope = Scope(tuple(notes.values()))
            if self.cluster is None or scope.depth != "nothing":
                notes |= self._refresh(scope)
                scope = Scope(tuple(notes.values()))
            if self.cluster is None:
                self._never_heard_of(notes)
                return
            done = run_pass(self.context, self.cluster, scope, lambda: self._is_current(scope))
        except _DescribeFailed as error:
            self._unread(notes, error.cause)
            return
        if done:  # otherwise the cluster has changed, and the next pass takes that up too
            self._follow_up(done, list(notes))

    def _follow_up(self, done: Pass, notes: list[str]) -> None:
        remaining = done.remaining
        self._credit_calls(done)
        backlog = list(remaining.backlog)
        if remaining.whole_pass or any(
            self._unneeded(kind, done) for kind in remaining.no_longer_sharing
        ):
            backlog.append(Work(done.inputs.scope.cause(), whole=True))
        self._note(backlog)
        self._set_aside(self._note(remaining.retries))
        if remaining.retries:
            self.read_at = None  # an unfinished step may be changing the cluster itself
        self._update_cluster(done)
        if remaining.repeat:
            self._set_aside(notes)
        else:
            self.notes.delete(*notes)
        self.lease.digest = done.digest

    def _credit_calls(self, done: Pass) -> None:
        """Puts every call on foreign access in the history, even one that left no trace."""
        id, world = self.id, done.inputs.world
        for note in done.inputs.scope.notes:
            cause = note.cause
            if not note.is_call or cause in self.credited:
                continue
            key = note.keys[0]
            old, new = done.inputs.records.get(key), done.records.get(key)
            ours = any(record and (record.claim or record.orphan) for record in (old, new))
            unread = key in world.unreadable.records or not world.cluster.usable
            unread |= any(key in retry.keys for retry in done.remaining.retries)
            if not (ours or unread) and world.rules.of(key).gives_access:
                time = cause.time or world.now
                base = HistoryEntry(time, "foreign", cause, id.account, id.region, id.name)
                self.stack.store.remember([call_entry(base, key, old, new)], cause.event_id)

    def _unneeded(self, kind: Rules[Any], done: Pass) -> bool:
        """Whether no resource of the kind needs what they share any more."""
        records = self.stack.store.records_of_kind(self.id, kind.name, page=10)
        return not any(kind.uses_shared(record, done.inputs.world) for record in records)

    def _update_cluster(self, done: Pass) -> None:
        cluster = done.inputs.world.cluster
        updated = cluster_after(done, patient=self.context.patient)
        if updated is None:
            self.registry.delete(cluster_sort_key(self.id))
            self.cluster = None
        elif updated != cluster:
            self._record(updated)
        if done.inputs.scope.whole and self.id.account != self.stack.settings.account:
            self.stack.store.ever_managed.put(self.id.account, self.id.account)
        counts = alarming(done.records.values(), done.inputs.world.now)
        self.listener.found(counts | {"SweepFailures": len(updated.unread) if updated else 0})

    def _is_current(self, scope: Scope) -> bool:
        fresh = self.read_at is not None and datetime.now(UTC) - self.read_at < _STAYS_FRESH
        return fresh or not self._refresh(scope)

    def _refresh(self, scope: Scope) -> dict[str, Work]:
        """Reads the cluster. If it has changed, notes a whole pass and records the new fact."""
        known = self.cluster
        try:
            live = read_cluster(self.stack, self.id, known, scope.depth)
        except Unreachable:
            raise
        except AwsFailure as error:
            raise _DescribeFailed(error) from error
        self.read_at = datetime.now(UTC)
        if live is None and known is not None:
            expected = self.id.self_managed or known.status in ("DELETING", "MISSING", "GONE")
            live = replace(known, status="GONE" if expected else "MISSING")
        elif live is None and self.delivery.number > 1 and self._has_records():
            # Its item is damaged or lost, and what it had in IAM and S3 must still go.
            live = replace(unread_cluster(self.id, self.stack.settings.partition), status="GONE")
        if live is None or live == known:
            return {}
        # The note first, so that no crash leaves a recorded change unjudged. Then the fact, before
        # any mapping is read: a mapping that is written later finds this cluster.
        work = Work(scope.cause(), whole=True, depth="list")
        news = dict.fromkeys(self._note([work]), work)
        self._record(live)
        self.context.listings.clear()
        return news

    def _has_records(self) -> bool:
        return any(self.stack.store.records(self.id).items(page=1))

    def _unread(self, notes: dict[str, Work], error: AwsFailure) -> None:
        """Handles a cluster that EKS will not describe.

        Revocations and expiries go ahead. The notes stay, for when the cluster can be read.
        """
        due = tuple(note for note in notes.values() if note.revoking or note.cause.kind == "expiry")
        if due and self.cluster is not None:
            paused = replace(self.cluster, status=UNREADABLE)
            run_pass(self.context, paused, Scope(due), is_current=lambda: True)
        self._set_aside(list(notes))
        if not self.context.patient:
            known = self.cluster or unread_cluster(self.id, self.stack.settings.partition)
            self._record(replace(known, read_failure=str(error)))
            self.given_up = isinstance(error, Refused) or self.delivery.number >= LAST_DELIVERY

    def _never_heard_of(self, notes: dict[str, Work]) -> None:
        if self.delivery.number == 1:
            self._set_aside(list(notes))  # an event can arrive before the cluster shows
        else:
            self.notes.delete(*notes)

    def _record(self, cluster: Cluster) -> None:
        if self.may_record:
            self.registry.put(cluster_sort_key(self.id), cluster)
        self.cluster = cluster

    def _note(self, work: Iterable[Work]) -> list[str]:
        return self.stack.store.note((self.id, piece) for piece in work)

    def _set_aside(self, notes: list[str]) -> None:
        self.set_aside |= dict.fromkeys(notes, datetime.now(UTC) + _SET_ASIDE)
