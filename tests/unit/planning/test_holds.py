"""Which losses of access wait for a person, and what ends the wait."""

import pytest

from tests.support.fleet import arn, mapping

ADMIN = {"ClusterAdmin"}


@pytest.fixture(autouse=True)
def prod(memory):
    memory.cluster("prod", env="prod", team="pay")
    memory.allow_everything()


def services(memory, role, clusters, number):
    names = " ".join(f"{role}/{index}" for index in range(number))
    memory.role(role, clusters=clusters, pod_identity=names)
    memory.settle()
    memory.writes()


def retag(memory, **tags):
    memory.retag("prod", **tags)
    memory.settle()


@pytest.mark.parametrize(
    ("going", "staying", "held"), [(10, 0, False), (11, 25, True), (11, 26, False)]
)
def test_a_retag_is_held_only_over_both_thresholds(memory, going, staying, held):
    services(memory, "a", "env=prod", going)
    services(memory, "b", "all", staying)
    retag(memory, env="dev")
    assert [grant.reason.code for grant in memory.grants(state="held")] == ["retag"] * going * held
    assert len(memory.grants(state="active")) == staying
    assert memory.writes() == ([] if held else ["delete"] * going)


def test_a_hold_that_grows_needs_a_new_approval_and_tags_put_back_end_it(memory):
    services(memory, "a", "env=prod", 11)
    services(memory, "b", "team=pay", 1)
    retag(memory, env="dev")
    shown = memory.hold()
    retag(memory, team="other")
    memory.approvals.add(shown)
    memory.settle()
    assert (len(memory.grants(state="held")), memory.hold() == shown) == (12, False)
    retag(memory, env="prod", team="pay")
    assert (memory.verdicts(), memory.writes()) == ({("active", "")}, [])


def test_a_freeze_does_not_end_a_hold(memory):
    services(memory, "a", "env=prod", 10)
    services(memory, "b", "env=prod", 1)
    retag(memory, env="dev")
    memory.untag("b", "pod_identity")
    memory.settle()
    for frozen in ("true", "false"):
        retag(memory, **{"eksid/ignore": frozen})
    assert len(memory.grants(state="held")) == len(memory.associations("prod")) == 10


SURPRISES = {
    "one tag": lambda memory: memory.untag("a", "access"),
    "every tag": lambda memory: memory.untag("a", "access", "clusters"),
    "retag": lambda memory: memory.retag("prod", env="dev"),
    "a node group": lambda memory: memory.edit_cluster("prod", node_roles={"workers": arn("a")}),
    "a node's policy": lambda memory: memory.edit_role("a", has_node_policy=True),
    "a guardrail": lambda memory: memory.apply("guardrails"),
}


@pytest.mark.parametrize("surprise", SURPRISES.values(), ids=SURPRISES)
@pytest.mark.parametrize("end", ["approval", "another admin", "revoke"])
def test_the_last_admin_stays_until_a_person_acts(memory, surprise, end):
    memory.role("a", clusters="env=prod", access="cluster-admin")
    memory.settle()
    surprise(memory)
    memory.settle()
    assert memory.entries("prod") == {"a": ADMIN}
    assert memory.verdicts() == {("held", "last-admin")}

    if end == "approval":
        memory.approve()
    elif end == "another admin":
        memory.role("b")
        memory.apply(mappings=[mapping("b", access="cluster-admin")])
    else:
        memory.revoke("a")
    assert "a" not in memory.entries("prod")


def test_the_last_administrator_to_leave_a_group_is_held_and_nobody_is_promoted(memory):
    for name, group in (("ann", "admins"), ("bob", "admins"), ("cy", "devs")):
        memory.user(name, group)
    memory.apply(
        mappings=[
            {"name": group, "iamGroup": group, "clusters": "all", "access": access}
            for group, access in (("admins", "cluster-admin"), ("devs", "view"))
        ]
    )
    for name in ("ann", "bob"):
        memory.set_groups(name)
        memory.settle()
    assert memory.entries("prod") == {"bob": ADMIN, "cy": {"View"}}
    memory.approve()
    assert memory.entries("prod") == {"cy": {"View"}}
