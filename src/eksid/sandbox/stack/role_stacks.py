"""CloudFormation for the templates that `eksid role` prints: IAM roles and their policies.

moto's own goes straight to its backends, so no event would follow. This makes the IAM calls.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml
from botocore.exceptions import BotoCoreError, ClientError

from eksid.sandbox.aws import AwsError, Call
from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.moto_services import not_implemented
from eksid.sandbox.stack.template import (
    MANAGED_POLICY,
    ROLE,
    Place,
    Template,
    parse,
    resolve_source,
    stack_id,
)

_Key = tuple[str, str, str]  # account, region and name


@dataclass(frozen=True)
class RoleStack:
    """A deployed template of IAM roles and policies."""

    template: Template
    status: str
    created: datetime = field(default_factory=lambda: datetime.now(UTC))


class RoleStacks:
    """The deployed role stacks, and the CloudFormation calls that change them."""

    def __init__(self, iam: Callable[[Call], Any]) -> None:
        self.stacks: dict[_Key, RoleStack] = {}
        self._iam = iam
        self._proposed: dict[_Key, Template] = {}

    def handle(self, call: Call) -> Json:
        """Answers the calls of `aws cloudformation deploy`, `create-stack` and the like."""
        name = call.params.get("StackName", "")
        key = (call.account, call.region, name.split("/")[1] if ":stack/" in name else name)
        match call.operation:
            case "CreateStack" if key in self.stacks:
                raise AwsError("AlreadyExistsException", f"Stack [{name}] already exists")
            case "CreateStack" | "UpdateStack":
                template = _read(call)
                self._deploy(call, key, template)
                return {"StackId": stack_id(template.place)}
            case "CreateChangeSet":
                self._proposed[key] = _read(call)
                return {"Id": call.params["ChangeSetName"]}
            case "DescribeChangeSet" if key in self._proposed:
                return {"Status": "CREATE_COMPLETE", "ExecutionStatus": "AVAILABLE"}
            case "ExecuteChangeSet" if key in self._proposed:
                self._deploy(call, key, self._proposed.pop(key))
            case "GetTemplateSummary" if key in self.stacks:
                return {"Parameters": []}
            case "DeleteStack" if key in self.stacks:
                self._deploy(call, key, None)
            case _:
                raise not_implemented(call)
        return {}

    def _deploy(self, call: Call, key: _Key, new: Template | None) -> None:
        old = self.stacks.get(key)
        try:
            _converge(self._iam(call), old.template if old else None, new)
        except (BotoCoreError, ClientError) as error:
            message = f"The sandbox does not roll back, and IAM refused: {error}"
            raise AwsError("ValidationError", message) from error
        if new:
            self.stacks[key] = RoleStack(new, "UPDATE_COMPLETE" if old else "CREATE_COMPLETE")
        else:
            del self.stacks[key]


def _read(call: Call) -> Template:
    place = Place(call.params["StackName"], call.account, call.region, "", call.partition)
    given = {p["ParameterKey"]: p.get("ParameterValue") for p in call.params.get("Parameters", ())}
    try:
        source = parse(call.params["TemplateBody"])
        types = {each["Type"] for each in source["Resources"].values()}
        if others := types - {
            ROLE,
            MANAGED_POLICY,
        }:
            raise ValueError(f"it has {', '.join(sorted(others))}")
        return resolve_source(source, Path(), place, given)
    except (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        message = f"The sandbox deploys only a TemplateBody of IAM roles and policies: {error}"
        raise AwsError("ValidationError", message) from error


def _converge(iam: Any, old: Template | None, new: Template | None) -> None:
    """Makes IAM match the template. A role that stays keeps its id, and gets new policies."""
    before, after = (
        {role.name: role.properties for role in each.of_type(ROLE)} if each else {}
        for each in (old, new)
    )
    for name, role in before.items():
        for arn in role.get("ManagedPolicyArns", ()):
            iam.detach_role_policy(RoleName=name, PolicyArn=arn)
        for policy in role.get("Policies", ()):
            iam.delete_role_policy(RoleName=name, PolicyName=policy["PolicyName"])
        if name not in after:
            iam.delete_role(RoleName=name)
    for managed in old.of_type(MANAGED_POLICY) if old else ():
        iam.delete_policy(PolicyArn=managed.arn)
    for managed in new.of_type(MANAGED_POLICY) if new else ():
        iam.create_policy(
            PolicyName=managed.name,
            Path=managed.properties.get("Path", "/"),
            PolicyDocument=json.dumps(managed.properties["PolicyDocument"]),
        )
    for name, role in after.items():
        _put_role(iam, name, before.get(name), role)


def _put_role(iam: Any, name: str, old: Json | None, role: Json) -> None:
    trust, tags = json.dumps(role.get("AssumeRolePolicyDocument")), role.get("Tags", [])
    if old is None:
        more = {k: role[k] for k in ("Path", "Description", "PermissionsBoundary") if k in role}
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust, Tags=tags, **more)
    else:
        iam.update_assume_role_policy(RoleName=name, PolicyDocument=trust)
        if gone := {tag["Key"] for tag in old.get("Tags", ())} - {tag["Key"] for tag in tags}:
            iam.untag_role(RoleName=name, TagKeys=sorted(gone))
        if tags:
            iam.tag_role(RoleName=name, Tags=tags)
    for arn in role.get("ManagedPolicyArns", ()):
        iam.attach_role_policy(RoleName=name, PolicyArn=arn)
    for policy in role.get("Policies", ()):
        document = json.dumps(policy["PolicyDocument"])
        iam.put_role_policy(RoleName=name, PolicyName=policy["PolicyName"], PolicyDocument=document)
