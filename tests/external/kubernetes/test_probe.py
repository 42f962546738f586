"""`eksid wait --probe`, against the real API server's admission."""

import math

import pytest

from eksid.api import Installation
from eksid.api.pods import probe as probes
from eksid.api.pods.probe import IN_A_ROW
from eksid_core.readiness.waiting import Deadline
from tests.external.deployed.support import eventually, free_port
from tests.external.kubernetes.cluster import path, template
from tests.external.kubernetes.injector import wiring
from tests.support.fleet import OPEN_GUARDRAIL, arn
from tests.support.waiting import while_waiting

RESTRICTED = "pod-security.kubernetes.io/enforce"


@pytest.fixture(autouse=True)
def association(cluster, fleet, monkeypatch):
    """The stack runs while the gate waits, and only the probe holds the gate back."""
    while_waiting(monkeypatch, fleet.sandbox)
    # A short --timeout is then the probe's alone, however busy the machine is.
    gate, probing = Installation._waited, probes.probe
    monkeypatch.setattr(Installation, "_waited", lambda *asked: gate(*asked[:-1], Deadline(120)))
    monkeypatch.setattr(
        probes, "probe", lambda *asked: probing(*asked[:-1], Deadline(asked[-1].seconds))
    )
    cluster.service_account("api")
    fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])
    fleet.role("api", clusters="all", pod_identity="payments/api")
    fleet.settle()


def probe(fleet, *options, role="api"):
    return fleet.run("wait", "--role", role, "--probe", "--json", *options)


def quota(cluster, **hard):
    body = {"metadata": {"name": "quota"}, "spec": {"hard": hard}}
    cluster.server.call("POST", path("ResourceQuota"), body)

    def is_counted():
        assert cluster.server.call("GET", f"{path('ResourceQuota')}/quota")["status"].get("used")

    eventually(is_counted)


def test_after_the_probe_no_pod_starts_without_credentials(cluster, fleet):
    cluster.webhook.delay = 4
    cluster.sign_in("create pods")
    assert probe(fleet).json["ready"]
    assert cluster.server.call("GET", path("Pod"))["items"] == []
    cluster.deploy("api", replicas=3)
    assert [wiring(pod) for pod in cluster.admitted("api")] == ["pod-identity"] * 3


def test_one_bad_dry_run_starts_the_count_again(cluster, fleet):
    cluster.webhook.reviews.clear()
    cluster.webhook.failures = [False] * (IN_A_ROW - 1) + [True]
    assert probe(fleet).code == 0
    assert [review["dryRun"] for review in cluster.webhook.reviews] == [True] * 2 * IN_A_ROW


def test_it_times_out_if_the_webhook_never_learns(cluster, fleet):
    cluster.webhook.delay = math.inf
    ran = probe(fleet, "--timeout", 1)
    assert (ran.code, ran.json["ready"], "payments/api on prod" in ran.err) == (1, False, True)


@pytest.mark.parametrize("subject", ["payments/later", "later/api"])
def test_what_does_not_exist_yet_is_not_ready(fleet, subject):
    fleet.role("later", clusters="all", pod_identity=subject)
    ran = probe(fleet, role="later")
    assert (ran.code, ran.json["ready"], "Create the namespace" in ran.err) == (3, False, True)


def test_it_passes_restricted_pod_security_and_a_quota_that_demands_resources(cluster, fleet):
    def enforce(level):
        labels = {"metadata": {"labels": {RESTRICTED: level}}}
        cluster.server.call("PATCH", "/api/v1/namespaces/payments", labels)

    enforce("restricted")
    try:
        quota(cluster, **{"limits.cpu": "0", "requests.memory": "0"})
        assert probe(fleet).code == 0
    finally:
        enforce(None)


def test_a_full_quota_is_not_ready(cluster, fleet):
    quota(cluster, pods="0")
    ran = probe(fleet)
    assert (ran.code, ran.json["ready"], "quota" in ran.err) == (3, False, True)


def test_without_the_right_to_create_pods_it_fails_at_once(cluster, fleet):
    cluster.sign_in("list pods")
    ran = probe(fleet)
    assert (ran.code, ran.out, "RBAC" in ran.err) == (1, "", True)


def test_irsa_is_ready_only_once_the_service_account_names_the_role(cluster, fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.role("web", clusters="all", irsa="payments/web")
    cluster.service_account("web", irsa=arn("other"))
    ran = probe(fleet, "--timeout", 1, role="web")
    assert (ran.code, "role-arn" in ran.err) == (1, True)
    cluster.service_account("web", irsa=arn("web"))
    assert probe(fleet, role="web").code == 0


def test_a_pipeline_needs_only_the_gates_policy(cluster, fleet, monkeypatch):
    policy = fleet.sandbox.outputs["PipelinePolicyArn"]
    for name, value in fleet.sandbox.credentials(policy).items():
        monkeypatch.setenv(name, value)
    unknown, named = probe(fleet), probe(fleet, "--context", "prod")
    cluster.name_by_arn(fleet.account)
    found = probe(fleet)
    fleet.sandbox.denied[:] = [d for d in fleet.sandbox.denied if "PipelinePolicy" not in d.role]
    assert (unknown.code, "update-kubeconfig" in unknown.err) == (1, True)
    assert (named.code, found.code) == (0, 0)


def test_a_failing_server_is_named_when_the_time_is_up(cluster, fleet):
    api = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    webhook = {
        "name": "down.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}"},
        "rules": [pods | {"operations": ["CREATE"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }

    def answers(status):
        pod = template("api") | {"metadata": {"name": "api"}}
        assert cluster.server.request("POST", f"{path('Pod')}?dryRun=All", pod).status == status

    cluster.server.call("POST", api, {"metadata": {"name": "down"}, "webhooks": [webhook]})
    try:
        eventually(lambda: answers(500))
        ran = probe(fleet, "--timeout", 1)
    finally:
        cluster.server.call("DELETE", f"{api}/down")
        eventually(lambda: answers(201))
    assert (ran.code, "500 Internal Server Error" in ran.err) == (1, True)


def test_a_context_needs_the_probe(fleet):
    ran = fleet.run("wait", "--role", "api", "--context", "prod")
    assert (ran.code, "--probe" in ran.err) == (2, True)
