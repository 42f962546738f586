"""What `eksid review` says of guardrails with requesters."""

import pytest

from tests.support.fleet import arn, mapping, trusting

PREVIEWS = {
    "name": "previews",
    "description": "One namespace for each pull request.",
    "roles": ["apps/{team}/preview-*"],
    "clusters": "env=dev",
    "namespaces": ["{team}-pr-*"],
    "podIdentity": True,
    "maxDuration": "3d",
    "requesters": ["role/ci/{team}/*"],
}
PAY_CI, PAY_APP = arn("ci/pay/pay-ci"), arn("apps/pay/preview-pay")


@pytest.fixture
def teams(fleet):
    fleet.cluster("dev", env="dev")
    fleet.cluster("prod", env="prod")
    for team in ("pay", "web"):
        fleet.role(f"ci/{team}/{team}-ci")
        fleet.role(f"apps/{team}/preview-{team}")
    fleet.role("apps/pay/preview-ec2", trusting("ec2.amazonaws.com"))
    return fleet


def found(fleet, code, *options):
    findings = fleet.run("review", "--json", *options).json["findings"]
    return [each for each in findings if each["code"] == code]


def paths(fleet, *options):
    return {
        (who, *(step["name"] for step in path["steps"]), all(s["certain"] for s in path["steps"]))
        for each in found(fleet, "indirect-path", *options)
        for who in each["principals"]
        for path in each["paths"]
    }


def test_it_says_who_may_request_what_in_every_format(teams):
    teams.store(guardrails=[PREVIEWS])
    pay = (
        "role/ci/pay/pay-ci may request for role/apps/pay/preview-ec2, role/apps/pay/preview-pay "
        "on dev: pod-identity in pay-pr-*."
    )
    (every,), (one,) = (found(teams, "requesters", *each) for each in ((), ("--role", "pay-ci")))
    assert (every["principals"], one["principals"]) == ([PAY_CI, arn("ci/web/web-ci")], [PAY_CI])
    assert one["evidence"] == [
        PREVIEWS["description"],
        "It lets role/ci/{team}/* request for the roles apps/{team}/preview-* on env=dev, "
        "for up to 72h: pod-identity in {team}-pr-*.",
        pay,
    ]
    assert all(pay in teams.run("review", *each).out for each in ((), ("--html",), ("--csv",)))
    assert found(teams, "requesters-too-wide") == []
    teams.run("revoke", "pay-ci", "--yes", "--reason", "Leaked", "--timeout", 0)
    assert found(teams, "requesters")[0]["principals"] == [arn("ci/web/web-ci")]


def test_a_path_leads_through_a_request_and_is_certain_if_the_caller_can_run_pods(teams):
    runner = mapping("web-ci", podIdentity=["build/runner"]) | {"role": arn("ci/web/web-ci")}
    edit = mapping("pay-ci", access=["edit@pay-pr-*"]) | {"role": PAY_CI}
    admin = mapping("preview-pay", access=["cluster-admin"]) | {"role": PAY_APP, "clusters": "prod"}
    teams.role("builder")
    builder = mapping("builder", access=["edit@build"])
    teams.store(guardrails=[PREVIEWS], mappings=[runner, edit, admin, builder])
    web = ("pod-identity web-pr-*/*", "web-pr-*/*", arn("apps/web/preview-web"), False)
    assert paths(teams, "--role", "preview-web") >= {
        (arn("ci/web/web-ci"), *web),
        (arn("builder"), "edit@build", "build/runner", arn("ci/web/web-ci"), *web),
    }
    own = [f for f in found(teams, "indirect-path") if f["principals"] == [PAY_CI]]
    assert [(f["severity"], len(f["paths"])) for f in own] == [("high", 1)]
    out = teams.run("review", "--role", "pay-ci").out
    assert f"request pod-identity pay-pr-*/* on dev -> pay-pr-*/* -> {PAY_APP}\n" in out


def test_wide_patterns_and_a_request_for_cluster_admin_are_found(teams):
    wide = ["role/*-ci", "role/ci-*", "role/ci/*", "role/ci/platform/deployer"]
    glass = {"name": "glass", "roles": ["ci/pay/*"], "clusters": "prod", "maxDuration": "1h"}
    glass |= {"clusterAccess": ["cluster-admin"], "requesters": ["role/ci/*"]}
    teams.store(guardrails=[PREVIEWS | {"requesters": wide}, glass])
    assert {
        f["evidence"][0].split()[0]: f["severity"] for f in found(teams, "requesters-too-wide")
    } == {"role/*-ci": "high", "role/ci-*": "medium", "role/ci/*": "medium"}
    assert {
        (*f["principals"], *f["clusters"], f["certain"]) for f in found(teams, "escalation")
    } == {
        (PAY_CI, "123456789012/us-east-1/prod", True),
        (arn("ci/web/web-ci"), "123456789012/us-east-1/prod", False),
    }
