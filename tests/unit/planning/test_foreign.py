"""What becomes of entries and associations that eksid did not make."""

from datetime import timedelta

import pytest

from eksid.api.mappings import FileErrors
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.rules import default_username
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import Overrides
from eksid_core.model.policies import CLUSTER_ADMIN
from eksid_core.model.reasons import Reason
from eksid_core.model.revocations import Revocation
from eksid_core.planning.history import call_entry
from eksid_core.planning.world import Unreadable
from tests.support.fleet import arn, mapping
from tests.support.memory import INSTALLATION

VIEW = "AmazonEKSViewPolicy"
OTHER = "999988887777"
DAMAGED = Reason("unreadable-item", "It is damaged.")


@pytest.fixture(autouse=True)
def prod(memory):
    memory.cluster("prod", env="prod")
    memory.configure(remove_foreign=True)


def watch(memory, mode, name="watch", **more):
    memory.apply(name, clusterSettings=[{"clusters": "env=prod", "foreignAccess": mode, **more}])


def entry(memory, principal, policy=VIEW, type="STANDARD", **more):
    memory.now += timedelta(seconds=1)
    principal = principal if principal.startswith("arn:") else arn(principal)
    spec = Entry(default_username(principal), policies={policy: ()}, type=type)
    memory.by_hand("prod", "entry", principal, spec, **more)
    memory.settle()


def association(memory, role, target=None, **more):
    memory.now += timedelta(seconds=1)
    spec = Association(arn(role), target and arn(target, account=OTHER), False, None)
    memory.by_hand("prod", "association", "pay/api", spec, **more)
    memory.settle()


def found(memory):
    return [each.foreign for each in memory.records["prod"].values() if each.seen and each.foreign]


def verdicts(memory):
    return [(each.state, each.reason.code) for each in found(memory)]


def approve(memory):
    (hold,) = {each.hold for each in found(memory) if each.state == "held"}
    memory.approvals.add(hold)
    memory.settle()


def revoke(memory, name, foreign=True):
    memory.overrides = Overrides((Revocation(name, foreign=foreign),))
    memory.settle()


def test_without_a_setting_its_coming_change_and_going_are_only_in_the_history(memory):
    entry(memory, "stranger")
    entry(memory, "stranger", CLUSTER_ADMIN)
    memory.live["prod"].clear()
    memory.settle()
    assert [(e.action, e.state, e.principal) for e in memory.history] == [
        ("foreign", state, arn("stranger")) for state in ("quiet", "quiet", "gone")
    ]
    assert "cluster-admin" in memory.history[1].detail
    assert (memory.writes(), memory.records["prod"]) == ([], {})


def test_what_comes_later_goes_at_once_and_the_history_keeps_its_description(memory):
    watch(memory, "remove")
    entry(memory, "stranger")
    association(memory, "pods")
    assert memory.live["prod"] == {}
    first, second = (each.detail for each in memory.history if each.action == "changed")
    assert "view" in first
    assert arn("pods") in second


def test_an_approval_covers_what_was_held_and_nothing_that_is_held_afterwards(memory):
    for name in ("a", "b", "kept"):
        entry(memory, name)
    watch(memory, "remove", allowForeign="role/kept")
    assert verdicts(memory) == [("held", "foreign-older")] * 2 + [("quiet", "foreign")]
    approve(memory)
    watch(memory, "remove")
    assert (verdicts(memory), [*memory.entries("prod")]) == ([("held", "foreign-older")], ["kept"])
    approve(memory)
    assert memory.live["prod"] == {}


def test_what_came_while_removal_was_off_is_held_when_it_is_on_again(memory):
    watch(memory, "remove")
    watch(memory, "report")
    entry(memory, "stranger")
    watch(memory, "remove")
    assert verdicts(memory) == [("held", "foreign-older")]


def mistyped_tags(memory):
    memory.allow_everything()
    memory.role("stranger", clusters="all", access="veiw")


def damaged(**what):
    return lambda memory: setattr(memory, "unreadable", Unreadable(**what))


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda m: watch(m, "report"), "allowForeign"),
        (lambda m: m.configure(remove_foreign=False), "RemoveForeignAccess is false"),
        (lambda m: m.configure(enforcing=False), "Mode is report"),
        (lambda m: m.retag("prod", **{"eksid/ignore": "true"}), "frozen"),
        (damaged(principals={"role/stranger": DAMAGED}), "cannot read"),
        (damaged(records={ResourceKey("entry#other")}), "cannot read"),
        (lambda m: setattr(m, "overrides", Overrides(unreadable=(("grant/1", DAMAGED),))), "read"),
        (mistyped_tags, "do not parse"),
    ],
)
def test_it_is_only_reported_and_says_why(memory, change, says):
    watch(memory, "remove")
    change(memory)
    entry(memory, "stranger")
    assert (verdicts(memory), memory.writes()) == ([("reported", "foreign")], [])
    assert says in str(found(memory)[0].reason)


def test_a_pass_that_could_not_read_every_principal_removes_only_for_a_revocation(memory):
    watch(memory, "remove")
    memory.complete = False
    entry(memory, "stranger")
    entry(memory, "leaked")
    revoke(memory, "leaked")
    assert [*memory.entries("prod")] == ["stranger"]


def test_unreadable_files_neither_remove_nor_end_the_alarm(memory):
    entry(memory, "stranger")
    watch(memory, "remove")
    since = memory.clusters["prod"].removing_foreign_since
    memory.files, memory.unreadable = {}, Unreadable(DAMAGED)
    memory.settle()
    assert verdicts(memory) == [("reported", "foreign")]
    assert memory.clusters["prod"].removing_foreign_since == since


@pytest.mark.parametrize("revoked", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda m: entry(m, "x", type="EC2_LINUX"),
        lambda m: entry(m, "aws-service-role/eks.amazonaws.com/x"),
        lambda m: association(m, "x", addon="arn:aws:eks:::addon/prod/vpc-cni"),
        lambda m: entry(m, "x", owner=INSTALLATION),
    ],
    ids=["node", "service-linked", "add-on", "orphan"],
)
def test_these_are_never_reported_or_removed(memory, make, revoked):
    watch(memory, "remove")
    revoke(memory, "x", foreign=revoked)
    make(memory)
    assert memory.writes() == []
    assert {state for state, _ in verdicts(memory)} <= {"quiet"}


@pytest.mark.parametrize(
    ("make", "state"),
    [
        (lambda m: entry(m, "api"), "quiet"),
        (lambda m: entry(m, "api", CLUSTER_ADMIN), "reported"),
        (lambda m: association(m, "api"), "quiet"),
        (lambda m: association(m, "intruder"), "reported"),
        (lambda m: entry(m, "x", owner="another"), "reported"),
        (lambda m: entry(m, "AWSServiceRoleForEMR"), "reported"),
    ],
)
def test_what_a_mapping_asks_for_or_may_be_needed_stays_and_any_excess_is_reported(
    memory, make, state
):
    memory.role("api")
    watch(memory, "remove")
    memory.apply(mappings=[mapping("api", access="view", podIdentity="pay/api")])
    memory.writes()
    make(memory)
    assert (verdicts(memory), memory.writes()) == ([(state, "foreign")], [])


def test_a_tag_that_no_guardrail_allows_protects_nothing(memory):
    watch(memory, "remove")
    memory.role("sly", clusters="all", access="view")
    entry(memory, "sly")
    assert memory.live["prod"] == {}


@pytest.mark.parametrize(
    ("principal", "stays"),
    [
        (arn("Break-Glass"), True),
        (arn("aws-reserved/sso.amazonaws.com/x"), True),
        (arn("audit", account=OTHER), True),
        (arn("break-glass", account=OTHER), False),
        (arn("mine/break-glass"), False),
        (arn("break-glass", "user"), False),
    ],
)
def test_the_stricter_setting_holds_and_allowances_add_up(memory, principal, stays):
    watch(memory, "remove", allowForeign="role/break-glass")
    watch(
        memory, "report", "more", allowForeign=["role/aws-reserved/*", arn("audit", account=OTHER)]
    )
    entry(memory, principal)
    assert verdicts(memory) == [("quiet", "foreign")] * stays


def test_the_last_administrator_stays_until_there_is_one_that_does_not_expire(memory):
    watch(memory, "remove")
    entry(memory, "founder", CLUSTER_ADMIN)
    entry(memory, "deputy", CLUSTER_ADMIN)
    memory.role("ops")
    memory.apply(mappings=[mapping("ops", access="cluster-admin", expires=memory.in_minutes(60))])
    assert verdicts(memory) == [("reported", "foreign-last-admin")] * 2
    memory.apply(mappings=[mapping("ops", access="cluster-admin")])
    assert [*memory.entries("prod")] == ["ops"]


def test_what_keeps_coming_back_is_left_for_a_day(memory):
    watch(memory, "remove")
    for _ in range(4):
        entry(memory, "stubborn")
    assert (memory.writes(), verdicts(memory)) == (
        ["delete"] * 3,
        [("reported", "foreign-returns")],
    )
    memory.now += timedelta(days=1)
    memory.settle()
    assert memory.live["prod"] == {}


def test_a_removal_that_is_put_off_is_not_recorded_as_done(memory):
    watch(memory, "remove")
    memory.throttled = True
    entry(memory, "stranger")
    assert [each.state for each in memory.history] == ["due"]
    memory.throttled = False
    memory.settle()
    assert memory.live["prod"] == {}


@pytest.mark.parametrize(
    ("foreign", "enforcing", "left"), [(True, True, 0), (False, True, 2), (True, False, 2)]
)
def test_a_revocation_needs_no_setting_and_beats_a_freeze_and_an_allowance(
    memory, foreign, enforcing, left
):
    memory.configure(remove_foreign=False, enforcing=enforcing)
    watch(memory, "report", allowForeign="role/leaked")
    entry(memory, "leaked", CLUSTER_ADMIN)
    association(memory, "pods", target="leaked")
    memory.retag("prod", **{"eksid/ignore": "true"})
    revoke(memory, "leaked", foreign)
    assert len(memory.live["prod"]) == left


@pytest.mark.parametrize(
    ("mode", "allowed", "says"),
    [
        ("delete", [], "Write report or remove"),
        ("", [], "foreignAccess"),
        ("remove", ["*"], "not a pattern of principals"),
        ("remove", ["break-glass"], "role/PATH/NAME"),
        ("remove", ["role/*"], "matches every principal"),
    ],
)
def test_a_bad_setting_is_refused(memory, mode, allowed, says):
    with pytest.raises(FileErrors, match=says):
        watch(memory, mode, allowForeign=allowed)


def test_the_line_for_a_call_has_the_code_of_its_reason(memory):
    entry(memory, "older")
    watch(memory, "remove")
    memory.settle()
    (record,) = memory.records["prod"].values()
    line = call_entry(memory.history[0], record.key, record, record)
    assert (line.state, line.code) == ("held", "foreign-older")
