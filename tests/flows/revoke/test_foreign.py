"""Access that eksid did not make."""

import pytest

from eksid_core.model.policies import CLUSTER_ADMIN
from tests.flows.organization.support import Organization
from tests.support.fleet import mapping

ADMIN = mapping("boss", access=["cluster-admin"])


def by_hand(fleet, role, *, admin=False, **more):
    entry = {"clusterName": "prod", "principalArn": fleet.arn(role)}
    fleet.eks().create_access_entry(**entry, **more)
    if admin:
        policy = f"arn:aws:eks::aws:cluster-access-policy/{CLUSTER_ADMIN}"
        fleet.eks().associate_access_policy(
            **entry, policyArn=policy, accessScope={"type": "cluster"}
        )
    fleet.settle()


def watch(fleet, mode, *mappings, **more):
    setting = {"clusters": "all", "foreignAccess": mode, **more}
    fleet.store("watch", clusterSettings=[setting], mappings=list(mappings))
    fleet.settle()


def foreign(fleet):
    rows = fleet.rows(source="foreign")
    return {row["principal"].rpartition("/")[2]: (row["state"], row["code"]) for row in rows}


@pytest.fixture
def removing(prod):
    prod.sandbox.update_stack({"RemoveForeignAccess": "true"})
    prod.role("boss"), prod.role("intruder")
    return prod


def test_it_is_always_on_record_and_reported_where_a_setting_says(prod):
    prod.role("intruder"), prod.role("break-glass"), prod.role("unheard")
    by_hand(prod, "intruder", admin=True)
    lines = [e for e in prod.run("history", "--json").json["history"] if e["action"] == "foreign"]
    assert any(e["caller"] and "cluster-admin" in e["detail"] for e in lines)
    assert (foreign(prod), prod.metric("ForeignAccess")) == ({}, [])

    watch(prod, "remove", allowForeign=["role/break-*"])  # without the stack's switch
    by_hand(prod, "break-glass")
    with prod.events_lost():
        by_hand(prod, "unheard")
    prod.sweep()
    assert foreign(prod) == dict.fromkeys(("intruder", "unheard"), ("conflict", "foreign"))
    assert prod.entries("prod").keys() == {"api", "intruder", "break-glass", "unheard"}
    assert prod.metric("ForeignAccess")[-1] == 2
    events = [e["detail"] for e in prod.sandbox.published if e["detail-type"] == "Foreign Access"]
    assert {e["principal"] for e in events} == {prod.arn("intruder"), prod.arn("unheard")}
    assert prod.run("wait", "--cluster", "prod").code == 0


def test_the_older_waits_for_approval_and_the_newer_goes_until_it_keeps_returning(removing):
    fleet = removing
    fleet.role("older"), fleet.role("nodes")
    by_hand(fleet, "older")
    setting = {"clusters": "all", "foreignAccess": "remove"}
    planned = fleet.run("plan", fleet.file("watch", clusterSettings=[setting])).out
    assert "foreignAccess: remove" in planned
    assert "older than foreignAccess" in planned
    watch(fleet, "remove", ADMIN)
    assert foreign(fleet) == {"older": ("held", "foreign-older")}
    assert fleet.run("explain", "older", "--json").json["answers"][0]["code"] == "foreign-older"
    assert (
        fleet.run("who", "--role", "older", "--json").json["access"][0]["code"] == "foreign-older"
    )
    assert fleet.row(state="held")["hold"] in fleet.run("plan").out

    by_hand(fleet, "nodes", type="EC2_LINUX")
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="pay", serviceAccount="x", roleArn=fleet.arn("intruder")
    )
    for _ in range(3):
        by_hand(fleet, "intruder", admin=True)
        assert "intruder" not in fleet.entries("prod")
    assert fleet.associations("prod") == {"pay/api": "api"}
    assert fleet.metric("ForeignAccess")

    assert fleet.run("approve", fleet.row(state="held")["hold"]).code == 0
    by_hand(fleet, "intruder")
    assert foreign(fleet) == {"intruder": ("conflict", "foreign-returns")}
    assert fleet.entries("prod").keys() == {"api", "boss", "nodes", "intruder"}


def test_the_last_administrator_stays_until_there_is_another(removing):
    watch(removing, "remove")
    by_hand(removing, "intruder", admin=True)
    assert foreign(removing) == {"intruder": ("conflict", "foreign-last-admin")}
    watch(removing, "remove", ADMIN)
    removing.sweep()
    assert removing.entries("prod").keys() == {"api", "boss"}


def test_nothing_goes_on_a_failed_read_a_frozen_cluster_or_in_report_mode(removing):
    fleet = removing
    watch(fleet, "remove", ADMIN)
    with fleet.failing("eks:ListAssociatedAccessPolicies"):
        by_hand(fleet, "intruder")
    assert "intruder" in fleet.entries("prod")
    fleet.retag("prod", **{"eksid/ignore": "true"})
    fleet.settle(), fleet.sweep()
    assert "intruder" in fleet.entries("prod")
    fleet.sandbox.update_stack({"Mode": "report"})
    fleet.retag("prod", **{"eksid/ignore": "false"})
    fleet.settle(), fleet.sweep()
    assert foreign(fleet) == {"intruder": ("conflict", "foreign")}
    assert "intruder" in fleet.entries("prod")


def test_an_orphan_is_not_foreign(removing):
    watch(removing, "remove", ADMIN)
    backup = removing.table()
    removing.tag("intruder", clusters="all", access="view")
    removing.settle()
    with removing.events_lost():
        removing.untag("intruder", "clusters", "access")
    removing.restore(backup)
    removing.sweep()
    assert [row["code"] for row in removing.rows(state="conflict")] == ["orphan"]
    assert removing.entries("prod")["intruder"] == {"View"}


def test_access_that_was_gone_before_eksid_looked_is_on_record_with_its_caller(prod):
    entry = {"clusterName": "prod", "principalArn": prod.role("brief")}
    prod.eks().create_access_entry(**entry)
    prod.eks().delete_access_entry(**entry)
    prod.settle()
    lines = prod.run("history", "--role", "brief", "--json").json["history"]
    assert {e["cause"] for e in lines if e["caller"]} == {"CreateAccessEntry", "DeleteAccessEntry"}


def test_a_removal_that_aws_refuses_shows_and_is_on_record_once(removing):
    watch(removing, "remove", ADMIN)
    with removing.failing("eks:DeleteAccessEntry"):
        by_hand(removing, "intruder")
        before = removing.run("history", "--json").json
        removing.sweep()
        assert foreign(removing) == {"intruder": ("blocked", "not-revoked")}
        assert removing.run("history", "--json").json == before
    removing.sweep()
    assert "intruder" not in removing.entries("prod")


def test_it_is_removed_in_a_member_account(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.sandbox.update_stack({"RemoveForeignAccess": "true"})
    org.pay.cluster("prod")
    org.pay.role("api", clusters="all", access="view"), org.pay.role("intruder")
    org.hub.store(accounts="all", clusterSettings=[{"clusters": "all", "foreignAccess": "remove"}])
    by_hand(org.pay, "intruder")
    assert org.pay.entries("prod") == {"api": {"View"}}
