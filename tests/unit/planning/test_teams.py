"""One guardrail with `{team}` serves every team, and says why it refuses a path."""

import pytest

TEAMS = {
    "name": "teams",
    "roles": ["apps/{team}/*"],
    "clusters": "all",
    "namespaces": ["{team}", "{team}-*", "shared"],
    "podIdentity": True,
    "groups": ["{team}:*"],
}


@pytest.fixture
def memory(memory):
    memory.cluster("prod")
    memory.apply(guardrails=[TEAMS])
    return memory


def test_each_team_gets_its_own_namespaces_and_no_others(memory):
    memory.role("apps/pay/api", clusters="all", pod_identity="pay/api pay-eu/api web/x")
    memory.role("apps/web/site", clusters="all", pod_identity="web/site", groups="web:ops pay:ops")
    memory.settle()
    assert memory.associations("prod") == {
        "pay/api": "apps/pay/api",
        "pay-eu/api": "apps/pay/api",
        "web/site": "apps/web/site",
    }
    assert memory.entries("prod") == {"apps/web/site": {"group:web:ops"}}
    assert '"teams" allows pay, pay-*, shared' in memory.grant(subject="web/x").reason.text


@pytest.mark.parametrize(
    ("team", "asked", "why"),
    [
        ("pay-ments", "pay-ments/api", "holds '-', so {team}-* could overlap"),
        ("kube", "kube-system/aws-node", "reserved namespace"),
        ("kube", "shared/api", "reserved namespace"),
        ("external", "external-dns", "reserved namespace"),
        ("*", "pay/api", "lower-case letters"),
    ],
)
def test_a_path_that_is_no_teams_is_denied_with_the_reason(memory, team, asked, why):
    memory.role(f"apps/{team}/api", clusters="all", pod_identity=asked)
    memory.settle()
    grant = memory.grant()
    assert (grant.state, memory.associations("prod")) == ("denied", {})
    assert why in grant.reason.text
    assert "path" not in grant.reason.fix  # which would be another team's


@pytest.mark.parametrize(
    ("tags", "team"),
    [
        ({"pod_identity": "pay/api"}, "pay"),
        ({"pod_identity": "pay-eu/api"}, "pay"),
        ({"pod_identity": "shared/api"}, "yourteam"),
        ({"groups": "web:ops"}, "web"),
    ],
)
def test_the_path_that_a_denial_suggests_works(memory, tags, team):
    memory.role("api", clusters="all", **tags)
    memory.settle()
    assert f"the path /apps/{team}/." in memory.grant().reason.fix
    memory.role(f"apps/{team}/api", clusters="all", **tags)
    memory.settle()
    assert memory.verdicts() == {("active", "")}


def test_no_path_is_suggested_for_a_reserved_namespace(memory):
    memory.role("api", clusters="all", pod_identity="kube-system/api")
    memory.settle()
    assert "path" not in memory.grant().reason.fix


def test_a_pattern_that_rules_a_team_out_revokes_its_access(memory):
    memory.role("apps/pay-ments/api", clusters="all", pod_identity="pay-ments/api")
    memory.apply(guardrails=[TEAMS | {"namespaces": ["{team}"]}])
    assert memory.associations("prod") == {"pay-ments/api": "apps/pay-ments/api"}
    memory.apply(guardrails=[TEAMS])
    assert memory.associations("prod") == {}
