import json

from eksid.api import Installation
from eksid_core.planning.trust.statements import irsa_statement
from tests.support.fleet import ACCOUNT, arn, mapping
from tests.unit.api.access.test_who import by_hand, refusing

READ = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:Get*"}]}
READ["Statement"][0]["Resource"] = "*"


def only(side):
    return {(each.principal.rpartition("/")[2], each.kind, each.subject) for each in side.only_here}


def associate(fleet, cluster, name, **fields):
    fleet.eks().create_pod_identity_association(
        clusterName=cluster, namespace="pay", serviceAccount=name, roleArn=arn("api"), **fields
    )


def test_the_same_access_is_the_same_whoever_made_it_unless_a_read_fails(fleet):
    fleet.cluster("blue", mode="API_AND_CONFIG_MAP")
    fleet.cluster("green")
    api = fleet.role("api")
    fleet.store(mappings=[mapping("api", clusters="green", access=["view"], podIdentity=["pay/a"])])
    by_hand(fleet, api, "View", cluster="blue")
    associate(fleet, "blue", "a")
    by_hand(fleet, fleet.role("gone"), "ClusterAdmin", cluster="blue")
    fleet.iam.delete_role(RoleName="gone")

    ran = fleet.run("diff", "blue", f"{ACCOUNT}/us-east-1/green")
    assert (ran.code, ran.out) == (0, "blue and green have the same access: 2 ways in.\n")
    assert all(each in ran.err for each in ("in force on blue", "1 dead", "RBAC"))

    with refusing(fleet, "iam:GetAccountAuthorizationDetails"):
        ran = fleet.run("diff", "blue", "green", "--json")
    assert (ran.code, ran.json["same"]) == (1, None)
    with refusing(fleet, "eks:ListAccessEntries"):
        ran = fleet.run("diff", "blue", "green")
    assert (ran.code, ran.out, "Could not read" in ran.err) == (1, "", True)


def test_every_kind_of_difference_is_listed(fleet):
    for name in ("api", "named", "remade", "oncall", "nodes", "bare"):
        fleet.role(name)
    trust = {"Effect": "Allow", "Principal": {"AWS": arn("api")}, "Action": "sts:*"}
    fleet.role("data", json.dumps({"Version": "2012-10-17", "Statement": [trust]}))
    for cluster in ("blue", "green"):
        fleet.cluster(cluster)
    by_hand(fleet, arn("remade"), "View", cluster="green")
    fleet.iam.delete_role(RoleName="remade")
    by_hand(fleet, fleet.role("remade"), "View", cluster="blue")
    by_hand(fleet, arn("named"), "Edit", ["pay"], cluster="blue", username="ci")
    by_hand(fleet, arn("named"), "Edit", ["pay"], cluster="green")
    by_hand(fleet, arn("nodes"), cluster="blue", type="FARGATE_LINUX")
    by_hand(fleet, arn("bare"), cluster="blue")
    by_hand(fleet, arn("oncall"), "View", cluster="blue")
    associate(fleet, "blue", "target", targetRoleArn=arn("data"))
    associate(fleet, "green", "target")
    associate(fleet, "blue", "policy", disableSessionTags=True, policy=json.dumps(READ))
    associate(fleet, "green", "policy", disableSessionTags=True)
    fleet.settle()
    asked = ("--role", "oncall", "--clusters", "green", "--access", "view")
    fleet.run("grant", *asked, "--for", "1h", "--reason", "test", "--yes")
    fleet.settle()

    def default(role):
        return role, "username", f"arn:aws:sts::{ACCOUNT}:assumed-role/{role}/{{{{SessionName}}}}"

    result = Installation().diff("blue", "green")
    on_both_but_different = {
        ("api", "pod-identity", "pay/target"),
        ("api", "pod-identity", "pay/policy"),
        ("oncall", "access", "view"),
    }
    assert only(result.first) == on_both_but_different | {
        ("remade", "access", "view"),
        ("named", "username", "ci"),
        ("nodes", "node", "FARGATE_LINUX"),
        default("bare"),
    }
    assert only(result.second) == on_both_but_different | {default("named")}
    ran = fleet.run("diff", "blue", "green")
    assert (ran.code, ran.out.splitlines()[-1]) == (
        3,
        "7 only on blue, 4 only on green, 1 on both.",
    )
    assert all(each in ran.out for each in (arn("data"), "s3:Get*", "Temporary"))


def test_hand_written_irsa_differs_and_aws_auth_alone_is_never_the_same(fleet):
    for name, mode in (("blue", "API"), ("green", "API"), ("old", "CONFIG_MAP")):
        fleet.cluster(name, mode=mode)
    provider = arn(fleet.issuer("blue").removeprefix("https://"), "oidc-provider")
    fleet.role("legacy", json.dumps({"Statement": [irsa_statement(provider, ["pay/old"])]}))
    assert only(Installation().diff("blue", "green").first) == {("legacy", "irsa", "pay/old")}
    ran = fleet.run("diff", "old", "green", "--json")
    assert (ran.code, ran.json["same"]) == (3, None)


def test_each_name_must_be_one_cluster_of_its_own(fleet):
    fleet.cluster("blue")
    fleet.cluster("bluer")
    for names, error in (
        (("blue*", "blue"), "matches blue, bluer"),
        (("blue", "bleu"), "Did you mean blue"),
        (("blue", "us-east-1/blue"), "Name two clusters"),
    ):
        ran = fleet.run("diff", *names)
        assert (ran.code, error in ran.err) == (2, True), ran.err
