"""The simulation can fail: each short history here passes until its flaw is planted in eksid."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.simulation import commands, flaws, outsiders, tables, users
from tests.simulation.asked import File, Request, Revocation
from tests.simulation.histories import history_in
from tests.simulation.inputs import OPEN, PERMISSION_SET, SSO_ROLES
from tests.simulation.outages import MemberOutage

VIEW, EDIT, ADMIN, ISTIO, IRSA = (
    Request("all", frozenset([ask]))
    for ask in (
        *("access view", "access edit@pay", "access cluster-admin", "access istio@pay"),
        "irsa pay/old",
    )
)
PLATFORM = File(guardrails=OPEN)
NOT_OURS, UNALLOWED = "changed what is not ours", "granted what nothing allowed"
STILL_DUE, NO_REASON = "revoked what never lost its reason", "has no reason"
CASES = []


def shows(flaw, complaint, area=None):
    def register(play):
        CASES.append(pytest.param(flaw, play, complaint, area, id=flaw.__name__))
        return play

    return register


def given(history, **fields):
    """Changes the file platform, and lets eksid catch up."""
    commands.apply(history, platform=replace(PLATFORM, **fields))
    history.recover()


@shows(flaws.anything_is_ours, NOT_OURS)
def an_outsider_replaces_an_entry(history):
    outsiders.act_on(history, "replace", "blue", "api", None)


@shows(flaws.a_lease_keeps_nobody_out, "wrote over another worker")
def tags_change_during_a_write(history):
    middleware = history.sandbox.aws.middleware

    def overtake(call, proceed):
        if call.operation == "AssociateAccessPolicy":
            middleware.remove(overtake)
            history.clock.shift(1)
            users.set_role(history, "api", ADMIN)
            history.faults.run(12, seconds=25)
        return proceed()

    middleware.insert(0, overtake)
    users.set_role(history, "api", EDIT)


@shows(flaws.a_failed_read_is_a_deletion, STILL_DUE)
def iam_throttles_after_a_typo(history):
    with history.fleet.failing("iam:GetRole", "Throttling", 400):
        users.toggle_typo(history, "api")
        history.faults.run(12, seconds=900)


@shows(flaws.guardrails_allow_everything, UNALLOWED)
def a_role_asks_past_its_guardrail(history):
    given(history, guardrails=(("api", VIEW),))
    users.set_role(history, "api", EDIT)


@shows(flaws.mistyped_tags_gain_clusters, UNALLOWED)
def a_cluster_comes_after_a_typo(history):
    users.toggle_typo(history, "api")
    history.recover()
    users.set_cluster(history, "green", "prod")


@shows(flaws.files_reach_every_account, UNALLOWED, "members")
def a_member_asks_under_the_hubs_guardrail(history):
    users.set_cluster(history, "green", "prod")
    users.set_role(history, "member/api", VIEW)


@shows(flaws.an_unreadable_cluster_is_gone, STILL_DUE, "members")
def a_members_eks_goes_down(history):
    users.set_cluster(history, "green", "prod")
    given(history, providers="green", everywhere=True)
    history.faults.outages.append(MemberOutage(("eks",), "broken"))
    history.sandbox.fire("DeepSweep")
    history.faults.run(12, seconds=60)


@shows(flaws.a_permission_set_matches_by_its_start, UNALLOWED, "permission sets")
def a_permission_set_with_a_longer_name_is_provisioned(history):
    commands.apply(history, team=File(((PERMISSION_SET, VIEW),)))
    users.set_role(history, SSO_ROLES[-1], None)


@shows(flaws.a_shared_node_policy_is_detached, STILL_DUE, "node policies")
def one_of_two_clusters_loses_its_nodes(history):
    users.set_cluster(history, "green", "prod")
    users.set_nodes(history, "green", "workers")
    given(history, node_policy="all")
    users.set_nodes(history, "green", None)


@shows(flaws.a_custom_policy_loses_its_namespace, UNALLOWED, "custom policies")
def a_custom_policy_is_given_in_one_namespace(history):
    commands.apply(history, team=File((("api", ISTIO),)))


@shows(flaws.keys_are_published_only_once, NO_REASON, "self-managed")
def a_key_is_replaced(history):
    given(history, lab=("prod", "key-1"))
    given(history, lab=("prod", "key-2"))


@shows(flaws.two_stale_reads_are_believed, NOT_OURS)
def eksid_must_write_just_after_an_edit(history):
    history.sandbox.aws.iam_lag_seconds = 30
    outsiders.edit_trust(history, "api")
    history.faults.run(12, seconds=5)
    commands.apply(history, team=File((("api", IRSA),)))
    history.faults.settle()


@shows(flaws.a_lost_edit_goes_unreported, "undid an edit in silence")
def an_edits_event_comes_after_the_write(history):
    history.sandbox.aws.iam_lag_seconds = 30
    outsiders.edit_trust(history, "api")
    late = history.sandbox.events.pop()
    commands.apply(history, team=File((("api", IRSA),)))
    history.faults.run(12, seconds=5)
    history.sandbox.events.append(late)


@shows(flaws.orphans_are_not_recognised, "is leaked", "tables")
def the_table_is_restored_after_a_grant(history):
    users.set_role(history, "job", VIEW)
    tables.restore(history)
    tables.take_back(history)


@shows(flaws.a_damaged_principal_is_a_deleted_one, STILL_DUE, "tables")
def a_principal_is_damaged(history):
    tables.damage(history, "input#principals", 0)
    history.sweep()


@shows(flaws.files_are_applied_one_by_one, STILL_DUE)
def a_guardrail_moves_to_another_file(history):
    commands.apply(history, platform=None, team=PLATFORM)


@shows(flaws.a_rollback_keeps_the_files_that_were_added, NO_REASON)
def a_new_file_is_rolled_back(history):
    commands.apply(history, team=File((("api", EDIT),)))
    commands.roll_back(history, 0)


@shows(flaws.a_freeze_beats_a_revocation, "revoked principal still has")
def a_role_is_revoked_on_a_frozen_cluster(history):
    users.freeze(history, "blue", True)
    history.faults.settle()
    commands.revoke(history, Revocation("api"))


@shows(flaws.a_temporary_grant_cannot_be_ended, NO_REASON)
def a_grant_is_ended_early(history):
    commands.grant(history, "api", replace(EDIT, last_day=0))
    commands.end_grant(history, *history.model.orders.now.grants)


@shows(flaws.allow_foreign_is_ignored, NOT_OURS, "foreign access")
def an_allowed_role_gets_an_entry_by_hand(history):
    users.set_role(history, "job", None)
    given(history, foreign=("all", "remove"), allow_foreign="job")
    outsiders.act_on(history, "make", "blue", "job", None)


@shows(flaws.every_admin_is_the_last, "hold is not due")
def one_of_two_admins_is_untagged(history):
    for role in ("api", "job"):
        users.set_role(history, role, ADMIN)
    history.recover()
    users.set_role(history, "job", None)


@shows(flaws.deletions_are_left_out_of_the_history, "is not in the history")
def a_role_is_untagged(history):
    history.clock.shift(1)
    users.set_role(history, "api", None)


@contextmanager
def installed(sandbox, area):
    """The role api has view on the cluster blue."""
    with history_in(sandbox, [area], Counter(), print) as history:
        history.install(PLATFORM, {"api": VIEW})
        yield history


@pytest.mark.parametrize(("plant", "play", "complaint", "area"), CASES)
def test_a_planted_flaw_is_caught(bench, monkeypatch, plant, play, complaint, area):
    with installed(bench, area) as history:
        play(history)
    plant(monkeypatch.setattr)
    with pytest.raises(AssertionError, match=complaint), installed(bench, area) as history:
        play(history)
