"""`--principal`, `--cluster` and `--namespace`: what they find, and what they say if nothing."""

import pytest

from eksid_core.model.names import names_principal, near_names
from tests.support.fleet import arn

ON_CALL = "aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_OnCall_0123456789abcdef"
FIELDS = {"status": "grants", "wait": "grants", "history": "history", "who": "access"}


@pytest.fixture
def people(fleet):
    fleet.cluster("prod")
    fleet.role(ON_CALL)
    fleet.iam.create_group(GroupName="Devs")
    fleet.iam.create_user(UserName="ann")
    fleet.iam.add_user_to_group(GroupName="Devs", UserName="ann")
    mappings = [
        {"name": "a", "permissionSet": "OnCall", "access": ["admin@payments"]},
        {"name": "b", "iamGroup": "Devs", "access": ["view@payments"]},
        {"name": "c", "user": "ann", "access": ["edit@web"]},
        {"name": "d", "permissionSet": "Auditor", "access": ["view"]},
    ]
    fleet.store(mappings=[each | {"clusters": "all"} for each in mappings])
    return fleet


@pytest.mark.parametrize(
    ("written", "principal", "via", "found"),
    [
        ("oncall", arn(ON_CALL), None, True),
        ("permission-set/OnCall", arn(ON_CALL), None, True),
        ("On", arn(ON_CALL), None, False),
        ("role/OnCall", arn(ON_CALL), None, False),
        ("OnCall", arn(ON_CALL.rpartition("/")[2]), None, False),  # anyone can make this role
        ("Dev*", arn("ann", "user"), "group/devs", True),
        ("group/Devs", None, "group/devs", True),
        ("user/devs", arn("ann", "user"), "group/devs", False),
        ("*", None, None, False),
    ],
)
def test_a_principal_goes_by_its_permission_set_or_group(written, principal, via, found):
    assert names_principal(written, principal, via) is found


@pytest.mark.parametrize(
    ("written", "offer"),
    [
        ("role/oncal", " Did you mean OnCall?"),
        ("pay", " Did you mean payments-api-server?"),
        ("zzz", ""),
    ],
)
def test_near_names_are_misspellings_and_parts(written, offer):
    assert near_names(written, ["OnCall", "payments-api-server"]) == offer


def test_every_command_finds_a_permission_set_and_a_group(people):
    for command, field in FIELDS.items():
        for name, subject in (("OnCall", "admin@payments"), ("Devs", "view@payments")):
            ran = people.run(command, "--principal", name, "--json")
            found = {each["subject"] for each in ran.json[field] if each["kind"] == "access"}
            assert (command, ran.code, found, ran.err) == (command, 0, {subject}, "")
    for more in ((), ("--cluster", "prod")):
        for command, code in (("status", 0), ("wait", 3)):
            ran = people.run(command, "--principal", "Auditor", *more)
            assert (ran.code, "not provisioned" in ran.out) == (code, True)


def test_a_filter_that_matches_nothing_says_so_and_offers_near_names(people):
    for command, field in FIELDS.items():
        ran = people.run(command, "--principal", "OnCal", "--json")
        assert (ran.code, ran.json[field]) == (3 if command == "wait" else 0, [])
        assert "Nothing matches --principal OnCal. Did you mean OnCall?" in ran.err
        ran = people.run(command, "--cluster", "prdo", "--json")
        assert ran.code == (2 if command in ("wait", "who") else 0)
        assert "Did you mean prod?" in ran.err
    ran = people.run("who", "--namespace", "paymnets")
    assert "Nothing matches --namespace paymnets. Did you mean payments?" in ran.err


def test_history_finds_a_group_after_its_mapping_has_gone(people):
    people.apply()
    lines = people.run("history", "--principal", "devs", "--json").json["history"]
    assert [(line["action"], line["via"]) for line in lines] == [
        ("granted", "group/devs"),
        ("revoked", "group/devs"),
    ]
