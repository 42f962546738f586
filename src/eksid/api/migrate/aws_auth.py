"""Reads the aws-auth ConfigMap as aws-iam-authenticator does.

The authenticator looks a caller's ARN up in mapRoles and then in mapUsers, whatever its kind and
letter case. Within a list, the last row for an ARN wins. A role's ARN reaches it without the path.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from eksid.api.mappings.documents import Document, load_yaml
from eksid.api.mappings.problems import FileErrors
from eksid.api.mappings.syntax.sections import FieldPath
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow, refuse_root
from eksid.api.migrate.values import Fields, Input
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model import text
from eksid_core.model.policies import CLUSTER_ADMIN
from eksid_core.model.reasons import Reason
from eksid_core.model.text import Invalid

_ARN_FIELDS = {"mapRoles": "rolearn", "mapUsers": "userarn"}
_NODE_GROUPS = {"system:bootstrappers", "system:nodes"}
# By username, and by the groups beyond those that every node has.
_NODE_TYPES = {
    ("system:node:{{EC2PrivateDNSName}}", ()): "EC2_LINUX",
    ("system:node:{{EC2PrivateDNSName}}", ("eks:kube-proxy-windows",)): "EC2_WINDOWS",
    ("system:node:{{SessionName}}", ("system:node-proxier",)): "FARGATE_LINUX",
    ("system:node:{{SessionName}}", ()): "HYBRID_LINUX",
}
# What Go's YAML reader takes for a boolean or a number. The authenticator drops such a value.
_NOT_TEXT = re.compile(
    r"[yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF|[tT]rue|TRUE|[fF]alse|FALSE"
    r"|[-+]?(0[xX][\da-fA-F_]+|0[oObB][\d_]+|(\d[\d_]*(\.[\d_]*)?|\.\d+)([eE][-+]?\d+)?)"
)
_NULL = ("~", "null", "Null", "NULL")
WHOLE_ACCOUNT = "No access entry admits a whole account. Map each role or user that needs access."


@dataclass(frozen=True)
class AwsAuthRow:
    """A row of aws-auth, of which only the ARN has been read."""

    place: str
    arn: str
    item: object
    fault: str = ""
    fallback: bool = False  # it counts only if no other row is for its ARN


@dataclass(frozen=True)
class ConfigMap:
    """The contents of aws-auth."""

    rows: list[AwsAuthRow]
    accounts: list[tuple[str, object]]  # each item of mapAccounts, after its place
    unreadable: list[tuple[str, str]]  # a place, and what is wrong there


def in_force(rows: Sequence[AwsAuthRow]) -> dict[str, AwsAuthRow]:
    """Returns the row that counts for each ARN, in lower case."""
    return {each.arn.lower(): each for each in sorted(rows, key=lambda w: not w.fallback)}


def has_role_path(arn: str) -> bool:
    return "/" in arn.lower().partition(":role/")[2]


def principal_of(arn: str) -> str:
    """Returns a text that is the same for all ARNs of one role or user."""
    return re.sub(r"/.*/", "/", arn).lower()


def read(given: Input, path: FieldPath, fields: Fields, cluster: SourceCluster) -> Found:
    """Returns the rows to import from aws-auth, with notes on the rest."""
    found, config_map = Found("aws-auth", given.where), parse(given, path, fields)
    accounts = [(place, f"{item!r}: {WHOLE_ACCOUNT}") for place, item in config_map.accounts]
    for place, why in (*config_map.unreadable, *accounts):
        found.say("refused", place, Reason("invalid-row", why))
    carry(found, config_map.rows, cluster)
    return found


def parse(given: Input, path: FieldPath, fields: Fields) -> ConfigMap:
    """Returns the ConfigMap's rows and accounts, and the places that cannot be read."""
    written: list[AwsAuthRow] = []
    accounts: list[tuple[str, object]] = []
    faults = Found("aws-auth", given.where)
    data = fields.get("data") or {}
    if not isinstance(data, dict):
        raise Invalid("data should hold mapRoles and mapUsers. Correct it.")
    for key in fields.others(("apiVersion", "kind", "metadata", "data", "immutable")):
        with faults.trying(given.place((*path, key))):
            raise Invalid("eksid reads rows only under data. Indent this, or remove it.")
    unread_roles = str(data.get("mapRoles")).lower()
    for key, value in data.items():
        at = (*path, "data", key)
        with faults.trying(given.place(at)):
            if key not in (*_ARN_FIELDS, "mapAccounts"):
                hint = text.did_you_mean(key, [*_ARN_FIELDS, "mapAccounts"])
                raise Invalid(f"EKS does not read this key, so it grants nothing. {hint}")
            for place, item, fault in _items(given, at, value):
                if key == "mapAccounts":
                    accounts.append((place, item))
                    continue
                with faults.trying(place):
                    arn = _arn_in(item, _ARN_FIELDS[key])
                    written.append(AwsAuthRow(place, arn, item, fault, fallback=key == "mapUsers"))
            if key == "mapRoles":
                unread_roles = ""
    # Go may read what this parser cannot, and then the row in mapRoles is the one in force.
    doubt = "mapRoles cannot be read, and names this principal too. Correct mapRoles."
    doubtful = set(re.findall(r"arn:[^\s\"'\\,}]+", unread_roles))
    written = [replace(w, fault=doubt) if w.arn.lower() in doubtful else w for w in written]
    return ConfigMap(written, accounts, [(note.place, note.reason) for note in faults.notes])


def _arn_in(item: object, field: str) -> str:
    """Returns the ARN that a row is for. A row with other faults still hides the earlier ones."""
    if isinstance(item, dict):
        # Of several spellings of the field, Go reads the one that sorts last.
        item = {key.lower(): item[key] for key in sorted(item)}
    fields = Fields(item)
    if fields.get("sso") and not fields.get(field):
        raise Invalid(
            "The authenticator matches sso rows only with a feature gate that is off by default. "
            "If these people should get in, write a mapping with permissionSet."
        )
    return fields.required(field)


def _items(given: Input, at: FieldPath, value: object) -> Iterator[tuple[str, object, str]]:
    """Yields each item's place, contents and fault. The list is YAML again, inside a string."""
    inner, start = None, given.line(at)
    if isinstance(value, str):
        try:
            inner = load_yaml("" if value.strip() == "``" else value, "")
        except FileErrors as errors:
            problem = errors.problems[-1]
            raise Invalid(
                f"None of its rows can be read. On its line {problem.line}: {problem.message}"
            ) from None
        value = inner.data
    if not value or value in _NULL:  # however emptiness is spelled, it maps nobody
        return
    if not isinstance(value, list):
        raise Invalid("This should be a list. Put a dash before each row.")
    # Only in a block do the string's lines follow the file's.
    is_block = start and re.search(r":\s+\|", "".join(given.text.split("\n")[start - 1 : start]))
    faults = {p.field.partition(".")[0]: p.field for p in inner.problems} if inner else {}
    for index, item in enumerate(value):
        if not item or item in _NULL:
            continue
        offset = inner.problem((index,), "").line if inner and is_block else None
        if twice := faults.get(f"[{index}]", "").partition(".")[2]:
            fault = f"This sets {twice} twice. Keep one, or put a dash before the next row."
        else:
            fault = _mistyped(inner, index, item) if inner else ""
        place = given.place((*at, index), start + offset if start and offset else None)
        yield place, item, fault


def _mistyped(document: Document, index: int, item: object) -> str:
    for key, value in item.items() if isinstance(item, dict) else ():
        for position, word in enumerate(value if isinstance(value, list) else [value]):
            guessed = isinstance(word, str) and _NOT_TEXT.fullmatch(word)
            if guessed and document.is_unquoted((index, key, position)):
                return (
                    f"YAML does not read {word} as text, so the authenticator dropped it from "
                    f"{key}. Remove it, or put quotes around it if it should count."
                )
    return ""


def carry(
    found: Found,
    written: Sequence[AwsAuthRow],
    cluster: SourceCluster,
    entries: Collection[str] = (),
) -> None:
    """Adds the row in force for each principal, unless one of the `entries` overrides it."""
    # This comes first, so that refusing the row in force never revives another.
    winners = in_force(written)
    for each in written:
        winner = winners[each.arn.lower()]
        if has_role_path(each.arn):
            reason = (
                f"Left out. aws-auth never matches a role with a path, so this row was inert, and "
                f"as an access entry it would go live. If {each.arn} should get in, map it."
            )
        elif principal_of(each.arn) in entries:
            reason = f"Left out, since the access entry for {each.arn} overrides it."
        elif winner is not each:
            reason = f"Left out, since the row in force for {each.arn} is {winner.place}."
        else:
            with found.trying(each.place):
                found.rows.append(_row(each, cluster))
            continue
        found.say("warning", each.place, Reason("not-in-force", reason))
    if written:
        message = (
            "An access entry overrides aws-auth for its principal. If the cluster's mode is "
            "CONFIG_MAP, add enableAccessEntries: true under clusterSettings "
            "(AWS cannot undo it)."
        )
        found.say("note", found.where, Reason("needs-access-entries", message))


def names_in(written: AwsAuthRow) -> tuple[str, Sequence[str]]:
    """Returns the row's username and groups, or raises `Invalid` if its meaning is in doubt."""
    if written.fault:
        raise Invalid(written.fault)
    fields = Fields(written.item)
    username, groups = fields.text("username"), fields.texts("groups")
    if placeholders := [w for w in (written.arn, username, *groups) if re.search("[<>]", w)]:
        raise Invalid(
            f"{placeholders[0]!r} has angle brackets, left from a placeholder, so the row does not "
            "work as meant. Remove the < and >, or the row."
        )
    fields.only(("rolearn", "userarn", "arn", "username", "groups", "noDuplicateARNs"))
    return username, groups


def _row(written: AwsAuthRow, cluster: SourceCluster) -> SourceRow:
    username, groups = names_in(written)
    arn, account = _principal(written.arn)
    username, *names = (each.replace("{{AccountID}}", account) for each in (username, *groups))
    if "system:nodes" in names:
        return SourceRow(written.place, cluster, arn, _node_entry(username, names), via="aws-auth")
    if templates := [name for name in names if "{{" in name]:
        raise Invalid(f"An access entry cannot fill in the group {templates[0]!r}. Use fixed ones.")
    if "{{EC2PrivateDNSName}}" in username:
        raise Invalid(
            "With {{EC2PrivateDNSName}} in its username, this row admits only EC2 instances. "
            "An access entry would admit every session of the role: if it should, map it."
        )
    warnings = []
    if why := _why_not(username):
        text = (
            f"{why} The entry gets EKS's default username, so RBAC bindings to the old one "
            "will stop matching."
        )
        warnings.append(Reason("username-changed", text))
    entry = Entry(
        "" if why else username,
        # Kubernetes gives system:authenticated to everyone who gets in.
        tuple(sorted(set(names) - {"system:masters", "system:authenticated"})),
        {CLUSTER_ADMIN: ()} if "system:masters" in names else {},
    )
    return SourceRow(written.place, cluster, arn, entry, via="aws-auth", warnings=tuple(warnings))


def _principal(written: str) -> tuple[str, str]:
    """Returns the ARN as IAM spells its start, and its account."""
    refuse_root(written)
    start, slash, name = written.partition("/")
    arn = start.lower() + slash + name
    if ":federated-user/" in arn:
        raise Invalid(f"EKS has no access entry for a federated user. Leave {arn} in aws-auth.")
    if ":assumed-role/" in arn:
        raise Invalid(
            f"aws-auth never matches a session's ARN, so the row for {arn} was inert. "
            "If the role should get in, map it."
        )
    if not (parts := re.fullmatch(r"arn:[a-z-]+:iam::(\d{12}):(role|user)/.+", arn)):
        raise Invalid(f"{written!r} is not the ARN of an IAM role or user. Correct or remove it.")
    return arn, parts[1]


def node_type(username: str, groups: Sequence[str]) -> str | None:
    """Returns the type of node entry that has this username and these groups, if any."""
    return _NODE_TYPES.get((username, tuple(sorted(set(groups) - _NODE_GROUPS))))


def _node_entry(username: str, groups: Sequence[str]) -> Entry:
    if (type := node_type(username, groups)) is None:
        raise Invalid(
            "No type of node entry has this username with these groups, and node entries take no "
            "others. Leave the row in aws-auth, or give the nodes the usual ones."
        )
    return Entry("", type=type)


def has_other_templates(username: str) -> bool:
    """Whether it has a template besides the two that an access entry fills in."""
    return bool(re.search(r"\{\w*\}", re.sub(r"\{\{SessionName(Raw)?\}\}", "", username)))


def _why_not(username: str) -> str:
    if has_other_templates(username):
        return f"An access entry cannot fill in the username {username!r}."
    try:
        if username:
            text.username(username)
    except Invalid as error:
        return f"{str(error).removesuffix('.')}."
    return ""
