"""One API server for the suite, standing behind the sandbox's cluster `prod`."""

import pytest

from tests.external.deployed.support import REGION
from tests.external.kubernetes.authenticator import Authenticator, webhook
from tests.external.kubernetes.cluster import Cluster
from tests.external.kubernetes.injector import injecting
from tests.external.kubernetes.kubelet import running_kubelet
from tests.external.kubernetes.server import api_server, controllers

SERVICE_ENTRIES = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "serviceentries.networking.istio.io"},
    "spec": {
        "group": "networking.istio.io",
        "scope": "Namespaced",
        "names": {"kind": "ServiceEntry", "plural": "serviceentries"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }
        ],
    },
}


@pytest.fixture(scope="session")
def authenticator(shared_sandbox):
    return Authenticator(shared_sandbox, "prod")


@pytest.fixture(scope="session")
def shared_server(authenticator, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    with webhook(authenticator, folder) as flags, api_server(folder, **flags) as server:
        server.kubectl("create", "-f", "-", stdin=SERVICE_ENTRIES)
        server.kubectl("wait", "--for=condition=Established", "crd", "--all")
        for namespace in ("payments", "shop"):
            server.kubectl("create", "namespace", namespace)
        yield server


@pytest.fixture
def serve(shared_server, authenticator):
    """Makes an account's cluster `prod`, with the server behind it, and a role `ci-deploy`."""

    def serve(fleet):
        fleet.cluster("prod")
        fleet.role("ci-deploy")
        fleet.settle()
        authenticator.account = fleet.account
        url, authority = shared_server.url, shared_server.authority
        fleet.sandbox.aws.set_endpoint(fleet.account, REGION, "prod", url, authority)
        return shared_server

    yield serve
    kinds = "clusterroles,clusterrolebindings,rolebindings"
    shared_server.kubectl("delete", kinds, "--all-namespaces", "--selector=eksid/policy")


@pytest.fixture
def kube(fleet, serve):
    return serve(fleet)


@pytest.fixture(scope="session")
def shared_controllers(shared_server):
    with controllers(shared_server), injecting(shared_server) as injector:
        yield injector


@pytest.fixture
def cluster(kube, shared_controllers, fleet, monkeypatch):
    """The cluster `prod` with one node and its agent. KUBECONFIG names it, as an administrator."""
    shared_controllers.reset(fleet)
    with running_kubelet(kube) as kubelet:
        cluster = Cluster(kube, shared_controllers, kubelet, fleet.folder / "kubeconfig")
        monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.clear()
