"""Makes, lists and ends the requests of a caller whose identity is known."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from eksid_core.model.asks import Ask, parse_access, parse_group, parse_irsa, parse_pod_identity
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import Cluster
from eksid_core.model.names import one_principal
from eksid_core.model.principals import Identity, is_service_linked, principal_key
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import MOST_REQUESTS, REQUEST, AccessRequest, Requests, request_id
from eksid_core.model.selectors import Selector, parse_selector
from eksid_core.model.tags import Vocabulary
from eksid_core.model.text import Invalid, checked_reason, duration, show_time
from eksid_core.planning.grants import NEEDS_ATTENTION
from eksid_core.planning.principals import Reading
from eksid_core.planning.revocations import revoked
from eksid_core.readiness.rows import row_of
from eksid_core.requests.callers import NotAllowed
from eksid_core.requests.endings import end, ordered, standing
from eksid_core.requests.judging import grants_for
from eksid_core.requests.messages import AskMessage, RequestAnswer, RequestSummary
from eksid_core.stack import Stack
from eksid_core.store.requests import RequestStore, TooManyRequests

# Nothing but another request can cure these. One that is blocked or held is stored, and waits.
_REFUSING = ("denied", "conflict", "invalid")


@dataclass(frozen=True)
class Requester:
    """One call, by a caller who can see and change only its own requests."""

    stack: Stack
    caller: Identity
    cause: Cause

    @property
    def _store(self) -> RequestStore:
        return self.stack.store.files.requests(self.caller.account)

    def in_force(self) -> RequestAnswer:
        """Lists the caller's requests, the first to end first."""
        stored = self._store.current()
        own = stored.in_force(datetime.now(UTC)).made_by(self.caller)
        own = [*standing(self.stack, self.caller.account, own).in_force]
        own.sort(key=lambda request: request.expires)
        shown = list(map(RequestSummary.of, own))
        return RequestAnswer(outcome="done", requests=shown, unreadable=dict(stored.unreadable))

    def end(self, id: str) -> RequestAnswer:
        """Ends one of the caller's requests, unless it is over already."""
        stored, source = self._store.current(), REQUEST + id.removeprefix(REQUEST)
        if damage := stored.unreadable.get(source):
            return RequestAnswer(outcome="failed", reason=damage)
        request = stored.requests.get(source)
        if request is None or request.caller.id != self.caller.id:
            text = f"{self.caller.arn} has no request {id!r}."
            reason = Reason("no-such-request", text, "See `eksid grant --list`.")
            return RequestAnswer(outcome="invalid", reason=reason)
        if not request.is_over(datetime.now(UTC)):
            cause = replace(self.cause, what=f"grant --end {request.id}")
            request = end(self.stack, request, cause)
        return RequestAnswer(outcome="done", requests=[RequestSummary.of(request)])

    def ask(self, message: AskMessage) -> RequestAnswer:
        """Stores the request if the planner would allow all of it, on every matching cluster."""
        stack, account, now = self.stack, self.caller.account, datetime.now(UTC)
        applied = stack.store.files.applied(account)
        if revocation := applied.overrides.revocation_of(self.caller.arn):
            raise NotAllowed(revoked(revocation))
        selector, asks = parse_selector(message.clusters), _asks(message, applied.vocabulary)
        length, reason = duration(message.duration), checked_reason(message.reason)
        role, asked = self._role(message.role), now.replace(microsecond=0)
        id = request_id(self.caller, role.identity, selector, asks)
        request = AccessRequest(
            id,
            self.caller,
            role.identity,
            selector,
            asks,
            asked,
            asked + length,
            reason,
            replace(self.cause, what=f"grant {id}"),
            role.has_node_policy or role.identity.arn in stack.store.node_roles(account),
        )
        void = set() if applied.requests.has_room_for(request) else self._void(applied.requests)
        if not applied.requests.has_room_for(request, void):
            raise _too_many(self.caller)
        clusters = self._clusters(selector)
        grants = grants_for(stack, request, role, applied, clusters)
        stopped = [(cluster, grant) for cluster, grant in grants if grant.state in NEEDS_ATTENTION]
        answer = RequestAnswer(
            outcome="done",
            requests=[RequestSummary.of(request)],
            renewal=request.source in applied.requests.by_source,
            clusters=[cluster.id for cluster in clusters],
            obstacles=[row_of(grant, account, cluster) for cluster, grant in stopped],
        )
        if refusals := [grant.reason for _, grant in stopped if grant.state in _REFUSING]:
            return answer.model_copy(update={"outcome": "refused", "reason": refusals[0]})
        if not message.dry_run:
            what = f"{request.subjects} on {selector} until {show_time(request.expires)}"
            detail = f"{'Renewed ' if answer.renewal else ''}{what}: {reason}"
            try:
                self._store.put(request, ordered(stack, request, request.cause, detail), void=void)
            except TooManyRequests:
                raise _too_many(self.caller) from None
        return answer

    def _void(self, requests: Requests) -> set[str]:
        """Returns the ids of the caller's stored requests that can give nothing any more."""
        own = requests.made_by(self.caller)
        left = standing(self.stack, self.caller.account, own).by_source
        return {request.id for request in own if request.source not in left}

    def _role(self, written: str) -> Reading:
        account, named = self.caller.account, one_principal(written, "role")
        if named.account not in ("", account):
            text = f"A caller in {account} can ask only for that account's roles and clusters."
            raise NotAllowed(Reason("foreign-role", text, f"Ask with a role in {named.account}."))
        role = self.stack.iam(account).read(principal_key("role", named.name), with_policies=True)
        if role is None:
            text = f"The role {named.name} does not exist in {account}."
            raise NotAllowed(Reason("no-such-principal", text, "Create it, or correct --role."))
        arn = role.identity.arn
        if named.path and role.identity.path_and_name.rpartition("/")[0] != named.path[:-1]:
            text = f"The request says {written}, but the role of that name is {arn}."
            raise NotAllowed(Reason("wrong-path", text, "If that is the one, give its ARN."))
        if is_service_linked(arn):
            raise Invalid(f"{arn} is a service-linked role, which EKS refuses. Use another role.")
        return role

    def _clusters(self, selector: Selector) -> list[Cluster]:
        known = self.stack.store.clusters(self.caller.account).values()
        clusters = [cluster for cluster in known if selector.matches(cluster) and not cluster.gone]
        if not clusters:
            text = f"No cluster that eksid knows in {self.caller.account} matches {selector}."
            raise NotAllowed(
                Reason("no-match", text, "Correct --clusters, or ask from their account.")
            )
        return clusters


def _asks(message: AskMessage, names: Vocabulary) -> tuple[Ask, ...]:
    """Parses what the message asks for, by the rules for tags."""
    asks: list[Ask] = [parse_access(word, names.policies) for word in message.access]
    asks += [parse_pod_identity(word, names.presets) for word in message.pod_identity]
    asks += [parse_irsa(word, names.presets) for word in message.irsa]
    asks += map(parse_group, message.groups)
    if not asks:
        raise Invalid("Say what to give, with --access or --pod-identity.")
    return tuple(dict.fromkeys(asks))


def _too_many(caller: Identity) -> NotAllowed:
    text = f"{caller.arn} has {MOST_REQUESTS} requests in force, which is the most that it may."
    fix = "End one that `eksid grant --list` shows, with --end."
    return NotAllowed(Reason("too-many-requests", text, fix))
