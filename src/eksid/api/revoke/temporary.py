"""Gives access that ends by itself, lists it, and ends it early."""

import shlex
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from eksid.api.connection import Connection
from eksid.api.mappings.proposals import check_format
from eksid.api.mappings.syntax.file import MAX_POLICIES_PER_ENTRY
from eksid.api.revoke.overrides import ordered
from eksid_core.adapters.aws import AwsFailure
from eksid_core.model.arns import Arn
from eksid_core.model.asks import Access, PodIdentity, parse_access, parse_pod_identity
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import command
from eksid_core.model.mappings import Mapping, TemporaryGrant
from eksid_core.model.names import cluster_name, principal_name
from eksid_core.model.principals import (
    PrincipalRef,
    is_collection,
    is_foreign,
    parse_permission_set,
    parse_principal,
)
from eksid_core.model.results import NotInJson
from eksid_core.model.revocations import parse_target
from eksid_core.model.selectors import Selector, parse_selector
from eksid_core.model.text import Invalid, checked_reason, duration, show_duration, show_time
from eksid_core.planning.revocations import revoked
from eksid_core.readiness.rows import Row
from eksid_core.stack import Stack

LONGEST_GRANT = timedelta(days=7)


@dataclass(frozen=True)
class GrantRequest:
    """The checked arguments of `grant`."""

    principal: PrincipalRef
    selector: Selector
    access: tuple[str, ...]
    pod_identity: tuple[str, ...]
    length: timedelta
    reason: str


@dataclass(frozen=True)
class GrantPlan:
    """A temporary grant that is not stored yet, with who would get it and where."""

    principals: list[str]  # their ARNs
    clusters: list[ClusterId]  # those that match now
    access: list[str]
    pod_identity: list[str]
    duration: str
    reason: str
    warnings: list[str]
    mapping: NotInJson[Mapping]  # its time starts when it is stored
    length: NotInJson[timedelta]
    connection: NotInJson[Connection]
    obstacles: list[Row] = field(default_factory=list)  # where it would not be given, and why


@dataclass(frozen=True)
class Temporary:
    """A stored temporary grant."""

    id: str
    principal: str
    clusters: str
    accounts: tuple[str, ...]
    access: list[str]
    pod_identity: list[str]
    expires: datetime | None
    reason: str
    by: str


@dataclass(frozen=True)
class TemporaryGrants:
    """The temporary grants in force."""

    grants: list[Temporary]


def read_request(
    role: str | None,
    user: str | None,
    permission_set: str | None,
    clusters: str | None,
    access: str | Iterable[str],
    pod_identity: str | Iterable[str],
    length: str | None,
    reason: str | None,
) -> GrantRequest:
    """Parses the arguments of `grant`, and checks all that needs no stack."""
    named = [_named("role", role)] if role is not None else []
    named += [_named("user", user)] if user is not None else []
    named += [_named("permission-set", permission_set)] if permission_set is not None else []
    if len(named) != 1:
        raise Invalid("Say who gets it, with one of --role, --user and --permission-set.")
    if clusters is None:
        raise Invalid("Say where, with --clusters: names, key=value tags, or all.")
    policies, service_accounts = _words(access), _words(pod_identity)
    if not (policies or service_accounts):
        raise Invalid("Say what to give: --access edit@payments, or --pod-identity payments/api.")
    if service_accounts and role is None:
        raise Invalid("Pods can only take a role. Name one with --role, or drop --pod-identity.")
    if length is None:
        raise Invalid("Say for how long, with --for: 90m, 2h or 1d.")
    if (span := duration(length)) > LONGEST_GRANT:
        raise Invalid(
            f"--for {length}: a grant lasts at most {LONGEST_GRANT.days} days. "
            "For longer, write a mapping with expires."
        )
    selector = parse_selector(_terms(clusters), wildcards=True)
    return GrantRequest(
        named[0], selector, policies, service_accounts, span, checked_reason(reason)
    )


def _words(written: str | Iterable[str]) -> tuple[str, ...]:
    return tuple((written if isinstance(written, str) else " ".join(written)).split())


def _named(kind: Literal["role", "user", "permission-set"], written: str) -> PrincipalRef:
    """Parses a principal in any form that other commands take. `_resolved` completes it."""
    one = principal_name(written)
    if one and one.kind in ("", kind):
        written = one.name
        if kind != "permission-set" and (one.account or one.path):
            written = f"arn:aws:iam::{one.account or '{account}'}:{kind}/{one.path}{one.name}"
    return (
        parse_permission_set(written)
        if kind == "permission-set"
        else parse_principal(kind, written)
    )


def _terms(written: str) -> str:
    """Returns the selector for one cluster that is named as `--cluster` takes it, or the text."""
    if "/" not in written or "=" in written or len(written.split()) > 1:
        return written
    parts = zip(("account", "region", "name"), cluster_name(written), strict=True)
    return " ".join(f"{kind}:{value}" for kind, value in parts if value != "*") or "all"


def _resolved(stack: Stack, ref: PrincipalRef, accounts: Sequence[str]) -> PrincipalRef:
    """Returns the principal as IAM spells it: with its path, or a set's name in its own case."""
    if ref.written.startswith("arn:"):
        parts = Arn.parse(ref.written)
        ref = replace(ref, written=":".join(("arn", stack.settings.partition, *parts[1:])))
        if parts.name == parts.path_and_name and stack.admits(parts.account):
            with suppress(AwsFailure):
                key = ref.key(parts.account)
                for found in stack.iam(parts.account).each([key]).values():
                    return replace(ref, written=found.arn)
    for account in accounts if ref.kind == "permission-set" else ():
        with suppress(AwsFailure):
            for role in stack.iam(account).read_all().values():
                for key in role.member_of:
                    if key.lower() == ref.key(account).lower():
                        return replace(ref, written=key.partition("/")[2])
    return ref


def plan(connection: Connection, request: GrantRequest) -> GrantPlan:
    """Finds who would get the access and where, and stores nothing."""
    check_format(connection)
    stack, ref = connection.stack, request.principal
    known = [each for id in stack.accounts() for each in stack.store.clusters(id).values()]
    clusters = [
        each
        for each in known
        if request.selector.matches(each) and not (each.gone or each.id.self_managed)
    ]
    if not clusters:
        raise Invalid(
            f"No EKS cluster that eksid knows matches {request.selector}. "
            f"Check --clusters, or run `{command('sync')}`."
        )
    arns: set[str] = set()
    accounts = sorted({each.id.account for each in clusters})
    ref = _resolved(stack, ref, accounts)
    warnings, unread = [], False
    if ref.kind == "permission-set":
        warnings.append(
            f"Everyone who has the permission set {ref.written} in these clusters' accounts "
            "gets this access, since they all share its role."
        )
    for account in accounts:
        applied = stack.store.files.applied(account)
        asks = [parse_access(w, applied.access_policies, wildcards=True) for w in request.access]
        pods = [parse_pod_identity(w, applied.vocabulary.presets) for w in request.pod_identity]
        try:
            found = _principals(stack, ref, account)
        except AwsFailure as error:
            found, unread = [], True
            warnings.append(f"IAM in {account} could not be read: {error}")
        else:
            warnings += [] if found else [f"{account} has no {ref.kind} {ref.written}."]
        _refuse_revoked(stack, ref, account, found)
        arns |= {*found}
    if not (arns or unread):
        raise Invalid(f"No matching cluster's account has the {ref.kind} {ref.written}. Check it.")
    if len({ask.policy for ask in asks if not ask.custom}) > MAX_POLICIES_PER_ENTRY:
        raise Invalid(f"An access entry takes {MAX_POLICIES_PER_ENTRY} policies. Give fewer.")
    mapping = Mapping("grant", ref, request.selector, tuple(dict.fromkeys([*asks, *pods])))
    return GrantPlan(
        sorted(arns),
        sorted(each.id for each in clusters),
        _subjects(mapping, Access),
        _subjects(mapping, PodIdentity),
        show_duration(request.length),
        request.reason,
        warnings,
        mapping,
        request.length,
        connection,
    )


def _subjects(mapping: Mapping, kind: type[Access | PodIdentity]) -> list[str]:
    return [ask.subject for ask in mapping.asks if isinstance(ask, kind)]


def _principals(stack: Stack, ref: PrincipalRef, account: str) -> list[str]:
    key = ref.key(account)
    if is_foreign(key):
        return [key]
    if is_collection(key):  # from the listing, which is all that the operator's policy allows
        everyone = stack.iam(account).read_all().values()
        return [each.identity.arn for each in everyone if key in each.member_of]
    arns = [each.arn for each in stack.iam(account).each([key]).values()]
    written = ref.arn(account)
    return [arn for arn in arns if not written or arn.lower() == written.lower()]


def _refuse_revoked(stack: Stack, ref: PrincipalRef, account: str, arns: list[str]) -> None:
    target = parse_target(ref.arn(account) or f"{ref.kind}/{ref.written}")
    for each in stack.store.files.overrides.current().revocations:
        if each.includes(target) or any(map(each.covers, arns)):
            raise Invalid(str(revoked(each)))


def grant(connection: Connection, planned: GrantPlan) -> Temporary:
    """Stores the planned grant, whose time starts now."""
    id = uuid.uuid4().hex[:8]
    cause = connection.cause(f"grant {id}", uuid.uuid4().hex)
    expires = datetime.now(UTC).replace(microsecond=0) + planned.length
    accounts = tuple(sorted({cluster.account for cluster in planned.clusters}))
    mapping = replace(planned.mapping, expires=expires)
    order = TemporaryGrant(id, mapping, accounts, planned.reason, cause)
    asked = " ".join(ask.subject for ask in mapping.asks)
    what = f"{asked} on {mapping.selector} until {show_time(expires)}"
    return _put(connection.stack, order, f"{what}: {planned.reason}")


def in_force(stack: Stack) -> TemporaryGrants:
    """Returns the temporary grants in force, the first to end first."""
    grants = stack.store.files.overrides.current().grants
    return TemporaryGrants(sorted(map(_shown, grants), key=lambda each: str(each.expires)))


def named(stack: Stack, id: str) -> Temporary:
    """Returns the temporary grant with this id, or raises `Invalid`."""
    return _shown(_order(stack, id))


def _order(stack: Stack, id: str) -> TemporaryGrant:
    grants = stack.store.files.overrides.current().grants
    order = next((each for each in grants if id in (each.id, each.source)), None)
    if order is None:
        raise Invalid(f"No grant {shlex.quote(id)} is in force. See `{command('grant --list')}`.")
    return order


def end(connection: Connection, id: str) -> Temporary:
    """Ends a temporary grant early."""
    order = _order(connection.stack, id)
    cause = connection.cause(f"grant --end {order.id}", uuid.uuid4().hex)
    return _put(connection.stack, replace(order, ended_by=cause), "Ended early.")


def _put(stack: Stack, order: TemporaryGrant, detail: str) -> Temporary:
    shown, cause = _shown(order), order.ended_by or order.cause
    history = ordered(stack, cause, "grant", shown.principal, detail, order.source)
    stack.store.files.overrides.put_grant(order, history)
    return shown


def _shown(order: TemporaryGrant) -> Temporary:
    mapping, ref = order.mapping, order.mapping.principal
    return Temporary(
        order.id,
        ref.written if ref.written.startswith("arn:") else f"{ref.kind}/{ref.written}",
        str(mapping.selector),
        order.accounts,
        _subjects(mapping, Access),
        _subjects(mapping, PodIdentity),
        order.ended_by.time if order.ended_by else mapping.expires,
        order.reason,
        order.cause.caller,
    )
