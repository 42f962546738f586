"""What `eksid role --format terraform` prints, given to the real provider."""

import json

from eksid.sandbox import ACCOUNT
from eksid_core.model.presets import SERVICE_ACCOUNTS
from tests.external.terraform.support import initialise, terraform
from tests.unit.api.generate.support import (
    ISSUER,
    OWN_PRESET,
    awkward_statement,
    least,
    many_statements,
    narrowed,
    printed,
    resolved,
    saved,
)

AS_TERRAFORM = ("--format", "terraform")


def test_every_preset_validates_and_is_formatted_in_one_folder(tmp_path):
    irsa = ("--trust", "both", "--issuer", ISSUER, "--irsa-cluster", "old")
    boundary = ("--boundary", "arn:{partition}:iam::{account}:policy/edge")
    for name in SERVICE_ACCOUNTS:
        full = printed(*narrowed(name), *irsa, *boundary, "--name", f"2.{name}", *AS_TERRAFORM)
        (tmp_path / f"{name}-full.tf").write_text(full)
        (tmp_path / f"{name}.tf").write_text(printed(*least(name), *AS_TERRAFORM))
    initialise(tmp_path)
    assert json.loads(terraform(tmp_path, "validate", "-json"))["diagnostics"] == []
    assert terraform(tmp_path, "fmt", "-diff") == ""


def test_applying_makes_the_same_roles_as_cloudformation_and_they_are_associated(fleet, tmp_path):
    fleet.cluster("us", env="prod")
    fleet.cluster("eu", "eu-west-1", env="prod")
    fleet.allow_everything()
    roles = {
        "karpenter": ["karpenter"],
        "efs-csi": ["efs-csi", "--statements", saved(tmp_path, awkward_statement())],
        "log-store": [
            OWN_PRESET,
            "--bucket=b",
            "--statements",
            saved(tmp_path, many_statements(6)),
        ],
    }
    text = "\n".join(printed(*each, *AS_TERRAFORM, clusters="env=prod") for each in roles.values())
    folder = initialise(tmp_path / "module", text)
    endpoint = fleet.sandbox.environment()["AWS_ENDPOINT_URL"]
    terraform(folder, "apply", "-auto-approve", endpoint=endpoint)
    fleet.settle()

    for cluster in ("us", "eu"):
        assert sorted(fleet.associations(cluster).values()) == sorted(roles)
    inline = {
        name: fleet.iam.get_role_policy(RoleName=name, PolicyName="permissions")["PolicyDocument"]
        for name in roles
    }
    assert inline["efs-csi"]["Statement"] == [awkward_statement("aws", ACCOUNT)]
    assert (
        inline["karpenter"]
        == resolved(tmp_path, printed("karpenter"))["Policies"][0]["PolicyDocument"]
    )
    attached = fleet.iam.list_attached_role_policies(RoleName="log-store")["AttachedPolicies"]
    assert [each["PolicyName"] for each in attached] == ["log-store-1"]
