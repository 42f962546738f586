import pytest

from tests.support.fleet import ACCOUNT, POLICY, arn
from tests.unit.api.migrate.test_aws_auth import OFFLINE, ON, PROD, config_map, row

PATH = "aws-reserved/sso.amazonaws.com/eu-west-1"
SSO = "AWSReservedSSO_Admin_Read_00112233aabbccdd"
TWIN = "AWSReservedSSO_Admin_Read_ffffffffffffffff"
AUDIT = {"permissionSet": "Admin_Read", "clusters": PROD, "groups": ["audit"]}


def eksctl(principal):
    entries = [{"principalARN": principal, "kubernetesGroups": ["audit"]}]
    metadata = {"name": "prod", "region": "us-east-1"}
    return {
        "kind": "ClusterConfig",
        "metadata": metadata,
        "accessConfig": {"accessEntries": entries},
    }


def terraform(principal):
    values = {
        "access_entry_arn": f"arn:aws:eks:us-east-1:{ACCOUNT}:access-entry/prod/role/x",
        "cluster_name": "prod",
        "principal_arn": principal,
        "kubernetes_groups": ["audit"],
    }
    kind = "aws_eks_access_entry"
    entry = {"address": f"{kind}.a", "mode": "managed", "type": kind, "name": "a", "values": values}
    return {"format_version": "1.0", "values": {"root_module": {"resources": [entry]}}}


def whom(got):
    return [(field, each[field]) for each in got.mappings for field in list(each)[:1]]


@pytest.mark.parametrize(
    "document",
    [config_map(row(SSO, "audit")), eksctl(arn(f"{PATH}/{SSO}")), terraform(arn(f"{PATH}/{SSO}"))],
)
def test_a_role_becomes_its_permission_set_and_the_risk_is_said(imported, document):
    got = imported(document, *OFFLINE)
    assert (got.code, got.mappings) == (0, [AUDIT])
    assert any("gives new access now" in note for note in got.said("note"))


@pytest.mark.parametrize(
    "document",
    [
        config_map(row(SSO, "audit", account="999999999999")),
        config_map(row(SSO, "audit"), row(TWIN, "system:masters")),
        eksctl(arn(f"lookalike/{SSO}")),
    ],
)
def test_a_role_stays_if_the_permission_set_could_mean_another(imported, document):
    assert {field for field, _ in whom(imported(document, *OFFLINE))} == {"role"}


def test_a_cluster_of_unknown_account_gets_a_warning(imported):
    got = imported(config_map(row(SSO, "audit")), "--cluster", "us-east-1/prod", "--offline")
    assert (got.code, got.mappings) == (3, [AUDIT])
    assert "another account's people" in got.said("warning")[0]


def test_iam_decides_and_the_entry_is_adopted_as_it_is(fleet, imported):
    fleet.cluster("prod")
    entry = {"clusterName": "prod", "principalArn": fleet.role(f"{PATH}/{SSO}")}
    fleet.eks().create_access_entry(**entry)
    fleet.eks().associate_access_policy(
        **entry, policyArn=POLICY.format("View"), accessScope={"type": "cluster"}
    )
    stale = imported(config_map(row(TWIN, "system:masters")), *ON)
    assert (stale.mappings, len(stale.said("refused"))) == ([], 1)
    assert whom(imported(config_map(row(SSO.lower())), *ON)) == [("permissionSet", "Admin_Read")]

    got, before = imported(None, "--live"), fleet.entries("prod")
    assert whom(got) == [("permissionSet", "Admin_Read")]
    fleet.store(mappings=got.file["mappings"])
    assert fleet.run("adopt", "--all", "--yes").code == 0
    fleet.settle()
    assert (fleet.row()["state"], fleet.entries("prod")) == ("active", before)

    fleet.role(f"{PATH}/{TWIN}")
    got = imported(config_map(row(SSO, "audit")), *ON)
    assert whom(got) == [("role", arn(f"{PATH}/{SSO}"))]
