"""Removals and administrators that a step's text does not give away."""

import pytest

from eksid.api import Installation, StalePlan
from eksid_core.kinds.rbac.driver import RbacDriver
from eksid_core.planning.resources import Live
from tests.support.fleet import OPEN_GUARDRAIL, in_minutes, mapping

ADMIN = {"access": ["cluster-admin"]}


@pytest.fixture
def rbac_fleet(fleet, monkeypatch):
    """Keeps the Kubernetes objects in memory. tests/external/kubernetes has a real API server."""
    objects = {}

    def ask(driver, action, policy, scope="", want=None):
        if action != "observe":
            objects[policy] = want and Live(want, owner=driver.installation)
        return objects.get(policy)

    monkeypatch.setattr(RbacDriver, "_ask", ask)
    fleet.sandbox.update_stack({"ManageRbac": "true"})
    return fleet


def rules(*verbs, group="", resource="pods"):
    return {"rules": [{"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}]}


def ops(policy, *mappings):
    return {"accessPolicies": {"ops": policy}, "mappings": list(mappings)}


def plan(fleet, **fields):
    return Installation().plan([fleet.file(**fields)])


def test_a_custom_policy_can_remove_access_and_make_administrators(rbac_fleet):
    fleet, held = rbac_fleet, mapping("team", access=["ops"])
    fleet.cluster("prod")
    fleet.role("team"), fleet.role("new")
    fleet.store(**ops(rules("get", "list"), held))

    def effects(*arguments):
        return sorted((s.removes, s.makes_admin) for s in plan(fleet, **ops(*arguments)).changes)

    assert effects(rules("get"), held) == [(True, False)]
    assert effects(rules("get", "list", "watch"), held) == [(False, False)]
    assert effects(rules("*"), held) == [(False, False)]
    assert effects(rules("*", group="*", resource="*"), held) == [(False, True)]
    joining = mapping("new", access=["ops"])
    assert effects({"clusterRole": "cluster-admin"}, held, joining) == [(False, True)] * 2


def test_the_rbac_function_is_no_administrator(rbac_fleet):
    fleet, kept = rbac_fleet, ops(rules("get"), mapping("team", access=["ops"]))
    fleet.cluster("prod")
    fleet.role("team"), fleet.role("admin")
    fleet.store(**ops(rules("get"), *kept["mappings"], mapping("admin", **ADMIN)))
    assert [loss.cluster for loss in plan(fleet, **kept).last_admins] == ["prod"]


def test_a_saved_plan_redefines_a_policy_only_for_those_who_held_it(rbac_fleet):
    fleet, eksid, saved = rbac_fleet, Installation(), rbac_fleet.folder / "saved"
    fleet.cluster("prod")
    guardrails = [{**OPEN_GUARDRAIL, "access": ["ops"]}]
    fleet.store(**ops(rules("get")), guardrails=guardrails)
    fleet.role("team", clusters="all", access="ops@a")
    fleet.settle()
    eksid.save_plan(plan(fleet, **ops(rules("*")), guardrails=guardrails), saved)
    assert eksid.load_plan(saved).changes
    fleet.role("late", clusters="all", access="ops@b")
    fleet.settle()
    with pytest.raises(StalePlan, match="role/late"):
        eksid.load_plan(saved)


def test_a_saved_plan_removes_no_last_administrator_unannounced(fleet):
    eksid, saved = Installation(), fleet.folder / "saved"
    fleet.cluster("prod")
    fleet.role("admin")
    fleet.store(mappings=[mapping("admin", **ADMIN)])
    other = {"clusterName": "prod", "principalArn": fleet.role("other")}
    fleet.eks().create_access_entry(**other)
    policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
    fleet.eks().associate_access_policy(**other, policyArn=policy, accessScope={"type": "cluster"})
    eksid.save_plan(plan(fleet), saved)
    fleet.eks().delete_access_entry(**other)
    with pytest.raises(StalePlan, match="last administrator"):
        eksid.load_plan(saved)


def test_dropping_an_administrator_who_expires_sooner_loses_no_last_one(fleet):
    fleet.cluster("prod")
    fleet.role("brief"), fleet.role("last")
    last = mapping("last", expires=in_minutes(120), **ADMIN)
    fleet.store(mappings=[mapping("brief", expires=in_minutes(60), **ADMIN), last])
    assert plan(fleet, mappings=[last]).last_admins == []
