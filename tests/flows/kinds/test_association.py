import json

import pytest

from tests.support.fleet import arn

WAREHOUSE = arn("warehouse", account="444455556666")
POLICY = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "s3:Get*", "Resource": "*"}],
}


@pytest.fixture(autouse=True)
def prod(fleet):
    fleet.cluster("prod", env="prod")
    fleet.allow_everything()


def mapping(role, *pod_identity):
    return {"name": role, "role": role, "clusters": "all", "podIdentity": list(pod_identity)}


def by_hand(fleet, role, name="api"):
    return fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="pay", serviceAccount=name, roleArn=role
    )["association"]


def test_a_tag_reaches_every_region_is_repaired_and_revokes_when_it_goes(fleet):
    fleet.cluster("prod-eu", "eu-west-1", env="prod")
    fleet.cluster("dev", env="dev")
    fleet.role("apps/api", clusters="env=prod", pod_identity="pay/api pay/worker")
    fleet.settle()

    both = {"pay/api": "apps/api", "pay/worker": "apps/api"}
    assert fleet.associations("prod") == fleet.associations("prod-eu") == both
    assert fleet.associations("dev") == {}
    assert {row["state"] for row in fleet.rows()} == {"active"}

    ids = {name: each["associationId"] for name, each in fleet.association_details("prod").items()}
    fleet.eks().delete_pod_identity_association(clusterName="prod", associationId=ids["pay/api"])
    fleet.eks().update_pod_identity_association(
        clusterName="prod", associationId=ids["pay/worker"], roleArn=fleet.role("intruder")
    )
    fleet.settle()
    assert fleet.associations("prod") == both

    fleet.untag("api", "pod_identity")
    fleet.settle()
    assert fleet.associations("prod") == fleet.associations("prod-eu") == {}


def test_every_field_is_set_changed_and_cleared_in_place(fleet):
    fleet.role("reports")
    plain = {"namespace": "bi", "serviceAccount": "reports"}
    full = plain | {"targetRoleArn": WAREHOUSE, "disableSessionTags": True, "policy": POLICY}
    fleet.store(mappings=[mapping("reports", full)])
    made = fleet.association_details("prod")["bi/reports"]
    assert (made["targetRoleArn"], made["disableSessionTags"]) == (WAREHOUSE, True)
    assert json.loads(made["policy"]) == POLICY

    fleet.store(mappings=[mapping("reports", plain)])
    cleared = fleet.association_details("prod")["bi/reports"]
    assert cleared["associationId"] == made["associationId"]
    assert not any(map(cleared.get, ("targetRoleArn", "disableSessionTags", "policy")))


def test_a_service_account_moves_in_place_and_a_refused_move_still_revokes(fleet):
    fleet.role("old", clusters="all", pod_identity="pay/api")
    fleet.role("new")
    fleet.settle()
    before = fleet.association_details("prod")["pay/api"]["associationId"]
    fleet.store(mappings=[mapping("new", "pay/api")])
    after = fleet.association_details("prod")["pay/api"]
    assert (after["associationId"], after["roleArn"]) == (before, arn("new"))

    with (
        fleet.failing("eks:UpdatePodIdentityAssociation"),
        fleet.failing("eks:CreatePodIdentityAssociation"),
    ):
        fleet.store(mappings=[])
    assert fleet.associations("prod") == {}
    assert fleet.row()["state"] == "blocked"


def test_the_holder_stays_and_no_name_decides_between_the_others(fleet):
    fleet.role("m", clusters="all", pod_identity="pay/api")
    fleet.settle()
    fleet.role("b", clusters="all", pod_identity="pay/api")
    fleet.role("a", clusters="all", pod_identity="pay/api")
    fleet.settle()
    assert fleet.associations("prod") == {"pay/api": "m"}

    fleet.untag("m", "pod_identity")
    fleet.settle()
    assert fleet.associations("prod") == {}
    assert [(row["state"], row["code"]) for row in fleet.rows()] == [("conflict", "tied")] * 2

    fleet.untag("a", "pod_identity")
    fleet.settle()
    assert fleet.associations("prod") == {"pay/api": "b"}


def test_others_associations_are_never_changed_and_ours_is_made_once_one_goes(fleet):
    by_hand(fleet, fleet.role("api"), "same")
    rival = by_hand(fleet, fleet.role("other"))
    owned = [{"serviceAccount": "ebs-csi-controller-sa", "roleArn": arn("other")}]
    fleet.eks().create_addon(
        clusterName="prod", addonName="aws-ebs-csi-driver", podIdentityAssociations=owned
    )
    theirs, ebs = fleet.association_details("prod"), "kube-system/ebs-csi-controller-sa"
    fleet.tag("api", clusters="all", pod_identity=f"pay/same pay/api {ebs}")
    fleet.settle()
    states = {row["subject"]: row["state"] for row in fleet.rows()}
    assert states == {"pay/same": "external", "pay/api": "conflict", ebs: "conflict"}
    assert "add-on" in fleet.row(subject=ebs)["reason"]
    fleet.tag("api", pod_identity="pay/api")
    fleet.sweep(deep=True)
    assert (fleet.association_details("prod"), fleet.writes()) == (theirs, {})

    fleet.eks().delete_pod_identity_association(
        clusterName="prod", associationId=rival["associationId"]
    )
    fleet.settle()
    assert fleet.associations("prod")["pay/api"] == "api"
