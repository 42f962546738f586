"""IAM groups at the size that the docs promise."""

MEMBERS = [f"user-{number:04}" for number in range(1000)]


def test_a_group_of_a_thousand_members_is_granted_settles_and_is_revoked(fleet):
    fleet.cluster("prod")
    with fleet.events_lost():
        fleet.iam.create_group(GroupName="devs")
        for name in MEMBERS:
            fleet.iam.create_user(UserName=name)
            fleet.iam.add_user_to_group(GroupName="devs", UserName=name)

    devs = {"name": "devs", "iamGroup": "devs", "clusters": "all", "access": ["view"]}
    fleet.apply(mappings=[devs])
    assert fleet.entries("prod") == {name: {"View"} for name in MEMBERS}

    fleet.writes()
    fleet.sweep()
    assert fleet.writes() == {}

    fleet.iam.remove_user_from_group(GroupName="devs", UserName=MEMBERS[0])
    fleet.settle()
    assert fleet.writes() == {"eks:DeleteAccessEntry": 1}

    fleet.apply(mappings=[])
    assert fleet.entries("prod") == {}
