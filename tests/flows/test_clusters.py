import pytest

from tests.support.fleet import arn

EVERYTHING = {"clusters": "env=prod", "pod_identity": "pay/api", "access": "view"}


def settings(**flags):
    return {"clusterSettings": [{"clusters": "env=prod", **flags}]}


@pytest.fixture(autouse=True)
def api(fleet):
    fleet.role("api", **EVERYTHING)
    fleet.allow_everything()


def test_a_cluster_that_takes_a_while_is_pending_and_then_gets_all_three_resources(fleet):
    fleet.store(**settings(oidcProvider=True))
    fleet.sandbox.aws.create_seconds = 700
    fleet.cluster("prod", "eu-west-1", env="prod")
    fleet.sandbox.run_ready()
    assert {row["reason"] for row in fleet.rows()} == {"The cluster is CREATING."}
    fleet.settle()
    assert fleet.associations("prod") == {"pay/api": "api"}
    assert fleet.entries("prod") == {"api": {"View"}}
    assert fleet.providers() == {fleet.issuer("prod")}
    assert [row["state"] for row in fleet.rows()] == ["active"] * 3


def test_polling_finds_a_cluster_whose_own_events_are_lost(fleet):
    fleet.sandbox.aws.create_seconds = 700
    fleet.cluster("prod", env="prod")
    fleet.sandbox.run_ready()
    with fleet.events_lost():
        pass
    assert fleet.associations("prod") == {"pay/api": "api"}


def test_a_cluster_that_is_replaced_unseen_starts_anew_and_loses_its_provider_when_gone(
    fleet,
):
    fleet.cluster("prod", env="prod")
    fleet.apply(**settings(oidcProvider=True))
    with fleet.events_lost():
        fleet.eks().delete_cluster(name="prod")
        fleet.settle()
        fleet.cluster("prod", env="prod")
    fleet.sweep()
    assert fleet.providers() == {fleet.issuer("prod")}
    assert fleet.associations("prod") == {"pay/api": "api"}

    with fleet.events_lost():
        fleet.eks().delete_cluster(name="prod")
    fleet.sweep()
    assert (fleet.providers(), {row["cluster"] for row in fleet.rows()}) == (set(), {None})


def test_a_provider_is_repaired_and_goes_with_its_cluster(fleet):
    fleet.cluster("prod", env="prod")
    fleet.store(**settings(oidcProvider=True))
    provider = {"OpenIDConnectProviderArn": arn(fleet.issuer("prod")[8:], "oidc-provider")}
    fleet.iam.delete_open_id_connect_provider(**provider)
    fleet.settle()
    fleet.iam.add_client_id_to_open_id_connect_provider(**provider, ClientID="vault")
    fleet.iam.remove_client_id_from_open_id_connect_provider(
        **provider, ClientID="sts.amazonaws.com"
    )
    fleet.settle()
    audiences = fleet.iam.get_open_id_connect_provider(**provider)["ClientIDList"]
    assert sorted(audiences) == ["sts.amazonaws.com", "vault"]

    fleet.eks().delete_cluster(name="prod")
    fleet.settle()
    assert (fleet.providers(), {row["cluster"] for row in fleet.rows()}) == (set(), {None})


def test_a_config_map_cluster_is_blocked_until_entries_are_enabled(fleet):
    fleet.sandbox.aws.create_seconds = 100
    fleet.cluster("prod", mode="CONFIG_MAP", env="prod")
    fleet.settle()
    assert "enableAccessEntries" in fleet.row(state="blocked")["reason"]
    assert fleet.associations("prod") == {"pay/api": "api"}

    fleet.store(**settings(enableAccessEntries=True))
    assert fleet.describe("prod")["accessConfig"]["authenticationMode"] == "API_AND_CONFIG_MAP"
    assert fleet.entries("prod")["api"] == {"View"}
    assert {row["state"] for row in fleet.rows()} == {"active"}
    assert fleet.writes()["eks:UpdateClusterConfig"] == 1


def test_the_agent_is_installed_where_needed_reinstalled_and_never_removed(fleet):
    fleet.cluster("prod", env="prod")
    fleet.cluster("auto", more={"computeConfig": {"enabled": True}}, env="prod")
    fleet.store(**settings(podIdentityAgent=True))
    fleet.eks().delete_addon(clusterName="prod", addonName="eks-pod-identity-agent")
    fleet.settle()
    fleet.store()
    for name in ("prod", "auto"):  # other nodes can join an Auto Mode cluster
        assert fleet.eks().list_addons(clusterName=name)["addons"] == ["eks-pod-identity-agent"]


def test_retagging_a_cluster_grants_and_revokes(fleet):
    fleet.cluster("c", env="dev")
    fleet.settle()
    fleet.retag("c", env="prod")
    fleet.settle()
    assert fleet.associations("c") == {"pay/api": "api"}
    fleet.eks().untag_resource(resourceArn=fleet.describe("c")["arn"], tagKeys=["env"])
    fleet.settle()
    assert (fleet.associations("c"), fleet.entries("c")) == ({}, {})


def test_clusters_of_one_name_are_kept_apart_and_other_regions_are_left_alone(fleet):
    regions = {"eu-west-1": "dev", "us-east-1": "prod", "ap-south-1": "prod"}
    for region, env in regions.items():
        fleet.cluster("twin", region, env=env)
    for converge in (fleet.settle, fleet.sweep):
        converge()
        for region in regions:
            fleet.regions["twin"] = region
            granted = {"pay/api": "api"} if region == "us-east-1" else {}
            assert fleet.associations("twin") == granted
