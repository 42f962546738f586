"""IAM's paged reads. They never lag, so they can disagree with GetRole for a while."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from moto.iam.models import Group, ManagedPolicy, Role, User
from sortedcontainers import SortedDict

from eksid.sandbox.aws.call import AwsError, Json
from eksid.sandbox.aws.iam.context import Context, violation
from eksid.sandbox.aws.iam.directory import describe_role, describe_user
from eksid.sandbox.aws.paging import BadTokenError, page

T = TypeVar("T")

_NOT_LISTED = {"Tags": None, "PermissionsBoundary": None, "RoleLastUsed": None}
_DETAIL_LISTS = ("UserDetailList", "GroupDetailList", "RoleDetailList", "Policies")


def list_roles(ctx: Context) -> Json:
    """Answers ListRoles."""
    roles, more = _page(ctx, _by_name(ctx, ctx.backend.roles))
    return {"Roles": [describe_role(role) | _NOT_LISTED for role in roles], **more}


def list_users(ctx: Context) -> Json:
    """Answers ListUsers."""
    users, more = _page(ctx, _by_name(ctx, ctx.backend.users))
    return {"Users": [describe_user(user) | _NOT_LISTED for user in users], **more}


def get_group(ctx: Context) -> Json:
    """Answers GetGroup."""
    group = ctx.group()
    users, more = _page(ctx, {user.name.lower(): user for user in group.users})
    members = [describe_user(user) | _NOT_LISTED for user in users]
    return {"Group": _describe_group(group), "Users": members, **more}


def list_attached_role_policies(ctx: Context) -> Json:
    """Answers ListAttachedRolePolicies."""
    prefix = ctx.params.get("PathPrefix", "/")
    attached = ctx.role().managed_policies
    policies, more = _page(ctx, {a: p for a, p in attached.items() if p.path.startswith(prefix)})
    listed = [{"PolicyName": policy.name, "PolicyArn": policy.arn} for policy in policies]
    return {"AttachedPolicies": listed, **more}


def get_account_authorization_details(ctx: Context) -> Json:
    """Answers GetAccountAuthorizationDetails."""
    iam = ctx.backend
    local = {a: p for a, p in iam.managed_policies.items() if ":iam::aws:" not in a}
    managed = {a: p for a, p in iam.managed_policies.items() if a not in local}
    sources: dict[str, tuple[str, dict[str, Any], Callable[[Any], Json]]] = {
        "User": ("UserDetailList", iam.users, _user_detail),
        "Role": ("RoleDetailList", iam.roles, _role_detail),
        "Group": ("GroupDetailList", iam.groups, _group_detail),
        "LocalManagedPolicy": ("Policies", local, _policy_detail),
        "AWSManagedPolicy": ("Policies", managed, _policy_detail),
    }
    rows = {}
    for kind in ctx.params.get("Filter") or sources:
        if kind not in sources:
            raise violation("filter", f"satisfy enum value set: [{', '.join(sources)}]")
        field, entities, detail = sources[kind]
        rank = list(sources).index(kind)  # pages keep this order, whatever the filter's
        for entity in entities.values():
            rows[f"{rank}/{entity.name.lower()}"] = field, partial(detail, entity)
    chosen, more = _page(ctx, rows)
    result: Json = {field: [] for field in _DETAIL_LISTS}
    for field, build in chosen:
        result[field].append(build())
    return result | more


def _role_detail(role: Role) -> Json:
    return describe_role(role) | {
        "Description": None,
        "MaxSessionDuration": None,
        "Tags": role.tags,
        "InstanceProfileList": [
            {"InstanceProfileName": profile.name, "Arn": profile.arn, "Path": profile.path}
            for profile in role.instance_profile_list
        ],
        "RolePolicyList": _inline(role),
        "AttachedManagedPolicies": role.attached_managed_policies,
    }


def _user_detail(user: User) -> Json:
    return describe_user(user) | {
        "Tags": user.tags or [],
        "GroupList": user.group_list,
        "UserPolicyList": _inline(user) or None,
        "AttachedManagedPolicies": user.attached_managed_policies,
    }


def _group_detail(group: Group) -> Json:
    return _describe_group(group) | {
        "GroupPolicyList": _inline(group),
        "AttachedManagedPolicies": group.attached_managed_policies,
    }


def _policy_detail(policy: ManagedPolicy) -> Json:
    versions = [
        {
            "Document": quote(version.document, safe=""),
            "VersionId": version.version_id,
            "IsDefaultVersion": version.version_id == policy.default_version_id,
        }
        for version in policy.versions
    ]
    return {
        "PolicyName": policy.name,
        "PolicyId": policy.id,
        "Arn": policy.arn,
        "Path": policy.path,
        "DefaultVersionId": policy.default_version_id,
        "AttachmentCount": policy.attachment_count,
        "PolicyVersionList": versions,
    }


def _describe_group(group: Group) -> Json:
    return {
        "Path": group.path,
        "GroupName": group.name,
        "GroupId": group.id,
        "Arn": group.arn,
        "CreateDate": group.create_date,
    }


def _inline(entity: Role | User | Group) -> list[Json]:
    return [
        {"PolicyName": name, "PolicyDocument": quote(document, safe="")}
        for name, document in entity.policies.items()
    ]


def _by_name(ctx: Context, entities: dict[str, Any]) -> dict[str, Any]:
    prefix = ctx.params.get("PathPrefix", "/")
    return {e.name.lower(): e for e in entities.values() if e.path.startswith(prefix)}


def _page(ctx: Context, items: dict[str, T]) -> tuple[list[T], Json]:
    size = ctx.params.get("MaxItems", 100)
    if size > 1000:
        raise violation("maxItems", "have value less than or equal to 1000")
    try:
        found, marker = page(SortedDict(items), ctx.params.get("Marker"), size)
    except BadTokenError:
        raise AwsError("ValidationError", "Invalid Marker.") from None
    return found, {"IsTruncated": marker is not None, "Marker": marker}
