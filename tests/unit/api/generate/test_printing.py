"""What the options of `eksid role` do to the role."""

import json

import pytest
import yaml

from eksid.sandbox import ACCOUNT
from eksid_core.planning.trust.statements import listed
from tests.support.fleet import arn
from tests.unit.api.generate.support import (
    CLUSTER_NAME,
    ISSUER,
    OWN_PRESET,
    awkward_statement,
    many_statements,
    printed,
    resolved,
    role,
    saved,
)

NO_EFFECT = {"Action": "s3:GetObject", "Resource": "*"}
ALLOW = {"Effect": "Allow", **NO_EFFECT}


@pytest.fixture
def made(tmp_path):
    return lambda *arguments, **more: resolved(tmp_path, printed(*arguments, **more))


def tags(properties):
    return {tag["Key"]: tag["Value"] for tag in properties["Tags"]}


def statements(properties):
    (policy,) = properties["Policies"]
    return policy["PolicyDocument"]["Statement"]


def resources(properties):
    return {each["Sid"]: each["Resource"] for each in statements(properties)}


def issuers(number):
    return [word for n in range(number) for word in ("--issuer", f"{ISSUER}{n}")]


@pytest.mark.parametrize(
    ("options", "tag", "namespace", "name"),
    [
        ((), "vpc-cni", "kube-system", "aws-node"),
        (("--namespace", "net"), "vpc-cni@net", "net", "aws-node"),
        (("--service-account", "cni"), "kube-system/cni", "kube-system", "cni"),
    ],
)
def test_the_tag_and_the_trust_name_the_same_service_account(made, options, tag, namespace, name):
    properties = made("vpc-cni", *options, clusters="env=prod  region:eu-west-1")
    assert tags(properties) == {
        "eksid/clusters": "env=prod region:eu-west-1",
        "eksid/pod-identity": tag,
    }
    assert properties["AssumeRolePolicyDocument"]["Statement"] == [
        {
            "Effect": "Allow",
            "Principal": {"Service": "pods.eks.amazonaws.com"},
            "Action": ["sts:AssumeRole", "sts:TagSession"],
            "Condition": {
                "StringEquals": {
                    "aws:RequestTag/kubernetes-namespace": namespace,
                    "aws:RequestTag/kubernetes-service-account": name,
                }
            },
        }
    ]


def test_irsa_trusts_each_issuer_once_with_sub_and_aud(made):
    host = ISSUER.removeprefix("https://")
    properties = made("vpc-cni", "--trust", "irsa", "--issuer", ISSUER, "--issuer", f"{host}/")
    (statement,) = properties["AssumeRolePolicyDocument"]["Statement"]
    assert statement["Principal"] == {"Federated": arn(host, "oidc-provider")}
    assert statement["Condition"]["StringEquals"] == {
        f"{host}:sub": "system:serviceaccount:kube-system:aws-node",
        f"{host}:aud": "sts.amazonaws.com",
    }
    assert tags(properties) == {"eksid/clusters": "all", "eksid/irsa": "vpc-cni"}


def test_the_name_path_boundary_and_policies_are_set(made):
    extra, boundary = "arn:{partition}:iam::{account}:policy/a/extra", arn("edge", "policy")
    options = ("--name", "007", "--path", "addons", "--boundary", boundary, "--policy", extra)
    properties = made("vpc-cni", *options)
    assert (properties["RoleName"], properties["Path"]) == ("007", "/addons/")
    assert properties["PermissionsBoundary"] == boundary
    assert properties["ManagedPolicyArns"] == [
        arn("AmazonEKS_CNI_Policy", "policy", "aws"),
        arn("a/extra", "policy"),
    ]


def test_every_hosted_zone_must_be_asked_for(made):
    zone = "arn:aws:route53:::hostedzone/"
    assert resources(made("external-dns", "--hosted-zone", "*"))["KeepRecords"] == f"{zone}*"
    spellings = [w for z in ("Z1", "/hostedzone/Z2", f"{zone}Z3") for w in ("--hosted-zone", z)]
    assert resources(made("external-dns", *spellings)) == {
        "FindZones": "*",
        "KeepRecords": [f"{zone}Z1", f"{zone}Z2", f"{zone}Z3"],
    }


def test_only_the_stores_and_keys_that_were_named_can_be_read(made):
    secret = f"arn:aws:secretsmanager:*:{ACCOUNT}:secret:"
    assert resources(made("external-secrets", "--secret", "db", "--secret", "prod/*")) == {
        "FindSecrets": "*",
        "ReadSecrets": [f"{secret}db-??????", f"{secret}prod/*"],
    }
    assert resources(
        made("external-secrets", "--parameter", f"/{CLUSTER_NAME}/*", "--key", "1a")
    ) == {
        "FindSecrets": "*",
        "ReadParameters": f"arn:aws:ssm:*:{ACCOUNT}:parameter/{CLUSTER_NAME}/*",
        "Decrypt": f"arn:aws:kms:*:{ACCOUNT}:key/1a",
    }


def test_karpenter_changes_nothing_without_a_test_of_its_own_clusters_name(made):
    unscoped = [
        each["Sid"] for each in statements(made("karpenter")) if CLUSTER_NAME not in str(each)
    ]
    assert unscoped == ["Discover", "FindImages", "LaunchWithSharedResources", "ReadProfiles"]


def actions(properties, resource):
    on_it = [each["Action"] for each in statements(properties) if each["Resource"] == resource]
    return {action for each in on_it for action in listed(each)}


def test_velero_may_restore_encrypted_volumes_with_only_the_named_key(made):
    properties = made("velero", "--bucket", "backups", "--key", "1a")
    assert actions(properties, f"arn:aws:kms:*:{ACCOUNT}:key/1a") == {
        *("kms:Decrypt", "kms:DescribeKey", "kms:Encrypt", "kms:GenerateDataKey*"),
        *("kms:ReEncrypt*", "kms:CreateGrant", "kms:ListGrants", "kms:RevokeGrant"),
        *("kms:RetireGrant", "kms:ListRetirableGrants"),
    }
    (granting,) = [each for each in statements(properties) if "kms:CreateGrant" in each["Action"]]
    assert granting["Condition"] == {"Bool": {"kms:GrantIsForAWSResource": "true"}}
    assert "kms:" not in printed("velero", "--bucket", "backups")


def test_karpenter_may_reboot_its_own_nodes(made):
    (each,) = [s for s in statements(made("karpenter")) if "ec2:RebootInstances" in s["Action"]]
    assert each["Condition"]["StringEquals"] == {
        "aws:ResourceTag/eks:eks-cluster-name": CLUSTER_NAME
    }


def test_the_cni_may_discover_subnets_on_ipv6(made):
    needed = {"ec2:DescribeSecurityGroups", "ec2:DescribeSubnets"}
    assert needed <= actions(made("vpc-cni-ipv6"), "*")


@pytest.mark.parametrize(
    ("name", "policies"),
    [
        ("ebs-csi", ["AmazonEBSCSIDriverPolicyV2"]),
        ("efs-csi", ["AmazonEFSCSIDriverPolicy", "AmazonS3FilesCSIDriverPolicy"]),
    ],
)
def test_the_storage_drivers_get_the_policies_that_aws_recommends(made, name, policies):
    assert [each.rpartition("/")[2] for each in made(name)["ManagedPolicyArns"]] == policies


def test_the_presets_policy_can_be_replaced(made, tmp_path):
    own = saved(tmp_path, {"Version": "2012-10-17", "Statement": ALLOW})
    for name in ("ebs-csi", "velero"):
        properties = made(name, "--no-preset-policy", "--statements", own)
        assert statements(properties) == [ALLOW]
        assert "ManagedPolicyArns" not in properties
    bare = role("velero", "--clusters", "all", "--no-preset-policy")
    assert (bare.code, "has no permissions" in bare.err) == (0, True)


def test_a_preset_of_ones_own_is_tagged_with_its_service_account(made, tmp_path):
    properties = made(OWN_PRESET, "--bucket", "s3://logs/")
    assert tags(properties)["eksid/pod-identity"] == "logging/log-store"
    assert [each["Resource"] for each in statements(properties)] == [
        "arn:aws:s3:::logs",
        f"arn:aws:s3:::logs/{CLUSTER_NAME}/*",
    ]
    namesake = saved(
        tmp_path, {"name": "velero", "serviceAccount": "ops/v", "statements": NO_EFFECT}
    )
    assert tags(made(namesake))["eksid/pod-identity"] == "ops/v"


def test_a_deny_with_no_exceptions_given_denies_everywhere(made, tmp_path):
    deny = {"Effect": "Deny", "Action": "kms:*", "NotResource": "{key}"}
    preset = saved(tmp_path, {"name": "app", "serviceAccount": "a/b", "statements": deny})
    assert statements(made(preset)) == [{"Effect": "Deny", "Action": "kms:*", "Resource": "*"}]


def test_users_text_stays_text(made, tmp_path):
    added = saved(tmp_path, awkward_statement())
    assert statements(made("efs-csi", "--statements", added)) == [awkward_statement("aws", ACCOUNT)]


def test_statements_beyond_the_inline_limit_move_to_managed_policies(tmp_path):
    added = many_statements(12)
    template = yaml.safe_load(printed("efs-csi", "--statements", saved(tmp_path, added)))
    properties, *others = (each["Properties"] for each in template["Resources"].values())
    documents = [each["PolicyDocument"] for each in (*properties["Policies"], *others)]
    inline, *managed = (len(json.dumps(each, separators=(",", ":"))) for each in documents)
    assert inline <= 10_240
    assert max(managed) <= 6_144
    assert len(properties["ManagedPolicyArns"]) == 2 + len(managed)
    kept = [statement for each in documents for statement in each["Statement"]]
    assert sorted(kept, key=str) == sorted(added, key=str)


def test_what_needs_a_raised_quota_is_printed_with_a_warning():
    ran = role("efs-csi", "--clusters", "all", "--trust", "irsa", *issuers(6))
    assert (ran.code, "quota may be 2,048" in ran.err) == (0, True)
    assert yaml.safe_load(ran.out)["Resources"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["externaldns"], "Did you mean external-dns?"),
        (["velero@backup"], "give --namespace separately"),
        (["missing.yaml"], "Cannot read this file"),
        (["velero"], "velero needs --bucket"),
        (["external-dns"], "needs --hosted-zone. Name each one, or pass '*' for all."),
        (["cert-manager"], "cert-manager needs --hosted-zone"),
        (["aws-gateway-controller"], "aws-gateway-controller needs --bucket"),
        (["external-secrets", "--key", "1a"], "needs --secret or --parameter"),
        (["external-dns", "--bucket", "b"], "would narrow nothing"),
        (["external-dns", "--hosted-zone", "Z1", "--no-preset-policy"], "would narrow nothing"),
        (["external-dns", "--hosted-zone", "example.com"], "not a hosted zone's id"),
        (["external-dns", "--hosted-zone", ""], "not a hosted zone's id"),
        (["external-secrets", "--secret", ""], "not a secret's name"),
        (["velero", "--bucket", "a,b"], "one at a time"),
        (["velero", "--bucket", "arn:aws:sqs:us-east-1:123456789012:q"], "not a bucket's name"),
        (["ebs-csi", "--key", "alias/ebs"], "no alias"),
        (["ebs-csi", "--boundary", ""], "not a managed policy's ARN"),
        (["ebs-csi", "--policy", "ReadOnlyAccess"], "not a managed policy's ARN"),
        (["ebs-csi", "--name", "a b"], "cannot name a role"),
        (["ebs-csi", "--path", "${x}"], "not a role's path"),
        (["ebs-csi", "--namespace", ""], "not a Kubernetes namespace"),
        (["ebs-csi", "--clusters", "prod-*"], "only a mappings file"),
        (["ebs-csi", "--clusters", "team=${x}"], "IAM refuses '$'"),
        (["ebs-csi", "--clusters", " ".join(f"c{n}" for n in range(99))], "IAM takes 256"),
        (["ebs-csi", "--trust", "irsa"], "with --issuer"),
        (["ebs-csi", "--issuer", ISSUER], "Add --trust irsa"),
        (["ebs-csi", "--trust", "irsa", "--issuer", "http://a.example"], "https URL"),
        (["ebs-csi", "--trust", "irsa", *issuers(20)], "8,192 at most"),
        (["ebs-csi", *(f"--policy={arn(n, 'policy')}" for n in range(25))], "25 at most"),
        (["karpenter", "--trust", "both", *issuers(1)], "has no session tags"),
        (["karpenter", "--trust", "irsa", *issuers(2), "--irsa-cluster=a"], "one --issuer"),
        (
            ["karpenter", "--trust=irsa", *issuers(1), "--irsa-cluster=a", "--clusters=b"],
            "named 'a'",
        ),
    ],
)
def test_a_wrong_option_prints_no_role_and_says_why(arguments, message):
    ran = role(*arguments, "--clusters", "env=prod")
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_there_is_no_implicit_all():
    ran = role("ebs-csi")
    assert (ran.code, ran.out, "--clusters all" in ran.err) == (2, "", True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "The file is empty"),
        ("- Action: s3:GetObject\n  Resorce: '*'", ":2: Statement[0].Resorce: There is no such"),
        ({"Action": "s3:GetObject"}, "needs Resource or NotResource"),
        (NO_EFFECT, "needs an Effect"),
        ({"Statement": [ALLOW, NO_EFFECT]}, "Statement[1]: A statement needs an Effect"),
        (ALLOW | {"Effect": None}, "needs an Effect"),
        (ALLOW | {"Effect": "deny"}, "not Allow or Deny"),
        (ALLOW | {"Resource": "{buckt}/*"}, "Did you mean bucket?"),
        (ALLOW | {"Resource": "arn:aws:s3:::{bucket}"}, "stands for a whole ARN"),
        (ALLOW | {"Resource": "{bucket}/*"}, "need --bucket"),
        (ALLOW | {"Resource": {"Ref": "Bucket"}}, "Expected text"),
        (ALLOW | {"Resource": "arn:aws:s3:::{{resolve:ssm:name}}"}, "no way to escape"),
        (ALLOW | {"Resource": "arn:aws:s3:::a\nb"}, "IAM takes no '\\n'"),
        (ALLOW | {"Condition": None}, "Expected fields"),
        (ALLOW | {"Condition": {"StringEquals": {"Fn::Sub": "x"}}}, "not a condition key"),
        (ALLOW | {"Condition": {"StringEqual": {"aws:x": "y"}}}, "not a condition operator"),
        ([ALLOW | {"Sid": "Same"}] * 2, "have the Sid Same"),
        (many_statements(1, resources=200), "hold 10,240 together"),
        (many_statements(2, resources=100), "a managed one 6,144"),
    ],
)
def test_a_wrong_statement_prints_no_role_and_says_why(tmp_path, content, message):
    ran = role("efs-csi", "--clusters", "all", "--statements", saved(tmp_path, content))
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
