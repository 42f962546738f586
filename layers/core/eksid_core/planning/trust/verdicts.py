"""Evaluates trust policies: would STS let this service account assume the role?"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from eksid_core.model.arns import Arn
from eksid_core.model.clusters import Cluster
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.planning.trust import statements as trust
from eksid_core.planning.trust.conditions import Condition, Values, all_of, conditions_of, like
from eksid_core.planning.trust.statements import Statement, listed

Answer = Literal["admits", "admits more than asked", "refuses", "cannot tell"]

_TAG = "aws:requesttag/"
# No pod's request has these, unless it lists them. The last are other identity providers' claims.
_ABSENT = re.compile(
    r"aws:(requesttag/.*|tagkeys|source(account|arn|orgid|orgpaths)|principalorg(id|paths))"
    r"|sts:transitivetagkeys|(?!aws:|sts:|iam:).*"
)
ANY_NAME = "(any)"  # for a plan's stand-in policy; IAM accepts no such principal
NOBODY = "~"  # no service account's name has this character


@dataclass(frozen=True)
class Verdict:
    """What a trust policy says to one request, and why."""

    answer: Answer
    text: str  # one sentence that says why
    statement: Statement | None = None  # the one that decides, or the Allow that came nearest
    fix: str = ""  # how to change that statement, if it refuses
    lacks_allow: bool = False  # it would refuse even with no Deny

    @property
    def refuses(self) -> bool:
        """Whether the policy is sure to refuse the request."""
        return self.answer == "refuses"

    @property
    def denied(self) -> bool:
        """Whether a Deny refuses, so that adding a statement cannot help."""
        return self.refuses and (self.statement or {}).get("Effect") == "Deny"

    @property
    def caveat(self) -> Reason:
        """The warning, if any, for a grant that goes ahead."""
        if self.answer in ("admits", "refuses"):
            return NO_REASON
        if self.answer == "cannot tell":
            return Reason("trust-unknown", self.text)
        return Reason("trust-too-wide", self.text)

    def refusal(self, fix: str, more: str = "") -> Reason:
        """Returns the reason for a grant that the policy refuses."""
        return Reason("trust-refuses", f"{self.text} {more}".strip(), fix)

    def remedy(self, missing: Statement) -> str:
        """Returns the fix for a refusal, given a statement that would allow the request."""
        if self.denied:
            return self.fix
        add = f"{self.fix} Or add" if self.fix else "Add"
        return f"{add} this statement: {json.dumps(missing)}"


@dataclass(frozen=True)
class StsRequest:
    """A call to STS, as far as eksid can know it."""

    principal_type: Literal["Service", "Federated", "AWS"]
    principal: str
    actions: tuple[str, ...]  # all must be allowed
    keys: Mapping[str, Values]  # in lower case, since IAM reads keys in any case
    # The keys that only the trust policy narrows, each with whom it lets in if it does not.
    narrowed_by: tuple[tuple[str, str], ...] = ()
    aliases: tuple[str, ...] = ()  # other names that a statement can give the principal

    def is_among(self, names: Sequence[str]) -> bool:
        """Whether any of a statement's principals is the one that calls."""
        return any(name in names for name in (self.principal, *self.aliases))

    def values(self, key: str) -> Values:
        """Returns the request's values for a condition key, or None if they are unknown."""
        key = key.lower()
        return self.keys.get(key, () if _ABSENT.fullmatch(key) else None)


def pod_request(
    cluster: Cluster, subject: str, *, session_tags: bool = True, organization: str = ""
) -> StsRequest:
    """Returns what EKS sends for a pod of namespace/name. An empty `organization` is unknown."""
    keys: dict[str, Values] = {
        "aws:sourceaccount": (cluster.id.account,),
        "aws:sourcearn": (cluster.arn,),
        "aws:sourceorgid": (organization,) if organization else None,
        "aws:sourceorgpaths": None,
        "aws:principalservicename": (trust.PODS,),
        "aws:principalisawsservice": ("true",),
    }
    if not session_tags:
        return StsRequest("Service", trust.PODS, trust.POD_ACTIONS[:1], keys)
    namespace, _, name = subject.partition("/")
    tags = {
        "eks-cluster-arn": cluster.arn,
        "eks-cluster-name": cluster.id.name,
        "kubernetes-namespace": namespace,
        "kubernetes-service-account": name,
        "kubernetes-pod-name": None,
        "kubernetes-pod-uid": None,
    }
    keys |= {_TAG + tag: (value,) for tag, value in tags.items()}
    keys |= dict.fromkeys(("aws:tagkeys", "sts:transitivetagkeys"), tuple(tags))
    return StsRequest("Service", trust.PODS, trust.POD_ACTIONS, keys)


def target_request(cluster: Cluster, subject: str, role: str, *, session_tags: bool) -> StsRequest:
    """Returns what a pod's role sends to assume its target. The session's tags go with it."""
    first, account = pod_request(cluster, subject, session_tags=session_tags), cluster.id.account
    keys = {key: values for key, values in first.keys.items() if key.startswith(_TAG)}
    keys |= {key.replace(_TAG, "aws:principaltag/"): values for key, values in keys.items()}
    unknown = ("principalorgid", "principalorgpaths", "tagkeys", "sourceaccount", "sourcearn")
    keys |= {f"aws:{key}": None for key in (*unknown, "sourceorgid", "sourceorgpaths")}
    keys |= {"sts:transitivetagkeys": None}
    keys |= {"aws:principalarn": (role,), "aws:principalaccount": (account,)}
    root = f"arn:{cluster.partition}:iam::{account}:root"
    return StsRequest("AWS", role, first.actions, keys, aliases=(root, account))


def irsa_request(
    provider_arn: str, subject: str, at: datetime | None = None, audience: str = trust.AUDIENCE
) -> StsRequest:
    """Returns what a pod of namespace/name sends with its token, at a given time or at any."""
    issuer = Arn.parse(provider_arn).path_and_name.lower()
    sub, aud = f"{issuer}:sub", f"{issuer}:aud"
    keys: dict[str, Values] = {sub: (trust.token_subject(subject),), aud: (audience,)}
    keys |= {f"{issuer}:{claim}": None for claim in ("amr", "email", "oaud")}
    keys |= {
        "aws:principalaccount": (Arn.parse(provider_arn).account,),
        "aws:principalarn": (),
        "aws:principaltype": ("User",),
        "aws:userid": (provider_arn,),
    }
    if at:
        keys |= {"aws:currenttime": (at.isoformat(),), "aws:epochtime": (f"{at.timestamp():.0f}",)}
    narrowed_by = ((sub, "other service accounts"), (aud, "tokens for other audiences"))
    return StsRequest("Federated", provider_arn, (trust.WEB_IDENTITY,), keys, narrowed_by)


@dataclass(frozen=True)
class _Rule:
    """A statement that is about the request's principal."""

    number: int
    statement: Statement
    variables: bool

    def __str__(self) -> str:
        return f"Statement {self.statement.get('Sid') or self.number} of the role's trust policy"

    @property
    def allows(self) -> bool:
        return self.statement.get("Effect") == "Allow"

    def covers(self, action: str) -> bool:
        negated = "NotAction" in self.statement
        patterns = listed(self.statement.get("NotAction" if negated else "Action"))
        return any(like(pattern.lower(), action.lower()) for pattern in patterns) != negated

    def names(self, request: StsRequest) -> bool:
        """Whether it is about the principal by name, and not as one among everybody."""
        named = self.statement.get("Principal")
        names = listed(named.get(request.principal_type)) if isinstance(named, dict) else []
        return request.is_among(names) or ANY_NAME in names

    def results(self, request: StsRequest) -> dict[Condition, bool | None]:
        conditions = conditions_of(self.statement)
        return {test: test.holds(request.values, variables=self.variables) for test in conditions}

    def applies(self, request: StsRequest) -> bool | None:
        return all_of(self.results(request).values())

    def having(self, result: bool | None, request: StsRequest) -> list[Condition]:
        return [test for test, found in self.results(request).items() if found is result]


def evaluate(policy: str, request: StsRequest, *, without: str = "") -> Verdict:
    """Judges a request as IAM does, leaving out the statements of the installation `without`."""
    rules = list(_rules(policy, request, without))
    verdicts = [_for_action(rules, action, request) for action in request.actions]
    order = ("refuses", "cannot tell", "admits more than asked", "admits")
    worst = min(verdicts, key=lambda verdict: (order.index(verdict.answer), not verdict.denied))
    return replace(worst, lacks_allow=any(verdict.lacks_allow for verdict in verdicts))


def evaluate_association(policy: str, request: StsRequest, *, without: str = "") -> Verdict:
    """Judges as `evaluate` does, and adds EKS's own check of a role.

    Conditions aside, the role must allow EKS both actions by name.
    """
    verdict = evaluate(policy, request, without=without)
    rules = [rule for rule in _rules(policy, request, without) if rule.names(request)]
    missing = [a for a in trust.POD_ACTIONS if not any(r.allows and r.covers(a) for r in rules)]
    if not missing:
        return verdict
    if verdict.denied:
        return replace(verdict, lacks_allow=True)
    return _not_allowed(" and ".join(missing), request)


def _rules(policy: str, request: StsRequest, without: str) -> Iterator[_Rule]:
    document = json.loads(policy or "{}")
    variables = document.get("Version") == "2012-10-17"
    for number, statement in enumerate(listed(document.get("Statement")), 1):
        negated = "NotPrincipal" in statement
        named = statement.get("NotPrincipal" if negated else "Principal", {})
        by_type = {"AWS": named} if isinstance(named, str) else named
        everybody = "*" in listed(by_type.get("AWS"))
        about = everybody or request.is_among(listed(by_type.get(request.principal_type)))
        rule = _Rule(number, statement, variables)
        # STS takes a web identity only by name: an Allow for `"AWS": "*"` does not let one in.
        unnamed = request.principal_type == "Federated" and rule.allows and not rule.names(request)
        if about != negated and not unnamed and not trust.is_ours(statement, without):
            yield rule


def _for_action(every: Sequence[_Rule], action: str, request: StsRequest) -> Verdict:
    rules = [(rule, rule.applies(request)) for rule in every if rule.covers(action)]
    allows = [(rule, applies) for rule, applies in rules if rule.allows]
    denies = [(rule, applies) for rule, applies in rules if not rule.allows]
    lacks_allow = all(applies is False for _, applies in allows)
    if denying := [rule for rule, applies in denies if applies]:
        return replace(_denied(denying[0], action, request), lacks_allow=lacks_allow)
    if lacks_allow:
        misses = sorted((r for r, _ in allows), key=lambda r: len(r.having(False, request)))
        return _missed(misses[0], action, request) if misses else _not_allowed(action, request)
    admitting = [rule for rule, applies in allows if applies]
    doubtful = [rule for rule, applies in (denies if admitting else allows) if applies is None]
    if doubtful:
        rule = doubtful[0]
        text = (
            f"{rule} {'allows' if rule.allows else 'denies'} {action} when "
            f"{_joined(rule.having(None, request))}, and eksid cannot tell whether that holds."
        )
        return Verdict("cannot tell", text, rule.statement)
    for rule in admitting:
        if others := " and ".join(_others(rule, [deny for deny, _ in denies], request)):
            text = f"{rule} works, and is wider than needed: it also admits {others}."
            return Verdict("admits more than asked", text, rule.statement)
    return Verdict("admits", f"{admitting[0]} allows {action}.", admitting[0].statement)


def _others(allow: _Rule, denies: Sequence[_Rule], request: StsRequest) -> Iterator[str]:
    """Yields who else gets in by this statement, found by trying names that no policy lists."""
    if not allow.names(request):
        yield "other principals"
    conditions = [test for rule in (allow, *denies) for test in conditions_of(rule.statement)]
    for key, who in request.narrowed_by:
        written = (value for test in conditions if test.key.lower() == key for value in test.values)
        names = {re.sub(r"[*?]", NOBODY, value) for value in ("*", *written)}
        tries = (replace(request, keys={**request.keys, key: (n,)}) for n in names if NOBODY in n)
        if any(allow.applies(t) and not any(deny.applies(t) for deny in denies) for t in tries):
            yield who


def _not_allowed(action: str, request: StsRequest) -> Verdict:
    federated = request.principal_type == "Federated"
    who = "the cluster's OIDC provider" if federated else request.principal
    text = f"The role's trust policy does not allow {action} for {who}."
    return Verdict("refuses", text, lacks_allow=True)


def _denied(rule: _Rule, action: str, request: StsRequest) -> Verdict:
    text, fix = f"{rule} denies {action}", "Remove that Deny statement"
    if conditions := rule.having(True, request):
        text += f" when {_joined(conditions)}, which holds here"
        fix += ", or change its condition to spare this service account"
    return Verdict("refuses", f"{text}.", rule.statement, f"{fix}.")


def _missed(rule: _Rule, action: str, request: StsRequest) -> Verdict:
    needs, fixes = [], []
    for condition in rule.having(False, request):
        key = condition.key
        named = key.replace("`", "'")  # in a fix, a backtick would open a command
        if actual := ", ".join(filter(None, request.values(key) or ())):
            found = f"here it is {actual}"
            fixes.append(f"Change the condition on {named} so that it accepts {actual}.")
        elif key.lower().startswith(_TAG) and request.actions == trust.POD_ACTIONS[:1]:
            found = "the association has session tags switched off"
            fixes.append("Remove disableSessionTags, or the conditions on aws:RequestTag.")
        else:
            found = f"the request has {'that' if request.values(key) else 'no such'} key"
            fixes.append(f"Correct or remove the condition on {named}.")
        needs.append(f"{condition}, but {found}")
    text = f"{rule} allows {action} only when {'; '.join(needs)}."
    fix = " ".join(dict.fromkeys(fixes))
    return Verdict("refuses", text, rule.statement, fix, lacks_allow=True)


def _joined(conditions: Sequence[Condition]) -> str:
    return " and ".join(map(str, conditions))
