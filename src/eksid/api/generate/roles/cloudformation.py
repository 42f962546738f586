"""Writes a role as a CloudFormation template."""

import re
from typing import Any

from eksid.api.generate.roles.arns import DEPLOYED, interpolate
from eksid.api.generate.roles.quotas import document
from eksid.api.generate.roles.role import INLINE_POLICY, GeneratedRole
from eksid.api.yaml_text import to_yaml
from eksid_core.model.text import Invalid

_REFERENCES = {"partition": "AWS::Partition", "account": "AWS::AccountId"}
# Fn::Sub has an escape only for a whole variable.
_STRAY_OPENING = re.compile(r"\$\{(?![\w:/.-]+\})")


def write(role: GeneratedRole) -> str:
    """Returns the template, as YAML."""
    policies = {
        f"Policy{number}": {
            "Type": "AWS::IAM::ManagedPolicy",
            "Properties": {"Path": role.path, "PolicyDocument": document(statements)},
        }
        for number, statements in enumerate(role.overflow, 1)
    }
    inline = {"PolicyName": INLINE_POLICY, "PolicyDocument": document(role.inline)}
    properties = {
        "RoleName": role.name,
        "Path": role.path,
        "Description": role.description,
        "PermissionsBoundary": role.boundary,
        "Tags": [{"Key": key, "Value": value} for key, value in role.tags.items()],
        "AssumeRolePolicyDocument": document(role.trust),
        "ManagedPolicyArns": [*role.attached, *({"Ref": name} for name in policies)],
        "Policies": [inline] if role.inline else None,
    }
    resource = {"Type": "AWS::IAM::Role", "Properties": {k: v for k, v in properties.items() if v}}
    template = {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": f"The IAM role {role.name}, printed by eksid",
        "Resources": {"Role": resource, **policies},
        "Outputs": {"RoleArn": {"Value": {"Fn::GetAtt": ["Role", "Arn"]}}},
    }
    return to_yaml(_substituted(template))


def _substituted(value: Any) -> Any:
    """Returns a copy in which CloudFormation fills in {partition} and {account}."""
    if isinstance(value, dict):
        return {_text(key): _substituted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_substituted(item) for item in value]
    if not DEPLOYED.search(_text(value)):
        return value
    if _STRAY_OPENING.search(value):
        pieces = enumerate(DEPLOYED.split(value))
        return {"Fn::Join": ["", [{"Ref": _REFERENCES[p]} if i % 2 else p for i, p in pieces if p]]}
    variables = {name: f"${{{reference}}}" for name, reference in _REFERENCES.items()}
    return {"Fn::Sub": interpolate(value, lambda text: text.replace("${", "${!"), **variables)}


def _text(text: str) -> str:
    if "{{resolve:" in text:
        raise Invalid(
            f"CloudFormation would look up {text!r}, and has no way to escape it. "
            "Write the value out, or use --format terraform."
        )
    return text
