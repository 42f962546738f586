"""Printed roles, and presets' names, in the sandbox."""

import subprocess

import pytest
from botocore.exceptions import ClientError

from eksid_core.model.presets import SERVICE_ACCOUNTS
from tests.support.fleet import OPEN_GUARDRAIL
from tests.unit.api.generate.support import (
    OWN_PRESET,
    deploy,
    least,
    many_statements,
    narrowed,
    printed,
    saved,
)


def test_deploying_a_presets_role_associates_it_on_every_matching_cluster(fleet):
    fleet.cluster("us", env="prod")
    fleet.cluster("dev", env="dev")
    fleet.allow_everything()
    expected = {"logging/log-store": "log-store"}
    deploy(fleet, printed(OWN_PRESET, "--bucket", "logs", clusters="env=prod"))
    for name, subject in SERVICE_ACCOUNTS.items():
        # A variant shares its service account with the preset before it.
        moved = ("--namespace", "variant") if subject in expected else ()
        deploy(fleet, printed(*narrowed(name), *moved, clusters="env=prod"))
        expected[subject.replace("kube-system", "variant") if moved else subject] = name
    fleet.settle()
    assert len(expected) == len(SERVICE_ACCOUNTS) + 1
    assert fleet.associations("us") == expected

    fleet.cluster("eu", "eu-west-1", env="prod")
    fleet.settle()
    assert fleet.associations("eu") == expected
    assert fleet.associations("dev") == {}


def test_a_role_for_both_works_through_irsa_on_its_one_cluster_only(fleet):
    for name in ("old", "new"):
        fleet.cluster(name, env="prod")
    fleet.apply(guardrails=[OPEN_GUARDRAIL | {"irsa": True}])
    irsa = ("--trust", "both", "--issuer", fleet.issuer("old"), "--irsa-cluster", "old")
    deploy(fleet, printed("karpenter", *irsa, clusters="env=prod"))
    fleet.settle()
    assert [(row["cluster"], row["state"]) for row in fleet.rows(kind="irsa")] == [
        ("old", "active")
    ]
    assert fleet.providers() == {fleet.issuer("old")}
    for name in ("old", "new"):
        assert fleet.associations(name) == {"kube-system/karpenter": "karpenter"}
    tags = fleet.iam.list_role_tags(RoleName="karpenter")["Tags"]
    assert {"Key": "eks-cluster-name", "Value": "old"} in tags


def test_a_guardrail_judges_the_namespace_that_a_preset_stands_for(fleet):
    fleet.cluster("prod")
    fleet.role("team", clusters="all", pod_identity="ebs-csi velero@backup")
    fleet.apply(guardrails=[OPEN_GUARDRAIL | {"namespaces": ["backup", "ebs-csi"]}])
    assert fleet.associations("prod") == {"backup/velero-server": "team"}
    denied = fleet.row(state="denied")
    assert denied["subject"] == "kube-system/ebs-csi-controller-sa"


def test_a_file_names_presets(fleet):
    fleet.cluster("prod")
    fleet.role("ops")
    asks = {"podIdentity": ["cert-manager", "karpenter@scaling"], "irsa": ["velero"]}
    fleet.apply(mappings=[{"name": "ops", "role": "ops", "clusters": "all", **asks}])
    assert fleet.associations("prod") == {
        "cert-manager/cert-manager": "ops",
        "scaling/karpenter": "ops",
    }
    assert fleet.row(kind="irsa")["subject"] == "velero/velero-server"


def test_the_aws_command_deploys_updates_and_deletes_a_printed_role(fleet):
    def cloudformation(*arguments):
        command = ["aws", "cloudformation", *arguments, "--stack-name", "dns"]
        subprocess.run(command, check=True, capture_output=True)
        fleet.settle()
        return fleet.associations("prod"), fleet.associations("dev")

    def deploy_for(clusters, *options):
        path = saved(fleet.folder, printed(*least("external-dns"), *options, clusters=clusters))
        capabilities = ("--capabilities", "CAPABILITY_NAMED_IAM")
        return cloudformation("deploy", "--template-file", path, *capabilities)

    fleet.cluster("prod", env="prod")
    fleet.cluster("dev", env="dev")
    fleet.allow_everything()
    granted = {"external-dns/external-dns": "external-dns"}
    too_many_for_inline = saved(fleet.folder, many_statements(5))
    assert deploy_for("env=prod", "--statements", too_many_for_inline) == (granted, {})
    assert fleet.iam.list_attached_role_policies(RoleName="external-dns")["AttachedPolicies"]
    assert fleet.run("plan").code == 0
    assert deploy_for("env=dev") == ({}, granted)
    assert cloudformation("delete-stack") == ({}, {})
    left = {each["Arn"] for each in fleet.iam.list_policies(Scope="Local")["Policies"]}
    assert left <= set(fleet.sandbox.outputs.values())


@pytest.mark.parametrize("template", ["Resources: {Q: {Type: 'AWS::SQS::Queue'}}", "[", "no"])
def test_the_sandbox_refuses_any_other_template(fleet, template):
    cloudformation = fleet.sandbox.client("cloudformation")
    with pytest.raises(ClientError, match="only a TemplateBody of IAM roles"):
        cloudformation.create_stack(StackName="other", TemplateBody=template)
    assert [each["StackName"] for each in cloudformation.describe_stacks()["Stacks"]] == ["eksid"]
