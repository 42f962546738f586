"""Custom access policies, from a file or a tag to what a real API server lets a role do."""

import json
import uuid

import boto3
import pytest

from eksid.sandbox import ACCOUNT
from eksid_core.adapters import kubernetes
from eksid_core.adapters.aws import Aws, Later, Refused
from eksid_core.kinds.rbac import manifests
from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.model.clusters import ClusterId
from eksid_core.model.manifests import scope_of
from tests.external.deployed.support import REGION, eventually, free_port
from tests.external.kubernetes.server import new_authority
from tests.support.fleet import OPEN_GUARDRAIL

PROD = ClusterId(ACCOUNT, REGION, "prod")
NAME = "eksid:istio-deployer"
RULES = [{"apiGroups": ["networking.istio.io"], "resources": ["*"], "verbs": ["*"]}]
ROLE = ("ClusterRole", "")


@pytest.fixture
def managed(fleet):
    fleet.sandbox.update_stack({"ManageRbac": "true"})


def grant(fleet, *access, policy=None, **more):
    mapping = {
        "name": "deploy",
        "role": "ci-deploy",
        "clusters": "all",
        "access": ["view", *access],
    }
    policies = {"istio-deployer": policy or {"rules": RULES}}
    fleet.apply(mappings=[mapping], accessPolicies=policies, **more)


def signed_in(fleet, role="ci-deploy"):
    """A new session each time, since the server remembers a token's groups for a while."""
    keys = fleet.sandbox.aws.credentials(fleet.arn(role), uuid.uuid4().hex)
    return Aws(boto3.Session(**{name.lower(): value for name, value in keys.items()}))


def may_deploy(fleet, kube, role="ci-deploy"):
    """The namespaces in which the role can create a ServiceEntry."""
    token, allowed = kubernetes.eks_token(signed_in(fleet, role), PROD), set()
    entry = {
        "apiVersion": "networking.istio.io/v1",
        "kind": "ServiceEntry",
        "metadata": {"generateName": "bank-"},
    }
    for namespace in ("payments", "shop"):
        done = kube.run(
            "create", "--validate=false", "-n", namespace, "-f-", token=token, stdin=entry
        )
        if done.returncode == 0:
            allowed.add(namespace)
        else:
            assert "(Forbidden)" in done.stderr
    return allowed


def comes_to_deploy(fleet, kube, namespaces, role="ci-deploy"):
    """The server's authorizer follows RBAC objects through a cache."""

    def check():
        assert may_deploy(fleet, kube, role) == namespaces

    eventually(check, 20)


def objects(kube):
    kinds = "clusterroles,clusterrolebindings,rolebindings"
    found = kube.get(kinds, "--all-namespaces", f"--field-selector=metadata.name={NAME}")
    return {(each["kind"], scope_of(each)): each for each in found["items"]}


def states(fleet):
    return {row["subject"]: row["state"] for row in fleet.rows(kind="rbac")}


def test_a_role_creates_service_entries_only_where_and_while_it_is_granted(managed, fleet, kube):
    grant(fleet)
    assert may_deploy(fleet, kube) == set()

    grant(fleet, "istio-deployer@payments")
    assert states(fleet) == {"istio-deployer@payments": "active"}
    comes_to_deploy(fleet, kube, {"payments"})

    grant(fleet)
    assert may_deploy(fleet, kube) == set()
    assert objects(kube) == {}


def test_the_printed_manifests_give_the_same_through_kubectl(fleet, kube):
    grant(fleet, "istio-deployer@payments")
    assert may_deploy(fleet, kube) == set()

    kube.kubectl("apply", "-f-", stdin=fleet.run("rbac", "--cluster", "prod").out)
    comes_to_deploy(fleet, kube, {"payments"})

    grant(fleet)
    assert may_deploy(fleet, kube) == set()


def test_a_tag_gets_a_policy_that_a_guardrail_allows(managed, fleet, kube):
    grant(fleet, guardrails=[OPEN_GUARDRAIL | {"access": ["istio-deployer"]}])
    fleet.role("shop", clusters="all", access="istio-deployer@shop")
    fleet.settle()
    comes_to_deploy(fleet, kube, {"shop"}, "shop")
    assert may_deploy(fleet, kube) == set()


def test_a_cluster_wide_grant_can_be_narrowed(managed, fleet, kube):
    grant(fleet, "istio-deployer")
    comes_to_deploy(fleet, kube, {"payments", "shop"})
    grant(fleet, "istio-deployer@shop")
    comes_to_deploy(fleet, kube, {"shop"})
    assert set(objects(kube)) == {ROLE, ("RoleBinding", "shop")}


def test_bindings_follow_a_policy_from_rules_to_a_cluster_role_and_back(managed, fleet, kube):
    grant(fleet, "istio-deployer@payments")
    grant(fleet, "istio-deployer@payments", policy={"clusterRole": "view"})
    [binding] = objects(kube).values()
    assert binding["roleRef"]["name"] == "view"
    comes_to_deploy(fleet, kube, set())

    grant(fleet, "istio-deployer@payments")
    comes_to_deploy(fleet, kube, {"payments"})


def test_a_reference_to_a_missing_cluster_role_is_blocked_and_keeps_nothing(managed, fleet, kube):
    grant(fleet, "istio-deployer@payments")
    grant(fleet, "istio-deployer@payments", policy={"clusterRole": "absent"})
    assert "ClusterRole absent does not exist" in fleet.row(kind="rbac", state="blocked")["reason"]
    comes_to_deploy(fleet, kube, set())


def test_a_settled_cluster_gets_no_writes(managed, fleet, kube, monkeypatch):
    monkeypatch.setattr(kubernetes, "PAGE_SIZE", 1)
    rules = [*RULES, {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "get"]}]
    grant(fleet, "istio-deployer@payments", "istio-deployer@shop", policy={"rules": rules})
    assert list(states(fleet).values()) == ["active", "active"]
    fleet.sandbox.logs.clear()
    fleet.sweep(deep=True)
    answered = [line for line in fleet.sandbox.logs if line.get("message") == "Answered"]
    assert {line["action"] for line in answered} == {"observe"}


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        ("ClusterRole", {"rules": [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]}),
        ("ClusterRole", {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {}}]}}),
        ("RoleBinding", {"subjects": [{"kind": "Group", "name": "everyone"}]}),
        ("RoleBinding", {"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}}),
    ],
    ids=["rules", "aggregation", "subjects", "roleRef"],
)
def test_a_sweep_repairs_an_edited_object(managed, fleet, kube, kind, edit):
    def contents():
        return {key: each | {"metadata": None} for key, each in objects(kube).items()}

    grant(fleet, "istio-deployer@payments")
    before = contents()
    [found] = [each for each in objects(kube).values() if each["kind"] == kind]
    kube.kubectl("replace", *["--force"] * ("roleRef" in edit), "-f-", stdin=found | edit)
    assert contents() != before
    fleet.sweep()
    assert contents() == before


def test_a_missing_namespace_is_blocked_holds_up_nothing_and_heals(managed, fleet, kube):
    grant(fleet, "istio-deployer@later", "istio-deployer@payments")
    assert states(fleet) == {"istio-deployer@later": "blocked", "istio-deployer@payments": "active"}
    for kind in ("rbac", "access"):
        assert "namespace later does not exist" in fleet.row(kind=kind, state="blocked")["reason"]
    comes_to_deploy(fleet, kube, {"payments"})

    kube.kubectl("create", "namespace", "later")
    fleet.sweep()
    assert set(states(fleet).values()) == {"active"}


@pytest.mark.parametrize("fault", ["cannot reach", "does not verify"])
def test_an_unusable_endpoint_is_blocked_holds_up_nothing_and_heals(managed, fleet, kube, fault):
    url = f"https://127.0.0.1:{free_port()}" if fault == "cannot reach" else kube.url
    fleet.sandbox.aws.set_endpoint(ACCOUNT, REGION, "prod", url, new_authority()[1])
    grant(fleet, "istio-deployer@payments")
    assert fault in fleet.row(kind="rbac", state="blocked")["reason"]
    assert fleet.entries("prod")["ci-deploy"] == {"View", f"group:{NAME}:payments"}

    fleet.sandbox.aws.set_endpoint(ACCOUNT, REGION, "prod", kube.url, kube.authority)
    fleet.sweep()
    assert states(fleet) == {"istio-deployer@payments": "active"}
    comes_to_deploy(fleet, kube, {"payments"})


def test_revocation_works_while_the_endpoint_is_out_of_reach(managed, fleet, kube):
    grant(fleet, "istio-deployer@payments")
    closed = f"https://127.0.0.1:{free_port()}"
    fleet.sandbox.aws.set_endpoint(ACCOUNT, REGION, "prod", closed, kube.authority)
    grant(fleet)
    assert may_deploy(fleet, kube) == set()

    fleet.sandbox.aws.set_endpoint(ACCOUNT, REGION, "prod", kube.url, kube.authority)
    fleet.sweep()
    assert objects(kube) == {}


@pytest.mark.parametrize("key", [ROLE, ("RoleBinding", "payments")], ids=["role", "binding"])
def test_an_unlabelled_object_of_our_name_is_never_touched(managed, fleet, kube, key):
    if key == ROLE:
        which = ("clusterrole", NAME)
        kube.kubectl("create", *which, "--verb=get", "--resource=secrets")
    else:
        which = ("rolebinding", NAME, "--namespace=payments")
        kube.kubectl("create", *which, "--clusterrole=view", "--group=theirs")
    theirs = objects(kube)
    try:
        grant(fleet, "istio-deployer@payments")
        assert "someone else's" in fleet.row(kind="rbac", state="blocked")["reason"]
        assert objects(kube)[key] == theirs[key]
        grant(fleet)
        assert objects(kube) == theirs
    finally:
        kube.kubectl("delete", *which)


def test_the_stack_leaves_printed_manifests_to_whoever_applied_them(fleet, kube):
    grant(fleet, "istio-deployer@payments")
    kube.kubectl("apply", "-f-", stdin=fleet.run("rbac", "--json").out)
    theirs = objects(kube)

    fleet.sandbox.update_stack({"ManageRbac": "true"})
    fleet.sweep()
    assert states(fleet) == {"istio-deployer@payments": "external"}
    grant(fleet)
    assert objects(kube) == theirs


def test_an_object_that_changed_since_it_was_read_is_neither_deleted_nor_replaced(fleet, kube):
    grant(fleet, "cluster-admin")
    role = manifests.cluster_role("istio-deployer", Rbac(json.dumps(RULES), "", ()), "us")
    with kubernetes.connect(signed_in(fleet), PROD) as api:
        api.apply(role, over=None)
        read = api.get("ClusterRole", NAME)
        kube.kubectl("label", "clusterrole", NAME, "eksid/owner-")
        theirs = objects(kube)
        with pytest.raises(Later):
            api.delete(read)
        with pytest.raises(Later):
            api.apply(role, over=read)
    assert objects(kube) == theirs


@pytest.mark.parametrize("role", ["ci-deploy", "has-no-entry"])
def test_a_role_that_is_not_let_in_is_refused_for_now(fleet, kube, role):
    grant(fleet)
    with kubernetes.connect(signed_in(fleet, role), PROD) as api, pytest.raises(Refused) as refusal:
        api.get("ClusterRole", NAME)
    assert refusal.value.for_now
