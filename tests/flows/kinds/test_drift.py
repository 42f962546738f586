"""Every field that someone could set on a resource of ours is compared."""

import botocore.session
import pytest

ADDRESS = {"clusterName", "clientRequestToken"}
ASSOCIATION = {"roleArn", "targetRoleArn", "disableSessionTags", "policy", "workloadIdentityConfig"}
ENTRY = {"principalArn", "kubernetesGroups", "username"}

# When botocore gains a field, compare it in the kind's driver, and then add it here.
KNOWN_FIELDS = {
    "CreatePodIdentityAssociationRequest": {
        *ADDRESS,
        *ASSOCIATION,
        "namespace",
        "serviceAccount",
        "tags",
    },
    "UpdatePodIdentityAssociationRequest": {*ADDRESS, *ASSOCIATION, "associationId"},
    "CreateAccessEntryRequest": {*ADDRESS, *ENTRY, "type", "tags"},
    "UpdateAccessEntryRequest": {*ADDRESS, *ENTRY},
    "AssociateAccessPolicyRequest": {"clusterName", "principalArn", "policyArn", "accessScope"},
    "AccessScope": {"type", "namespaces"},
}


@pytest.mark.parametrize("shape", KNOWN_FIELDS)
def test_eks_has_no_field_that_eksid_does_not_know(shape):
    model = botocore.session.get_session().get_service_model("eks")
    assert set(model.shape_for(shape).members) == KNOWN_FIELDS[shape]


def test_workload_identity_on_our_association_is_switched_off(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.settle()
    id = fleet.association_details("prod")["pay/api"]["associationId"]
    identity = {"enabled": True, "templateArn": "arn:template", "providerArn": "arn:provider"}
    with fleet.events_lost():
        fleet.eks().update_pod_identity_association(
            clusterName="prod", associationId=id, workloadIdentityConfig=identity
        )
    fleet.sweep(deep=True)
    found = fleet.association_details("prod")["pay/api"]
    assert (found["associationId"], found["workloadIdentityConfig"]) == (id, {"enabled": False})
    fleet.writes()
    fleet.sweep(deep=True)
    assert fleet.writes() == {}
