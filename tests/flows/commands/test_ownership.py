import pytest

from eksid.sandbox.aws import AwsError
from tests.support.fleet import POLICY, arn, in_minutes

API = {
    "name": "api",
    "role": "api",
    "clusters": "all",
    "podIdentity": ["pay/api"],
    "access": ["view"],
}
PROVIDER = [{"clusters": "all", "oidcProvider": True}]


@pytest.fixture(autouse=True)
def made_by_hand(fleet):
    fleet.cluster("prod")
    role = fleet.role("api")
    fleet.settle()
    on_prod = {"clusterName": "prod"}
    fleet.eks().create_pod_identity_association(
        **on_prod, namespace="pay", serviceAccount="api", roleArn=role
    )
    fleet.eks().create_access_entry(**on_prod, principalArn=role)
    give(fleet, "View")
    fleet.iam.create_open_id_connect_provider(
        Url=fleet.issuer("prod"), ClientIDList=["sts.amazonaws.com"]
    )


def give(fleet, policy):
    fleet.eks().associate_access_policy(
        clusterName="prod",
        principalArn=arn("api"),
        policyArn=POLICY.format(policy),
        accessScope={"type": "cluster"},
    )


def states(fleet):
    fleet.settle()
    return {row["kind"]: row["state"] for row in fleet.rows()}


def test_adopting_changes_nothing_but_the_owner_and_lets_eksid_revoke(fleet):
    fleet.store(mappings=[API], clusterSettings=PROVIDER)
    assert fleet.run("adopt", "--dry-run").code == 3
    assert set(states(fleet).values()) == {"external"}

    assert fleet.run("adopt", "--yes").code == 0
    assert set(states(fleet).values()) == {"active"}
    assert fleet.writes() == {}
    fleet.store()
    assert (fleet.associations("prod"), fleet.entries("prod"), fleet.providers()) == ({}, {}, set())


@pytest.mark.parametrize(("verb", "ends"), [("adopt", "active"), ("release", "external")])
def test_a_record_that_cannot_be_saved_is_named_and_a_second_run_finishes(fleet, verb, ends):
    fleet.store(mappings=[API])
    if verb == "release":
        fleet.run("adopt", "--yes")
        fleet.settle()

    def refuse_the_entry(call, proceed):
        saves = call.operation == "BatchWriteItem" and ":user/" in call.caller
        if saves and "resources#" in (sent := str(call.params)) and "entry#" in sent:
            raise AwsError("AccessDeniedException", "Injected by the test.", 403)
        return proceed()

    fleet.sandbox.aws.middleware.append(refuse_the_entry)
    ran = fleet.run(verb, "--all", "--yes", "--json")
    (failure,) = ran.json["failures"]
    assert (ran.code, arn("api") in failure, states(fleet)["pod-identity"]) == (1, True, ends)
    fleet.sandbox.aws.middleware.remove(refuse_the_entry)
    assert fleet.run(verb, "--all", "--yes").code == 0
    assert set(states(fleet).values()) == {ends}


def test_adopting_reduces_no_access_without_prune(fleet):
    give(fleet, "Edit")
    fleet.store(mappings=[API])
    ran = fleet.run("adopt", "--yes")
    assert ran.code == 3
    assert "would remove edit" in ran.out
    assert states(fleet) == {"pod-identity": "active", "access": "external"}
    assert fleet.entries("prod") == {"api": {"View", "Edit"}}

    assert fleet.run("adopt", "--prune", "--yes").code == 0
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"View"}}


def test_an_addons_association_is_not_adopted_even_with_prune(fleet):
    owned = [{"serviceAccount": "ebs-csi-controller-sa", "roleArn": fleet.role("theirs")}]
    fleet.eks().create_addon(
        clusterName="prod", addonName="aws-ebs-csi-driver", podIdentityAssociations=owned
    )
    before = fleet.association_details("prod")
    fleet.store(mappings=[API | {"podIdentity": ["kube-system/ebs-csi-controller-sa"]}])
    assert "never touches" in fleet.run("adopt", "--prune", "--yes").out
    fleet.settle()
    assert fleet.association_details("prod") == before


def test_releasing_warns_of_expiry_and_then_nothing_revokes(fleet):
    fleet.apply(mappings=[API | {"expires": in_minutes(60)}], clusterSettings=PROVIDER)
    fleet.run("adopt", "--yes")
    fleet.settle()
    assert fleet.run("release", "--yes").code == 2

    ran = fleet.run("release", "--all", "--yes")
    assert (ran.code, ran.out.count("It becomes permanent.")) == (0, 2)
    assert set(states(fleet).values()) == {"external"}
    fleet.apply()
    assert fleet.entries("prod") == {"api": {"View"}}
    assert not fleet.association_details("prod")["pay/api"].get("tags")
    assert fleet.providers() == {fleet.issuer("prod")}
    actions = [line["action"] for line in fleet.run("history", "--json").json["history"]]
    assert (actions.count("adopted"), actions.count("released")) == (3, 3)
