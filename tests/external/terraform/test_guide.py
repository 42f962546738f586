"""examples/terraform, with eks/ in place of terraform-aws-modules/eks."""

import json
import re
from pathlib import Path

from tests.external.deployed.support import ROOT
from tests.external.terraform.support import initialise, terraform
from tests.support.fleet import mapping, trusting

EXAMPLE = ROOT / "examples/terraform"
NAIVE = """
module "eks" {
  enable_cluster_creator_admin_permissions = true
  enable_irsa                              = true
  addons = {
    eks-pod-identity-agent = {}
    aws-ebs-csi-driver = {
      pod_identity_association = [{
        role_arn        = var.ebs_csi_role_arn
        service_account = "ebs-csi-controller-sa"
      }]
    }
  }
}
"""


class Example:
    """The example as a root module that runs as the role `terraform`, after its file is applied."""

    def __init__(self, fleet, folder):
        self.fleet, self.folder = fleet, folder
        role = fleet.role("terraform")
        fleet.role("argocd-capability", trusting("capabilities.eks.amazonaws.com"))
        fleet.role("apps/external-dns")
        fleet.role("apps/ebs")
        assert fleet.run("apply", EXAMPLE / "access.yaml", "--yes").code == 0
        text, replaced = re.subn(
            r'"terraform-aws-modules/eks/aws"\n +version = .*',
            f'"{Path(__file__).parent / "eks"}"',
            (EXAMPLE / "main.tf").read_text().replace("../..", str(ROOT)),
        )
        assert replaced == 1
        provider = {"skip_metadata_api_check": True, "assume_role": {"role_arn": role}}
        variables = {
            "vpc_id": "vpc-1",
            "subnet_ids": ["subnet-1", "subnet-2"],
            "ebs_csi_role_arn": fleet.arn("apps/ebs"),
            "ready_function_arn": fleet.sandbox.outputs["ReadyFunctionArn"],
        }
        folder.mkdir()
        (folder / "aws.tf.json").write_text(json.dumps({"provider": {"aws": provider}}))
        (folder / "terraform.tfvars.json").write_text(json.dumps(variables))
        initialise(folder, text, provider="")

    def run(self, *arguments, codes=(0,)):
        return terraform(self.folder, *arguments, endpoint=self.fleet.sandbox.url, codes=codes)

    def judged(self):
        self.run("plan", "-out=plan")
        (self.folder / "plan.json").write_text(self.run("show", "-json", "plan"))
        arguments = ("--fail-on", "new-attention", "--terraform", self.folder / "plan.json")
        return self.fleet.run("plan", *arguments, "--json")


def test_the_recipe_applies_with_no_collision_and_leaves_nothing_to_change(live, tmp_path):
    example = Example(live, tmp_path / "root")
    first = example.judged()
    assert (first.json["collisions"], first.json["unknown"], first.code) == ([], [], 0)

    example.run("apply", "plan")
    assert live.associations("prod") == {
        "external-dns/external-dns": "apps/external-dns",
        "kube-system/ebs-csi-controller-sa": "apps/ebs",
    }
    entries = live.entries("prod")
    assert entries["terraform"] == entries["argocd-capability"] == {"ClusterAdmin"}
    assert "eks-pod-identity-agent" in live.eks().list_addons(clusterName="prod")["addons"]
    assert len(live.providers()) == 1
    assert {row["state"] for row in live.rows()} == {"active"}

    again = example.judged()
    assert (again.json["collisions"], again.json["changes"], again.code) == ([], [], 0)
    assert json.loads((example.folder / "plan.json").read_text())["applyable"] is False


def test_each_collision_of_the_usual_inputs_is_named_and_then_happens(live, tmp_path):
    example = Example(live, tmp_path / "root")
    live.store(mappings=[mapping("ebs", podIdentity=["kube-system/ebs-csi-controller-sa"])])
    (example.folder / "override.tf").write_text(NAIVE)
    judged = example.judged()
    named = {line.partition(": ")[0] for line in judged.json["collisions"]}
    addons = {
        'module.eks.aws_eks_addon.named["aws-ebs-csi-driver"]',
        'module.eks.aws_eks_addon.named["eks-pod-identity-agent"]',
    }
    assert judged.code == 3
    assert named == addons | {
        "module.eks.aws_eks_access_entry.creator[0]",
        "module.eks.aws_eks_access_policy_association.creator[0]",
        "module.eks.aws_iam_openid_connect_provider.irsa[0]",
    }

    # eksid gets there first, as it does while real nodes start.
    example.run("apply", "-auto-approve", "-target=module.eks.aws_eks_cluster.main")
    live.settle()
    events = map(
        json.loads, example.run("apply", "-auto-approve", "-json", codes=(1,)).splitlines()
    )
    failed = {
        event["diagnostic"]["address"]
        for event in events
        if event["@level"] == "error" and "diagnostic" in event
    }
    assert failed == {address for address in named if "policy_association" not in address}


def test_the_example_is_formatted():
    assert terraform(EXAMPLE, "fmt", "-check", "-diff") == ""
