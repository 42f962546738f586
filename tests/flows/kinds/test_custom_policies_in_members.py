"""The RBAC function's own entry in a member account. tests/external/kubernetes has the rest."""

from eksid.sandbox import ORGANIZATION
from tests.flows.organization.support import Organization


def test_the_spokes_rbac_role_does_not_count_as_another_administrator(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch, OrganizationId=ORGANIZATION, ManageRbac="true")
    org.pay.cluster("prod")
    org.pay.role("admin", clusters="all", access="cluster-admin")
    guardrail = {"name": "g", "roles": ["nobody"], "clusters": "all", "clusterAccess": ["reader"]}
    policies = {"reader": {"clusterRole": "view"}}
    org.hub.store(accounts="all", accessPolicies=policies, guardrails=[guardrail])
    assert org.pay.entries("prod") == {"admin": {"ClusterAdmin"}, "eksid-rbac": {"ClusterAdmin"}}

    org.pay.untag("admin", "clusters", "access")
    org.hub.settle()
    assert org.hub.row(state="held")["subject"] == "cluster-admin"
