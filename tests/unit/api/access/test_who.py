import csv
import io
import json
from contextlib import contextmanager

from eksid.cli.spreadsheet import say_csv
from eksid.sandbox.aws import AwsError
from tests.support.fleet import POLICY, arn, trusting


def by_hand(fleet, principal, policy=None, namespaces=(), cluster="prod", **fields):
    entry = {"clusterName": cluster, "principalArn": principal}
    fleet.eks(cluster).create_access_entry(**entry, **fields)
    scope = {"type": "namespace", "namespaces": namespaces} if namespaces else {"type": "cluster"}
    if policy:
        fleet.eks(cluster).associate_access_policy(
            **entry, policyArn=POLICY.format(policy), accessScope=scope
        )


def associate(fleet, role, namespace, name="app", **fields):
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace=namespace, serviceAccount=name, roleArn=role, **fields
    )


def seen(ran, field="subject"):
    return {(way["principal"].rpartition("/")[2], way[field]) for way in ran.json["access"]}


@contextmanager
def refusing(fleet, action, when=lambda call: True):
    def refuse(call, proceed):
        if call.action == action and when(call):
            raise AwsError("AccessDeniedException", "Injected by the test.", 403)
        return proceed()

    fleet.sandbox.aws.middleware.append(refuse)
    yield
    fleet.sandbox.aws.middleware.remove(refuse)


def test_everything_live_is_listed_and_ours_says_who_let_it_in(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    fleet.role("api", clusters="all", pod_identity="pay/api", access="edit@pay")
    fleet.settle()
    fleet.apply(mappings=[{"name": "m", "role": "api", "clusters": "all", "access": ["edit@pay"]}])
    copied = fleet.entry("prod", arn("api"))["tags"]  # our owner tag does not make an entry ours
    by_hand(fleet, fleet.role("legacy"), "ClusterAdmin", tags=copied)
    by_hand(fleet, fleet.role("nodes"), type="FARGATE_LINUX")
    owned = [{"serviceAccount": "ebs-csi-controller-sa", "roleArn": fleet.role("ebs")}]
    fleet.eks().create_addon(
        clusterName="prod", addonName="aws-ebs-csi-driver", podIdentityAssociations=owned
    )

    ran = fleet.run("who", "--json")
    assert (ran.code, ran.err) == (0, "")
    assert seen(ran, "owner") == {
        ("api", "eksid"),
        ("legacy", "other"),
        ("nodes", "other"),
        ("ebs", "add-on"),
    }
    (edit,) = [way for way in ran.json["access"] if way["subject"] == "edit@pay"]
    assert {(g["source"], g["guardrail"], g["cause"]) for g in edit["grants"]} == {
        ("tags", "guardrails/open", "CreateRole"),
        ("file/platform/m", None, "apply platform"),
    }
    assert all(g["caller"].startswith("arn:") and g["granted"] for g in edit["grants"])
    out = fleet.run("who").out
    assert "other    role/legacy: access cluster-admin" in out
    assert "From tags, allowed by guardrail guardrails/open, granted " in out


def test_a_repair_keeps_the_first_grant_and_a_revocation_ends_it(fleet):
    def causes():
        return [g["cause"] for w in fleet.run("who", "--json").json["access"] for g in w["grants"]]

    fleet.cluster("prod")
    fleet.allow_everything()
    role = fleet.role("api", clusters="all", access="view")
    fleet.settle()
    fleet.eks().delete_access_entry(clusterName="prod", principalArn=role)
    fleet.settle()
    assert causes() == ["CreateRole"]
    fleet.untag("api", "access")
    fleet.untag("api", "clusters")
    fleet.settle()
    fleet.tag("api", clusters="all", access="view")
    fleet.settle()
    assert causes() == ["TagRole"]


def test_a_custom_policys_group_is_traced_to_its_mapping(fleet):
    fleet.cluster("prod")
    fleet.role("api")
    fleet.settle()
    fleet.apply(
        accessPolicies={"mesh": {"clusterRole": "istio-edit"}},
        mappings=[{"name": "m", "role": "api", "clusters": "all", "access": ["mesh@pay"]}],
    )
    (way,) = fleet.run("who", "--json").json["access"]
    assert (way["kind"], way["subject"]) == ("group", "eksid:mesh:pay")
    assert [(g["source"], g["cause"]) for g in way["grants"]] == [
        ("file/platform/m", "apply platform")
    ]


def test_a_namespace_is_reached_by_its_scope_a_pattern_the_cluster_and_maybe_rbac(fleet):
    fleet.cluster("prod")
    by_hand(fleet, fleet.role("exact"), "Edit", ["dev-a", "pay"])
    by_hand(fleet, fleet.role("pattern"), "Edit", ["dev-*"])
    by_hand(fleet, fleet.role("wide"), "View")
    by_hand(fleet, fleet.role("grouped"), kubernetesGroups=["ops"])
    by_hand(fleet, fleet.role("named"), username="ci")
    associate(fleet, fleet.role("pod"), "dev-a")
    associate(fleet, arn("pod"), "dev-b")
    assert seen(fleet.run("who", "--namespace", "dev-a", "--json")) == {
        ("exact", "edit@dev-a"),
        ("pattern", "edit@dev-*"),
        ("wide", "view"),
        ("grouped", "ops"),
        ("named", "ci"),
        ("pod", "dev-a/app"),
    }
    assert "group ops (may reach dev-a" in fleet.run("who", "--namespace", "dev-a").out


def test_filters_pick_a_cluster_a_principal_or_a_target_role(fleet):
    fleet.cluster("prod")
    fleet.cluster("dev", region="eu-west-1")
    by_hand(fleet, fleet.role("a"), "View")
    by_hand(fleet, fleet.role("b"), "View", cluster="dev")
    associate(fleet, arn("a"), "bi", targetRoleArn=arn("lake", account="444455556666"))
    assert seen(fleet.run("who", "--cluster", "dev", "--json")) == {("b", "view")}
    assert seen(fleet.run("who", "--principal", "b", "--json"), "cluster") == {("b", "dev")}
    assert seen(fleet.run("who", "--principal", "lake", "--json")) == {("a", "bi/app")}


def test_more_than_a_page_is_read(fleet):
    fleet.cluster("prod")
    role = fleet.role("api")
    for number in range(101):
        associate(fleet, role, "pay", f"app-{number}")
    assert len(seen(fleet.run("who", "--json"))) == 101


def test_entries_of_deleted_and_recreated_principals_are_dead(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    fleet.role("ours", clusters="all", access="view")
    for name in ("deleted", "recreated", "fine"):
        by_hand(fleet, fleet.role(name), "View")
    fleet.settle()
    with fleet.events_lost():
        for name in ("ours", "deleted", "recreated"):
            fleet.iam.delete_role(RoleName=name)
        fleet.role("ours")
        fleet.role("recreated")
    again = "The role was deleted and recreated after this entry was made."
    ran = fleet.run("who", "--json")
    assert ran.code == 3
    assert seen(ran, "dead") == {
        ("ours", again),
        ("recreated", again),
        ("deleted", "The role was deleted."),
        ("fine", None),
    }
    assert fleet.run("who", "--principal", "fine").code == 0


def test_trust_that_refuses_or_is_too_wide_is_marked_from_one_listing_of_iam(fleet):
    fleet.cluster("prod")
    for number in range(10):
        associate(fleet, fleet.role(f"fine-{number}"), "pay", f"app-{number}")
    associate(fleet, fleet.role("changed"), "pay")
    ec2 = trusting("ec2.amazonaws.com")
    fleet.iam.update_assume_role_policy(RoleName="changed", PolicyDocument=ec2)
    issuer = fleet.issuer("prod").removeprefix("https://")
    anyone = {
        "Effect": "Allow",
        "Principal": {"Federated": arn(issuer, "oidc-provider")},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {"StringLike": {f"{issuer}:sub": "system:serviceaccount:pay:*"}},
    }
    fleet.role("wide", json.dumps({"Version": "2012-10-17", "Statement": [anyone]}))
    fleet.store(mappings=[{"name": "m", "role": "wide", "clusters": "all", "irsa": ["pay/api"]}])
    with refusing(fleet, "iam:GetRole"):
        ran = fleet.run("who", "--json")
    assert ran.code == 3
    assert {each for each in seen(ran, "code") if each[1]} == {
        ("changed", "trust-refuses"),
        ("wide", "trust-too-wide"),
    }
    assert [name for name, dead in seen(ran, "dead") if dead] == ["changed"]
    assert "also admits other service accounts" in fleet.run("who", "--principal", "wide").out


def test_an_unreadable_iam_is_reported_makes_nothing_dead_and_hides_only_irsa(fleet):
    fleet.cluster("prod")
    by_hand(fleet, fleet.role("api"), "View")
    fleet.store(mappings=[{"name": "m", "role": "api", "clusters": "all", "irsa": ["pay/api"]}])
    with refusing(fleet, "iam:GetRole"):
        ran = fleet.run("who", "--json")
    assert (ran.code, seen(ran)) == (1, {("api", "view")})
    assert seen(ran, "dead") == {("api", None)}
    assert "dead entries are not flagged" in ran.err
    assert "the IRSA roles of" in ran.err


def test_clusters_with_aws_auth_are_named(fleet):
    fleet.cluster("both", mode="API_AND_CONFIG_MAP")
    fleet.cluster("new")
    fleet.cluster("prod", mode="CONFIG_MAP")
    associate(fleet, fleet.role("api"), "pay")
    ran = fleet.run("who", "--json")
    assert (ran.code, seen(ran)) == (0, {("api", "pay/app")})
    assert [each["name"] for each in ran.json["clusters"] if each["aws_auth"]] == ["both", "prod"]
    assert "aws-auth is also in force on both, prod" in ran.err


def test_an_unreadable_cluster_is_reported_and_the_rest_are_listed(fleet):
    role = fleet.role("api")
    for name in ("locked", "prod"):
        fleet.cluster(name)
        by_hand(fleet, role, "View", cluster=name)
    with refusing(fleet, "eks:DescribeAccessEntry", lambda c: c.params["clusterName"] == "locked"):
        ran = fleet.run("who", "--json")
    assert (ran.code, seen(ran, "cluster")) == (1, {("api", "prod")})
    assert [each["name"] for each in ran.json["clusters"] if not each["read"]] == ["locked"]
    assert "us-east-1/locked: DescribeAccessEntry failed" in ran.err


def test_a_question_that_cannot_be_answered_is_wrong_input(fleet):
    for arguments in ("--csv --html", "--cluster typo", "--namespace a*", "--namespace A"):
        ran = fleet.run("who", *arguments.split())
        assert (ran.code, ran.out) == (2, ""), arguments


def test_what_users_wrote_stays_text_in_every_format(fleet):
    fleet.cluster("prod")
    by_hand(fleet, fleet.role("api"), kubernetesGroups=["=1+1", "</script>\x1b[2J"])
    rows = list(csv.DictReader(io.StringIO(fleet.run("who", "--csv").out)))
    assert {row["subject"] for row in rows} == {"'=1+1", r"</script>\x1b[2J"}
    assert r"</script>\x1b[2J" in fleet.run("who").out
    page = fleet.run("who", "--html").out
    assert "=1+1" in page
    assert page.count("</script>") == page.count("<script")


def test_no_csv_cell_can_start_a_formula_or_a_line(capsys):
    say_csv(["a"], [[cell] for cell in ("+1", "-1", "@a", " =1", "\t=1", 'a\n=1;"', None)])
    cells = [cell for (cell,) in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert cells == ["a", "'+1", "'-1", "'@a", "' =1", r"\t=1", r'a\n=1;"', ""]


def test_a_filter_describes_only_what_could_answer_it_and_still_offers_near_names(fleet):
    fleet.cluster("prod")
    for name in ("payments", "search"):
        by_hand(fleet, fleet.role(name), "Edit", [name])
        associate(fleet, arn(name), name)

    with refusing(fleet, "eks:DescribeAccessEntry", lambda c: "search" in c.params["principalArn"]):
        ran = fleet.run("who", "--principal", "payments", "--json")
        assert (ran.code, seen(ran)) == (
            0,
            {("payments", "edit@payments"), ("payments", "payments/app")},
        )
        assert "Did you mean search?" in fleet.run("who", "--principal", "saerch").err
    with refusing(fleet, "eks:DescribePodIdentityAssociation"):
        ran = fleet.run("who", "--namespace", "saerch", "--json")
        assert (ran.code, seen(ran)) == (0, set())
        assert "Did you mean search?" in ran.err
