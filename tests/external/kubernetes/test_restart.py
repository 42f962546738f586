"""`eksid pods --restart`, against real controllers and the real Eviction API."""

import math
import os
import signal
from dataclasses import replace

import pytest

from eksid.api import Installation
from eksid.api.pods.connection import Connection
from tests.external.deployed.support import eventually
from tests.external.kubernetes.cluster import AGENT, container, path
from tests.external.kubernetes.injector import wiring
from tests.external.kubernetes.kubelet import is_ready
from tests.support.fleet import OPEN_GUARDRAIL, arn

SECRET = "hunter2-do-not-print"
PREVIEW = ("list pods,serviceaccounts,nodes", "get deployments,replicasets,statefulsets,daemonsets")
WIRED = "pod-identity"


@pytest.fixture(autouse=True)
def association(cluster, fleet, monkeypatch):
    monkeypatch.setattr("eksid.api.pods.restart.IN_A_ROW", 2)
    fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])
    fleet.role("api", clusters="all", pod_identity="payments/api")
    fleet.settle()


def too_early(cluster, name="api", *kind, **options):
    cluster.webhook.delay = math.inf
    pods = cluster.deploy(name, *kind, serviceAccountName="api", **options)
    cluster.webhook.delay = 0
    return pods


def restart(fleet, *options, timeout=60):
    ran = fleet.run("pods", "--restart", "--yes", "--json", "--timeout", timeout, *options)
    assert SECRET not in ran.out + ran.err
    return ran


def states(ran):
    return ran.code, [row["state"] for row in ran.json["pods"]]


def ever(cluster, name="api"):
    return [wiring(pod) for pod in cluster.admitted(name)]


def untouched(cluster, *names):
    pods = [pod for name in names for pod in cluster.admitted(name)]
    return pods and not any("deletionTimestamp" in pod["metadata"] for pod in pods)


def make_unready(cluster, pod):
    status = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    cluster.server.call("PATCH", f"{path('Pod')}/{pod['metadata']['name']}/status", status)


def after_eviction(monkeypatch, action):
    post = Connection.post

    def posting(self, path, *body, **query):
        reply = post(self, path, *body, **query)
        if path.endswith("/eviction"):
            action()
        return reply

    monkeypatch.setattr(Connection, "post", posting)


def test_a_deployment_that_started_too_early_is_named_and_cured_with_the_least_rights(
    cluster, fleet
):
    too_early(cluster, replicas=3)
    cluster.budget("api", minAvailable=2)
    cluster.sign_in(*PREVIEW, "create pods,pods/eviction")
    named = fleet.run("pods")
    assert (named.code, "Deployment/api" in named.out) == (3, True)
    cured = fleet.run_printed(named.out, "--yes")
    assert (cured.code, cured.out.splitlines()[-1]) == (0, "3 pods: 3 replaced.")
    assert fleet.run("pods").code == 0
    assert ever(cluster) == [None] * 3 + [WIRED] * 3
    assert cluster.ready_counts("api") == [0, 1, 2, 3, 2, 3, 2, 3, 2, 3]
    assert states(restart(fleet)) == (0, [])


def test_a_dry_run_a_refusal_and_a_lack_of_rights_change_nothing(cluster, fleet):
    too_early(cluster, replicas=2)
    cluster.sign_in(*PREVIEW)
    assert states(restart(fleet, "--dry-run")) == (3, ["planned"] * 2)
    assert "Nothing was changed" in fleet.run("pods", "--restart").err
    denied = restart(fleet)
    assert (states(denied), "RBAC" in denied.out) == ((3, ["left"] * 2), True)
    assert untouched(cluster, "api")


@pytest.mark.parametrize("option", ["--dry-run", "--yes"])
def test_its_options_need_restart(fleet, option):
    ran = fleet.run("pods", option)
    assert (ran.code, "--restart" in ran.err) == (2, True)


def test_stateful_sets_and_daemon_sets_lose_one_pod_at_a_time(cluster, fleet):
    cluster.node("node-2")
    cluster.ready(AGENT, 2, "kube-system")
    too_early(cluster, "logs", "DaemonSet", 2)
    too_early(cluster, "db", "StatefulSet", 2)
    assert states(restart(fleet)) == (0, ["replaced"] * 4)
    for name in ("logs", "db"):
        assert cluster.ready_counts(name) == [0, 1, 2, 1, 2, 1, 2]
        assert ever(cluster, name) == [None, None, WIRED, WIRED]


def test_a_stateful_set_with_volume_claims_is_cured(cluster, fleet):
    cluster.service_account("api")
    mounting = container() | {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    labels, size = {"app": "db"}, {"requests": {"storage": "1Gi"}}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": size}
    spec = {
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {"serviceAccountName": "api", "containers": [mounting]},
        },
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    cluster.webhook.delay = math.inf
    cluster.server.call("POST", path("StatefulSet"), {"metadata": {"name": "db"}, "spec": spec})
    cluster.available("db", "StatefulSet")
    cluster.webhook.delay = 0
    assert states(restart(fleet)) == (0, ["replaced"])
    assert ever(cluster, "db") == [None, WIRED]


def test_what_a_restart_would_not_cure_or_nothing_would_replace_is_left(cluster, fleet):
    irsa = {"AWS_ROLE_ARN": arn("api"), "AWS_WEB_IDENTITY_TOKEN_FILE": SECRET}
    too_early(cluster, "bare", "Pod")
    too_early(cluster, "batch", "Job")
    too_early(cluster, "irsa", containers=[container(**irsa)])
    too_early(cluster, "keys", containers=[container(AWS_ACCESS_KEY_ID=SECRET)])
    for name, kind in (("fargate", "fargate"), ("hybrid", "hybrid")):
        cluster.node(name, {"eks.amazonaws.com/compute-type": kind})
        too_early(cluster, name, nodeName=name)
    assert states(restart(fleet)) == (3, ["left"] * 6)
    assert untouched(cluster, "bare", "batch", "irsa", "keys", "fargate", "hybrid")


def test_nothing_is_evicted_while_dry_runs_do_not_show_the_injection_in_a_row(cluster, fleet):
    too_early(cluster)
    cluster.webhook.failures = [False, True] * 50
    assert states(restart(fleet, timeout=5)) == (3, ["left"])
    assert untouched(cluster, "api")


def test_a_template_that_the_cluster_now_refuses_is_left_and_not_quoted(cluster, fleet):
    too_early(cluster, containers=[container(PASSWORD=SECRET)])
    quota = {"metadata": {"name": "full"}, "spec": {"hard": {"pods": "1"}}}
    cluster.server.call("POST", path("ResourceQuota"), quota)
    ran = restart(fleet)
    assert (states(ran), "quota" in ran.out) == ((3, ["left"]), True)
    assert untouched(cluster, "api")


def test_a_policy_that_would_refuse_the_replacement_keeps_the_pod_and_is_not_quoted(cluster, fleet):
    too_early(cluster, containers=[container(PASSWORD=SECRET)])
    api, metadata = "/apis/admissionregistration.k8s.io/v1", {"name": "quoting"}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    quoting = "string(object.spec.containers[0].env[0].value)"
    specs = {
        "validatingadmissionpolicies": {
            "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE"]}]},
            "validations": [{"expression": "false", "messageExpression": quoting}],
        },
        "validatingadmissionpolicybindings": {
            "policyName": "quoting",
            "validationActions": ["Deny"],
        },
    }

    def quotes(expected):
        spec = {"serviceAccountName": "api", "containers": [container(PASSWORD=SECRET)]}
        body = {"metadata": metadata, "spec": spec}
        reply = cluster.server.request("POST", f"{path('Pod')}?dryRun=All", body)
        assert (SECRET in reply.json().get("message", "")) == expected

    for kind, spec in specs.items():
        cluster.server.call("POST", f"{api}/{kind}", {"metadata": metadata, "spec": spec})
    try:
        eventually(lambda: quotes(True))
        ran = restart(fleet, timeout=5)
    finally:
        for kind in specs:
            cluster.server.call("DELETE", f"{api}/{kind}/quoting")
        eventually(lambda: quotes(False))
    assert (states(ran), "admission rules" in ran.out) == ((3, ["left"]), True)
    assert untouched(cluster, "api")


def test_a_pod_keeps_irsa_unless_an_agent_is_seen(cluster, fleet):
    cluster.service_account("api", irsa=arn("api"))
    too_early(cluster)
    plan = Installation().plan_restart()
    cluster.server.call("DELETE", f"{path('DaemonSet', 'kube-system')}/{AGENT}")
    cluster.ready(AGENT, 0, "kube-system")
    assert [(row.code, row.state) for row in plan.pods] == [("uses-irsa", "planned")]
    assert "no ready Pod Identity agent" in Installation().restart(plan, timeout=0).pods[0].reason
    cluster.sign_in("list pods,serviceaccounts", PREVIEW[1], "create pods,pods/eviction")
    assert states(restart(fleet)) == (1, ["left"])
    assert untouched(cluster, "api")


def test_a_pod_gains_irsa_and_gives_it_up_once_revoked(cluster, fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.role("web", clusters="all", irsa="payments/web")
    fleet.settle()
    cluster.deploy("web")
    cluster.service_account("web", irsa=arn("web"))
    assert states(restart(fleet)) == (0, ["replaced"])
    assert ever(cluster, "web") == [None, "irsa"]
    cluster.available("web")
    fleet.untag("web", "irsa", "clusters")
    fleet.settle()
    assert states(restart(fleet, "--principal", "web")) == (0, ["replaced"])
    assert len(ever(cluster, "web")) == 3


def test_a_disruption_budget_holds_and_stops_no_other_workload(cluster, fleet):
    too_early(cluster, replicas=2)
    too_early(cluster, "web")
    cluster.budget("api", minAvailable=2)
    ran = restart(fleet, timeout=8)
    assert states(ran) == (3, ["left", "left", "replaced"])
    assert "disruption budget" in ran.json["pods"][0]["reason"]
    assert untouched(cluster, "api")


def test_a_replacement_must_be_ready_for_min_ready_seconds_before_the_next_pod_goes(cluster, fleet):
    too_early(cluster, replicas=2)
    plan = Installation().plan_restart()
    # These two have long been ready, so only a replacement must wait.
    for pod in cluster.pods("api"):
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
        status = f"{path('Pod')}/{pod['metadata']['name']}/status"
        cluster.server.call("PATCH", status, {"status": {"conditions": [ready]}})
    cluster.server.call("PATCH", f"{path('Deployment')}/api", {"spec": {"minReadySeconds": 500}})
    first = Installation().restart(replace(plan, pods=plan.pods[:1]))
    second = Installation().restart(replace(plan, pods=plan.pods[1:]), timeout=3)
    assert [row.state for row in first.pods + second.pods] == ["replaced", "left"]
    assert "1 of its workload's 2 pods" in second.pods[0].reason
    assert ever(cluster) == [None, None, WIRED]


def test_pods_that_are_not_ready_go_first(cluster, fleet):
    make_unready(cluster, too_early(cluster, replicas=2)[1])
    assert states(restart(fleet)) == (0, ["replaced"] * 2)
    assert cluster.ready_counts("api") == [0, 1, 2, 1, 2, 1, 2]


def test_a_workload_that_became_degraded_after_the_preview_loses_no_pod(cluster, fleet):
    too_early(cluster)
    plan = Installation().plan_restart()
    cluster.kubelet.hold()
    cluster.server.call("PATCH", f"{path('Deployment')}/api", {"spec": {"replicas": 2}})
    (row,) = Installation().restart(plan, timeout=3).pods
    assert (row.state, row.reason.endswith("1 of its workload's 2 pods are ready.")) == (
        "left",
        True,
    )
    assert states(restart(fleet, "--dry-run")) == (3, ["left"])
    assert untouched(cluster, "api")


def test_an_update_that_waits_for_a_deletion_is_not_rolled_out(cluster, fleet):
    too_early(cluster, "db", "StatefulSet")
    template = {"metadata": {"annotations": {"version": "2"}}}
    spec = {"template": template, "updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}
    cluster.server.call("PATCH", f"{path('StatefulSet')}/db", {"spec": spec})
    ran = restart(fleet)
    assert (states(ran), "rollout" in ran.out) == ((3, ["left"]), True)
    assert untouched(cluster, "db")


def test_a_namesake_of_a_planned_pod_is_not_evicted(cluster, fleet):
    too_early(cluster, "db", "StatefulSet")
    plan = Installation().plan_restart()
    cluster.server.call("DELETE", f"{path('Pod')}/db-0")

    def is_replaced():
        assert [wiring(pod) for pod in cluster.ready("db")] == [WIRED]

    eventually(is_replaced)
    assert [row.state for row in Installation().restart(plan).pods] == ["gone"]
    assert cluster.ready_counts("db") == [0, 1, 0, 1]


def test_it_stops_at_a_replacement_that_is_not_wired(cluster, fleet):
    too_early(cluster, replicas=2)
    too_early(cluster, "web")
    cluster.webhook.failures = [False, False, True]  # two dry runs, and then the real pod
    assert states(restart(fleet)) == (1, ["evicted", "left", "left"])
    assert (ever(cluster), ever(cluster, "web")) == ([None] * 3, [None])


def test_a_replacement_that_never_gets_ready_costs_one_pod_however_often_it_runs(cluster, fleet):
    too_early(cluster, replicas=3)
    cluster.kubelet.hold(wiring)
    ran = restart(fleet, timeout=5)
    assert (states(ran), "is not ready" in ran.err) == ((1, ["evicted", "left", "left"]), True)
    assert states(restart(fleet)) == (3, ["left"] * 2)
    assert cluster.ready_counts("api") == [0, 1, 2, 3, 2]


def test_a_signal_leaves_no_more_pods_evicted(cluster, fleet, monkeypatch):
    too_early(cluster, replicas=2)
    after_eviction(monkeypatch, lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert fleet.run("pods", "--restart", "--yes").code == 130

    def has_recovered():
        assert cluster.ready_counts("api") == [0, 1, 2, 1, 2]

    eventually(has_recovered)
    assert ever(cluster) == [None, None, WIRED]


def test_pods_that_hold_a_revoked_role_are_replaced_only_if_it_is_named(cluster, fleet):
    cluster.deploy("api", replicas=2)
    fleet.untag("api", "pod_identity", "clusters")
    fleet.settle()
    assert states(restart(fleet)) == (3, ["left"] * 2)
    assert states(restart(fleet, "--principal", "api")) == (0, ["replaced"] * 2)
    assert [(wiring(pod), is_ready(pod)) for pod in cluster.pods("api")] == [(None, True)] * 2
    assert fleet.run("pods").code == 0
