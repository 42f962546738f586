"""Names Identity Center's roles by their permission sets, which outlive the roles' suffixes."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from eksid.api.migrate.aws_auth import has_role_path
from eksid.api.migrate.rows import Found, SourceRow
from eksid_core.adapters.iam import Iam
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.principals import (
    SSO_PATH,
    parse_permission_set,
    permission_set_of,
    principal_key,
)
from eksid_core.model.reasons import Reason
from eksid_core.model.text import Invalid


def name_permission_sets(found: Found, iam: Iam | None) -> None:
    """Replaces Identity Center's roles in the rows by their permission sets.

    A row keeps its role wherever the permission set is known to stand for another one.
    """
    roles: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in found.rows:
        if name := _permission_set(row):
            keys = roles[row.account, name]
            if iam and row.in_iam and not keys:
                keys |= iam.members(principal_key("permission-set", name))
            keys.add(principal_key("role", row.name))
    # An input that does not name the cluster's account suggests it only if it names no other.
    accounts = {row.account for row in found.rows}
    for index, row in enumerate(found.rows):
        if not (name := _permission_set(row)):
            continue
        if {row.account} != ({row.cluster.account} if row.cluster.account else accounts):
            why = "a permissionSet means the role in the cluster's own account"
        elif len(roles[row.account, name]) > 1:
            why = f"the permission set {name} has several roles, and would let in each"
        else:
            warnings = tuple(each for each in row.warnings if each.code != "wrong-path")
            found.rows[index] = replace(row, permission_set=name, warnings=warnings)
            _say_how_it_widens(found, row, name)
            continue
        message = f"{row.name} stays a role, since {why}. Its suffix can change."
        found.say("note", row.place, Reason("stays-a-role", message))


def _permission_set(row: SourceRow) -> str | None:
    if not isinstance(row.spec, Entry) or row.is_node:
        return None
    arn = row.principal
    if row.via == "aws-auth" and not has_role_path(arn) and not row.in_iam:
        arn = arn.replace(":role/", f":role{SSO_PATH}", 1)
    with suppress(Invalid):
        return parse_permission_set((permission_set_of(arn) or "").partition("/")[2]).written
    return None


def _say_how_it_widens(found: Found, row: SourceRow, name: str) -> None:
    message = (
        f"{row.name} becomes permissionSet: {name}. Unlike the role, that also lets in "
        "whichever role a permission set of this name has later."
    )
    if not row.in_iam:
        message += " IAM was not checked: if the suffix is out of date, this gives new access now."
    found.say("note", row.place, Reason("permission-set", message))
    if not row.cluster.account:
        message = (
            f"If {row.cluster.name} is not in account {row.account}, permissionSet: {name} lets in "
            "another account's people. Pass --cluster ACCOUNT/REGION/NAME."
        )
        found.say("warning", row.place, Reason("account-assumed", message))
