"""The stand-ins do what the other tests rely on."""

import math

import pytest

from tests.external.deployed.support import eventually
from tests.external.kubernetes.cluster import container, path
from tests.external.kubernetes.injector import EKS, IRSA, POD_IDENTITY, names, wiring
from tests.support.fleet import arn

REGIONAL = {"AWS_STS_REGIONAL_ENDPOINTS", "AWS_DEFAULT_REGION", "AWS_REGION"}


@pytest.fixture(autouse=True)
def association(cluster, fleet):
    fleet.allow_everything()
    fleet.role("api", clusters="all", pod_identity="payments/api")
    fleet.settle()


def test_only_pods_made_after_the_webhook_learns_of_an_association_are_wired(cluster):
    cluster.webhook.delay = math.inf
    early, _ = cluster.deploy("api", replicas=2)
    cluster.webhook.delay = 0
    cluster.kubelet.hold()
    cluster.server.call("DELETE", f"{path('Pod')}/{early['metadata']['name']}")

    def is_replaced():
        assert cluster.ready_counts("api") == [0, 1, 2, 1]
        assert len(cluster.pods("api")) == 3

    eventually(is_replaced)
    cluster.kubelet.release()
    cluster.ready("api", 2)
    assert [wiring(pod) for pod in cluster.admitted("api")] == [None, None, "pod-identity"]


def test_pod_identity_wins_and_leaves_skipped_containers_and_set_variables_alone(cluster):
    cluster.service_account("api", irsa=arn("api"))
    (pod,) = cluster.deploy(
        *("api", "StatefulSet"),
        annotations={EKS + "skip-containers": "proxy"},
        initContainers=[container("init")],
        containers=[container("proxy"), container(AWS_REGION="eu-west-1")],
    )
    containers = pod["spec"]["initContainers"] + pod["spec"]["containers"]
    init, proxy, app = (names(each.get("env")) for each in containers)
    assert init == REGIONAL | set(POD_IDENTITY[:2])
    assert proxy == set()
    assert app == init - {"AWS_DEFAULT_REGION"}


def test_a_failing_webhook_admits_a_pod_unwired(cluster):
    cluster.service_account("old", irsa=arn("api"))
    cluster.webhook.failures = [True]
    cluster.deploy("old", "Job", replicas=2)
    variables = [names(pod["spec"]["containers"][0].get("env")) for pod in cluster.admitted("old")]
    assert variables == [set(), REGIONAL | set(IRSA[:2])]
