"""When a removal waits for those who rely on the resource."""

import pytest

from tests.support.fleet import arn, mapping

NODES = mapping("workers", type="EC2_LINUX")
ASKS = {
    "entry": {"mappings": [NODES]},
    "provider": {"clusterSettings": [{"clusters": "all", "oidcProvider": True}]},
}


@pytest.fixture(autouse=True)
def prod(memory):
    memory.cluster("prod", env="prod")
    memory.role("workers")


@pytest.mark.parametrize("kind", ASKS)
@pytest.mark.parametrize(
    ("dependents", "code"), [(["role/Legacy"], "in-use"), ("Denied.", "maybe-in-use")]
)
@pytest.mark.parametrize("end", ["approval", "no longer used", "asked for again"])
def test_what_may_be_in_use_is_held(memory, kind, dependents, code, end):
    memory.apply(**ASKS[kind])
    memory.dependents = dependents
    memory.apply()
    held = memory.grant()
    memory.settle()
    assert (memory.verdicts(), memory.grant()) == ({("held", code)}, held)
    assert "".join(dependents) in held.reason.text
    assert memory.specs("prod", kind)

    if end == "approval":
        memory.approve()
    elif end == "no longer used":
        memory.dependents = []
        memory.settle()
    else:
        memory.apply(**ASKS[kind])
    stays = end == "asked for again"
    assert [grant.state for grant in memory.grants()] == ["active"] * stays
    assert len(memory.specs("prod", kind)) == stays


def test_a_change_of_type_waits_for_the_node_group(memory):
    memory.apply(mappings=[NODES])
    memory.dependents = ["node group main"]
    memory.apply(mappings=[NODES | {"type": "EC2_WINDOWS"}])
    assert memory.grant(state="held").reason.code == "in-use"
    assert memory.specs("prod", "entry")[arn("workers")].type == "EC2_LINUX"
    memory.dependents = []
    memory.settle()
    assert memory.specs("prod", "entry")[arn("workers")].type == "EC2_WINDOWS"
    assert memory.grant().state == "active"


def test_expiry_is_not_held_for_a_node_group(memory):
    memory.apply(mappings=[NODES | {"expires": memory.in_minutes(5)}])
    memory.dependents = ["node group main"]
    memory.minutes_pass(6)
    assert memory.entries("prod") == {}


def test_a_held_provider_goes_with_its_cluster(memory):
    memory.apply(**ASKS["provider"])
    memory.dependents = ["role/Legacy"]
    memory.apply()
    memory.edit_cluster("prod", status="GONE")
    memory.settle()
    assert memory.specs("prod", "provider") == {}


def test_approving_a_retag_does_not_release_an_entry_that_a_node_group_uses(memory):
    memory.role("api")
    many = mapping("api", podIdentity=[f"pay/s{index}" for index in range(10)])
    memory.apply(mappings=[each | {"clusters": "env=prod"} for each in (NODES, many)])
    memory.dependents = ["node group main"]
    memory.retag("prod", env="dev")
    memory.settle()
    assert memory.verdicts() == {("held", "retag")}
    memory.approve()
    assert memory.verdicts() == {("held", "in-use")}
    assert (memory.associations("prod"), list(memory.entries("prod"))) == ({}, ["workers"])


def put_off(memory, how, on):
    memory.throttled = on and how == "throttling"
    memory.configure(enforcing=not (on and how == "report mode"))


@pytest.mark.parametrize("how", ["report mode", "throttling"])
def test_a_removal_that_was_put_off_is_held_for_a_node_group_that_came_meanwhile(memory, how):
    memory.apply(mappings=[NODES])
    put_off(memory, how, True)
    memory.apply()
    memory.dependents = ["node group main"]
    put_off(memory, how, False)
    memory.settle()
    assert (memory.verdicts(), list(memory.entries("prod"))) == ({("held", "in-use")}, ["workers"])


@pytest.mark.parametrize("how", ["report mode", "throttling"])
def test_an_approved_removal_that_was_put_off_is_not_held_again(memory, how):
    memory.apply(mappings=[NODES])
    memory.dependents = ["node group main"]
    memory.apply()
    put_off(memory, how, True)
    memory.approve()
    put_off(memory, how, False)
    memory.settle()
    assert (memory.grants(), memory.entries("prod")) == ([], {})


@pytest.mark.parametrize(("trusting", "held"), [("role/first", True), ("role/last", False)])
def test_a_roles_own_trust_holds_the_provider_unless_it_had_the_last_grant(memory, trusting, held):
    memory.configure(manage_trust=True)
    memory.dependents = [trusting]
    memory.role("first")
    memory.role("last")
    for roles in (["first", "last"], ["last"], []):
        memory.apply(mappings=[mapping(role, irsa="pay/api") for role in roles])
    assert memory.verdicts() == ({("held", "in-use")} if held else set())
    assert len(memory.specs("prod", "provider")) == held
