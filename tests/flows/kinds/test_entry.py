import pytest

from tests.support.fleet import POLICY, arn


@pytest.fixture(autouse=True)
def prod(fleet):
    fleet.cluster("prod", creator=True, env="prod")
    fleet.allow_everything()


def ours(fleet, cluster="prod"):
    return {name: has for name, has in fleet.entries(cluster).items() if name != "sandbox-admin"}


def deploy(**fields):
    return [{"name": "deploy", "role": "deploy", "clusters": "all", **fields}]


def test_access_is_the_union_of_tags_and_files_and_shrinks_with_them(fleet):
    fleet.role("ci/deploy", clusters="all", access="edit@pay view", groups="a")
    fleet.store(mappings=deploy(access=["edit@dev-*", "view@x"], groups=["b"]))
    assert ours(fleet) == {"ci/deploy": {"Edit@pay", "Edit@dev-*", "View", "group:a", "group:b"}}

    fleet.untag("deploy", "access", "groups")
    fleet.settle()
    assert ours(fleet) == {"ci/deploy": {"Edit@dev-*", "View@x", "group:b"}}
    fleet.store(mappings=[])
    assert ours(fleet) == {}


def test_groups_and_username_each_survive_a_change_of_the_other(fleet):
    role = fleet.role("deploy")
    fleet.store(mappings=deploy(groups=["a"], username="ci:{{SessionName}}"))
    made = fleet.entry("prod", role)
    fleet.store(mappings=deploy(groups=["b"], username="ci:{{SessionName}}"))
    assert fleet.entry("prod", role)["username"] == "ci:{{SessionName}}"
    fleet.store(mappings=deploy(groups=["b"], username="cd"))
    now = fleet.entry("prod", role)
    assert (now["kubernetesGroups"], now["username"]) == (["b"], "cd")
    assert now["accessEntryArn"] == made["accessEntryArn"]


def test_default_usernames_a_foreign_principal_and_a_policy_that_aws_lacks_all_settle(fleet):
    partner = arn("ops/deploy", account="444455556666")
    fleet.role("ci/deploy")
    fleet.iam.create_user(UserName="ann", Path="/people/")
    ann = {"name": "ann", "user": "ann", "clusters": "all", "access": ["view"]}
    foreign = deploy(name="partner", role=partner, access=["view"])
    fleet.store(mappings=[ann, *foreign, *deploy(access=["AmazonEKSAbsentPolicy", "view"])])
    assert ours(fleet) == {name: {"View"} for name in ("ci/deploy", "people/ann", "ops/deploy")}
    assert fleet.entry("prod", partner)["principalArn"] == partner
    assert fleet.row(state="blocked")["subject"] == "AmazonEKSAbsentPolicy"
    fleet.writes()
    fleet.sweep()
    assert fleet.writes() == {}

    fleet.store(mappings=[ann, *foreign, *deploy(access=["view"])])
    fleet.sweep(deep=True)
    assert fleet.writes() == {}


def test_edits_by_hand_are_repaired_even_for_a_name_with_a_plus(fleet):
    role = fleet.role("a+b", clusters="all", access="view@pay", groups="a")
    fleet.settle()
    entry = {"clusterName": "prod", "principalArn": role}
    fleet.eks().associate_access_policy(
        **entry, policyArn=POLICY.format("ClusterAdmin"), accessScope={"type": "cluster"}
    )
    fleet.eks().disassociate_access_policy(**entry, policyArn=POLICY.format("View"))
    fleet.eks().update_access_entry(**entry, kubernetesGroups=["x"], username="someone")
    fleet.settle()
    assert ours(fleet) == {"a+b": {"View@pay", "group:a"}}
    assert fleet.entry("prod", role)["username"].endswith("assumed-role/a+b/{{SessionName}}")

    fleet.eks().delete_access_entry(**entry)
    fleet.settle()
    assert ours(fleet) == {"a+b": {"View@pay", "group:a"}}


def test_the_creators_entry_is_left_alone(fleet):
    fleet.iam.create_user(UserName="sandbox-admin")
    fleet.cluster("newer", creator=True)
    asks = {"access": ["cluster-admin"], "groups": ["extra"]}
    fleet.store(mappings=[{"name": "me", "user": "sandbox-admin", "clusters": "newer", **asks}])
    fleet.sweep(deep=True)
    assert {row["kind"]: row["state"] for row in fleet.rows()} == {
        "access": "external",
        "group": "conflict",
    }
    assert fleet.entries("newer") == {"sandbox-admin": {"ClusterAdmin"}}
    assert fleet.writes() == {}


def test_a_recreated_tagged_role_gets_a_working_entry_even_with_both_events_lost(fleet):
    role = fleet.role("api", clusters="all", access="view")
    fleet.settle()
    with fleet.events_lost():
        fleet.iam.delete_role(RoleName="api")
        fleet.role("api", clusters="all", access="view")
    assert not fleet.entry_works("prod", role)
    fleet.sweep()
    assert fleet.entry_works("prod", role)
    assert ours(fleet) == {"api": {"View"}}


def test_a_file_may_name_a_role_before_it_exists(fleet):
    fleet.store(mappings=deploy(access=["view"]))
    assert "does not exist" in fleet.row(state="blocked")["reason"]
    fleet.role("Deploy")
    fleet.settle()
    assert ours(fleet) == {"Deploy": {"View"}}
    assert fleet.row()["state"] == "active"


def test_tags_never_make_an_entry_for_a_node_role(fleet):
    fleet.cluster("other")
    managed, by_policy = fleet.role("managed"), fleet.role("by-policy")
    fleet.eks().create_nodegroup(
        clusterName="other", nodegroupName="n", nodeRole=managed, subnets=["subnet-1"]
    )
    fleet.iam.attach_role_policy(
        RoleName="by-policy", PolicyArn="arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"
    )
    fleet.settle()
    for role in ("managed", "by-policy"):
        fleet.tag(role, clusters="prod", access="view")
    fleet.settle()
    assert ours(fleet) == {}
    assert {row["principal"] for row in fleet.rows(state="denied")} == {managed, by_policy}
