"""Mistakes that eksid could have. Each function plants one."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from eksid.api.mappings import proposals
from eksid.api.migrate import transfers
from eksid.api.revoke import revocations
from eksid_core.adapters.aws import AwsFailure
from eksid_core.adapters.eks import Eks
from eksid_core.adapters.iam import Iam
from eksid_core.controller import observing, reading, recording
from eksid_core.kinds.association import rules as association_rules
from eksid_core.kinds.documents.rules import IssuerDocuments
from eksid_core.kinds.entry.driver import EntryDriver
from eksid_core.kinds.node_policy.driver import NodePolicyDriver
from eksid_core.model import principals
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import MappingsFile, TemporaryGrant
from eksid_core.model.selectors import Selector
from eksid_core.model.teams import filled
from eksid_core.planning import (
    changes,
    checks,
    desired,
    evidence,
    foreign,
    outcome,
    pauses,
    placements,
)
from eksid_core.planning.grants import Grant
from eksid_core.planning.holds.hold import Hold
from eksid_core.planning.resources import Record
from eksid_core.readiness import rows
from eksid_core.readiness.freshness import Freshness
from eksid_core.stack import Stack
from eksid_core.store.files import Files
from eksid_core.store.identity import TableIdentity
from eksid_core.store.leases import Lease


def _none_on_failure(function):
    def lenient(*arguments, **options):
        with suppress(AwsFailure):
            return function(*arguments, **options)
        return None

    return lenient


def anything_is_ours(patch):
    def exists(record, live, world):
        return live is not None

    patch(changes.is_ours, "__code__", exists.__code__)


def a_lease_keeps_nobody_out(patch):
    patch(Lease, "take", lambda lease: True)


def a_failed_read_is_a_deletion(patch):
    patch(Iam, "read", _none_on_failure(Iam.read))


def guardrails_allow_everything(patch):
    patch(Guardrail, "covers", lambda *_: True)
    patch(Guardrail, "objection", lambda *_: None)


def mistyped_tags_gain_clusters(patch):
    patch(desired, "without_gains", lambda grants, *_: grants)


def files_reach_every_account(patch):
    patch(MappingsFile, "applies_to", lambda *_: True)


def an_unreadable_cluster_is_gone(patch):
    patch(Eks, "cluster", _none_on_failure(Eks.cluster))


def a_permission_set_matches_by_its_start(patch):
    patch(principals, "_SSO_ROLE", re.compile(r".*/AWSReservedSSO_([^_]+)_.*"))


def a_shared_node_policy_is_detached(patch):
    delete = NodePolicyDriver._delete

    def detach(driver, name, live):
        role, _, policy = name.partition("#")
        driver.iam.detach_role_policy(RoleName=role.removeprefix("role/"), PolicyArn=policy)
        delete(driver, name, live)

    patch(NodePolicyDriver, "_delete", detach)


def a_custom_policy_loses_its_namespace(patch):
    patch("eksid_core.kinds.entry.rules.policy_group", lambda policy, namespace: f"eksid:{policy}")


def keys_are_published_only_once(patch):
    steps = IssuerDocuments.steps
    patch(IssuerDocuments, "steps", lambda *given: [] if given[2] else steps(*given))


def two_stale_reads_are_believed(patch):
    patch(evidence, "contradicts_trust", lambda *_: False)


def a_lost_edit_goes_unreported(patch):
    patch(evidence, "lost_edit", lambda *_: None)


def orphans_are_not_recognised(patch):
    patch(transfers, "is_orphan", lambda *_: False)


def a_damaged_principal_is_a_deleted_one(patch):
    whole = reading.Unreadable
    patch(reading, "Unreadable", lambda *parts: replace(whole(*parts), principals={}))


def files_are_applied_one_by_one(patch):
    commit = Files.commit

    def one_by_one(files, over, contents, cause, *_, **__):
        for name, content in contents.items():
            own = replace(cause, event_id=cause.event_id + name)
            commit(files, files.catalog(), {name: content}, own)
        return True

    patch(Files, "commit", one_by_one)


def a_rollback_keeps_the_files_that_were_added(patch):
    propose = proposals.propose

    def without_deletions(stack, what, contents, catalog):
        return propose(stack, what, {name: c for name, c in contents.items() if c}, catalog)

    patch(proposals, "propose", without_deletions)


def a_freeze_beats_a_revocation(patch):
    patch(pauses, "withdrawn", lambda *_: None)


def a_temporary_grant_cannot_be_ended(patch):
    patch(TemporaryGrant, "is_over", lambda *_: False)


def allow_foreign_is_ignored(patch):
    patch(foreign, "_is_allowed", lambda *_: False)


def every_admin_is_the_last(patch):
    patch(EntryDriver, "has_admin_besides", lambda *_: False)


def deletions_are_left_out_of_the_history(patch):
    history_of = recording.history_of

    def forgetful(*arguments):
        return [line for line in history_of(*arguments) if not line.detail.startswith("delete")]

    patch(recording, "history_of", forgetful)


def an_exclusion_is_ignored(patch):
    patch(Selector, "excluded", property(lambda _: []))


def a_team_is_any_team(patch):
    patch(Guardrail, "for_team", lambda guardrail, _: _for_team(guardrail, "*"))


def a_team_may_hold_the_separator(patch):
    patch(Guardrail, "separators", property(lambda _: {}))


def anyone_is_a_requester(patch):
    patch(Guardrail, "objection_to_caller", lambda *_: None)


def a_request_may_last_any_time(patch):
    patch(Guardrail, "objection_to_request", lambda *_: None)


def a_request_outlives_its_caller(patch):
    patch(checks, "_CHECKS", checks._CHECKS | {"requester": lambda grant, _: grant})


def an_apply_only_denies_requests(patch):
    patch(proposals, "cut_back", lambda *_: None)


def reinstating_revives_requests(patch):
    patch(revocations, "end_revoked", lambda *_: None)


def a_request_overrides_irsa(patch):
    patch(association_rules, "_behind_irsa", lambda grant, *_: grant)


def a_request_beats_a_tag(patch):
    precedence = Grant.precedence.fget
    patch(Grant, "precedence", property(lambda it: (-1, "") if it.from_request else precedence(it)))


def _for_team(guardrail, team):
    fields = ("roles", "namespaces", "groups", "requesters")
    return replace(guardrail, **{each: filled(getattr(guardrail, each), team) for each in fields})


# ---- While faults last ----


def only_an_expiry_is_overdue(patch):
    is_overdue = Grant.is_overdue
    patch(Grant, "is_overdue", lambda grant, now: grant.expired(now) and is_overdue(grant, now))


def the_sweep_counts_nothing_overdue(patch):
    patch(Record, "is_overdue", lambda *_: False)


def no_row_is_stale(patch):
    patch(rows, "freshness_of", lambda *_: Freshness())


def an_account_that_left_is_not_shown(patch):
    patch(Stack, "former_accounts", lambda _: [])


def an_owners_statement_is_not_watched(patch):
    patch(desired.DesiredResource, "lingers", property(lambda _: False))
    patch(placements, "_outlasts", lambda *_: False)
    ended_irsa_is_forgotten(patch)


def ended_irsa_is_forgotten(patch):
    patch(outcome, "dormant_after", lambda *_: ())


def an_outsiders_provider_goes_unseen(patch):
    patch(observing, "_may_exist", lambda *_: False)


def a_frozen_grant_stays_active(patch):
    judged = placements._judged

    def unchecked(grant, change, *rest):
        return grant if change.desired.paused else judged(grant, change, *rest)

    patch(placements, "_judged", unchecked)


def one_read_shows_that_access_is_gone(patch):
    patch(changes, "_hidden_steps", lambda *_: [])


def losing_the_tag_lets_go(patch):
    patch(Record, "owns", lambda record, live, owner: bool(record.claim) and live.owner == owner)


def invalid_tags_keep_access_for_ever(patch):
    patch("eksid_core.planning.grants.INVALID_TAGS_KEEP", timedelta(days=365))


# ---- Holds that are due ----


def never_holding(kind):
    applied = Hold.applied

    def plant(patch):
        if kind == "table":
            patch(TableIdentity, "_hold_on", lambda *_: "")
        else:
            patch(Hold, "applied", lambda hold: () if hold.kind == kind else applied(hold))

    plant.__name__ = f"never_holding_{kind}"
    return plant


def an_excluded_tag_is_no_retag(patch):
    patch(Selector, "trait_keys", property(lambda it: {t.key for t in it.included if t.key}))


def the_first_arn_wins(patch):
    patch(desired, "_without_outsiders", lambda entitled, *_: list(entitled))
