"""`grant`, `status` and `explain`, for a caller who has only a team's policy."""

import pytest
from botocore.exceptions import ReadTimeoutError

from eksid.api import Installation, RequestRefused
from eksid.api.team.functions import Team
from tests.flows.organization.support import PAY, WEB, Organization
from tests.support.fleet import mapping
from tests.support.waiting import age_associations, while_waiting

PREVIEWS = {
    "name": "previews",
    "roles": ["apps/{team}/*"],
    "clusters": "env=dev",
    "namespaces": ["{team}-pr-*"],
    "podIdentity": True,
    "maxDuration": "10d",
    "requesters": ["role/ci/{team}/*"],
}


class Caller:
    """Runs commands as a role that has one of the stack's policies, and nothing else."""

    def __init__(self, fleet, monkeypatch, policy, role="ci/pay/deploy"):
        self.fleet, self.monkeypatch = fleet, monkeypatch
        self.keys = fleet.sandbox.credentials(policy, role)

    def run(self, *arguments):
        with self.monkeypatch.context() as patch:
            for name, value in self.keys.items():
                patch.setenv(name, value)
            ran = self.fleet.run(*arguments)
        denied = self.fleet.sandbox.denied  # the CLI tries its own rights first
        denied[:] = [each for each in denied if not each.role.endswith("Policy")]
        return ran

    def ask(self, *more, namespace="pay-pr-1"):
        asked = ("--role", "api", "--clusters", "env=dev", "--pod-identity", f"{namespace}/api")
        return self.run("grant", *asked, "--for", "8d", "--reason", "PR 1", *more)


@pytest.fixture(autouse=True)
def quick(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    age_associations(monkeypatch)


@pytest.fixture
def deploy(fleet, monkeypatch):
    fleet.cluster("dev", env="dev")
    fleet.store(guardrails=[PREVIEWS])
    fleet.role("apps/pay/api")
    fleet.settle()
    return Caller(fleet, monkeypatch, fleet.sandbox.outputs["RequesterPolicyArn"])


def test_a_team_asks_renews_and_ends_twice_without_keeping_the_id(fleet, deploy):
    assert "pay-pr-1/api" in deploy.ask("--dry-run").out
    assert deploy.ask().code == 1
    assert deploy.run("grant", "--list", "--json").json["grants"] == []

    first = deploy.ask("--yes", "--wait", "--json")
    assert (first.code, first.json["granted"]) == (0, True)
    assert fleet.associations("dev") == {"pay-pr-1/api": "apps/pay/api"}
    assert f"renews the request {first.json['id']}" in deploy.ask("--yes").out

    (listed,) = deploy.run("grant", "--list", "--json").json["grants"]
    assert (listed["id"], listed["pod_identity"]) == (first.json["id"], ["pay-pr-1/api"])
    assert fleet.run("grant", "--list", "--json").json["grants"] == [listed]
    assert [deploy.run("grant", "--end", listed["id"], "--yes").code for _ in "12"] == [0, 0]
    fleet.settle()
    assert fleet.associations("dev") == {}
    assert deploy.run("grant", "--end", "nothing", "--yes").code == 2


def test_a_refusal_says_why_and_exits_3(fleet, deploy, monkeypatch):
    ran = deploy.ask("--yes", "--json", namespace="web-pr-1")
    assert (ran.code, ran.json["code"], ran.json["granted"]) == (3, "outside-guardrail", False)
    assert "pay-pr-*" in deploy.ask("--yes", namespace="web-pr-1").out
    assert "ask an eksid administrator" in ran.err
    user = ("--user", "ann", "--access", "view", "--clusters", "all", "--for", "1h")
    ran = deploy.run("grant", *user, "--reason", "Why not", "--yes")
    assert (ran.code, "only for a role" in ran.err) == (2, True)
    pipeline = Caller(fleet, monkeypatch, fleet.sandbox.outputs["PipelinePolicyArn"], "ci/pay/gate")
    ran = pipeline.ask("--yes")
    assert (ran.code, "RequesterPolicyArn" in ran.err) == (1, True)
    assert Installation().temporary_grants().grants == []


def test_a_request_takes_no_service_account_from_another_roles_irsa(fleet, deploy):
    irsa = [mapping("owner", irsa=["pay-pr-1/api"]), mapping("api", irsa=["pay-pr-2/api"])]
    irsa[1]["role"] = fleet.arn("apps/pay/api")
    fleet.role("owner")
    fleet.store("irsa", mappings=irsa)
    ran = deploy.ask("--yes", "--json")
    assert (ran.code, ran.json["code"]) == (3, "outranked")
    assert fleet.arn("owner") in ran.json["reason"]
    assert deploy.ask("--yes", namespace="pay-pr-2").code == 0  # its own role may move over
    fleet.settle()
    assert fleet.associations("dev") == {"pay-pr-2/api": "apps/pay/api"}


def test_a_lost_answer_is_asked_for_again_and_an_administrator_ends_the_request(
    fleet, deploy, monkeypatch
):
    invoke, calls = Team.invoke, []

    def losing_every_other_answer(*arguments):
        calls.append(invoke(*arguments))
        if len(calls) % 2:
            raise ReadTimeoutError(endpoint_url="lambda")
        return calls[-1]

    monkeypatch.setattr(Team, "invoke", losing_every_other_answer)
    id = deploy.ask("--yes", "--json").json["id"]
    fleet.settle()
    assert fleet.associations("dev") == {"pay-pr-1/api": "apps/pay/api"}
    assert fleet.run("grant", "--end", id, "--yes").code == 0
    fleet.settle()
    assert fleet.associations("dev") == {}


def test_a_team_sees_the_rows_that_an_administrator_does_and_changes_nothing(
    fleet, deploy, monkeypatch
):
    fleet.role("apps/pay/typo", clusters="env=dev", pod_identity="Pay/api")
    fleet.role("apps/web/shop", clusters="env=dev", pod_identity="pay-pr-2/shop")
    deploy.ask("--yes")
    pipeline = Caller(fleet, monkeypatch, fleet.sandbox.outputs["PipelinePolicyArn"], "ci/pay/gate")
    fleet.settle()
    before = fleet.table()
    for options in ((), ("--attention",), ("--cluster", "dev"), ("--principal", "typo")):
        theirs, ours = (who.run("status", "--json", *options) for who in (fleet, pipeline))
        assert (ours.code, ours.json) == (theirs.code, theirs.json)

    def explained(*arguments):
        ran = pipeline.run("explain", *arguments, "--json")
        return ran.code, [(a["code"], a["fix"]) for a in ran.json["answers"] if a["broken"]]

    assert explained("--cluster", "dev", "--service-account", "pay-pr-1/api") == (0, [])
    assert "eks-pod-identity-agent" in pipeline.run("explain", "api").out
    for arguments, code, fix in (
        (("typo", "--cluster", "dev"), "invalid-tags", "Correct the role"),
        (("shop",), "outside-guardrail", "administrator"),
        (("--cluster", "dev", "--service-account", "pay-pr-1/db"), "not-asked", "eksid grant"),
    ):
        exit, ((said, advice),) = explained(*arguments)
        assert (exit, said, fix in advice) == (3, code, True)
    assert pipeline.run("explain").code == 2
    assert fleet.table() == before


def test_a_member_asks_through_its_spoke_and_hears_of_no_other_account(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.hub.store("guardrails", accounts="all", guardrails=[PREVIEWS])
    anything = {"name": "web", "roles": ["*"], "clusters": "all", "clusterAccess": ["view"]}
    org.hub.store("web", accounts=[WEB], guardrails=[anything])
    shared = {"name": "ops", "role": "viewer", "clusters": "secret", "access": ["view"]}
    org.hub.store("shared", accounts="all", mappings=[shared])
    org.web.cluster("secret", env="dev")
    org.web.role("secret-role", clusters="all", access="view")
    org.pay.cluster("dev", env="dev")
    org.pay.role("apps/pay/api")
    org.pay.role("viewer", clusters="all", access="view")
    spoke = org.sandbox.deploy_spoke(PAY, "eu-west-1")
    deploy = Caller(org.pay, monkeypatch, spoke["RequesterPolicyArn"])
    deploy.keys["AWS_REGION"] = "eu-west-1"
    org.hub.settle()

    assert deploy.ask("--yes", "--wait", "--json").json["granted"]
    assert org.pay.associations("dev") == {"pay-pr-1/api": "apps/pay/api"}
    assert org.web.associations("secret") == {}
    rows = deploy.run("status", "--json").json["grants"]
    assert {row["state"] for row in rows} == {"active", "denied"}
    assert rows == deploy.run("wait", "--role", "*", "--json").json["grants"]
    for command in (
        ("status",),
        ("status", "--cluster", "secre"),
        ("explain", "viewer"),
        ("explain", "--cluster", "*"),
        ("grant", "--list"),
        ("explain", "secret-rol"),
    ):
        ran = deploy.run(*command)
        said = (ran.out + ran.err).replace("secret-rol.", "").replace("--role secret-rol`", "")
        assert ("secret" in said, WEB in said) == (False, False), said

    (listed,) = org.hub.run("grant", "--list", "--json").json["grants"]
    assert deploy.run("grant", "--end", listed["id"], "--yes").code == 0
    org.hub.settle()
    assert org.pay.associations("dev") == {}


def test_the_python_api_raises_a_refusal(deploy, monkeypatch):
    for name, value in deploy.keys.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(RequestRefused) as refused:
        Installation().plan_grant(
            role="api", clusters="env=dev", irsa="pay-pr-1/api", duration="1h", reason="PR 1"
        )
    assert refused.value.result.code == "outside-guardrail"
    deploy.fleet.sandbox.denied.clear()
