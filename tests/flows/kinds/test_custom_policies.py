"""Custom access policies, as far as the access entry. tests/external/kubernetes has the rest."""

from tests.support.fleet import OPEN_GUARDRAIL

RULES = [{"apiGroups": ["networking.istio.io"], "resources": ["*"], "verbs": ["*"]}]
POLICIES = {"istio": {"rules": RULES}, "reader": {"clusterRole": "view"}}


def test_a_tag_can_use_a_policy_from_when_it_is_declared_until_it_is_gone(fleet):
    fleet.cluster("prod")
    fleet.role("ci", clusters="all", access="istio@pay reader@pay")
    fleet.apply(guardrails=[OPEN_GUARDRAIL])
    assert fleet.row()["state"] == "invalid"

    fleet.apply(accessPolicies=POLICIES, guardrails=[OPEN_GUARDRAIL | {"access": ["istio"]}])
    assert fleet.entries("prod") == {"ci": {"group:eksid:istio:pay"}}
    assert fleet.row(state="denied")["subject"] == "reader@pay"

    fleet.apply(guardrails=[OPEN_GUARDRAIL])
    assert fleet.entries("prod") == {}


def test_two_files_cannot_declare_one_policy_differently(fleet):
    fleet.apply("one", accessPolicies=POLICIES)
    ran = fleet.run("plan", fleet.file("two", accessPolicies={"istio": {"clusterRole": "edit"}}))
    assert (ran.code, "the file one declares" in ran.err) == (2, True)
