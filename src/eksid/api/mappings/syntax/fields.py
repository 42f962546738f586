"""Defines the types of value in a mappings file, each with its parser and its schema."""

import json
import re
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any, Literal, NoReturn

from eksid.api.mappings.syntax.sections import (
    TEXT_SCHEMA,
    FileContext,
    as_text,
    parsed,
    parsed_in_file,
    read_by,
)
from eksid_core.model import teams, text
from eksid_core.model.asks import (
    Access,
    Group,
    Irsa,
    Username,
    parse_access,
    parse_group,
    parse_irsa,
)
from eksid_core.model.policies import SHORT_NAMES, parse_policy
from eksid_core.model.principals import (
    PrincipalRef,
    parse_cluster_role,
    parse_iam_group,
    parse_permission_set,
    parse_principal,
)
from eksid_core.model.selectors import Selector, parse_selector
from eksid_core.model.text import Invalid, canonical

# STS's limit on the session policy that an association's policy becomes.
MAX_POLICY_CHARACTERS = 2048
MAX_DESCRIPTION_CHARACTERS = 500
_STRING = {"type": "string"}


def _version(written: str) -> int:
    if written != "1":
        raise Invalid(f"This eksid reads version 1, not {written!r}. Write 1, or upgrade eksid.")
    return 1


def _name(written: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", written, re.ASCII):
        raise Invalid(
            f"{written!r} cannot be a name. Use up to 100 letters, digits, dots, hyphens and "
            "underscores, starting with a letter or digit."
        )
    return written


def _description(written: str) -> str:
    """Returns the text on one line, so that it can be folded in YAML and still fit in a table."""
    line = " ".join(written.split())
    if len(line) > MAX_DESCRIPTION_CHARACTERS:
        raise Invalid(
            f"This has {len(line):,} characters, and a description may have "
            f"{MAX_DESCRIPTION_CHARACTERS}. Shorten it, or link to the rest."
        )
    if hidden := [character for character in line if not character.isprintable()]:
        raise Invalid(f"This holds {hidden[0]!r}, which cannot be printed. Remove it.")
    return line


def _account(written: str) -> str:
    if written.lower() == "all":
        return "all"
    # The console shows ids with hyphens.
    if not re.fullmatch(r"\d{12}|\d{4}-\d{4}-\d{4}", written, re.ASCII):
        raise Invalid(f"{written!r} is not an account id. Give all 12 digits, or write all.")
    return written.replace("-", "")


def _selector(written: object) -> Selector:
    if isinstance(written, dict):
        raise Invalid("A selector is text or a list. Write cluster tags as key=value.")
    terms = list(map(as_text, written)) if isinstance(written, list) else as_text(written)
    return parse_selector(terms, wildcards=True)


def _target_role(written: str) -> str:
    if not re.match(r"arn:[^:]*:iam::[^:]*:role/", written):
        raise Invalid(
            f"{written!r} is not a role's ARN. Write it like arn:aws:iam::111122223333:role/name."
        )
    return parse_principal("role", written).written


def _username(written: str) -> Username:
    for placeholder in re.findall(r"(?<!\{)\{\w*\}", written):
        if placeholder != "{user}":
            raise Invalid(
                f"Nothing fills in {placeholder}. "
                "Use {user} for a user's name, or {{SessionName}} for a role's session."
            )
    return Username(text.username(written))


def _role_pattern(written: str) -> str:
    # IAM shows a path with a leading slash, which the ARN's path and name lack.
    pattern = written.removeprefix("/")
    teams.check_role_pattern(pattern)
    well_formed = re.fullmatch(r"([!-~]{1,510}/)?[\w+=,.@*-]+", pattern, re.ASCII)
    if pattern.startswith("arn:") or not well_formed:
        raise Invalid(
            f"{written!r} is not a pattern of roles. "
            "Give the path and name that follow role/ in the ARN, like apps/payments/*."
        )
    return pattern


def _namespace_pattern(written: str) -> str:
    teams.check_placeholder(written)
    if teams.TEAM not in written:
        return text.namespace(written, wildcards=True)
    try:
        teams.team_namespace(written.replace(teams.TEAM, "x"))
    except Invalid as error:
        raise Invalid(
            f"{written!r} suits no team: {error} Write it like {{team}}-* or pr-*-{{team}}."
        ) from None
    return written


def _group_pattern(written: str) -> str:
    teams.check_placeholder(written)
    return text.group(written)


def _requester_pattern(written: str) -> str:
    teams.check_placeholder(written)
    return _foreign_pattern(written)


def _access(written: str, file: FileContext) -> Access:
    return parse_access(written, file.policies, wildcards=True, nodes=True)


def _foreign_access(written: str) -> str:
    if written.lower() not in ("report", "remove"):
        raise Invalid(f"{written!r} is not a way to treat foreign access. Write report or remove.")
    return written.lower()


def _foreign_pattern(written: str) -> str:
    parts = re.fullmatch(r"(arn:[a-z-]+:iam::\d{12}:)?(root|(?:role|user)/([!-~]{1,600}))", written)
    if not parts:
        raise Invalid(
            f"{written!r} is not a pattern of principals. Write role/PATH/NAME or user/PATH/NAME, "
            "or for another account's the ARN, with * for any text in the path and name."
        )
    if parts[3] and not parts[3].strip("*/"):
        raise Invalid(f"{written!r} matches every principal of its kind. Give a path or a name.")
    return written


def _allowed_policy(written: str, file: FileContext) -> str:
    if "@" in written:
        raise Invalid(f"{written!r}: name only the policy here, and list namespaces separately.")
    return str(parse_policy(written, file.policies))


def _session_policy(written: object) -> str:
    """Returns compact JSON with sorted keys, so that reformatting changes nothing in EKS."""
    try:
        document = written
        if isinstance(written, str):
            document = json.loads(written, object_pairs_hook=_unique, parse_constant=_not_json)
        compact = canonical(document)
    except (ValueError, TypeError, RecursionError) as error:
        raise Invalid(f"The policy is not JSON ({error}). Correct it, or use YAML.") from None
    if not isinstance(document, dict) or not document.get("Statement"):
        raise Invalid("The policy has no Statement. Give a whole IAM policy document.")
    if len(compact) > MAX_POLICY_CHARACTERS:
        raise Invalid(
            f"The policy has {len(compact):,} characters without its spacing, and a session "
            f"policy may have {MAX_POLICY_CHARACTERS:,}. Shorten it."
        )
    return compact


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"{key!r} appears twice")
        fields[key] = value
    return fields


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a value")


_POLICY_NAME = _STRING | {"examples": list(SHORT_NAMES)}
_SELECTOR = {"anyOf": [TEXT_SCHEMA, {"type": "array", "items": TEXT_SCHEMA, "minItems": 1}]}

Version = Annotated[int, parsed(_version, {"enum": [1, "1"]})]
Name = Annotated[str, parsed(_name)]
Description = Annotated[str, parsed(_description)]
Account = Annotated[str, parsed(_account)]
Clusters = Annotated[Selector, read_by(_selector, _SELECTOR)]
Namespace = Annotated[str, parsed(text.namespace)]
ServiceAccount = Annotated[str, parsed(text.service_account)]
AccessAsk = Annotated[Access, parsed_in_file(_access, _POLICY_NAME)]
IrsaAsk = Annotated[Irsa, parsed_in_file(lambda written, file: parse_irsa(written, file.presets))]
GroupAsk = Annotated[Group, parsed(parse_group)]
RolePattern = Annotated[str, parsed(_role_pattern)]
NamespacePattern = Annotated[str, parsed(_namespace_pattern)]
GroupPattern = Annotated[str, parsed(_group_pattern)]
AllowedPolicy = Annotated[str, parsed_in_file(_allowed_policy, _POLICY_NAME)]
ForeignPattern = Annotated[str, parsed(_foreign_pattern, _STRING)]
RequesterPattern = Annotated[str, parsed(_requester_pattern, _STRING)]

# These are None only when left out. A blank one is refused, because a template that failed to
# fill in `expires` or `policy` would otherwise grant more than was meant.
Role = Annotated[PrincipalRef | None, parsed(parse_cluster_role)]
User = Annotated[PrincipalRef | None, parsed(partial(parse_principal, "user"))]
IamGroup = Annotated[PrincipalRef | None, parsed(parse_iam_group)]
PermissionSet = Annotated[PrincipalRef | None, parsed(parse_permission_set)]
TargetRole = Annotated[str | None, parsed(_target_role, _STRING)]
SessionPolicy = Annotated[str | None, read_by(_session_policy, {"type": ["object", "string"]})]
UsernameAsk = Annotated[Username | None, parsed(_username)]
Expiry = Annotated[datetime | None, parsed(text.moment, _STRING)]
Duration = Annotated[timedelta | None, parsed(text.duration, _STRING)]
ForeignAccess = Annotated[
    Literal["report", "remove"] | None, parsed(_foreign_access, {"enum": ["report", "remove"]})
]
