"""Access comes with its reason, and goes with it."""

import pytest

from tests.support.fleet import OPEN_GUARDRAIL, arn, mapping

ASKS = {"clusters": "env=prod", "pod_identity": "pay/api", "access": "view"}
GRANTED, NOTHING = ({"pay/api": "api"}, {"api": {"View"}}), ({}, {})
SSO = "aws-reserved/sso.amazonaws.com"


@pytest.fixture(autouse=True)
def prod(memory):
    memory.cluster("prod", env="prod")
    memory.allow_everything()


def state(memory, cluster="prod"):
    return memory.associations(cluster), memory.entries(cluster)


CAUSES = {
    "untagging": lambda memory: memory.untag("api", *ASKS),
    "removing the asks": lambda memory: memory.untag("api", "pod_identity", "access"),
    "removing the selector": lambda memory: memory.untag("api", "clusters"),
    "changing the selector": lambda memory: memory.tag("api", clusters="env=dev"),
    "deleting the role": lambda memory: memory.delete_role("api"),
    "retagging the cluster": lambda memory: memory.retag("prod", env="dev"),
    "tightening the guardrail": lambda memory: memory.apply(
        "guardrails", guardrails=[OPEN_GUARDRAIL | {"roles": ["apps/*"]}]
    ),
}


@pytest.mark.parametrize("cause", CAUSES.values(), ids=CAUSES)
def test_access_goes_with_its_reason(memory, cause):
    memory.role("api", **ASKS)
    memory.settle()
    assert state(memory) == GRANTED
    cause(memory)
    memory.settle()
    assert state(memory) == NOTHING


MEANWHILE = {
    "nothing": lambda memory: None,
    "frozen": lambda memory: memory.retag("prod", **{"eksid/ignore": "true"}),
    "invalid expiry": lambda memory: memory.tag("api", expires="never"),
    "last admin held": lambda memory: memory.untag("api", *ASKS, "expires"),
    "retag held": lambda memory: memory.retag("prod", env="dev"),
}


@pytest.mark.parametrize("meanwhile", MEANWHILE.values(), ids=MEANWHILE)
def test_nothing_holds_an_expiry_back(memory, meanwhile):
    many = " ".join(f"pay/s{index}" for index in range(10))
    asks = ASKS | {"pod_identity": many, "access": "cluster-admin"}
    memory.role("api", **asks, expires=memory.in_minutes(5))
    memory.settle()
    meanwhile(memory)
    memory.settle()
    assert memory.entries("prod") == {"api": {"ClusterAdmin"}}
    memory.minutes_pass(6)
    assert state(memory) == NOTHING


@pytest.mark.parametrize(
    "typo", [{"access": "veiw"}, {"clusters": "env="}, {"acess": "edit@pay"}, {"expires": "soon"}]
)
def test_an_invalid_tag_set_keeps_what_it_had_and_gains_nothing(memory, typo):
    memory.role("api", **ASKS)
    memory.settle()
    memory.tag("api", groups="new", **typo)
    memory.cluster("new", env="prod")
    memory.settle()
    assert (state(memory), state(memory, "new")) == (GRANTED, NOTHING)
    assert memory.verdicts() == {("invalid", "invalid-tags")}
    memory.apply("guardrails")
    assert state(memory) == NOTHING


@pytest.mark.parametrize(
    ("guardrails", "verdict"),
    [
        ([], ("denied", "no-guardrail")),
        ([OPEN_GUARDRAIL | {"roles": ["apps/*"]}], ("denied", "no-guardrail")),
        ([OPEN_GUARDRAIL | {"clusters": "env=dev"}], ("denied", "outside-guardrail")),
        ([OPEN_GUARDRAIL], ("active", "")),
    ],
)
def test_a_tag_needs_a_guardrail_that_allows_it(memory, guardrails, verdict):
    memory.role("api", **ASKS)
    memory.apply("guardrails", guardrails=guardrails)
    assert memory.verdicts() == {verdict}


@pytest.mark.parametrize(
    ("written", "code", "named"),
    [
        ("absent", "no-such-principal", "absent does not exist"),
        (arn("admins/deploy"), "wrong-path", arn("anyone/deploy")),
    ],
)
def test_a_file_that_names_no_existing_role_grants_nothing(memory, written, code, named):
    memory.role("anyone/deploy")
    memory.apply(mappings=[mapping(written, name="m", access="view")])
    assert (memory.verdicts(), state(memory)) == ({("blocked", code)}, NOTHING)
    assert named in memory.grant().reason.text


def test_moving_from_a_list_of_users_to_their_group_recreates_nothing(memory):
    memory.user("ann", "devs")
    view = {"name": "m", "clusters": "all", "access": "view"}
    memory.apply(mappings=[view | {"user": "ann"}])
    memory.writes()
    memory.apply(mappings=[view | {"iamGroup": "devs", "name": "devs"}])
    assert (memory.writes(), memory.entries("prod")) == ([], {"ann": {"View"}})
    memory.apply()
    assert memory.entries("prod") == {}


@pytest.mark.parametrize(
    ("role", "found"),
    [
        (f"{SSO}/AWSReservedSSO_Admin_0123456789abcdef", True),
        (f"{SSO}/eu-west-1/AWSReservedSSO_Admin_0123456789abcdef", True),
        (f"{SSO}/AWSReservedSSO_Admin_ReadOnly_0123456789abcdef", False),
        ("AWSReservedSSO_Admin_0123456789abcdef", False),
    ],
)
def test_a_permission_set_is_found_by_its_exact_name_and_path(memory, role, found):
    memory.role(role)
    admin = {"name": "m", "permissionSet": "Admin", "clusters": "all", "access": "view"}
    memory.apply(mappings=[admin])
    assert list(memory.entries("prod")) == [role] * found
