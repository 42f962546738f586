"""A revocation beats every mapping, hold and pause."""

import pytest

from eksid_core.model.revocations import parse_target
from eksid_core.model.text import Invalid
from tests.support.fleet import OPEN_GUARDRAIL, arn, mapping

SSO = "aws-reserved/sso.amazonaws.com/AWSReservedSSO_Api_0123456789abcdef"
OTHER = "222222222222"
EVERYONE = {
    "role": arn("apps/API"),
    "user": arn("api", "user"),
    "set": arn(SSO),
    "elsewhere": arn("api", account=OTHER),
    "longer": arn("api/api-2"),
}
REVOKED = {("denied", "revoked")}


@pytest.mark.parametrize(
    ("written", "covered"),
    [
        ("Api", "role user set elsewhere"),
        ("role/api", "role elsewhere"),
        ("role/old/path/api", "role elsewhere"),
        ("user/api", "user"),
        ("permission-set/api", "set"),
        (arn("old/api"), "role"),
        (f"arn:aws:sts::{OTHER}:assumed-role/api/session", "elsewhere"),
    ],
)
def test_whom_a_name_covers(written, covered):
    target = parse_target(written)
    assert [name for name, each in EVERYONE.items() if target.covers(each)] == covered.split()
    assert parse_target(target.written) == target


@pytest.mark.parametrize(
    "written", ["*", "role/*/api", "a?", "", "role/", "group/x", "a b", "x" * 65, arn("", "root")]
)
def test_what_names_no_single_principal_is_refused(written):
    with pytest.raises(Invalid):
        parse_target(written)


@pytest.fixture
def prod(memory):
    memory.cluster("prod", env="prod")
    memory.allow_everything()
    return memory


@pytest.mark.parametrize(
    "asks",
    [
        {"access": ["cluster-admin"]},
        {"access": ["istio@pay"]},
        {"groups": ["deployer"]},
        {"podIdentity": ["pay/api"]},
        {"irsa": ["pay/api"]},
        {"type": "EC2_LINUX"},
    ],
    ids=str,
)
@pytest.mark.parametrize("frozen", [False, True])
def test_every_kind_of_grant_goes_even_from_a_frozen_cluster(prod, asks, frozen):
    prod.configure(manage_trust=True, passable_roles=("*",))
    prod.dependents = ["node group workers"]
    prod.role("api")
    prod.apply(mappings=[mapping("api", **asks)], accessPolicies={"istio": {"clusterRole": "x"}})
    assert prod.grants(principal="role/api", placed=True)
    prod.retag("prod", **{"eksid/ignore": str(frozen)})
    prod.revoke("api")
    assert prod.verdicts(principal="role/api") == REVOKED
    assert [key for key in prod.live["prod"] if "api" in key.name] == []


def test_an_association_goes_with_its_target_role(prod):
    prod.role("api")
    ask = {"namespace": "pay", "serviceAccount": "api", "targetRoleArn": arn("db", account=OTHER)}
    prod.apply(mappings=[mapping("api", podIdentity=[ask], access=["view"])])
    prod.revoke("db")
    assert (prod.associations("prod"), prod.entries("prod")) == ({}, {"api": {"View"}})


def test_a_held_last_administrator_goes(prod):
    prod.role("api", clusters="all", access="cluster-admin")
    prod.settle()
    prod.untag("api", "access")
    prod.settle()
    assert prod.verdicts() == {("held", "last-admin")}
    prod.revoke("api")
    assert prod.entries("prod") == {}


def test_the_hold_keeps_the_administrator_who_is_not_revoked(prod):
    for name in ("api", "ops"):
        prod.role(name, clusters="all", access="cluster-admin")
    prod.settle()
    for name in ("api", "ops"):
        prod.untag(name, "access")
    prod.revoke("api")
    assert prod.entries("prod") == {"ops": {"ClusterAdmin"}}


def test_a_retag_hold_keeps_only_the_others(prod):
    for index in range(12):
        prod.role(f"r{index}", clusters="env=prod", access="view")
    prod.settle()
    prod.retag("prod", env="dev")
    prod.settle()
    prod.revoke("r0")
    assert set(prod.entries("prod")) == {f"r{index}" for index in range(1, 12)}


def test_no_recreation_or_approval_gets_round_it(prod):
    prod.role("api")
    prod.apply(mappings=[mapping("api", access=["view"])])
    prod.delete_role("api")
    prod.role("elsewhere/API", clusters="all", access="edit@pay")
    prod.settle()
    hold = prod.hold()
    prod.revoke(arn("api"))
    prod.approvals.add(hold)
    prod.settle()
    assert (prod.entries("prod"), prod.verdicts()) == ({}, REVOKED)


def test_no_group_permission_set_cluster_or_file_gives_it_anything(prod):
    prod.revoke("api")
    prod.user("api", "devs")
    prod.user("kept", "devs")
    prod.role(SSO)
    prod.cluster("new")
    view = {"clusters": "all", "access": ["view"]}
    prod.apply(
        mappings=[
            {"name": "a", "iamGroup": "devs", **view},
            {"name": "b", "permissionSet": "Api", **view},
        ],
        guardrails=[OPEN_GUARDRAIL],
    )
    assert prod.entries("prod") == prod.entries("new") == {"kept": {"View"}}
    prod.revoke()
    assert set(prod.entries("new")) == {"kept", "api", SSO}
