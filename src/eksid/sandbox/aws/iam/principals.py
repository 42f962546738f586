"""Roles, users and groups. A function that returns None only checks: moto then does the work."""

import json
import re
import uuid
from typing import Any

from eksid.sandbox.aws.call import AwsError, Json
from eksid.sandbox.aws.callers import Caller, unique_id
from eksid.sandbox.aws.iam import tags, trust_grammar
from eksid.sandbox.aws.iam.context import Context, no_such, over_quota, violation
from eksid.sandbox.aws.iam.directory import Kind, describe_role, describe_user, find_user

EKS_ROLE = "role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS"


def create_role(ctx: Context) -> Json:
    """Answers CreateRole."""
    params = ctx.params
    _check_name_and_path(params["RoleName"], params.get("Path", "/"))
    _check_trust_policy(ctx, params["AssumeRolePolicyDocument"])
    optional: Any = params.get
    role = ctx.backend.create_role(
        params["RoleName"],
        params["AssumeRolePolicyDocument"],
        optional("Path"),
        optional("PermissionsBoundary"),
        optional("Description"),
        optional("Tags", []),
        optional("MaxSessionDuration", 3600),
    )
    left_out = dict.fromkeys(("Description", "MaxSessionDuration", "RoleLastUsed"))
    return {"Role": describe_role(role) | left_out}


def create_service_linked_role(ctx: Context) -> Json | None:
    """Creates the role under its real name, by which EKS looks for it. moto guesses the name."""
    if (service := ctx.params["AWSServiceName"]) != "eks.amazonaws.com":
        return None
    statement = {"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}
    path, _, name = EKS_ROLE.removeprefix("role").rpartition("/")
    document = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    ctx.params.update(RoleName=name, Path=f"{path}/", AssumeRolePolicyDocument=document)
    return create_role(ctx)


def get_role(ctx: Context) -> Json:
    """Answers GetRole."""
    return {"Role": _visible(ctx, "role", ctx.params["RoleName"])}


def update_assume_role_policy(ctx: Context) -> Json:
    """Answers UpdateAssumeRolePolicy."""
    role = ctx.role()
    _check_trust_policy(ctx, ctx.params["PolicyDocument"])
    role.assume_role_policy_document = ctx.params["PolicyDocument"]
    return {}


def attach_role_policy(ctx: Context) -> None:
    """Checks AttachRolePolicy, which moto then answers."""
    attached, limit = ctx.role().managed_policies, ctx.quotas.policies_per_role
    if ctx.params["PolicyArn"] not in attached and len(attached) >= limit:
        raise over_quota("PoliciesPerRole", limit)


def create_user(ctx: Context) -> Json:
    """Answers CreateUser."""
    name, path = ctx.params["UserName"], ctx.params.get("Path", "/")
    _check_name_and_path(name, path)
    user_tags = tags.merged([], ctx.params.get("Tags", []))
    user = ctx.backend.create_user(ctx.call.region, name, path, user_tags)
    user.id = unique_id("AIDA", str(uuid.uuid4()))
    return {"User": describe_user(user)}


def get_user(ctx: Context) -> Json:
    """Answers GetUser."""
    if "UserName" in ctx.params:
        return {"User": _visible(ctx, "user", ctx.params["UserName"])}
    if ":user/" not in ctx.call.caller:
        message = "Must specify userName when calling with non-User credentials"
        raise AwsError("ValidationError", message)
    me = Caller(ctx.call.caller)
    return {"User": {"Path": "/", "UserName": me.name, "UserId": me.principal_id, "Arn": me.arn}}


def update_user(ctx: Context) -> Json:
    """Answers UpdateUser."""
    user = ctx.user()
    name, path = ctx.params.get("NewUserName", user.name), ctx.params.get("NewPath", user.path)
    _check_name_and_path(name, path)
    if find_user(ctx.backend, name) not in (None, user):
        raise AwsError("EntityAlreadyExists", f"User with name {name} already exists.", 409)
    # moto files a user's tags under its ARN, which is about to change.
    kept = user.tags or []
    tags.set_user_tags(ctx, user.arn, [])
    ctx.backend.update_user(user.name, path, name)
    tags.set_user_tags(ctx, user.arn, kept)
    return {}


def delete_user(ctx: Context) -> None:
    """Checks DeleteUser, which moto then answers."""
    user = ctx.user()
    if user.group_list:
        raise _still_in_group()
    if not (user.managed_policies or user.policies):  # or else moto refuses
        _leave_a_bare_id(ctx, user.arn, user.id)


def delete_role(ctx: Context) -> None:
    """Checks DeleteRole, which moto then answers."""
    role = ctx.role()
    if not (role.managed_policies or role.policies):
        _leave_a_bare_id(ctx, role.arn, role.id)


def _leave_a_bare_id(ctx: Context, arn: str, id: str) -> None:
    """Replaces a deleted principal's ARN in trust policies by its id, as IAM does."""
    for role in ctx.backend.roles.values():
        document = role.assume_role_policy_document
        named = re.compile(rf'("AWS"\s*:\s*(?:\[[^]]*?)?)"{re.escape(arn)}"')
        role.assume_role_policy_document = named.sub(rf'\1"{id}"', document)


def delete_group(ctx: Context) -> None:
    """Checks DeleteGroup, which moto then answers."""
    if ctx.group().users:
        raise _still_in_group()


def add_user_to_group(ctx: Context) -> None:
    """Checks AddUserToGroup, which moto then answers."""
    groups, limit = ctx.user().group_list, ctx.quotas.groups_per_user
    if ctx.group().name not in groups and len(groups) >= limit:
        raise over_quota("GroupsPerUser", limit)


def get_account_summary(ctx: Context) -> Json:
    """Answers GetAccountSummary."""
    live = {
        "AssumeRolePolicySizeQuota": ctx.quotas.trust_policy_characters,
        "AttachedPoliciesPerRoleQuota": ctx.quotas.policies_per_role,
        "GroupsPerUserQuota": ctx.quotas.groups_per_user,
    }
    return {"SummaryMap": ctx.backend.get_account_summary().summary_map | live}


def _visible(ctx: Context, kind: Kind, name: str) -> Json:
    if found := ctx.directory.visible(ctx.principal(kind, name)):
        return found
    raise no_such(kind, name)


def _check_name_and_path(name: str, path: str) -> None:
    if not re.fullmatch(r"[\w+=,.@-]{1,64}", name, re.ASCII):
        raise violation("name", r"satisfy regular expression pattern: [\w+=,.@-]{1,64}")
    if not re.fullmatch(r"/|/[!-~]{1,510}/", path):
        raise violation("path", "begin and end with / and contain only printable ASCII")


def _check_trust_policy(ctx: Context, document: str) -> None:
    trust_grammar.check(document)
    for id in re.findall(r'"((?:AROA|AIDA)[A-Z0-9]+)"', document):
        if not ctx.directory.has_id(ctx.principal("role", ""), id):
            raise AwsError("MalformedPolicyDocument", f'Invalid principal in policy: "AWS":"{id}"')
    limit = ctx.quotas.trust_policy_characters
    if len("".join(document.split())) > limit:  # white space is free
        raise over_quota("ACLSizePerRole", limit)


def _still_in_group() -> AwsError:
    message = "Cannot delete entity, must remove users from group first."
    return AwsError("DeleteConflict", message, 409)
