"""`eksid pods`, with the sandbox and a small API server."""

import json
import os
import sys

import pytest

from eksid.api.pods.connection import Kubeconfig, KubernetesFailure
from eksid_core.model.clusters import ClusterId
from tests.support.fleet import OPEN_GUARDRAIL, arn, mapping
from tests.support.pods import (
    POD_IDENTITY,
    SECRET,
    agent,
    api_server,
    container,
    irsa,
    node,
    pod,
    service_account,
    write_kubeconfig,
)


@pytest.fixture
def kube(fleet, monkeypatch, tmp_path):
    """The cluster prod, with an association for pay/api and a pod that has it."""
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.cluster("prod")
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])
    fleet.settle()
    with api_server() as server:
        serve(fleet, "prod", server)
        server.objects["pods"] += [agent(), pod("api-1", POD_IDENTITY)]
        server.objects["serviceaccounts"] += [service_account("pay/api")]
        server.objects["nodes"] += [node("a"), node("b")]
        monkeypatch.setenv("KUBECONFIG", write_kubeconfig(tmp_path / "config", {"p": server.url}))
        yield server


def serve(fleet, cluster, server):
    fleet.sandbox.aws.set_endpoint(fleet.account, "us-east-1", cluster, server.url, "")


def pods(fleet, *options):
    ran = fleet.run("pods", *options)
    assert SECRET not in ran.out + ran.err
    return ran


def codes(fleet, *options):
    ran = pods(fleet, "--json", *options)
    return ran.code, {row["name"]: row["code"] for row in ran.json["pods"]}


def test_a_pod_that_started_too_early_is_named(fleet, kube):
    assert codes(fleet) == (0, {"api-1": "ok"})
    assert ("/api/v1/nodes" in kube.requests, kube.authorization) == (False, f"Bearer {SECRET}")
    kube.objects["pods"] += [pod("web", subject="pay/web"), pod("api-2"), pod("api-3")]
    assert "api-2, api-3: It was created without" in pods(fleet).out
    ran = pods(fleet, "--json", "--attention")
    assert (ran.code, list(ran.json)) == (3, ["pods", "service_accounts", "failures"])
    assert ran.json["pods"][0] == {
        "cluster": "prod",
        "namespace": "pay",
        "name": "api-2",
        "service_account": "api",
        "workload": "Deployment/api",
        "role": arn("api"),
        "code": "not-injected",
        "reason": "It was created without Pod Identity.",
        "fix": "Run `eksid pods --restart`.",
    }


def test_a_foreign_association_counts_and_so_does_an_agent_from_helm(fleet, kube):
    association = {"namespace": "ops", "serviceAccount": "bot", "roleArn": fleet.role("bot")}
    fleet.eks().create_pod_identity_association(clusterName="prod", **association)
    kube.objects["pods"] += [pod("bot", POD_IDENTITY, "ops/bot", nodeName="b")]
    kube.objects["pods"] += [agent("b", "tools", status={"phase": "Pending"})]
    assert codes(fleet, "--namespace", "ops") == (3, {"bot": "no-agent"})
    kube.objects["pods"][-1] = agent("b", "tools")
    assert codes(fleet, "--namespace", "ops") == (0, {"bot": "ok"})


@pytest.mark.parametrize("path", ["/api/v1/nodes", "/api/v1/pods"])
def test_missing_rights_cost_only_the_checks_that_need_them(fleet, kube, path):
    kube.objects["pods"] += [pod("api-2", nodeName="b")]
    kube.refused[path] = 403
    assert codes(fleet, "--namespace", "pay") == (1, {"api-1": "ok", "api-2": "not-injected"})
    assert f"403 Forbidden for GET {path}" in pods(fleet, "--namespace", "pay").err


def test_the_pods_of_a_revoked_role_are_found_by_its_name(fleet, kube):
    fleet.role("old", clusters="all", irsa="batch/job")
    fleet.settle()
    kube.objects["pods"] += [pod("job", irsa(arn("old")), "batch/job")]
    kube.objects["serviceaccounts"] += [service_account("batch/job", arn("old"))]
    assert codes(fleet, "--principal", "old") == (0, {"job": "ok"})
    assert all("/namespaces/batch/" in path for path in kube.requests)
    for role, name in (("old", "job"), ("api", "api-1")):
        fleet.run("revoke", f"role/{role}", "--reason", "Leaked", "--yes")
        assert codes(fleet, "--principal", role) == (3, {name: "no-association"})
    assert "Nothing matches --principal nobody" in pods(fleet, "--principal", "nobody").err


def test_a_pod_keeps_its_role_for_a_time_after_the_association_gets_another(fleet, kube):
    fleet.role("new")
    fleet.untag("api", "clusters", "pod-identity")
    fleet.store(mappings=[mapping("new", podIdentity=["pay/api"])])
    assert fleet.associations("prod") == {"pay/api": "new"}
    assert codes(fleet, "--principal", "api") == (3, {"api-1": "no-association"})
    fleet.role("newer")
    fleet.store(mappings=[mapping("newer", podIdentity=["pay/api"])])
    assert codes(fleet, "--principal", "api") == (3, {"api-1": "no-association"})


def test_an_irsa_annotation_that_sts_would_refuse_is_not_fine_and_not_restarted(fleet, kube):
    issuer = fleet.issuer("prod").removeprefix("https://")
    base = {
        "Principal": {"Federated": arn(issuer, "oidc-provider")},
        "Action": "sts:AssumeRoleWithWebIdentity",
    }
    statements = [
        base | {"Effect": effect, "Condition": {"StringLike": {f"{issuer}:sub": sub}}}
        for effect, sub in (("Allow", "system:serviceaccount:batch:*"), ("Deny", "*:denied"))
    ]
    fleet.role("jobs", json.dumps({"Version": "2012-10-17", "Statement": statements}))
    roles = {"fine": "jobs", "denied": "jobs", "untrusted": "api", "mistyped": "jbos"}
    for name, role in roles.items():
        kube.objects["pods"] += [pod(name, irsa(arn(role)), f"batch/{name}")]
        kube.objects["serviceaccounts"] += [service_account(f"batch/{name}", arn(role))]
    dead = dict.fromkeys(roles, "no-association")
    assert codes(fleet, "--namespace", "batch") == (3, dead)  # IAM has no provider yet
    fleet.sandbox.client("iam").create_open_id_connect_provider(
        Url=f"https://{issuer}", ClientIDList=["sts.amazonaws.com"]
    )
    assert codes(fleet, "--namespace", "batch") == (3, dead | {"fine": "ok"})
    ran = pods(fleet, "--principal", "jobs", "--restart", "--dry-run", "--json")
    (row,) = ran.json["pods"]
    assert (row["state"], "would not help" in row["reason"]) == ("left", True)


def test_an_irsa_role_outside_the_stacks_accounts_is_checked_for_its_wiring_alone(fleet, kube):
    outside = arn("dns", account="999999999999")
    kube.objects["serviceaccounts"] += [service_account("dns/dns", outside)]
    kube.objects["pods"] += [pod("wired", irsa(outside), "dns/dns"), pod("early", None, "dns/dns")]
    assert codes(fleet, "--namespace", "dns") == (3, {"wired": "ok", "early": "not-injected"})
    assert pods(fleet, "--namespace", "dns").out.count("trust policy was not read") == 2
    # The role may refuse a new pod, which would then be worse off.
    ran = pods(fleet, "--namespace", "dns", "--restart", "--dry-run", "--json")
    assert [(row["name"], row["state"]) for row in ran.json["pods"]] == [("early", "left")]


def test_keys_from_env_from_are_looked_for_only_on_request(fleet, kube):
    def taking(name, ref="secretRef", env=None, **more):
        source = {ref: {"name": name.partition("-")[0], "optional": name == "optional"}, **more}
        return pod(name, containers=[container(POD_IDENTITY | (env or {}), envFrom=[source])])

    key = "AWS_ACCESS_KEY_ID"
    kube.data["pay/secrets/keys"] = kube.data["pay/configmaps/map"] = {key: SECRET}
    kube.data["pay/secrets/short"] = {"ACCESS_KEY_ID": SECRET}
    kube.data["pay/secrets/database"] = {"PASSWORD": SECRET, key: ""}
    keyed = [taking("keys"), taking("keys-2"), taking("map", "configMapRef")]
    keyed += [taking("short", prefix="AWS_")]
    clean = [taking("keys-prefixed", prefix="OLD_"), taking("keys-unset", env={key: ""})]
    kube.objects["pods"] += [*keyed, *clean, taking("database"), taking("optional")]
    kube.objects["pods"] += [taking("deleted")]

    ran = pods(fleet, "--attention")
    assert (ran.code, "7 pods" in ran.err, "--read-env-from" in ran.err) == (0, True, True)
    assert [path for path in kube.requests if "secrets" in path or "configmaps" in path] == []

    ran = pods(fleet, "--read-env-from", "--json")
    rows = {row["name"]: row for row in ran.json["pods"]}
    found = {name for name, row in rows.items() if row["code"] == "static-keys"}
    assert (ran.code, found) == (3, {each["metadata"]["name"] for each in keyed})
    assert "Secret keys" in rows["keys"]["fix"]
    assert [name for name, row in rows.items() if "not read" in row["reason"]] == ["deleted"]
    assert kube.requests.count("/api/v1/namespaces/pay/secrets/keys") == 1

    kube.refused["/api/v1/namespaces/pay/secrets/database"] = 403
    ran = pods(fleet, "--read-env-from", "--attention", "--json")
    assert (ran.code, len(ran.json["failures"]), len(ran.json["pods"])) == (1, 1, 4)


def test_service_accounts_that_cannot_use_their_grants_are_listed(fleet, kube):
    fleet.role("jobs", clusters="all", irsa="pay/bare pay/fine pay/other", pod_identity="pay/wrker")
    fleet.settle()
    roles = {"bare": None, "fine": arn("jobs"), "other": arn("api"), "worker": None}
    kube.objects["serviceaccounts"] += [service_account(f"pay/{n}", r) for n, r in roles.items()]
    ran = pods(fleet, "--json")
    rows = ran.json["service_accounts"]
    assert (ran.code, {row["name"]: row["code"] for row in rows}) == (
        3,
        {"bare": "no-annotation", "other": "wrong-annotation", "wrker": "missing"},
    )
    assert "Did you mean pay/worker?" in rows[2]["reason"]
    assert f"-n pay bare eks.amazonaws.com/role-arn={arn('jobs')}" in pods(fleet).out


def test_a_cluster_that_cannot_be_read_stops_no_other(fleet, kube, monkeypatch, tmp_path):
    monkeypatch.setattr("eksid.api.pods.connection.TIMEOUT", (5, 1))
    with api_server() as slow, api_server() as forbidden:
        with api_server() as down:
            servers = {"down": down, "forbidden": forbidden, "slow": slow}
        slow.answering.clear()
        forbidden.refused["/api/v1/serviceaccounts"] = 403
        for name, server in servers.items():
            fleet.cluster(name)
            serve(fleet, name, server)
        fleet.cluster("unknown")
        more = write_kubeconfig(tmp_path / "more", {n: each.url for n, each in servers.items()})
        (tmp_path / "empty").touch()
        files = [os.environ["KUBECONFIG"], str(tmp_path / "empty"), str(tmp_path / "absent"), more]
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
        ran = pods(fleet, "--json")
    assert (ran.code, [row["code"] for row in ran.json["pods"]]) == (1, ["ok"])
    fixes = ("--context", "RBAC", "Timeout", "update-kubeconfig --region us-east-1 --name unknown")
    assert all(fix in gap for fix, gap in zip(fixes, ran.json["failures"], strict=True))


def test_a_context_is_named_for_a_tunnel_to_one_cluster(fleet, kube, tmp_path):
    fleet.cluster("private")
    assert codes(fleet, "--cluster", "private", "--context", "p") == (
        3,
        {"api-1": "no-association"},
    )
    assert (pods(fleet, "--context", "p").code, pods(fleet, "--context", "q").code) == (2, 2)


def test_the_context_of_another_cluster_is_refused(monkeypatch, tmp_path):
    tunnel = "arn:aws:eks:us-east-1:111111111111:cluster/staging"
    servers = {
        "v4": "https://x.eks.amazonaws.com",
        "v6": "https://x.api.aws",
        tunnel: "https://localhost",
    }
    monkeypatch.setenv("KUBECONFIG", write_kubeconfig(tmp_path / "config", servers))
    for name in servers:
        with pytest.raises(KubernetesFailure, match="another cluster's"):
            Kubeconfig(name).context_of(ClusterId("111111111111", "us-east-1", "prod"), "https://y")


def plugin(code):
    version = "client.authentication.k8s.io/v1beta1"
    return {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", code]}}


def test_an_exec_plugin_signs_in_through_a_proxy(fleet, kube, tmp_path):
    answer = {"kind": "ExecCredential", "status": {"token": "made"}}
    answer["apiVersion"] = plugin("")["exec"]["apiVersion"]
    user = plugin(f"import json; print(json.dumps({answer}))")
    with api_server() as behind:
        write_kubeconfig(tmp_path / "config", {"p": behind.url}, user, **{"proxy-url": kube.url})
        assert codes(fleet, "--context", "p") == (0, {"api-1": "ok"})
    assert (kube.authorization, behind.requests) == ("Bearer made", [])


def test_an_exec_plugin_that_hangs_is_a_gap(fleet, kube, monkeypatch, tmp_path):
    monkeypatch.setattr("eksid.api.pods.connection.PLUGIN_TIMEOUT", 0.2)
    write_kubeconfig(tmp_path / "config", {"p": kube.url}, plugin("import signal; signal.pause()"))
    ran = pods(fleet, "--json")
    assert (ran.code, "no credentials within 0.2 seconds" in ran.json["failures"][0]) == (1, True)


def test_no_error_repeats_a_secret(fleet, kube, tmp_path, caplog):
    for user, problem in [
        (plugin(f"raise SystemExit('{SECRET}')"), "exec plugin gave no credentials"),
        (plugin(f"print('{SECRET}')"), "exec plugin gave no credentials"),
        ({"exec": {"args": [SECRET]}}, "exec plugin gave no credentials"),
        ({"token": f"{SECRET}\nmore"}, "got no answer"),
        ({"auth-provider": {"name": "oidc", "config": {"x": SECRET}}}, "kubeconfig is wrong"),
    ]:
        write_kubeconfig(tmp_path / "config", {"p": kube.url}, user)
        assert problem in pods(fleet).err
    (tmp_path / "config").write_text(f"users: [{{token: {SECRET}")
    assert "cannot be read" in pods(fleet).err
    assert (SECRET in caplog.text, kube.requests) == (False, [])
