"""Every pass judges a request, whatever the function that stored it may have let through."""

from dataclasses import replace
from datetime import timedelta

import pytest

from eksid_core.model.asks import ADMIN, parse_access, parse_pod_identity
from eksid_core.model.causes import Cause
from eksid_core.model.reasons import UNREADABLE_ITEM, Reason
from eksid_core.planning.world import Unreadable
from tests.support.fleet import arn, mapping, trusting

PREVIEWS = {
    "name": "previews",
    "roles": ["apps/{team}/preview-*"],
    "clusters": "env=dev",
    "namespaces": ["{team}-pr-*"],
    "podIdentity": True,
    "access": ["edit"],
    "maxDuration": "2h",
    "requesters": ["role/ci/{team}/*"],
}
API = parse_pod_identity("pay-pr-1/api")
GIVEN = {"pay-pr-1/api": "apps/pay/preview-api"}


@pytest.fixture
def teams(memory):
    memory.cluster("dev", env="dev")
    memory.cluster("prod", env="prod")
    for role in ("ci/pay/deploy", "ci/web/ship", "apps/pay/preview-api", "apps/pay/preview-b"):
        memory.role(role)
    memory.apply(guardrails=[PREVIEWS])
    return memory


def ask(teams, *asks, caller="deploy", role="preview-api", clusters="env=dev", **more):
    return teams.request(caller, role, *asks or [API], clusters=clusters, **more)


def test_a_request_gives_what_it_asks_until_its_time_and_the_history_names_the_caller(teams):
    ask(teams, API, parse_access("edit@pay-pr-1"), minutes=120)
    assert teams.associations("dev") == GIVEN
    assert teams.entries("dev") == {"apps/pay/preview-api": {"Edit@pay-pr-1"}}
    assert teams.verdicts() == {("active", "requested")}

    teams.minutes_pass(121)
    assert teams.live["dev"] == teams.records["dev"] == {}
    lines = {(it.action, it.requester) for it in teams.history if it.action != "changed"}
    assert lines == {("granted", arn("ci/pay/deploy")), ("revoked", arn("ci/pay/deploy"))}


@pytest.mark.parametrize(
    ("asks", "more"),
    [
        ([API], {"caller": "ship"}),
        ([API], {"clusters": "env=prod"}),
        ([API], {"minutes": 121}),
        ([parse_pod_identity("web-pr-1/api")], {}),
        ([parse_access("view@pay-pr-1")], {}),
        ([ADMIN], {}),
    ],
)
def test_what_the_guardrail_does_not_allow_is_denied_with_a_fix(teams, asks, more):
    ask(teams, *asks, **more)
    assert teams.verdicts() == {("denied", "outside-guardrail")}
    assert teams.grant().reason.fix
    assert teams.writes() == []


def test_a_start_in_the_future_makes_a_request_no_longer(teams):
    ask(teams, minutes=600, asked=teams.now + timedelta(minutes=590))
    assert teams.verdicts() == {("denied", "outside-guardrail")}


def test_two_guardrails_do_not_add_up_to_one_that_allows_a_request(teams):
    for_tags = {k: v for k, v in PREVIEWS.items() if k != "requesters"} | {"name": "tags"}
    teams.apply(guardrails=[for_tags, PREVIEWS | {"podIdentity": False}])
    ask(teams)
    assert teams.verdicts() == {("denied", "outside-guardrail")}


def test_a_node_role_gets_no_entry_by_request(teams):
    ask(teams, parse_access("edit@pay-pr-1"), node_role=True)
    assert teams.verdicts() == {("denied", "node-role")}


@pytest.mark.parametrize("edit_trust", [False, True])
def test_trust_is_edited_for_a_request_only_if_the_guardrail_says_so(teams, edit_trust):
    teams.configure(manage_trust=True)
    teams.edit_role("preview-api", trust=trusting("ec2.amazonaws.com"))
    teams.apply(guardrails=[PREVIEWS | {"editTrust": edit_trust}])
    ask(teams)
    assert bool(teams.specs("dev", "trust")) == edit_trust


@pytest.mark.parametrize("first", [True, False], ids=["request-first", "request-last"])
@pytest.mark.parametrize("rival", ["file", "tag"])
def test_a_file_or_a_tag_beats_a_request_whichever_came_first(teams, rival, first):
    if first:
        ask(teams)
    if rival == "file":
        teams.apply("more", mappings=[mapping("preview-b", podIdentity=API.subject)])
    else:
        end = teams.in_minutes(60)
        teams.tag("preview-b", clusters="env=dev", pod_identity=API.subject, expires=end)
        teams.settle()
    source = ask(teams)
    assert teams.associations("dev") == {API.subject: "apps/pay/preview-b"}
    assert teams.verdicts(source=source) == {("conflict", "outranked")}


@pytest.mark.parametrize(
    "change", [{"maxDuration": "30m"}, {"requesters": ["role/ci/other"]}, {"clusters": "env=x"}]
)
def test_tightening_the_guardrail_ends_a_request(teams, change):
    ask(teams)
    teams.apply(guardrails=[PREVIEWS | change])
    assert teams.associations("dev") == {}


@pytest.mark.parametrize("principal", ["deploy", "preview-api"])
def test_revoking_the_caller_or_the_role_stops_a_request_until_it_is_reinstated(teams, principal):
    ask(teams)
    teams.edit_cluster("dev", tags={"env": "dev", "eksid/ignore": "true"})
    teams.revoke(principal)
    assert (teams.associations("dev"), teams.verdicts()) == ({}, {("denied", "revoked")})
    teams.edit_cluster("dev", tags={"env": "dev"})
    teams.revoke()
    assert teams.associations("dev") == GIVEN


@pytest.mark.parametrize("role", ["ci/pay/deploy", "apps/pay/preview-api"])
def test_a_request_ends_with_its_caller_or_role_and_no_namesake_inherits_it(teams, role):
    ask(teams)
    teams.delete_role(role.rpartition("/")[2])
    teams.settle()
    assert teams.associations("dev") == {}
    teams.role(role)
    teams.settle()
    assert teams.associations("dev") == {}


def test_a_request_expires_or_is_ended_while_the_files_are_unreadable(teams):
    ask(teams, minutes=10)
    ended = ask(teams, parse_pod_identity("pay-pr-2/api"))
    ask(teams, parse_pod_identity("pay-pr-3/api"))
    teams.files, teams.unreadable = {}, Unreadable(Reason(UNREADABLE_ITEM, "Damaged."))
    teams.requests[ended] = replace(teams.requests[ended], ended_by=Cause("grant --end"))
    teams.settle()
    teams.minutes_pass(11)
    assert teams.associations("dev").keys() == {"pay-pr-3/api"}
