import pytest

from tests.support.fleet import ACCOUNT, POLICY, arn

SHOP = "shop region:eu-west-1"
API = {"namespace": "web", "serviceAccountName": "api", "roleARN": arn("apps/api")}


def config(**sections):
    metadata = {"name": "shop", "region": "eu-west-1"}
    return {"kind": "ClusterConfig", "metadata": metadata, **sections}


def entry(scope):
    policies = [{"policyARN": POLICY.format("Edit"), "accessScope": scope}]
    return {"principalARN": arn("ci"), "accessPolicies": policies}


def test_every_kind_of_grant_comes_over(imported):
    narrowed = {"targetRoleARN": arn("far", account="999988887777"), "disableSessionTags": True}
    old = {"metadata": {"name": "old"}, "roleName": "old"}
    got = imported(
        config(
            iam={
                "withOIDC": True,
                "podIdentityAssociations": [API | narrowed],
                "serviceAccounts": [old],
            },
            accessConfig={"accessEntries": [entry({"type": "namespace", "namespaces": ["a-*"]})]},
            iamIdentityMappings=[{"arn": arn("ops"), "groups": ["system:masters"]}],
            addons=[{"name": "vpc-cni", "useDefaultPodIdentityAssociations": True}],
        ),
        "--offline",
    )
    association = {"namespace": "web", "serviceAccount": "api", "disableSessionTags": True}
    association["targetRoleArn"] = narrowed["targetRoleARN"]
    assert got.mappings == [
        {"role": arn("apps/api"), "clusters": SHOP, "podIdentity": [association]},
        {"role": arn("ci"), "clusters": SHOP, "access": ["edit@a-*"]},
        {"role": "old", "clusters": SHOP, "irsa": ["default/old"]},
        {"role": "ops", "clusters": SHOP, "access": ["cluster-admin"]},
    ]
    assert got.file["clusterSettings"] == [{"clusters": SHOP, "oidcProvider": True}]
    assert (got.code, got.file["accounts"], len(got.said("skipped"))) == (0, [ACCOUNT], 1)


@pytest.mark.parametrize(
    "scope",
    [
        None,
        {"type": "namespace"},
        {"type": "namespace", "namespaces": [""]},
        {"type": "cluster", "namespaces": ["web"]},
    ],
)
def test_a_doubtful_scope_never_becomes_the_whole_cluster(imported, scope):
    got = imported(config(accessConfig={"accessEntries": [entry(scope)]}), "--offline")
    assert (got.code, got.mappings) == (3, [])


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"namespace": "dns", "serviceAccountName": "dns"}, "eksctl makes the role"),
        (API | {"namespace": "web-*"}, "no wildcards"),
        (API | {"namespace": "x", "polcy": "{}"}, "Did you mean policy?"),
        (API | {"roleARN": arn("other")}, "is also in"),
    ],
)
def test_a_bad_association_is_refused_and_the_rest_import(imported, bad, reason):
    got = imported(config(iam={"podIdentityAssociations": [API, bad]}), "--offline")
    assert got.mappings == [{"role": arn("apps/api"), "clusters": SHOP, "podIdentity": ["web/api"]}]
    assert reason in got.said("refused")[0]


def test_another_cluster_than_the_files_is_wrong_input(cli):
    assert cli(config(), "--offline", "--cluster", "us-east-1/shop").code == 2


def test_a_file_that_names_no_cluster_says_where_the_name_goes(cli):
    ran = cli(config(metadata={"region": "eu-west-1"}), "--offline")
    assert (ran.code, "no metadata.name" in ran.err) == (2, True)


def test_every_field_about_identity_that_stays_behind_is_named(imported):
    document = config(
        addons=[{"name": "ebs", "attachPolicyARNs": ["a"], "wellKnownPolicies": {"x": True}}],
        addonsConfig={"autoApplyPodIdentityAssociations": True},
        iam={
            "serviceRoleARN": arn("eks"),
            "podIdentityAssociations": [API | {"permissionPolicyARNs": ["a"]}],
        },
        accessConfig={"bootstrapClusterCreatorAdminPermissions": True},
        managedNodeGroups=[{"iam": {"withAddonPolicies": {"ebs": True}}, "labels": {"role": "a"}}],
        identityProviders=[{"type": "oidc"}],
        upgradePolicy={"supportType": "STANDARD"},
    )
    got = imported(document, "--offline")
    named = {note.partition("over: ")[2].partition(".")[0] for note in got.said("skipped")}
    assert named == {
        "attachPolicyARNs, wellKnownPolicies",
        "autoApplyPodIdentityAssociations",
        "serviceRoleARN",
        "permissionPolicyARNs",
        "bootstrapClusterCreatorAdminPermissions",
        "withAddonPolicies",
        "identityProviders",
    }
    assert (got.code, len(got.mappings)) == (0, 1)


@pytest.mark.parametrize(
    ("access", "earlier"),
    [
        ({"accessEntries": [entry(None)]}, []),
        ({"authenticationMode": "API"}, []),
        ({}, [{"arn": arn("ci"), "groups": ["audit"]}]),
    ],
    ids=["overridden by a refused entry", "ignored in this mode", "never added"],
)
def test_an_identity_mapping_that_is_not_in_force_gives_nothing(imported, access, earlier):
    admin = {"arn": arn("ci"), "groups": ["system:masters"], "noDuplicateARNs": True}
    got = imported(config(accessConfig=access, iamIdentityMappings=[*earlier, admin]), "--offline")
    assert (got.code, [each for each in got.mappings if "access" in each]) == (3, [])


def test_an_entry_for_the_root_user_is_left_for_a_decision(imported):
    root = {"principalARN": f"arn:aws:iam::{ACCOUNT}:root"}
    got = imported(config(accessConfig={"accessEntries": [root]}), "--offline")
    assert "Decide whether root" in got.said("refused")[0]
