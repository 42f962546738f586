"""Calls that no test without a real API server makes. `test_calls.py` records them."""

from eksid.sandbox import ACCOUNT, REGION
from tests.flows.organization.support import PAY, WEB, Organization
from tests.releases.kubernetes import serving
from tests.support.fleet import mapping


def test_custom_policies_reach_the_hub_and_a_member_that_is_listed_by_id(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch, Accounts=f"{PAY},{WEB}", ManageRbac="true")
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    policies, mappings = {"reader": {"rules": rules}}, [mapping("api", access=["reader"])]
    with serving({}, fleet.folder) as endpoint:
        for account in (org.hub, org.pay):
            account.cluster("prod")
            account.role("api")
            org.sandbox.aws.set_endpoint(account.account, REGION, "prod", *endpoint)
        org.hub.store(accounts=[ACCOUNT, PAY], accessPolicies=policies, mappings=mappings)
    rows = {(row["account"], row["state"]) for row in org.hub.rows()}
    assert rows == {(ACCOUNT, "active"), (PAY, "active")}
