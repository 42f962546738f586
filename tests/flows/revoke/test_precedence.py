"""Other work steps aside for a revocation."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from eksid_core.controller.precedence import Precedence
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.planning.work import Scope, Work

REVOKE, APPLY = Cause("revoke api", kind="revoke"), Cause("apply platform")
CREATING, REVOKING = Work(APPLY, whole=True), Work(REVOKE, revoking=True)


def store_with(clusters, revoking, minutes_old):
    cause = Cause("revoke api", time=datetime.now(UTC) - timedelta(minutes=minutes_old))
    store = Mock(revoking=Mock(side_effect=revoking))
    store.files.overrides.current().revocations = [SimpleNamespace(cause=cause)]
    store.known_clusters.return_value = clusters, []
    return store


@pytest.mark.parametrize(
    ("woken_by", "delivery", "passes", "deferred"),
    [
        (APPLY, 1, [CREATING, CREATING], [False, False]),
        (APPLY, 1, [REVOKING, CREATING], [False, True]),
        (REVOKE, 1, [CREATING], [True]),
        (REVOKE, 1, [Work(APPLY, urgent=True), Work(REVOKE, whole=True)], [False, False]),
    ],
)
def test_a_worker_that_meets_a_revocation_only_removes(woken_by, delivery, passes, deferred):
    precedence = Precedence(None, None, woken_by, delivery)
    assert [precedence.defers(Scope((work,))) for work in passes] == deferred


@pytest.mark.parametrize(("running", "interrupted"), [(CREATING, True), (REVOKING, False)])
def test_a_long_pass_stops_for_a_new_revocation(monkeypatch, running, interrupted):
    clock, notes = iter(range(0, 1000, 10)), []
    monkeypatch.setattr("eksid_core.controller.precedence.monotonic", lambda: next(clock))
    precedence = Precedence(SimpleNamespace(revoking=lambda _: notes), None, APPLY, 1)
    precedence.defers(Scope((running,)))
    assert not precedence.interrupts()
    notes.append(REVOKING)
    assert precedence.interrupts() == interrupted


@pytest.mark.parametrize(
    ("minutes_old", "region", "read_failure", "notes", "delivery", "deferred"),
    [
        (1, "here", "", [REVOKING], 2, True),
        (1, "here", "", [], 2, False),
        (1, "there", "", [REVOKING], 2, False),
        (1, "here", "Denied", [REVOKING], 2, False),
        (11, "here", "", [REVOKING], 2, False),
        (1, "here", "", [REVOKING], 30, False),
    ],
)
def test_work_that_comes_back_waits_while_a_neighbour_has_a_revocation_to_do(
    minutes_old, region, read_failure, notes, delivery, deferred
):
    neighbour = SimpleNamespace(id=ClusterId("1", region, "b"), read_failure=read_failure)
    store = store_with([neighbour], lambda _: notes, minutes_old)
    precedence = Precedence(store, ClusterId("1", "here", "a"), REVOKE, delivery)
    assert precedence.defers(Scope((CREATING,))) == deferred


def test_jobs_that_come_back_do_not_each_ask_after_every_cluster(monkeypatch):
    monkeypatch.setattr("eksid_core.controller.precedence.monotonic", lambda: 0)
    ids = [ClusterId("1", "here", f"c{number:03}") for number in range(100)]
    unfinished = set(ids)
    clusters = [SimpleNamespace(id=id, read_failure="") for id in ids]
    store = store_with(clusters, lambda id: [REVOKING] * (id in unfinished), minutes_old=1)

    def defers(id):
        return Precedence(store, id, REVOKE, 2).defers(Scope((CREATING,)))

    for id in ids:
        assert defers(id)
        unfinished.remove(id)
    assert not any(map(defers, ids))
    assert (store.known_clusters.call_count, store.revoking.call_count) == (1, 2 * len(ids))
