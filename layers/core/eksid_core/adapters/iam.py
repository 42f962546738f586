"""Reads roles and users from IAM. Any read may be stale."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from eksid_core.adapters.aws import Missing, side_by_side, translated
from eksid_core.model.principals import (
    SSO_PATH,
    Identity,
    name_too_long,
    permission_set_of,
    principal_key,
)
from eksid_core.model.tags import our_tags
from eksid_core.model.text import canonical
from eksid_core.planning.principals import Reading

if TYPE_CHECKING:
    from mypy_boto3_iam import IAMClient

_NODE_POLICIES = {
    "AmazonEKSWorkerNodePolicy",
    "AmazonEKSWorkerNodeMinimalPolicy",
    "AmazonEKSFargatePodExecutionRolePolicy",
}
_LIST_FROM = 5  # principals for each page of a listing, which checks up to a thousand


class Iam:
    """Reads the roles and users of one account."""

    def __init__(self, client: "IAMClient") -> None:
        self.client = client

    def read(
        self, key: str, *, with_policies: bool = False, likely_tagged: bool = False
    ) -> Reading | None:
        """Returns a role or user, or None if it does not exist.

        A role's policies are read only if it has eksid's tags, or `with_policies`. If it is
        `likely_tagged`, they are asked for without waiting to see its tags.
        """
        if name_too_long(key):
            return None
        kind, _, name = key.partition("/")
        policies: Callable[[], list[Any]] = partial(self._attached_policies, name)
        with suppress(Missing), translated(), side_by_side() as threads:
            if kind == "role" and (with_policies or likely_tagged):
                policies = threads.submit(policies).result
            found = self._get(key)
            needed = kind == "role" and (with_policies or our_tags(tags_of(found)))
            attached = policies() if needed else []
            if "UserName" in found:
                groups = self.client.get_paginator("list_groups_for_user")
                listed = list(groups.paginate(UserName=found["UserName"]).search("Groups"))
                found = {**found, "GroupList": [group["GroupName"] for group in listed]}
                by_key = {principal_key("group", g["GroupName"]): _identity(g) for g in listed}
                return replace(_reading(found, attached), groups=by_key)
            return _reading(found, attached)
        return None

    def role(self, key: str) -> Reading | None:
        """Returns a role in one call. Unlike `read`, it does not fill in `has_node_policy`."""
        with suppress(Missing), translated():
            return _reading(self._get(key), ())
        return None

    def group(self, key: str) -> Identity | None:
        """Returns the group that has this name now, if any does."""
        with suppress(Missing), translated():
            name = key.removeprefix("group/")
            return _identity(self.client.get_group(GroupName=name, MaxItems=1)["Group"])
        return None

    def members(self, collection: str) -> set[str]:
        """Returns the keys of a group's users, or of a permission set's roles."""
        kind, _, name = collection.partition("/")
        size: Any = {"PageSize": 1000}
        with suppress(Missing), translated():
            if kind == "group":
                users = self.client.get_paginator("get_group")
                pages = users.paginate(GroupName=name, PaginationConfig=size)
                return set(map(_key, pages.search("Users")))
            roles = self.client.get_paginator("list_roles")
            found = roles.paginate(PathPrefix=SSO_PATH, PaginationConfig=size).search("Roles")
            return {_key(role) for role in found if permission_set_of(role["Arn"]) == collection}
        return set()

    def read_all(self) -> dict[str, Reading]:
        """Returns every role and user, by key."""
        return self.read_from(None, has_time=lambda: True)[0]

    def read_from(
        self, marker: str | None, has_time: Callable[[], bool]
    ) -> tuple[dict[str, Reading], str | None]:
        """Lists roles and users until time runs out. Returns them, and any marker of the rest."""
        readings = {}
        pages = self.client.get_paginator("get_account_authorization_details")
        # Not as a StartingToken, with which botocore drops the first page's roles.
        start: Any = {"Marker": marker} if marker else {}
        with translated():
            for page in pages.paginate(
                Filter=["Role", "User"], PaginationConfig={"PageSize": 1000}, **start
            ):
                found: Mapping[str, Any]
                for found in (*page.get("RoleDetailList", ()), *page.get("UserDetailList", ())):
                    attached = found.get("AttachedManagedPolicies", ())
                    readings[_key(found)] = _reading(found, attached)
                if page.get("IsTruncated") and not has_time():
                    return readings, page["Marker"]
        return readings, None

    def identities(self, keys: Collection[str]) -> dict[str, Identity]:
        """Returns the current identity of each of these principals that exists."""
        listed = self.listing(keys)
        return self.each({*keys} - listed.keys()) | {k: listed[k] for k in keys if k in listed}

    def listing(self, keys: Collection[str]) -> dict[str, Identity]:
        """Returns the identities on the first pages of roles and users, to save single reads.

        It reads only as many pages as these keys are worth, which is often none.
        """
        found: dict[str, Identity] = {}
        for kind in ("role", "user"):
            wanted = {key for key in keys if key.startswith(f"{kind}/")}
            for page in islice(self._pages(kind), len(wanted) // _LIST_FROM):
                found |= {_key(each): _identity(each) for each in page}
                if wanted <= found.keys():
                    break
        return found

    def each(self, keys: Iterable[str]) -> dict[str, Identity]:
        """Returns the identity of each of these principals that exists, with one call for each."""
        found = {}
        for key in sorted(keys):
            with suppress(Missing), translated():
                found[key] = _identity(self._get(key))
        return found

    def _attached_policies(self, role: str) -> list[Any]:
        pages = self.client.get_paginator("list_attached_role_policies").paginate(RoleName=role)
        return [policy for page in pages for policy in page["AttachedPolicies"]]

    def _pages(self, kind: str) -> Iterator[list[Mapping[str, Any]]]:
        pages = self.client.get_paginator(f"list_{kind}s")  # type: ignore[call-overload]
        with translated():
            for page in pages.paginate(PaginationConfig={"PageSize": 1000}):
                yield page[f"{kind.title()}s"]

    def _get(self, key: str) -> Mapping[str, Any]:
        kind, _, name = key.partition("/")
        if kind == "role":
            return self.client.get_role(RoleName=name)["Role"]
        return self.client.get_user(UserName=name)["User"]


def tags_of(found: Mapping[str, Any]) -> dict[str, str]:
    """Returns the tags in one of IAM's replies as a dictionary."""
    return {tag["Key"]: tag["Value"] for tag in found.get("Tags", ())}


def _key(found: Mapping[str, Any]) -> str:
    if "RoleName" in found:
        return principal_key("role", found["RoleName"])
    return principal_key("user", found["UserName"])


def _identity(found: Mapping[str, Any]) -> Identity:
    id = found.get("RoleId") or found.get("GroupId") or found["UserId"]
    return Identity(found["Arn"], id, found["CreateDate"])


def _reading(found: Mapping[str, Any], attached: Iterable[Mapping[str, Any]]) -> Reading:
    trust = found.get("AssumeRolePolicyDocument")
    groups = [principal_key("group", name) for name in found.get("GroupList", ())]
    return Reading(
        _identity(found),
        tags_of(found),
        canonical(trust) if trust else "",
        has_node_policy=any(policy["PolicyName"] in _NODE_POLICIES for policy in attached),
        member_of=tuple(sorted(filter(None, [*groups, permission_set_of(found["Arn"])]))),
        time=datetime.now(UTC),
        last_used=found.get("RoleLastUsed", {}).get("LastUsedDate"),
    )
