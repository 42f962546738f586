"""stacks/require-credentials.yaml keeps a labelled pod out until it is wired."""

import math

import pytest

from tests.external.deployed.support import eventually
from tests.external.kubernetes.cluster import container, path, template
from tests.external.kubernetes.injector import EKS, wiring
from tests.support.fleet import arn
from tests.support.paths import ROOT
from tests.support.waiting import while_waiting

POLICY = ROOT / "stacks/require-credentials.yaml"
NEEDS = {"eksid/needs-credentials": "true"}
SKIP = EKS + "skip-containers"


def dry_run(server, name, namespace="payments", **pod):
    body = template(name, NEEDS, **pod)
    body["metadata"]["name"] = name
    return server.request("POST", f"{path('Pod', namespace)}?dryRun=All", body)


@pytest.fixture(scope="module", autouse=True)
def policy(shared_server, shared_controllers):
    def answers(status):
        assert dry_run(shared_server, "default", "default").status == status

    shared_controllers.reset(None)
    shared_server.kubectl("apply", "-f", POLICY)
    eventually(lambda: answers(403))
    yield
    shared_controllers.reset(None)
    shared_server.kubectl("delete", "-f", POLICY)
    eventually(lambda: answers(201))


@pytest.fixture(autouse=True)
def association(cluster, fleet):
    fleet.allow_everything()
    fleet.role("api", clusters="all", pod_identity="payments/api")
    fleet.settle()


def test_a_deployment_has_no_pods_until_they_are_wired(cluster, fleet):
    cluster.webhook.delay = math.inf
    cluster.deploy("api", replicas=2, labels=NEEDS, wait=False)

    def refusal():
        status = cluster.server.call("GET", f"{path('Deployment')}/api")["status"]
        failures = [c for c in status.get("conditions", ()) if c["type"] == "ReplicaFailure"]
        assert failures
        return failures[0]["message"]

    explained = fleet.run_printed(eventually(refusal).replace("CLUSTER", "prod"))
    assert "role/api: pod-identity payments/api on prod" in explained.out, explained.err
    assert cluster.admitted("api") == []

    cluster.webhook.delay = 0
    cluster.ready("api", 2)
    assert [wiring(pod) for pod in cluster.admitted("api")] == ["pod-identity"] * 2


def test_irsa_counts_and_a_failing_webhook_lets_no_pod_through(cluster):
    cluster.service_account("old", irsa=arn("api"))
    cluster.webhook.failures = [True, True]
    cluster.deploy("old", labels=NEEDS)
    assert cluster.webhook.failures == []
    assert [wiring(pod) for pod in cluster.admitted("old")] == ["irsa"]


def test_containers_may_be_skipped_but_not_all(cluster):
    cluster.service_account("api")
    pod = {"initContainers": [container("init")], "containers": [container(), container("proxy")]}
    statuses = {
        skipped: dry_run(cluster.server, "api", annotations={SKIP: skipped}, **pod).status
        for skipped in ("proxy", "app,proxy", "init,app,proxy")
    }
    assert statuses == {"proxy": 201, "app,proxy": 201, "init,app,proxy": 403}


@pytest.mark.parametrize("variable", ["AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"])
def test_a_variable_without_a_token_is_not_enough(cluster, variable):
    cluster.service_account("old")
    refused = dry_run(cluster.server, "old", containers=[container(**{variable: "set-by-hand"})])
    assert refused.status == 403
    assert "--service-account payments/old" in refused.json()["message"]


def test_unlabelled_pods_start_and_running_pods_can_be_changed(cluster):
    (pod,) = cluster.deploy("plain", "Pod")
    assert wiring(pod) is None
    for labels in (NEEDS, {"tier": "web"}):
        changed = cluster.server.call(
            "PATCH", f"{path('Pod')}/plain", {"metadata": {"labels": labels}}
        )
    assert changed["metadata"]["labels"] == {"app": "plain", "tier": "web"} | NEEDS


def test_the_probe_passes_and_a_restart_cures_a_pod_that_is_older_than_its_label(
    cluster, fleet, monkeypatch
):
    cluster.webhook.delay = math.inf
    cluster.deploy("api", "ReplicaSet")
    labelled = {"spec": {"template": {"metadata": {"labels": NEEDS}}}}
    cluster.server.call("PATCH", f"{path('ReplicaSet')}/api", labelled)
    cluster.webhook.delay, cluster.webhook.failures = 0, [True]  # so one dry run is refused
    assert fleet.run("pods", "--restart", "--yes").code == 0
    assert [wiring(pod) for pod in cluster.admitted("api")] == [None, "pod-identity"]
    while_waiting(monkeypatch, fleet.sandbox)
    assert fleet.run("wait", "--role", "api", "--probe").code == 0


def test_a_revoked_roles_pod_that_nothing_could_replace_is_left_with_the_way_out(cluster, fleet):
    pods = cluster.deploy("api", labels=NEEDS)
    fleet.untag("api", "pod_identity", "clusters")
    fleet.settle()
    ran = fleet.run("pods", "--principal", "api", "--restart", "--yes", "--timeout", 30)
    assert (ran.code, "scale its workload down" in ran.out) == (3, True)
    assert cluster.pods("api") == pods
