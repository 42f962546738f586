"""The permissions that ManageRbac adds, which only a real API server lets the stack use."""

from tests.external.kubernetes.test_access_policies import grant
from tests.flows.promises.test_optional_permissions import held


def test_every_permission_for_rbac_is_used(fleet, kube):
    fleet.sandbox.update_stack({"ManageRbac": "true"})
    grant(fleet, "istio-deployer@payments")
    added = held(ManageRbac="true") - held()
    assert {role for role, _ in added} == {"ReconcileRole", "RbacRole"}
    assert added <= set(fleet.sandbox.used)
