"""Files of tools that `import` does not read."""

import pytest
import yaml

from tests.unit.api.migrate.test_aws_auth import OFFLINE
from tests.unit.api.migrate.test_manifests import service_account

ACK = {"apiVersion": "eks.services.k8s.aws/v1alpha1", "kind": "PodIdentityAssociation"}
NAMES = ["arn:aws:iam::123456789012:role/a", "arn:aws:eks:eu-west-1:1:a", "aws:eks:cluster-name"]
ENTRY = {"Type": "AWS::EKS::AccessEntry", "Properties": NAMES}


@pytest.mark.parametrize(
    ("tool", "document"),
    [
        ("CloudFormation", "Resources:\n  A:\n    Type: AWS::EKS::AccessEntry\n    B: !Ref C\n"),
        ("CloudFormation", {"Resources": {"A": ENTRY}}),
        ("CDK", {"Resources": {"A": ENTRY | {"Metadata": {"aws:cdk:path": "Eks/A"}}}}),
        ("ACK", ACK | {"spec": NAMES}),
        ("ACK", {"kind": "List", "items": [ACK, {"kind": "ConfigMap"}]}),
        ("Crossplane", {"apiVersion": "eks.aws.upbound.io/v1beta1", "kind": "AccessEntry"}),
        ("Pulumi", '{"deployment": {"resources": [{"urn": "urn:pulumi:dev::a::b::c"}]}}'),
        ("Pulumi", {"runtime": "yaml", "resources": {"a": {"type": "aws:eks:AccessEntry"}}}),
    ],
)
def test_the_tool_is_named_with_the_way_to_import_what_it_made(cli, tool, document):
    ran = cli(document, "--offline")
    said = " ".join(ran.err.split())
    assert (ran.code, f"is for {tool}," in said, "import --live" in said) == (2, True, True)


def test_terraforms_source_is_pointed_to_its_state(cli):
    body = f'arn = "{NAMES[0]}"\n  note = "was AWS::EKS::AccessEntry"'
    ran = cli(f'resource "aws_eks_access_entry" "a" {{\n  {body}\n}}\n', "--offline")
    assert "Terraform's source" in ran.err


def test_such_an_object_among_others_is_not_passed_over_in_silence(imported):
    got = imported(yaml.safe_dump_all([service_account("api"), ACK]), *OFFLINE)
    assert (got.code, len(got.mappings), "--live" in got.said("warning")[0]) == (3, 1, True)
