"""Routes an IAM call to our own operation or to moto's, and starts the lag that follows it."""

from collections.abc import Callable

from moto.core.exceptions import ServiceException
from moto.core.request import Request
from moto.iam.responses import IamResponse
from werkzeug import Response

from eksid.sandbox.aws import events, moto_services, wire
from eksid.sandbox.aws.call import AwsError, Call, Json
from eksid.sandbox.aws.clock import Clock
from eksid.sandbox.aws.iam import listings, managed_policies, principals, providers, tags
from eksid.sandbox.aws.iam.context import Context
from eksid.sandbox.aws.iam.directory import Directory, Kind, backend, find_group, find_user
from eksid.sandbox.aws.quotas import Quotas

# None from one of these passes the call on to moto.
_OPERATIONS: dict[str, Callable[[Context], Json | None]] = {
    "CreateRole": principals.create_role,
    "CreateServiceLinkedRole": principals.create_service_linked_role,
    "GetRole": principals.get_role,
    "UpdateAssumeRolePolicy": principals.update_assume_role_policy,
    "AttachRolePolicy": principals.attach_role_policy,
    "DeleteRole": principals.delete_role,
    "CreateUser": principals.create_user,
    "GetUser": principals.get_user,
    "UpdateUser": principals.update_user,
    "DeleteUser": principals.delete_user,
    "DeleteGroup": principals.delete_group,
    "AddUserToGroup": principals.add_user_to_group,
    "GetAccountSummary": principals.get_account_summary,
    "TagRole": tags.tag_role,
    "UntagRole": tags.untag_role,
    "TagUser": tags.tag_user,
    "UntagUser": tags.untag_user,
    "ListRoles": listings.list_roles,
    "ListUsers": listings.list_users,
    "GetGroup": listings.get_group,
    "ListAttachedRolePolicies": listings.list_attached_role_policies,
    "GetAccountAuthorizationDetails": listings.get_account_authorization_details,
    "CreateOpenIDConnectProvider": providers.create,
    "GetOpenIDConnectProvider": providers.get,
    "DeleteOpenIDConnectProvider": providers.delete,
    "AddClientIDToOpenIDConnectProvider": providers.add_client_id,
    "RemoveClientIDFromOpenIDConnectProvider": providers.remove_client_id,
    "TagOpenIDConnectProvider": providers.tag,
    "UntagOpenIDConnectProvider": providers.untag,
}
_NAMES: dict[str, Kind] = {"RoleName": "role", "UserName": "user", "NewUserName": "user"}
_CONFLICTS = ("EntityAlreadyExists", "DeleteConflict", "LimitExceeded")


class Iam:
    """IAM in every account."""

    def __init__(self, clock: Clock, quotas: Quotas, lag_seconds: Callable[[], float]) -> None:
        self.directory = Directory(clock)
        self._quotas = quotas
        self._lag_seconds = lag_seconds

    def handle(self, call: Call, request: Request) -> Response:
        if problem := wire.invalid_params(call):
            raise AwsError("ValidationError", problem)
        iam = backend(call.account, call.partition)
        ctx = Context(call, dict(call.params), iam, self.directory, self._quotas)
        lag = self._lag_seconds() if events.is_recorded(call) else 0
        named = {
            ctx.principal(kind, call.params[p]) for p, kind in _NAMES.items() if p in call.params
        }
        before = {who: self.directory.current(who) for who in named} if lag else {}
        response = _run(ctx, request)
        for who, state in before.items():
            if state != self.directory.current(who):
                self.directory.keep_showing(who, state, lag)
        return response


def _run(ctx: Context, request: Request) -> Response:
    _respell_names(ctx)
    tags.check(ctx.params.get("Tags", []))
    managed_policies.load(ctx, ctx.params.get("PolicyArn", ""))
    operation = _OPERATIONS.get(ctx.call.operation)
    try:
        result = operation(ctx) if operation else None
    except ServiceException as error:
        status = 409 if error.code in _CONFLICTS else 400
        raise AwsError(error.code, error.message, status) from error
    if result is None:
        return moto_services.dispatch(IamResponse(), request, ctx.params)
    return wire.reply(ctx.call, result)


def _respell_names(ctx: Context) -> None:
    """Replaces the call's names by their stored spelling. IAM ignores case, and moto does not."""
    params = ctx.params
    if "RoleName" in params and (
        role := ctx.directory.role(ctx.principal("role", params["RoleName"]))
    ):
        params["RoleName"] = role.name
    if "UserName" in params and (user := find_user(ctx.backend, params["UserName"])):
        params["UserName"] = user.name
    if "GroupName" in params and (group := find_group(ctx.backend, params["GroupName"])):
        params["GroupName"] = group.name
