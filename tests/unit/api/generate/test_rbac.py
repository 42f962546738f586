"""`eksid rbac`. tests/external/kubernetes/ applies what it prints to a real server."""

import yaml

from tests.external.deployed.support import ROOT
from tests.support.fleet import OPEN_GUARDRAIL

POLICIES = {"mesh": {"rules": [{"apiGroups": ["istio.io"], "resources": ["*"], "verbs": ["*"]}]}}


def mapping(*access, clusters="all"):
    return {"name": "deploy", "role": "ci", "clusters": clusters, "access": list(access)}


def bound(objects):
    """Each binding's namespace, role and group."""
    return [
        (each["metadata"].get("namespace"), each["roleRef"]["name"], subject["name"])
        for each in objects
        for subject in each.get("subjects", ())
    ]


def test_a_file_gives_its_roles_and_bindings_without_aws(fleet, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    objects = list(
        yaml.safe_load_all(fleet.run("rbac", ROOT / "examples/access-policies.yaml").out)
    )
    assert [each["kind"] for each in objects] == [
        "ClusterRoleBinding",
        "ClusterRole",
        "RoleBinding",
    ]
    assert bound(objects) == [
        (None, "cert-manager-view", "eksid:certificate-reader"),
        ("payments", "eksid:istio-deployer", "eksid:istio-deployer:payments"),
    ]
    assert not any("eksid/owner" in each["metadata"]["labels"] for each in objects)


def test_the_order_of_a_file_does_not_change_the_output(fleet):
    def printed(*access):
        return fleet.run("rbac", fleet.file(mappings=[mapping(*access)], accessPolicies=POLICIES))

    first = printed("mesh@b", "mesh", "mesh@a")
    assert first.out.count("---") == 4
    assert first == printed("mesh@a", "mesh@b", "mesh")


def test_the_stack_gives_each_clusters_own_with_what_tags_were_allowed(fleet):
    fleet.cluster("prod")
    fleet.cluster("dev")
    fleet.role("ci")
    fleet.role("team", clusters="dev", access="mesh@shop mesh@kube-system")
    fleet.store(
        mappings=[mapping("mesh@payments", clusters="prod")],
        accessPolicies=POLICIES,
        guardrails=[OPEN_GUARDRAIL | {"access": ["mesh"], "namespaces": ["shop"]}],
    )

    def namespaces(*options):
        return [each[0] for each in bound(fleet.run("rbac", "--json", *options).json["items"])]

    assert namespaces("--cluster", "prod") == ["payments"]
    assert namespaces("--cluster", "dev") == ["shop"]
    assert namespaces() == ["payments", "shop"]


def test_an_unknown_cluster_fails_rather_than_printing_nothing(fleet):
    ran = fleet.run("rbac", "--cluster", "prdo")
    assert (ran.code, ran.out) == (2, "")


def test_a_file_cannot_be_narrowed_to_a_cluster_offline(fleet):
    assert fleet.run("rbac", fleet.file(accessPolicies=POLICIES), "--cluster", "prod").code == 2
