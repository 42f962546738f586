"""The simulation can fail: each short history here passes until its flaw is planted in eksid."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.simulation import actions, commands, flaws, outsiders, requests, settings, tables, users
from tests.simulation.asked import (
    ANY_TEAMS_ROLE,
    LEGACY,
    LONGEST,
    SHARED,
    File,
    Request,
    Revocation,
)
from tests.simulation.histories import history_in
from tests.simulation.inputs import (
    CALLER,
    EVERYTHING,
    FOR_ANY_TEAM,
    OPEN,
    PERMISSION_SET,
    SSO_ROLES,
)
from tests.simulation.outages import FailingCall, MemberOutage

VIEW, EDIT, ADMIN, ISTIO, IRSA, PODS = (
    Request("all", frozenset([ask]))
    for ask in (
        *("access view", "access edit@pay", "access cluster-admin", "access istio@pay"),
        *("irsa pay/old", "pod-identity pay/api"),
    )
)
PLATFORM = File(guardrails=OPEN)
FOR_TEAMS = ((ANY_TEAMS_ROLE, Request("all", frozenset(FOR_ANY_TEAM))),)
NOT_OURS, UNALLOWED = "changed what is not ours", "granted what nothing allowed"
STILL_DUE, NO_REASON = "revoked what never lost its reason", "has no reason"
LINGERS, SKIPPED = "neither held nor overdue", "went past a hold that was due"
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


@shows(flaws.an_exclusion_is_ignored, UNALLOWED)
def a_role_asks_for_all_but_a_tagged_cluster(history):
    users.toggle_mark(history, "blue", LEGACY)
    history.recover()
    users.set_role(history, "job", replace(EDIT, clusters=f"all not:{LEGACY}"))


@shows(flaws.a_team_is_any_team, UNALLOWED, "teams")
def a_role_asks_for_another_teams_namespace(history):
    given(history, guardrails=FOR_TEAMS)
    users.set_role(history, "job", EDIT)


@shows(flaws.a_team_may_hold_the_separator, UNALLOWED, "teams")
def a_role_comes_in_a_team_whose_name_starts_as_anothers(history):
    given(history, guardrails=FOR_TEAMS)
    for _ in range(2):
        users.set_role(history, "job", None)
        users.delete_principal(history, "job")
    users.set_role(history, "job", Request("all", frozenset(["groups pay-ments-ci"])))


def given_a_request(history, request, requesters="role/ci/pay/*"):
    """The caller, which is in the team pay, asks for the role job."""
    users.set_role(history, "job", None)
    given(history, for_requests=(("*", EVERYTHING, requesters),))
    requests.ask(history, "job", replace(request, last_day=request.last_day or 0), judged=False)
    history.recover()


@shows(flaws.anyone_is_a_requester, UNALLOWED, "requests")
def a_guardrail_is_for_other_requesters(history):
    given_a_request(history, EDIT, "role/ci/ops/*")


@shows(flaws.a_request_may_last_any_time, UNALLOWED, "requests")
def too_long_a_request_is_stored(history):
    given_a_request(history, replace(EDIT, last_day=LONGEST + 1))


@shows(flaws.a_request_outlives_its_caller, NO_REASON, "requests")
def a_caller_is_recreated(history):
    given_a_request(history, EDIT)
    users.delete_principal(history, CALLER)
    history.clock.shift(1)
    users.set_role(history, CALLER, None)


@shows(flaws.an_apply_only_denies_requests, "could be revived", "requests")
def a_guardrail_is_tightened_and_widened(history):
    given_a_request(history, Request("all", VIEW.asks | EDIT.asks))
    for allowed in (VIEW, EVERYTHING):
        given(history, for_requests=(("*", allowed, "role/ci/pay/*"),))


@shows(flaws.reinstating_revives_requests, NO_REASON, "requests")
def a_caller_is_revoked_and_reinstated(history):
    given_a_request(history, EDIT)
    commands.revoke(history, Revocation(CALLER))
    history.recover()
    commands.reinstate(history, Revocation(CALLER))


@shows(flaws.a_request_overrides_irsa, "overrides IRSA", "requests")
def a_tag_asks_for_irsa_after_a_request(history):
    given_a_request(history, Request("all", frozenset([SHARED])))
    users.set_role(history, "api", IRSA)


@shows(flaws.a_request_beats_a_tag, STILL_DUE, "requests")
def a_request_is_for_a_tags_service_account(history):
    users.set_role(history, "api", PODS)
    given_a_request(history, PODS)


# ---- While faults last ----


def fail(history, action):
    history.faults.outages.append(FailingCall(action, "broken"))


def unheard(history):
    history.sandbox.events.clear()


@shows(flaws.only_an_expiry_is_overdue, LINGERS)
def a_deletion_keeps_failing(history):
    fail(history, "eks:DeleteAccessEntry")
    users.set_role(history, "api", None)


@shows(flaws.the_sweep_counts_nothing_overdue, "no NotRevoked for an alarm")
def a_role_is_untagged_on_a_frozen_cluster(history):
    users.freeze(history, "blue", True)
    history.faults.settle()
    users.set_role(history, "api", None)


@shows(flaws.no_row_is_stale, LINGERS)
def a_role_is_untagged_while_iam_cannot_be_listed(history):
    fail(history, "iam:GetAccountAuthorizationDetails")
    users.set_role(history, "api", None)
    unheard(history)


@shows(flaws.an_account_that_left_is_not_shown, LINGERS, "members")
def a_members_mapping_goes_after_it_is_excluded(history):
    users.set_cluster(history, "green", "prod")
    users.set_role(history, "member/api", None)
    given(history, mappings=(("api", VIEW),), everywhere=True)
    settings.change(history, member="excluded")
    commands.apply(history, platform=PLATFORM)


@shows(flaws.an_owners_statement_is_not_watched, LINGERS)
def a_role_is_untagged_while_its_own_trust_admits_pods(history):
    given(history, providers="all")
    settings.change(history, edits_trust=False)
    outsiders.admit_pods(history, "api", "blue")
    users.set_role(history, "api", IRSA)
    history.watch()
    users.set_role(history, "api", None)


def end_irsa_on_a_roles_own_trust(history):
    given(history)
    settings.change(history, edits_trust=False)
    outsiders.admit_pods(history, "api", "blue")
    users.set_role(history, "api", IRSA)
    history.watch()
    users.set_role(history, "api", None)
    history.watch()


@shows(flaws.ended_irsa_is_forgotten, LINGERS)
def a_new_provider_comes_after_irsa_has_ended(history):
    end_irsa_on_a_roles_own_trust(history)
    users.set_role(history, "job", IRSA)
    history.faults.settle()


@shows(flaws.an_outsiders_provider_goes_unseen, LINGERS)
def an_outsider_makes_the_provider_after_irsa_has_ended(history):
    end_irsa_on_a_roles_own_trust(history)
    outsiders.make_provider(history, "blue", "sts.amazonaws.com", replacing=False)


@shows(flaws.a_frozen_grant_stays_active, "is active, and is not in AWS")
def an_entry_is_deleted_on_a_frozen_cluster(history):
    users.freeze(history, "blue", True)
    history.faults.settle()
    outsiders.act_on(history, "delete", "blue", "api", None)


@shows(flaws.one_read_shows_that_access_is_gone, LINGERS)
def a_policy_is_taken_back_before_eks_shows_it(history):
    earlier = history.sandbox.aws.eks_replica()
    commands.apply(history, team=File((("api", EDIT),)))
    history.faults.run(12)
    history.sandbox.aws.middleware.append(earlier.serving("ListAssociatedAccessPolicies"))
    commands.apply(history, team=None)
    history.watch()


@shows(flaws.losing_the_tag_lets_go, "lacks its owner tag")
def an_owner_tag_is_stripped(history):
    outsiders.act_on(history, "strip the tag", "blue", "api", None)


@shows(flaws.invalid_tags_keep_access_for_ever, NO_REASON)
def a_typo_stays_for_two_days(history):
    users.toggle_typo(history, "api")
    history.recover()
    for _ in range(2):
        actions.midnight(history)


# ---- Holds that are due ----


@shows(flaws.never_holding("retag"), f"{SKIPPED}: retag", "as if large")
def a_retag_takes_two_resources(history):
    users.set_role(history, "api", Request("env=prod", VIEW.asks | PODS.asks))
    history.recover()
    users.set_cluster(history, "blue", "dev")


@shows(flaws.never_holding("gain"), f"{SKIPPED}: gain", "old clusters")
def an_old_cluster_is_retagged(history):
    given(history, mappings=(("api", replace(EDIT, clusters="env=dev")),))
    users.set_cluster(history, "blue", "dev")


@shows(flaws.an_excluded_tag_is_no_retag, f"{SKIPPED}: retag", "as if large")
def a_new_tag_excludes_a_cluster_with_two_resources(history):
    users.set_role(history, "api", Request(f"all not:{LEGACY}", VIEW.asks | PODS.asks))
    history.recover()
    users.toggle_mark(history, "blue", LEGACY)


@shows(flaws.never_holding("admin"), f"{SKIPPED}: admin")
def an_apply_leaves_only_an_administrator_that_expires(history):
    users.set_role(history, "job", replace(ADMIN, last_day=0))
    given(history, mappings=(("api", ADMIN),))
    commands.apply(history, platform=PLATFORM)


@shows(flaws.never_holding("in-use"), f"{SKIPPED}: in-use")
def a_provider_that_another_role_trusts_loses_its_setting(history):
    outsiders.edit_trust(history, "api", "blue")
    given(history, providers="all")
    commands.apply(history, platform=PLATFORM)


@shows(flaws.never_holding("recreated"), "not in status: Due.kind='recreated'")
def a_recreated_roles_mapping_moves_to_another_file(history):
    given(history, mappings=(("api", EDIT),))
    users.delete_principal(history, "api")
    history.clock.shift(1)
    users.set_role(history, "api", None)
    history.faults.settle()
    commands.apply(history, platform=PLATFORM, team=File((("api", EDIT),)))


@shows(flaws.never_holding("path"), "not in status: Due.kind='path'", "paths")
def a_role_comes_at_a_path_after_its_mapping(history):
    given(history, mappings=(("job", EDIT),))
    users.set_role(history, "job", None)


@shows(flaws.never_holding("unpassable"), STILL_DUE)
def a_role_leaves_passable_roles(history):
    given(history, mappings=(("api", PODS),))
    settings.change(history, unpassable="api")


@shows(flaws.never_holding("table"), "was due: table", "tables")
def the_table_is_emptied(history):
    tables.empty(history)
    users.set_role(history, "job", VIEW)
    tables.take_back(history)


@shows(flaws.the_first_arn_wins, "by chance")
def a_cluster_comes_after_one_role_has_won(history):
    for role in ("job", "api"):
        users.set_role(history, role, PODS)
        history.recover()
    users.set_cluster(history, "green", "prod")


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
