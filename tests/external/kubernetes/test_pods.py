"""`eksid pods` judges the pods that real controllers make."""

import json
import math

import pytest

from tests.external.deployed.support import REGION, eventually, free_port
from tests.external.kubernetes.cluster import AGENT, container
from tests.external.kubernetes.injector import EKS
from tests.external.kubernetes.server import api_server
from tests.support.fleet import OPEN_GUARDRAIL, arn

VIEW = "get,list,watch pods,serviceaccounts"  # AmazonEKSViewPolicy has these, and not nodes


@pytest.fixture(autouse=True)
def association(cluster, fleet):
    fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True}])
    fleet.role("api", clusters="all", pod_identity="payments/api")
    fleet.settle()


@pytest.fixture
def irsa(fleet):
    """The role `old`, which trusts three service accounts through IRSA."""
    issuer, names = fleet.issuer("prod").removeprefix("https://"), ("old", "bare", "wrong")
    subjects = [f"system:serviceaccount:shop:{name}" for name in names]
    statement = {
        "Effect": "Allow",
        "Principal": {"Federated": arn(issuer, "oidc-provider")},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {
            "StringEquals": {f"{issuer}:sub": subjects, f"{issuer}:aud": "sts.amazonaws.com"}
        },
    }
    trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    role = fleet.role("old", trust, clusters="all", irsa="shop/old")
    fleet.settle()
    return role


def codes(ran):
    return {pod["workload"]: pod["code"] for pod in ran.json["pods"]}


def test_wired_pods_of_every_workload_are_ok_and_others_are_left_out(cluster, fleet):
    kinds = ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod")
    for kind in kinds:
        cluster.deploy(
            *(kind.lower(), kind),
            serviceAccountName="api",
            annotations={EKS + "skip-containers": "proxy"},
            initContainers=[container("init")],
            containers=[container(), container("proxy")],
        )
    cluster.deploy("plain")
    ran = fleet.run("pods", "--json")
    assert codes(ran) == {f"{kind}/{kind.lower()}": "ok" for kind in kinds}
    assert {pod["role"] for pod in ran.json["pods"]} == {arn("api")}
    assert ran.code == 0, ran.err


def test_a_pod_that_started_too_early_is_named(cluster, fleet):
    cluster.webhook.delay = math.inf
    (early,) = cluster.deploy("api")
    cluster.webhook.delay = 0
    cluster.deploy("later", serviceAccountName="api")
    assert codes(fleet.run("pods", "--json")) == {
        "Deployment/api": "not-injected",
        "Deployment/later": "ok",
    }
    ran = fleet.run("pods", "--attention")
    assert (ran.code, early["metadata"]["name"] in ran.out, "later" in ran.out) == (3, True, False)


def test_a_pod_keeps_its_wiring_when_its_association_goes(cluster, fleet):
    cluster.deploy("api")
    fleet.untag("api", "clusters", "pod_identity")
    fleet.settle()
    ran = fleet.run("pods", "--principal", "api", "--json")
    assert [(pod["code"], pod["role"]) for pod in ran.json["pods"]] == [
        ("no-association", arn("api"))
    ]


def test_irsa_is_ok_until_there_is_an_association(cluster, fleet, irsa):
    cluster.deploy("early", namespace="shop", serviceAccountName="old")
    cluster.service_account("old", "shop", irsa=irsa)
    cluster.deploy("old", namespace="shop")
    expected = {"Deployment/early": "not-injected", "Deployment/old": "ok"}
    assert codes(fleet.run("pods", "--json")) == expected

    fleet.tag("api", pod_identity="payments/api shop/old")
    fleet.settle()
    cluster.deploy("new", namespace="shop", serviceAccountName="old")
    expected |= {"Deployment/old": "uses-irsa", "Deployment/new": "ok"}
    assert codes(fleet.run("pods", "--json")) == expected


def test_static_keys_are_named_and_never_shown(cluster, fleet):
    keys = {"AWS_ACCESS_KEY_ID": "the-keys-id", "AWS_SECRET_ACCESS_KEY": "the-keys-secret"}
    cluster.deploy("api", containers=[container(**keys)])
    as_json, as_text = fleet.run("pods", "--json"), fleet.run("pods")
    assert codes(as_json) == {"Deployment/api": "static-keys"}
    printed = as_json.out + as_json.err + as_text.out + as_text.err
    assert [s for s in (*keys.values(), cluster.server.admin_token) if s in printed] == []


def test_a_pod_that_opts_out_of_the_webhook_is_not_told_to_restart(cluster, fleet):
    cluster.deploy("api", labels={EKS + "skip-pod-identity-webhook": ""})
    (pod,) = fleet.run("pods", "--json").json["pods"]
    assert pod["code"] == "not-injected"
    assert "skip-pod-identity-webhook" in pod["fix"]


@pytest.mark.parametrize("scope", [(), ("--namespace", "payments")])
def test_a_node_needs_a_ready_agent_unless_auto_mode_runs_it(cluster, fleet, scope):
    cluster.kubelet.hold(lambda pod: pod["spec"].get("nodeName") == "new" and is_agent(pod))
    nodes = {kind: {EKS + "compute-type": kind} for kind in ("auto", "hybrid", "fargate")}
    for name, labels in (nodes | {"windows": {"kubernetes.io/os": "windows"}, "new": {}}).items():
        cluster.node(name, labels)
        cluster.deploy(name, "Pod", serviceAccountName="api", nodeName=name)

    def agent_is_on_the_new_node():
        assert "new" in [pod["spec"].get("nodeName") for pod in cluster.pods(AGENT, "kube-system")]

    eventually(agent_is_on_the_new_node)
    assert codes(fleet.run("pods", "--json", *scope)) == {
        "Pod/auto": "ok",
        "Pod/hybrid": "no-agent",
        "Pod/new": "no-agent",
        "Pod/fargate": "unsupported-node",
        "Pod/windows": "unsupported-node",
    }
    cluster.kubelet.release()
    cluster.ready(AGENT, 2, "kube-system")
    assert codes(fleet.run("pods", "--json", *scope))["Pod/new"] == "ok"


def is_agent(pod):
    return pod["metadata"]["labels"]["app"] == AGENT


def test_service_accounts_that_cannot_use_their_grant_are_named_with_a_cure(cluster, fleet, irsa):
    fleet.tag("old", irsa="shop/old shop/bare shop/wrong")
    fleet.settle()
    cluster.service_account("apii")
    cluster.service_account("old", "shop", irsa=irsa)
    cluster.service_account("bare", "shop")
    cluster.service_account("wrong", "shop", irsa=arn("other"))
    ran = fleet.run("pods", "--json")
    faults = {each["name"]: each for each in ran.json["service_accounts"]}
    assert {name: fault["code"] for name, fault in faults.items()} == {
        "api": "missing",
        "bare": "no-annotation",
        "wrong": "wrong-annotation",
    }
    assert (ran.code, "payments/apii" in faults["api"]["reason"]) == (3, True)

    cluster.service_account("api")
    for name in ("bare", "wrong"):
        cluster.server.kubectl(*faults[name]["fix"].split("`")[1].split()[1:])
    assert fleet.run("pods").code == 0


def test_keys_in_env_from_are_found_with_the_documented_rights(cluster, fleet):
    secrets = "/api/v1/namespaces/payments/secrets"
    keys = {"metadata": {"name": "keys"}, "stringData": {"AWS_ACCESS_KEY_ID": "do-not-print"}}
    cluster.server.call("POST", secrets, keys)
    for name, prefix in (("keyed", ""), ("prefixed", "OLD_")):
        taking = container() | {"envFrom": [{"secretRef": {"name": "keys"}, "prefix": prefix}]}
        cluster.deploy(name, serviceAccountName="api", containers=[taking])
    cluster.sign_in(VIEW, "get secrets,configmaps")
    ran = fleet.run("pods", "--read-env-from", "--json")
    cluster.server.call("DELETE", f"{secrets}/keys")
    assert codes(ran) == {"Deployment/keyed": "static-keys", "Deployment/prefixed": "ok"}
    assert (ran.code, "do-not-print" in ran.out + ran.err) == (3, False)


def test_a_viewer_loses_only_the_checks_that_need_nodes(cluster, fleet):
    cluster.webhook.failures = [True]
    cluster.deploy("early", serviceAccountName="api")
    cluster.deploy("api")
    cluster.sign_in(VIEW)
    expected = {"Deployment/early": "not-injected", "Deployment/api": "ok"}
    ran = fleet.run("pods", "--json")
    assert (codes(ran), ran.json["failures"]) == (expected, [])

    cluster.node("agentless", {EKS + "compute-type": "hybrid"})
    cluster.deploy("far", serviceAccountName="api", nodeName="agentless")
    ran = fleet.run("pods", "--json")
    assert expected.items() < codes(ran).items()
    (failure,) = ran.json["failures"]
    assert (ran.code, "403" in failure, "/nodes" in failure) == (1, True, True)


def test_clusters_that_cannot_be_read_are_gaps_and_stop_no_other(cluster, fleet, tmp_path):
    cluster.deploy("api")
    config = cluster.server.kubeconfig()
    with api_server(tmp_path) as other:
        urls = {"forbidden": other.url, "down": f"https://127.0.0.1:{free_port()}"}
        for name, url in urls.items():
            fleet.cluster(name)
            fleet.sandbox.aws.set_endpoint(fleet.account, REGION, name, url, other.authority)
            more = other.kubeconfig(name, other.user_token)
            more["clusters"][0]["cluster"]["server"] = url
            config |= {key: config[key] + more[key] for key in ("clusters", "users", "contexts")}
        fleet.cluster("unlisted")
        fleet.settle()
        cluster.kubeconfig.write_text(json.dumps(config))
        ran = fleet.run("pods", "--json")
    assert (ran.code, codes(ran)) == (1, {"Deployment/api": "ok"})
    down, forbidden, unlisted = sorted(ran.json["failures"])
    assert "got no answer" in down
    assert "403 Forbidden" in forbidden
    assert f"aws eks update-kubeconfig --region {REGION} --name unlisted" in unlisted
    assert other.user_token not in ran.out + ran.err


def test_lists_are_read_to_their_last_page(cluster, fleet, monkeypatch):
    monkeypatch.setattr("eksid.api.pods.connection._PAGE", 2)
    cluster.deploy("api", replicas=5)
    ran = fleet.run("pods", "--json")
    assert (ran.code, [pod["code"] for pod in ran.json["pods"]]) == (0, ["ok"] * 5)
