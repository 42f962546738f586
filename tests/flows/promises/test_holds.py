"""Surprises wait for a person."""

import json

import pytest

from eksid_core.planning.trust.statements import irsa_statement
from tests.support.fleet import POLICY

ADMIN = {"ClusterAdmin"}


@pytest.fixture(autouse=True)
def prod(fleet):
    fleet.cluster("prod", env="prod", team="pay")
    fleet.allow_everything()


def services(fleet, role, clusters, number):
    names = " ".join(f"{role}/{index}" for index in range(number))
    fleet.role(role, clusters=clusters, pod_identity=names)


def admin(fleet, name):
    fleet.role(name, clusters="env=prod", access="cluster-admin")
    fleet.settle()


def hold(fleet):
    (id,) = {row["hold"] for row in fleet.rows(state="held")}
    return id


def approve(fleet):
    assert fleet.run("approve", hold(fleet)).code == 0
    fleet.settle()


def test_a_retag_is_held_however_it_is_noticed_until_it_is_undone_or_approved(fleet):
    services(fleet, "a", "env=prod", 11)
    fleet.settle()
    fleet.writes()
    fleet.retag("prod", env="dev")
    fleet.settle()
    for notice in (fleet.sweep, lambda: fleet.tag("a", access="view")):
        earlier = hold(fleet)
        fleet.retag("prod", env="prod")
        fleet.settle()
        assert ({row["state"] for row in fleet.rows()}, fleet.writes()) == ({"active"}, {})
        with fleet.events_lost():
            fleet.retag("prod", env="dev")
        notice()
        fleet.settle()
    shown = hold(fleet)
    assert fleet.run("approve", earlier).code == 2
    fleet.sweep(deep=True)
    assert (hold(fleet), len(fleet.associations("prod"))) == (shown, 11)
    approve(fleet)
    assert fleet.associations("prod") == {}


def test_the_last_admin_stays_until_approved(fleet):
    admin(fleet, "a")
    policy = "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"
    fleet.iam.attach_role_policy(RoleName="a", PolicyArn=policy)
    fleet.sweep()
    assert (fleet.entries("prod"), fleet.row()["state"]) == ({"a": ADMIN}, "held")
    approve(fleet)
    assert fleet.entries("prod") == {}


def admin_by_hand(fleet, name, **scope):
    entry = {"clusterName": "prod", "principalArn": fleet.role(name)}
    fleet.eks().create_access_entry(**entry)
    fleet.eks().associate_access_policy(
        **entry, policyArn=POLICY.format("ClusterAdmin"), accessScope=scope or {"type": "cluster"}
    )


def test_only_a_working_admin_lets_ours_go_and_it_does_so_on_its_event(fleet):
    admin(fleet, "a")
    admin_by_hand(fleet, "in-one-namespace", type="namespace", namespaces=["pay"])
    for name in ("deleted", "recreated"):
        admin_by_hand(fleet, name)
        fleet.iam.delete_role(RoleName=name)
    fleet.sandbox.skip(60)
    fleet.role("recreated")
    fleet.untag("a", "access")
    fleet.settle()
    assert fleet.entries("prod")["a"] == ADMIN
    admin_by_hand(fleet, "works")
    fleet.settle()
    assert "a" not in fleet.entries("prod")


def test_an_admin_whose_removal_is_under_way_does_not_let_the_last_one_go(fleet):
    admin(fleet, "a")
    admin(fleet, "b")
    with fleet.failing("eks:DeleteAccessEntry"):
        fleet.untag("a", "access")
        fleet.settle()
    fleet.untag("b", "access")
    fleet.settle()
    fleet.sweep()
    assert fleet.entries("prod") == {"b": ADMIN}


def test_a_new_admin_ends_the_hold_and_an_apply_is_held_too(fleet):
    admin(fleet, "a")
    fleet.untag("a", "access", "clusters")
    fleet.settle()
    admin(fleet, "b")
    assert fleet.entries("prod") == {"b": ADMIN}
    fleet.apply("guardrails")
    assert fleet.entries("prod") == {"b": ADMIN}
    approve(fleet)
    assert fleet.entries("prod") == {}


def test_a_recreated_role_gets_nothing_from_a_file_until_approved_even_on_a_new_cluster(fleet):
    role = fleet.role("ci")
    asks = {"access": ["edit"], "podIdentity": ["ci/runner"]}
    fleet.apply(mappings=[{"name": "ci", "role": "ci", "clusters": "all", **asks}])
    with fleet.events_lost():
        fleet.iam.delete_role(RoleName="ci")
        fleet.role("ci", clusters="prod", access="view")
    fleet.cluster("new")
    fleet.settle()
    assert (fleet.entries("new"), fleet.entries("prod")) == ({}, {"ci": {"View"}})
    assert fleet.associations("new") == fleet.associations("prod") == {}

    approve(fleet)
    assert fleet.entries("prod") == {"ci": {"View", "Edit"}}
    assert fleet.entry_works("prod", role)
    assert fleet.associations("new") == {"ci/runner": "ci"}

    fleet.iam.delete_role(RoleName="ci")
    fleet.role("ci")
    fleet.settle()
    assert fleet.entries("new") == {}
    assert hold(fleet)


def test_a_restored_table_gives_back_no_last_admin_whose_removal_was_approved(fleet):
    fleet.cluster("lone")
    fleet.allow_everything()
    fleet.role("chief", clusters="lone", access="view cluster-admin")
    fleet.settle()
    backup = fleet.table()
    fleet.tag("chief", access="view")
    fleet.settle()
    fleet.run("approve", fleet.row(state="held")["hold"])
    fleet.settle()
    fleet.sandbox.update_stack({"Mode": "report"})
    fleet.restore(backup)
    fleet.sweep(deep=True)
    fleet.sandbox.update_stack({"Mode": "enforce"})
    fleet.sweep(deep=True)
    assert fleet.entries("lone") == {"chief": {"View"}}


def test_what_an_earlier_cluster_left_is_no_retag_at_the_thaw(fleet, monkeypatch):
    monkeypatch.setattr("eksid_core.planning.holds.losses.MOST_LOST", 0)
    fleet.cluster("remade")
    fleet.store(clusterSettings=[{"clusters": "remade", "oidcProvider": True}])
    with fleet.events_lost():
        fleet.eks().delete_cluster(name="remade")
        fleet.cluster("remade", **{"eksid/ignore": "true"})
    fleet.sweep()
    fleet.retag("remade", **{"eksid/ignore": "false"})
    fleet.settle()
    assert (fleet.rows(state="held"), fleet.providers()) == ([], {fleet.issuer("remade")})


def test_an_earlier_clusters_provider_is_not_held_after_its_deletion_failed(fleet):
    fleet.cluster("remade")
    fleet.store(clusterSettings=[{"clusters": "remade", "oidcProvider": True}])
    (old,) = fleet.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    fleet.role("theirs", json.dumps({"Statement": [irsa_statement(old["Arn"], ["old/app"])]}))
    with fleet.events_lost():
        fleet.eks().delete_cluster(name="remade")
        fleet.cluster("remade")
    with fleet.failing("iam:DeleteOpenIDConnectProvider", "AccessDenied"):
        fleet.sweep()
    fleet.sweep()
    assert (fleet.rows(state="held"), fleet.providers()) == ([], {fleet.issuer("remade")})
