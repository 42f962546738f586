"""A member account's cluster: custom access policies through the spoke's role, and its pods."""

import time

import pytest

from eksid.sandbox import ORGANIZATION
from tests.external.deployed.support import REGION
from tests.external.kubernetes.test_access_policies import (
    RULES,
    comes_to_deploy,
    may_deploy,
    objects,
)
from tests.flows.organization.support import PAY, Organization
from tests.support.waiting import while_waiting


@pytest.fixture
def org(fleet, monkeypatch):
    return Organization(fleet, monkeypatch, OrganizationId=ORGANIZATION, ManageRbac="true")


@pytest.fixture
def kube(org, serve):
    return serve(org.pay)


def grant(org, *access):
    mapping = {"name": "deploy", "role": "ci-deploy", "clusters": "all"}
    org.hub.apply(
        accounts="all",
        accessPolicies={"istio-deployer": {"rules": RULES}},
        mappings=[mapping | {"access": ["view", *access]}],
    )


def test_a_policy_is_granted_and_revoked_through_the_spokes_role(org, kube):
    grant(org, "istio-deployer@payments")
    assert org.hub.row(kind="rbac")["state"] == "active"
    assert set(org.pay.entries("prod")) == {"ci-deploy", "eksid-rbac"}
    comes_to_deploy(org.pay, kube, {"payments"})

    grant(org)
    assert may_deploy(org.pay, kube) == set()
    assert objects(kube) == {}


def test_a_spoke_without_the_role_is_blocked_until_it_has_one(org, kube):
    org.deploy(PAY, RbacRoleArn="")
    grant(org, "istio-deployer@payments")
    assert "eksid-rbac is missing" in org.hub.row(kind="rbac", state="blocked")["reason"]

    org.deploy(PAY)
    org.hub.sweep(deep=True)
    assert org.hub.row(kind="rbac")["state"] == "active"
    comes_to_deploy(org.pay, kube, {"payments"})


def test_the_command_that_status_prints_lets_a_recreated_spoke_role_in(org, kube):
    grant(org, "istio-deployer@payments")
    org.deploy(PAY, RbacRoleArn="")
    org.deploy(PAY)
    time.sleep(1)  # tokens signed in one second are alike, and the server remembers its verdict
    grant(org, "istio-deployer@shop")
    role = org.pay.arn("eksid-rbac")
    command = f"delete-access-entry --region {REGION} --cluster-name prod --principal-arn {role}"
    assert command in org.hub.row(kind="rbac", subject="istio-deployer@shop")["reason"]

    org.pay.eks().delete_access_entry(clusterName="prod", principalArn=role)
    org.hub.sweep()
    comes_to_deploy(org.pay, kube, {"shop"})


def test_the_hub_probes_and_judges_a_members_pods(org, cluster, monkeypatch):
    while_waiting(monkeypatch, org.sandbox)
    cluster.webhook.reset(org.pay)
    cluster.service_account("api")
    role = org.pay.role("api", clusters="all", pod_identity="payments/api")
    ran = org.hub.run("wait", "--role", role, "--probe")
    assert (ran.code, len(cluster.webhook.reviews)) == (0, 5), ran.err
    cluster.deploy("api")
    ran = org.hub.run("pods", "--json")
    assert (ran.code, [(pod["role"], pod["code"]) for pod in ran.json["pods"]]) == (
        0,
        [(role, "ok")],
    )
