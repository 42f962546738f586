"""Checks that a cluster's access entries give all that its aws-auth gives, for `import --check`.

A row passes only if it is shown to be covered, or to let nobody in. Any doubt keeps aws-auth.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from eksid.api.access.inventory import Question, one_cluster
from eksid.api.access.model import Access, Resource, by_resource
from eksid.api.fleet import FleetReader
from eksid.api.migrate import aws_auth
from eksid.api.migrate.aws_auth import AwsAuthRow, ConfigMap, has_role_path, principal_of
from eksid.api.migrate.outlook import with_outlook
from eksid_core.kinds.entry.rules import Entries
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.asks import ADMIN
from eksid_core.model.principals import Identity, is_local, key_of_arn
from eksid_core.model.reasons import Reason
from eksid_core.model.text import Invalid
from eksid_core.stack import Stack

State = Literal["covered", "inert", "uncovered", "unknown"]
_Verdict = tuple[State, Reason]
# By account, and then by key. An account that could not be read is left out.
Identities = Mapping[str, Mapping[str, Identity]]

_ARN = re.compile(r"arn:[a-z-]+:(?:iam|sts)::(\d{12}):(root|[a-z-]+/[!-~]+)", re.IGNORECASE)
_REMOVE = "remove the row from aws-auth"


@dataclass(frozen=True)
class CheckedRow:
    """A row of aws-auth, and whether an access entry covers it."""

    place: str
    principal: str | None  # as it is written
    state: State
    code: str
    reason: str
    fix: str | None


@dataclass(frozen=True)
class Coverage:
    """Whether a cluster can drop aws-auth, row by row."""

    account: str
    region: str
    cluster: str
    authentication_mode: str
    can_drop: bool
    rows: list[CheckedRow]
    failures: list[str]

    @property
    def needs_attention(self) -> bool:
        return not self.can_drop

    @property
    def blocking(self) -> list[CheckedRow]:
        return _blocking(self.rows)


@dataclass(frozen=True)
class _Entry:
    """An access entry, with all the access that it gives."""

    resource: Resource
    spec: Entry
    access: list[Access]

    def lasts(self, *part: str) -> bool:
        """Whether the access of this kind and subject stays or, with no part, any of it does."""
        return any(not e.temporary for e in self.access if part in ((), (e.kind, e.subject)))

    def works_for(self, identity: Identity | None) -> bool:
        if any(each.dead for each in self.access):
            return False
        return identity is None or (
            identity.arn.lower() == self.resource.key.name.lower()
            and not self.resource.is_for_an_earlier(identity)
        )


def check_aws_auth(stack: Stack, config_map: ConfigMap, name: str) -> Coverage:
    """Checks each row of aws-auth against the cluster's inventory."""
    cluster, inventory = one_cluster(stack, Question(name))
    id, mode, fleet = cluster.id, cluster.authentication_mode, FleetReader(inventory.failures)
    if id.self_managed:
        raise Invalid(f"{id.name} is self-managed, and has no access entries. Name an EKS cluster.")
    identities = _identities(stack, config_map.rows, fleet)
    access = with_outlook(stack, id, (*inventory.access, *inventory.implied), fleet)
    rows = judge_rows(config_map, access, identities)
    # In CONFIG_MAP even an empty aws-auth stays: the creator's access is in no row and no entry.
    can_drop = cluster.has_access_entries and not (fleet.failures or _blocking(rows))
    return Coverage(id.account, id.region, id.name, mode, can_drop, rows, fleet.failures)


def _blocking(rows: Iterable[CheckedRow]) -> list[CheckedRow]:
    return [row for row in rows if row.state not in ("covered", "inert")]


def _identities(stack: Stack, rows: Iterable[AwsAuthRow], fleet: FleetReader) -> Identities:
    """Reads the rows' principals. The inventory lacks those with no entry, and other accounts'."""
    wanted = defaultdict(set)
    for row in rows:
        if (parts := _ARN.fullmatch(row.arn)) and is_local(key := _key(row.arn, parts[1])):
            wanted[parts[1]].add(key)
    found = {}
    for account in filter(stack.admits, sorted(wanted)):
        with fleet.noting(f"IAM in {account}"):
            found[account] = stack.iam(account).each(wanted[account])
    return found


def _key(arn: str, account: str) -> str:
    return key_of_arn(arn.lower(), account)


def judge_rows(
    config_map: ConfigMap, access: Iterable[Access], identities: Identities
) -> list[CheckedRow]:
    """Returns a verdict on each row, given one cluster's access."""
    entries = defaultdict(list)
    for resource, given in by_resource(access):
        if isinstance(spec := resource.live.spec, Entry):
            entries[principal_of(resource.key.name)].append(_Entry(resource, spec, given))
    in_force = aws_auth.in_force(config_map.rows)
    verdicts: list[tuple[str, str | None, _Verdict]] = []
    for row in config_map.rows:
        # A faulty row may be for another principal than it seems, so nothing excuses it.
        if (winner := in_force[row.arn.lower()]) is row or row.fault:
            verdict = _judge(row, entries[principal_of(row.arn)], identities)
        else:
            verdict = _inert(f"The row in force for this principal is {winner.place}.")
        verdicts.append((row.place, row.arn, verdict))
    whole = Reason(
        "whole-account",
        "It admits every role and user of the account, and no access entry can.",
        f"Give an entry to each that needs one, then {_REMOVE}.",
    )
    verdicts += [(place, str(item), ("uncovered", whole)) for place, item in config_map.accounts]
    verdicts += [(place, None, _unreadable(why)) for place, why in config_map.unreadable]
    return [
        CheckedRow(place, principal, state, reason.code, reason.text, reason.fix or None)
        for place, principal, (state, reason) in verdicts
    ]


def _inert(why: str) -> _Verdict:
    return "inert", Reason("not-in-force", why)


def _unreadable(why: str) -> _Verdict:
    return "unknown", Reason("invalid-row", why)


def _judge(row: AwsAuthRow, entries: Sequence[_Entry], identities: Identities) -> _Verdict:
    """`entries` are those of its principal's name, under any path."""
    try:
        username, groups = aws_auth.names_in(row)
    except Invalid as error:
        return _unreadable(str(error))
    if not (parts := _ARN.fullmatch(row.arn)):
        return _unreadable(f"{row.arn!r} is not a principal's ARN. Correct or remove it.")
    account, arn = parts[1], row.arn.lower()
    if has_role_path(arn) or ":assumed-role/" in arn:
        return _inert("aws-auth never matches a session's ARN, or a role's with its path.")
    identity, key = None, _key(arn, account)
    if is_local(key) and account in identities:
        if (identity := identities[account].get(key)) is None:
            return "inert", Reason("no-such-principal", "It does not exist in IAM.")
        real = identity.arn.lower()
        if arn != (principal_of(real) if key.startswith("role/") else real):
            return _inert(f"aws-auth does not match it with {identity.arn}.")
    if not entries:
        fix = "`eksid import` without --check writes its mapping, or says why it cannot."
        return "uncovered", Reason("needs-entry", "It has no access entry.", fix)
    working = [each for each in entries if each.works_for(identity)]
    if not working:
        text = "Its entry was made for an earlier principal of this name, and lets nobody in."
        return "uncovered", Reason("dead-resource", text, "Delete the entry, and make it again.")
    username, *groups = (each.replace("{{AccountID}}", account) for each in (username, *groups))
    if (unclaimed := working[0].resource.foreign).code == "orphan":
        return "uncovered", unclaimed
    verdict = _compare(username, groups, working[0])
    if verdict[0] == "covered" and identity is None and parts[2].lower() != "root":
        text = f"Its entry fits, but may be dead: eksid could not read IAM in {account}."
        fix = f"Check in that account that it is older than its entry, then {_REMOVE}."
        return "unknown", Reason("not-checked", text, fix)
    return verdict


def _compare(username: str, groups: Sequence[str], entry: _Entry) -> _Verdict:
    spec = entry.spec
    if "system:nodes" in groups or username.startswith("system:node:"):
        return _compare_node(username, groups, entry)
    if spec.type != "STANDARD":
        return _less(f"is for {spec.type} nodes, and this is no node's row")
    is_admin = Entries().is_admin(spec)
    if is_admin and entry.lasts(ADMIN.kind, ADMIN.subject):
        return "covered", Reason("covered", "Its entry has cluster-admin, which allows everything.")
    verdict = _compare_names(username, groups, entry)
    return _temporary() if is_admin and verdict[0] != "covered" else verdict


def _compare_names(username: str, groups: Sequence[str], entry: _Entry) -> _Verdict:
    spec = entry.spec
    # Kubernetes gives system:authenticated to everyone who gets in.
    needed = sorted(set(groups) - {"system:authenticated"})
    if "system:masters" in needed:
        return _less("lacks cluster-admin on the whole cluster, which stands for system:masters")
    if missing := [name for name in needed if name not in spec.groups or "{{" in name]:
        return _less(f"lacks the group{'s' * (len(missing) > 1)} {', '.join(missing)}")
    if username and (username != spec.username or aws_auth.has_other_templates(username)):
        return "unknown", Reason(
            "username-differs",
            f"RBAC may bind its username {username}, and its entry has {spec.username}.",
            f"Give the entry that username. Or move the bindings, if any, and {_REMOVE}.",
        )
    parts = [("group", name) for name in needed] + [("username", username)] * bool(username)
    if not (entry.lasts() and all(entry.lasts(*part) for part in parts)):
        return _temporary()
    return "covered", Reason("covered", "Its entry has all that the row gives.")


def _compare_node(username: str, groups: Sequence[str], entry: _Entry) -> _Verdict:
    spec, needed = entry.spec, aws_auth.node_type(username, groups)
    if needed is None:
        return _less("cannot match it: no type of node entry has this username with these groups")
    # A Windows entry is a Linux one with one more group.
    if spec.type != needed and (needed, spec.type) != ("EC2_LINUX", "EC2_WINDOWS"):
        return _less(f"has the type {spec.type}, and these nodes need {needed}")
    if not entry.lasts():
        return _temporary()
    return "covered", Reason("covered", f"Its entry has the type {spec.type}.")


def _less(how: str) -> _Verdict:
    return "uncovered", Reason(
        "entry-gives-less",
        f"Its entry overrides the row already, and {how}.",
        f"Correct the entry. If it gives enough, {_REMOVE}.",
    )


def _temporary() -> _Verdict:
    return "uncovered", Reason(
        "entry-ends",
        "What covers it expires, or eksid is going to remove it.",
        "Ask for it in a mapping that does not expire. `eksid who` shows where it comes from.",
    )
