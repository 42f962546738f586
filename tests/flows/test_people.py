"""IAM groups and Identity Center's permission sets."""

import pytest

from tests.support.fleet import arn

SSO = "aws-reserved/sso.amazonaws.com"


@pytest.fixture(params=["with events", "without events"])
def converge(request, fleet):
    fleet.cluster("prod")
    fleet.settle()
    fleet.sandbox.drop_events = float(request.param == "without events")
    return fleet.sweep if fleet.sandbox.drop_events else fleet.settle


def group(fleet, name, *members):
    fleet.iam.create_group(GroupName=name)
    for member in members:
        join(fleet, name, member)


def join(fleet, name, member):
    if member not in [user["UserName"] for user in fleet.iam.list_users()["Users"]]:
        fleet.iam.create_user(UserName=member)
    fleet.iam.add_user_to_group(GroupName=name, UserName=member)


def gives(name, *access, kind="iamGroup", **more):
    return {"name": name, kind: name, "clusters": "all", "access": list(access), **more}


def test_members_come_and_go_each_with_their_own_username_and_the_union(fleet, converge):
    group(fleet, "Devs", "ann", "bob")
    group(fleet, "ops", "ann")
    fleet.store(mappings=[gives("devs", "view", username="dev:{user}"), gives("ops", "edit@ops")])
    assert fleet.entries("prod") == {"ann": {"View", "Edit@ops"}, "bob": {"View"}}
    assert fleet.entry("prod", arn("bob", "user"))["username"] == "dev:bob"

    join(fleet, "Devs", "cy")
    fleet.iam.remove_user_from_group(GroupName="Devs", UserName="ann")
    fleet.iam.update_user(UserName="bob", NewUserName="rob")
    converge()
    assert fleet.entries("prod") == {"ann": {"Edit@ops"}, "rob": {"View"}, "cy": {"View"}}
    assert fleet.entry("prod", arn("rob", "user"))["username"] == "dev:rob"

    fleet.iam.remove_user_from_group(GroupName="ops", UserName="ann")
    fleet.iam.delete_user(UserName="ann")
    fleet.iam.delete_group(GroupName="ops")
    converge()
    assert set(fleet.entries("prod")) == {"rob", "cy"}
    assert "no members, or does not exist" in fleet.row(state="pending")["reason"]


def test_renaming_a_group_moves_its_members_and_the_last_admin_to_leave_is_held(fleet, converge):
    group(fleet, "old", "ann")
    group(fleet, "unmapped", "bob")
    fleet.store(mappings=[gives("old", "view"), gives("new", "cluster-admin")])
    fleet.iam.update_group(GroupName="old", NewGroupName="gone")
    fleet.iam.update_group(GroupName="unmapped", NewGroupName="new")
    converge()
    assert fleet.entries("prod") == {"bob": {"ClusterAdmin"}}

    fleet.iam.remove_user_from_group(GroupName="new", UserName="bob")
    converge()
    assert (list(fleet.entries("prod")), len(fleet.rows(state="held"))) == (["bob"], 1)


def test_a_permission_set_is_found_by_its_exact_name_whenever_it_is_provisioned(fleet, converge):
    fleet.role(f"{SSO}/AWSReservedSSO_Admin_ReadOnly_0123456789abcdef")
    fleet.role("AWSReservedSSO_Admin_1111111111111111")  # not under Identity Center's path
    early = f"{SSO}/AWSReservedSSO_OnCall_0123456789abcdef"
    fleet.role(early)
    sets = {"Admin": "cluster-admin", "OnCall": "view"}
    fleet.store(mappings=[gives(*each, kind="permissionSet") for each in sets.items()])
    assert fleet.entries("prod") == {early: {"View"}}
    assert "not provisioned" in fleet.row(state="pending")["reason"]

    first = f"{SSO}/eu-west-1/AWSReservedSSO_Admin_2222222222222222"
    fleet.role(first)
    converge()
    assert fleet.entries("prod") == {early: {"View"}, first: {"ClusterAdmin"}}

    again = f"{SSO}/AWSReservedSSO_Admin_3333333333333333"
    fleet.iam.delete_role(RoleName=first.rpartition("/")[2])
    fleet.role(again)
    converge()
    assert fleet.entries("prod") == {early: {"View"}, again: {"ClusterAdmin"}}
    assert [row["state"] for row in fleet.rows()] == ["active"] * 2
