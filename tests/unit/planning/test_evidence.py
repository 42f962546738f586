"""Which reads of IAM are believed, given what events and earlier reads have said."""

from datetime import UTC, datetime, timedelta

import pytest

from eksid_core.model.causes import Cause
from eksid_core.model.principals import Identity, Principal
from eksid_core.model.stored import adapter
from eksid_core.planning import evidence
from eksid_core.planning.evidence import TRUST, TrustWrite
from eksid_core.planning.principals import Reading
from eksid_core.store.partitions import KnownPrincipal
from eksid_core.store.queue import Job
from tests.support.fleet import ACCOUNT, arn, trusting

ACCESS, CLUSTERS, EXPIRES = "eksid/access", "eksid/clusters", "eksid/expires"
EC2, ECS = trusting("ec2.amazonaws.com"), trusting("ecs.amazonaws.com")


def at(second):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=second)


API = Identity(arn("api"), "AROA1", at(-1000))


def log_of(*events):
    """Each is (id, second, facts), in order of arrival."""
    log = ()
    for id, second, facts in events:
        log = evidence.with_event(log, facts, Cause("Call", "", id, at(second)), at(20))
    return log


def stored(tags):
    return Principal(ACCOUNT, "role/api", API, tags)


TAG, UNTAG = ("tag", 0, {ACCESS: "edit"}), ("untag", 10, {ACCESS: None})


@pytest.mark.parametrize(
    ("events", "was", "read", "second", "doubted"),
    [
        ([TAG, UNTAG], {}, {ACCESS: "edit"}, 30, True),
        ([UNTAG, TAG], {}, {ACCESS: "edit"}, 30, True),
        ([("t", 10, TAG[2]), UNTAG, ("t", 10, TAG[2])], {}, {ACCESS: "edit"}, 30, True),
        ([UNTAG, ("other", 15, {CLUSTERS: "all"})], {}, {ACCESS: "edit"}, 30, True),
        ([UNTAG, ("retag", 15, {ACCESS: "view"})], {}, {ACCESS: "edit"}, 30, True),
        ([UNTAG, ("retag", 15, {ACCESS: "edit"})], {}, {ACCESS: "edit"}, 30, False),
        ([TAG, UNTAG], {}, {ACCESS: "edit"}, 400, False),
        ([TAG], {ACCESS: "edit"}, {}, 30, False),
        ([("t", 0, {ACCESS: "view edit"})], {ACCESS: "view edit"}, {ACCESS: "view"}, 30, False),
        ([("t", 0, {EXPIRES: "2030-01-02"})], {EXPIRES: "2030-01-02"}, {}, 30, True),
        ([("t", 0, {EXPIRES: "2030-01-02"})], {EXPIRES: "2030-01-02"}, {EXPIRES: "2031"}, 30, True),
        ([("t", 0, {CLUSTERS: "a b"})], {CLUSTERS: "a b"}, {CLUSTERS: "a"}, 30, True),
    ],
)
def test_a_read_is_doubted_if_it_may_gain_against_the_newest_evidence(
    events, was, read, second, doubted
):
    found = evidence.doubts(log_of(*events), stored(was), Reading(API, read), "", at(second))
    assert bool(found) == doubted


def test_a_revocation_that_only_a_read_showed_outranks_earlier_events():
    log = evidence.with_read((), {ACCESS: None}, "", at(10))
    log = evidence.with_event(log, TAG[2], Cause("TagRole", time=at(0)), at(20))
    assert evidence.doubts(log, None, Reading(API, {ACCESS: "edit"}), "", at(30)) == TAG[2]


def test_a_doubted_read_revokes_but_never_pairs_an_old_selector_with_a_new_ask():
    old = stored({CLUSTERS: "env=prod", ACCESS: "view", "eksid/groups": "ops"})
    reading = Reading(API, {CLUSTERS: "env=dev", ACCESS: "cluster-admin"})
    assert evidence.believed(old, reading, {CLUSTERS}).tags == {
        CLUSTERS: "env=prod",
        ACCESS: "view",
    }


@pytest.mark.parametrize(
    ("written_at", "written", "lost"), [(12, EC2, True), (-100, EC2, False), (12, ECS, False)]
)
def test_an_edit_is_lost_only_if_a_later_write_of_ours_is_what_stayed(written_at, written, lost):
    write = TrustWrite(at(written_at), evidence.others_in(written, ""))
    assert bool(evidence.lost_edit(log_of(("e", 10, {TRUST: ECS})), write, EC2, "")) == lost


def test_an_account_id_in_an_edit_matches_the_arn_that_iam_shows():
    sent, shown = (trusting(each).replace("Service", "AWS") for each in (ACCOUNT, "ROOT"))
    shown = shown.replace("ROOT", f"arn:aws:iam::{ACCOUNT}:root")
    assert not evidence.contradicts_trust(log_of(("e", 10, {TRUST: sent})), shown, "", at(30))


def test_the_log_stays_short_and_keeps_the_newest_of_each_fact():
    log = log_of(("e", 0, {TRUST: ECS}), UNTAG, *((str(n), n, {CLUSTERS: "x"}) for n in range(50)))
    assert evidence.pruned(log, at(30)) == (*log[:2], *log[-10:])
    assert evidence.pruned(log, at(400)) == log[:1]


def test_items_and_jobs_without_evidence_are_read():
    cause = {"what": "TagRole"}
    assert (
        adapter(KnownPrincipal).validate_python({"principal": None, "cause": cause}).evidence == ()
    )
    job = {"job": "principal", "account": ACCOUNT, "principal": "role/api", "cause": cause}
    assert adapter(Job).validate_python(job).facts == {}
