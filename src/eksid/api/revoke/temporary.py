"""Gives access that ends by itself, lists it, and ends it early."""

import re
import shlex
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args

from eksid.api.connection import Connection
from eksid.api.errors import AccessDenied, Failed
from eksid.api.mappings.proposals import check_format
from eksid.api.mappings.syntax.file import MAX_POLICIES_PER_ENTRY
from eksid.api.revoke.overrides import ordered
from eksid_core.adapters.aws import AwsFailure
from eksid_core.model.arns import Arn
from eksid_core.model.asks import (
    Access,
    Ask,
    parse_access,
    parse_group,
    parse_irsa,
    parse_pod_identity,
)
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import command
from eksid_core.model.mappings import TEMPORARY, AppliedFiles, Mapping, TemporaryGrant
from eksid_core.model.names import cluster_name, one_principal, refuse_ambiguous
from eksid_core.model.principals import (
    PrincipalRef,
    account_of,
    is_collection,
    is_foreign,
    parse_permission_set,
    parse_principal,
)
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import REQUEST
from eksid_core.model.results import NotInJson
from eksid_core.model.revocations import PrincipalKind, parse_target
from eksid_core.model.selectors import Selector, parse_selector
from eksid_core.model.text import Invalid, checked_reason, duration, show_duration, show_time
from eksid_core.planning.revocations import revoked
from eksid_core.readiness.rows import Row
from eksid_core.requests import endings
from eksid_core.requests.messages import RequestSummary
from eksid_core.stack import Stack
from eksid_core.store.requests import StoredRequests

LONGEST_GRANT = timedelta(days=7)

Option = Literal["principal"] | PrincipalKind


@dataclass(frozen=True)
class GrantRequest:
    """The checked arguments of `grant`."""

    principals: tuple[PrincipalRef, ...]  # it means one of these, and a role comes first
    written: str  # the principal, as the caller named it
    selector: Selector
    access: tuple[str, ...]
    pod_identity: tuple[str, ...]
    irsa: tuple[str, ...]
    groups: tuple[str, ...]
    length: timedelta
    reason: str


@dataclass(frozen=True)
class GrantPlan:
    """A temporary grant that is not stored yet, with who would get it and where."""

    principals: list[str]  # their ARNs
    clusters: list[ClusterId]  # those that match now
    access: list[str]
    pod_identity: list[str]
    irsa: list[str]
    groups: list[str]
    duration: str
    reason: str
    warnings: list[str]
    request: NotInJson[GrantRequest]
    # A team's plan has neither of these. The mapping's time starts when it is stored.
    mapping: NotInJson[Mapping | None] = None
    connection: NotInJson[Connection | None] = None
    obstacles: list[Row] = field(default_factory=list)  # where it would not be given, and why


@dataclass(frozen=True)
class Temporary:
    """A stored temporary grant: an administrator's, or a team's request."""

    id: str
    source: str  # as other commands show it
    principal: str
    clusters: str
    accounts: tuple[str, ...]
    access: list[str]
    pod_identity: list[str]
    irsa: list[str]
    groups: list[str]
    expires: datetime | None
    reason: str
    by: str

    @property
    def by_name(self) -> str:
        """The principal without its path, which may have changed since the grant was made."""
        return re.sub("/.*/", "/", self.principal)


@dataclass(frozen=True)
class TemporaryGrants:
    """The temporary grants in force."""

    grants: list[Temporary]
    failures: list[str] = field(default_factory=list)  # those that cannot be read


def read_request(
    whom: dict[Option, str | None],
    *,
    clusters: str | None,
    access: str | Iterable[str],
    pod_identity: str | Iterable[str],
    irsa: str | Iterable[str],
    groups: str | Iterable[str],
    length: str | None,
    reason: str | None,
) -> GrantRequest:
    """Parses the arguments of `grant`, and checks all that needs no stack.

    `whom` has the options that can name the principal, of which one must be given.
    """
    any_kind = ("role",) if pod_identity or irsa else get_args(PrincipalKind)
    given = {option: written for option, written in whom.items() if written is not None}
    named = [_named(text, any_kind if k == "principal" else (k,)) for k, text in given.items()]
    if len(named) != 1:
        raise Invalid(
            "Say who gets it, with one of --principal, --role, --user and --permission-set."
        )
    if clusters is None:
        raise Invalid("Say where, with --clusters: names, key=value tags, or all.")
    access, pod_identity, irsa, groups = map(_words, (access, pod_identity, irsa, groups))
    if not (access or pod_identity or irsa or groups):
        raise Invalid("Say what to give: --access edit@payments, or --pod-identity payments/api.")
    if (pod_identity or irsa) and named[0][0].kind != "role":
        raise Invalid("Pods can only take a role. Name one with --role.")
    if length is None:
        raise Invalid("Say for how long, with --for: 90m, 2h or 1d.")
    return GrantRequest(
        named[0],
        next(iter(given.values())),
        parse_selector(_terms(clusters), wildcards=True),
        access,
        pod_identity,
        irsa,
        groups,
        duration(length),
        checked_reason(reason),
    )


def _words(written: str | Iterable[str]) -> tuple[str, ...]:
    return tuple((written if isinstance(written, str) else " ".join(written)).split())


def _named(written: str, kinds: Sequence[PrincipalKind]) -> tuple[PrincipalRef, ...]:
    """Returns each principal of these kinds that the text may mean. `_resolved` completes them."""
    one, refs = one_principal(written, *kinds), []
    for kind in (kind for kind in kinds if one.kind in ("", kind)):
        arn = f"arn:aws:iam::{one.account or '{account}'}:{kind}/{one.path}{one.name}"
        if kind != "permission-set":
            refs.append(parse_principal(kind, arn if one.account or one.path else one.name))
        elif not refs:
            refs.append(parse_permission_set(one.name))
        elif not one.path:
            refs.append(PrincipalRef(kind, one.name))
    return tuple(refs)


def _meant(stack: Stack, request: GrantRequest, accounts: Sequence[str]) -> PrincipalRef:
    """Returns the one principal that the request means. It fails if IAM cannot tell."""
    refs = [_resolved(stack, ref, accounts) for ref in request.principals]
    if len(refs) == 1:
        return refs[0]
    found = [ref for ref in refs if any(_principals(stack, ref, each) for each in accounts)]
    refuse_ambiguous(request.written, (f"{r.kind}/{r.written.rpartition('/')[2]}" for r in found))
    if not found:
        raise Invalid(f"No matching cluster's account has {request.written}. Check the name.")
    return found[0]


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
    stack = connection.stack
    known = [each for id in stack.accounts() for each in stack.store.clusters(id).values()]
    if request.length > LONGEST_GRANT:  # only now, since a guardrail sets a team's limit
        raise Invalid(
            f"--for is too long: a grant lasts at most {LONGEST_GRANT.days} days. "
            "For longer, write a mapping with expires."
        )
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
    ref = _meant(stack, request, accounts)
    warnings, unread = [], False
    if ref.kind == "permission-set":
        warnings.append(
            f"Everyone who has the permission set {ref.written} in these clusters' accounts "
            "gets this access, since they all share its role."
        )
    for account in accounts:
        asks = _asks(request, stack.store.files.applied(account))
        home = account_of(ref.arn(account) or "") or account
        try:
            if not stack.admits(home):
                warnings.append(
                    f"eksid does not manage {home}, so it cannot look the {ref.kind} up."
                )
            found = _principals(stack, ref, account)
        except AwsFailure as error:
            found, unread = [], True
            warnings.append(f"IAM in {home} could not be read: {error}")
        else:
            warnings += [] if found else [f"{home} has no {ref.kind} {ref.written}."]
        _refuse_revoked(stack, ref, account, found)
        arns |= {*found}
    if not (arns or unread):
        where = (
            f"{home} does not have" if home not in accounts else "No matching cluster's account has"
        )
        raise Invalid(f"{where} the {ref.kind} {ref.written}. Check it.")
    if (
        len({ask.policy for ask in asks if isinstance(ask, Access) and not ask.custom})
        > MAX_POLICIES_PER_ENTRY
    ):
        raise Invalid(f"An access entry takes {MAX_POLICIES_PER_ENTRY} policies. Give fewer.")
    mapping = Mapping("grant", ref, request.selector, asks)
    return GrantPlan(
        sorted(arns),
        sorted(each.id for each in clusters),
        **_subjects(mapping),
        duration=show_duration(request.length),
        reason=request.reason,
        warnings=list(dict.fromkeys(warnings)),
        request=request,
        mapping=mapping,
        connection=connection,
    )


def _asks(request: GrantRequest, applied: AppliedFiles) -> tuple[Ask, ...]:
    policies, presets = applied.access_policies, applied.vocabulary.presets
    asks: list[Ask] = [parse_access(word, policies, wildcards=True) for word in request.access]
    asks += [parse_pod_identity(word, presets) for word in request.pod_identity]
    asks += [parse_irsa(word, presets) for word in request.irsa]
    return tuple(dict.fromkeys([*asks, *map(parse_group, request.groups)]))


def _subjects(mapping: Mapping) -> dict[str, Any]:
    """Returns what the mapping asks for, by the results' fields."""
    kinds = {"access": "access", "pod_identity": "pod-identity", "irsa": "irsa", "groups": "group"}
    return {
        name: [ask.subject for ask in mapping.asks if ask.kind == kind]
        for name, kind in kinds.items()
    }


def _principals(stack: Stack, ref: PrincipalRef, account: str) -> list[str]:
    """Returns the ARNs that it means on this account's clusters."""
    if is_foreign(key := ref.key(account)):
        home = account_of(key)
        return _principals(stack, replace(ref, written=key), home) if stack.admits(home) else [key]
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
    if planned.mapping is None:
        raise AccessDenied("This plan was made with a team's rights.")
    id = uuid.uuid4().hex[:8]
    cause = connection.cause(f"grant {id}", uuid.uuid4().hex)
    expires = datetime.now(UTC).replace(microsecond=0) + planned.request.length
    accounts = tuple(sorted({cluster.account for cluster in planned.clusters}))
    mapping = replace(planned.mapping, expires=expires)
    order = TemporaryGrant(id, mapping, accounts, planned.reason, cause)
    asked = " ".join(ask.subject for ask in mapping.asks)
    what = f"{asked} on {mapping.selector} until {show_time(expires)}"
    return _put(connection.stack, order, f"{what}: {planned.reason}")


def in_force(stack: Stack) -> TemporaryGrants:
    """Returns the administrators' grants and the teams' requests that are in force."""
    overrides = stack.store.files.overrides.current()
    grants = [*map(_shown, overrides.grants)]
    unreadable = {sk: why for sk, why in overrides.unreadable if sk.startswith(TEMPORARY)}
    for account, stored in _requests(stack).items():
        asked = endings.standing(stack, account, stored.in_force(datetime.now(UTC)).in_force)
        grants += (of_request(RequestSummary.of(each)) for each in asked.in_force)
        unreadable |= stored.unreadable
    return listed(grants, unreadable)


def listed(grants: Iterable[Temporary], unreadable: dict[str, Reason]) -> TemporaryGrants:
    """Returns the grants, the first to end first. `unreadable` is by source."""
    failures = [f"{source}: {reason}" for source, reason in sorted(unreadable.items())]
    return TemporaryGrants(sorted(grants, key=lambda each: str(each.expires)), failures)


def _requests(stack: Stack) -> dict[str, StoredRequests]:
    """Returns each account's requests, with those that are lately over."""
    ids = stack.accounts()
    found = stack.pool.map(lambda id: stack.store.files.requests(id).current(), ids)
    return dict(zip(ids, found, strict=True))


def named(id: str, among: TemporaryGrants) -> Temporary:
    """Returns the one with this id or source, or raises `Invalid`."""
    found = next((each for each in among.grants if id in (each.id, each.source)), None)
    if found is None:
        raise _not_found(id, among)
    return found


def _not_found(id: str, among: TemporaryGrants) -> Failed | Invalid:
    for failure in among.failures:
        source = failure.partition(":")[0]
        if id in (source, source.partition("/")[2]):
            return Failed(f"Could not read {failure}")
    return Invalid(f"No grant {shlex.quote(id)} is in force. See `{command('grant --list')}`.")


def end(connection: Connection, id: str) -> Temporary:
    """Ends a temporary grant or a request early. A request that is over already stays so."""
    stack = connection.stack

    def cause(id: str) -> Cause:
        return connection.cause(f"grant --end {id}", uuid.uuid4().hex)

    for order in stack.store.files.overrides.current().grants:
        if id in (order.id, order.source):
            return _put(stack, replace(order, ended_by=cause(order.id)), "Ended early.")
    for request in (each for one in _requests(stack).values() for each in one.requests.values()):
        if id in (request.id, request.source):
            over = request.is_over(datetime.now(UTC))
            ended = request if over else endings.end(stack, request, cause(request.id))
            return of_request(RequestSummary.of(ended))
    raise _not_found(id, in_force(stack))


def of_request(request: RequestSummary) -> Temporary:
    """Returns a team's request as `grant` shows it."""
    fields = {name: value for name, value in vars(request).items() if name != "account"}
    return Temporary(**fields, source=REQUEST + request.id, accounts=(request.account,))


def _put(stack: Stack, order: TemporaryGrant, detail: str) -> Temporary:
    shown, cause = _shown(order), order.ended_by or order.cause
    history = ordered(stack, cause, "grant", shown.principal, detail, order.source)
    stack.store.files.overrides.put_grant(order, history)
    return shown


def _shown(order: TemporaryGrant) -> Temporary:
    mapping, ref = order.mapping, order.mapping.principal
    return Temporary(
        order.id,
        order.source,
        ref.written if ref.written.startswith("arn:") else f"{ref.kind}/{ref.written}",
        str(mapping.selector),
        order.accounts,
        **_subjects(mapping),
        expires=order.ended_by.time if order.ended_by else mapping.expires,
        reason=order.reason,
        by=order.cause.caller,
    )
