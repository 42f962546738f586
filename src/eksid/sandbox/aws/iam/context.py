"""The context of an IAM operation, and the errors that several share."""

from dataclasses import dataclass

from moto.iam.models import Group, IAMBackend, Role, User

from eksid.sandbox.aws.call import AwsError, Call, Json
from eksid.sandbox.aws.iam.directory import Directory, Kind, Principal, find_group, find_user
from eksid.sandbox.aws.quotas import Quotas


@dataclass(frozen=True)
class Context:
    """The call that an IAM operation answers, and the state that it works on."""

    call: Call
    params: Json  # the call's, with names spelled as they are stored
    backend: IAMBackend
    directory: Directory
    quotas: Quotas

    def principal(self, kind: Kind, name: str) -> Principal:
        return Principal(self.call.partition, self.call.account, kind, name.lower())

    def role(self) -> Role:
        name = self.params["RoleName"]
        if role := self.directory.role(self.principal("role", name)):
            return role
        raise no_such("role", name)

    def user(self) -> User:
        if user := find_user(self.backend, self.params["UserName"]):
            return user
        raise no_such("user", self.params["UserName"])

    def group(self) -> Group:
        if group := find_group(self.backend, self.params["GroupName"]):
            return group
        raise no_such("group", self.params["GroupName"])


def no_such(kind: str, name: str) -> AwsError:
    return AwsError("NoSuchEntity", f"The {kind} with name {name} cannot be found.", 404)


def over_quota(name: str, limit: int) -> AwsError:
    return AwsError("LimitExceeded", f"Cannot exceed quota for {name}: {limit}", 409)


def violation(where: str, constraint: str) -> AwsError:
    return AwsError(
        "ValidationError",
        f"1 validation error detected: Value at '{where}' failed to satisfy constraint: "
        f"Member must {constraint}",
    )
