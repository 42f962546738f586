"""The checks that look at one principal at a time. Each yields a fact for each cluster."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from eksid.api.access.model import Access, Origin
from eksid.api.access.powers import SYSTEM
from eksid.api.access.review.survey import Survey
from eksid.api.access.trust import admitted_pods
from eksid.api.choices import Severity
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import short, some
from eksid_core.model.principals import account_of
from eksid_core.model.text import show_time
from eksid_core.planning.foreign import FOREIGN
from eksid_core.planning.revocations import REVOKED

SOON = timedelta(days=14)
IAM_REMEMBERS_DAYS = 400
# What these say of a role is the same on whichever clusters it has access.
ABOUT_THE_ROLE = ("pod-trust-too-wide", "no-session-tags", "unused-role")


class Concern(NamedTuple):
    """What a finding says, whoever it is about."""

    code: str
    severity: Severity
    summary: str
    fix: str
    certain: bool = True


class Fact(NamedTuple):
    """A concern that holds for one principal on one cluster."""

    concern: Concern
    principal: str
    cluster: ClusterId
    evidence: str


_ADMINISTRATOR = Concern(
    "administrator",
    "medium",
    "Administers a whole cluster",
    "Confirm that it must. For occasional work, use `eksid grant` instead.",
)
_FOREIGN_ADMINISTRATOR = Concern(
    "administrator",
    "high",
    "Administers a whole cluster, and not through eksid",
    "Ask for it in a mapping and run `eksid adopt`, or delete the access entry.",
)
_ESCALATION = Concern(
    "escalation",
    "high",
    "Can make itself an administrator",
    "Scope the access to namespaces other than kube-system, or narrow the policy's rules.",
)
_POSSIBLE_ESCALATION = _ESCALATION._replace(
    severity="medium", summary="May be able to make itself an administrator", certain=False
)
_REQUESTABLE = _ESCALATION._replace(
    severity="medium",
    summary="Can make itself an administrator by a request",
    fix="Confirm that it must, or narrow the guardrail or its requesters.",
)
_POSSIBLY_REQUESTABLE = _REQUESTABLE._replace(
    summary="May be able to make itself an administrator by a request", certain=False
)
_REVOKED = Concern(
    "revoked-access",
    "high",
    "Is revoked, and still has access",
    "Run `eksid revoke` again, with --foreign if eksid did not make the access.",
)
_FOREIGN = Concern(
    "foreign-access",
    "low",
    "Has access that eksid did not give",
    "Bring it under eksid with `eksid import` and `eksid adopt`, or remove it.",
)
_UNWANTED = _FOREIGN._replace(
    severity="medium", summary="Has access that a foreignAccess setting objects to"
)
_UNASKED = Concern(
    "unasked-access",
    "medium",
    "Has access that no mapping asks for, on a resource of eksid's",
    "Run `eksid sync --deep`, then `eksid status` to see whether it waits for approval.",
)
_NODE = Concern(
    "node-role",
    "info",
    "Joins as a node, and so can use the roles of the pods that run there",
    "Confirm that only your nodes can assume it.",
)
_SERVICE = Concern(
    "service-access",
    "info",
    "Has access that an AWS service gave itself",
    "Confirm that you use the service here, and limit who has iam:PassRole on the role.",
)
_OTHER_ACCOUNT = Concern(
    "other-account",
    "low",
    "Is in an account that was not read, so may be dead or unused",
    "Confirm with that account's owners that it exists and is needed.",
)
_OVERDUE = Concern(
    "overdue",
    "high",
    "Has access that should be gone, and is still in place",
    "See `eksid status --attention`.",
)
_ENDING = Concern(
    "ends-soon",
    "info",
    f"Has a grant that ends within {SOON.days} days",
    "Extend it if it is still needed.",
)
_WIDE_IRSA = Concern(
    "irsa-trust-too-wide",
    "high",
    "Trusts more tokens than its grants need",
    "Make the trust policy test `aud`, and list each service account in `sub` with StringEquals.",
)
_WIDE_PODS = Concern(
    "pod-trust-too-wide",
    "low",
    "Can be given to other service accounts by whoever may pass it to an association",
    "Test aws:RequestTag/kubernetes-namespace and aws:RequestTag/kubernetes-service-account in "
    "the trust policy.",
)
_NO_SESSION_TAGS = Concern(
    "no-session-tags",
    "info",
    "Has an association without session tags, so its trust cannot name service accounts",
    "Limit who has iam:PassRole on the role, or switch session tags on.",
)
_UNCLEAR_TRUST = Concern(
    "unclear-trust",
    "low",
    "Has a trust policy that eksid cannot judge",
    "Check the condition by hand.",
    certain=False,
)


def administrators(survey: Survey) -> Iterator[Fact]:
    """Finds who administers a cluster, or can come to."""
    for access in survey.live:
        for power in survey.powers_of(access):
            if power.administers:
                concern = _ADMINISTRATOR if access.grants else _FOREIGN_ADMINISTRATOR
                yield _fact(concern, access, f"{power.access}, {_origin(access)}.")
            elif power.escalates:
                concern = _ESCALATION if power.certain else _POSSIBLE_ESCALATION
                evidence = f"{power.access}, {_origin(access)}, covers {SYSTEM}. It {power.how}."
                yield _fact(concern, access, evidence)
    for arn, powers in survey.powers.items():
        for power, clusters in powers.items():
            if power.requested and power.escalates:
                concern = _REQUESTABLE if power.certain else _POSSIBLY_REQUESTABLE
                evidence = f"{power.access} covers {SYSTEM}. It {power.how}."
                yield from (Fact(concern, arn, cluster, evidence) for cluster in clusters)


def ownership(survey: Survey) -> Iterator[Fact]:
    """Finds access that is dead, revoked, or not asked of eksid."""
    for access in survey.access:
        what = f"{access.kind} {access.subject}".rstrip()
        if access.dead:
            dead = Concern(
                "dead-access", "medium", "Has access that no longer works", access.fix or ""
            )
            yield _fact(dead, access, f"{what}: {access.dead}")
        elif access.code == REVOKED:
            yield _fact(_REVOKED, access, f"{what}: {access.caveat}")
        elif access.kind == "node":
            yield _fact(_NODE, access, f"Its entry has the type {access.subject}.")
        elif access.owner == "aws":
            yield _fact(_SERVICE, access, f"{what}.")
        elif access.owner == "eksid" and not access.grants:
            yield _fact(_UNASKED, access, f"{what}.")
        elif access.owner == "other" and not (access.grants or _is_said_elsewhere(access, survey)):
            objected = (access.code or "").startswith(FOREIGN)
            yield _fact(_UNWANTED if objected else _FOREIGN, access, f"{what}.")
        for arn in access.roles:
            if account_of(arn) not in (access.account, *survey.inventory.iam):
                yield Fact(_OTHER_ACCOUNT, arn, access.cluster_id, f"{what}, {_origin(access)}.")


def _is_said_elsewhere(access: Access, survey: Survey) -> bool:
    wide = access.kind == "irsa" and "*" in access.subject
    spec = access.resource.live.spec if access.resource else None
    for_nodes = isinstance(spec, Entry) and spec.type != "STANDARD"  # its policy is part of that
    return wide or for_nodes or any(power.administers for power in survey.powers_of(access))


def endings(survey: Survey) -> Iterator[Fact]:
    """Finds grants that end soon, or are overdue."""
    now = survey.inventory.taken
    for access in survey.live:
        for grant in access.grants:
            if grant.expires and now < grant.expires <= now + SOON:
                what = f"{access.kind} {access.subject}, from {_source(grant)}"
                yield _fact(_ENDING, access, f"{what}, until {show_time(grant.expires)}.")
    for row in survey.overdue:
        if row.cluster_id and row.ending_since:
            what = f"{row.kind} {row.subject}".rstrip()
            evidence = f"{what}, from {row.source}, since {show_time(row.ending_since)}."
            yield Fact(_OVERDUE, row.principal or "", row.cluster_id, evidence)


def irsa_trust(survey: Survey) -> Iterator[Fact]:
    """Finds trust policies that admit more IRSA tokens than their grants need."""
    irsa = [access for access in survey.live if access.kind == "irsa"]
    asked = {access.principal for access in irsa if access.grants}
    # A pattern's own finding says why the service accounts that it covers have a caveat.
    patterned = {(access.principal, access.cluster_id) for access in irsa if "*" in access.subject}
    for access in irsa:
        if "*" in access.subject:
            concern = _WIDE_IRSA._replace(certain=access.code != "trust-unknown")
            yield _fact(
                concern, access, f"It admits any service account that fits {access.subject}."
            )
        elif access.principal in asked and not access.grants:
            evidence = f"It admits {access.subject}, which no grant in force asks for."
            yield _fact(_WIDE_IRSA._replace(severity="medium"), access, evidence)
        elif (
            access.code == "trust-too-wide"
            and (access.principal, access.cluster_id) not in patterned
        ):
            yield _fact(_WIDE_IRSA._replace(severity="medium"), access, access.caveat or "")


def pod_trust(survey: Survey) -> Iterator[Fact]:
    """Finds trust policies that are unclear, or admit more pods than their associations need."""
    inventory, by_role = survey.inventory, defaultdict(list)
    # A service account that seems needless may be needed on a cluster that was not read.
    whole = not (inventory.question.cluster or inventory.failures)
    for access in survey.live:
        if access.code == "trust-unknown":
            yield _fact(_UNCLEAR_TRUST, access, access.caveat or "")
        if access.kind == "pod-identity":
            by_role[survey.canonical(access.principal)].append(access)
    for arn, pods in by_role.items():
        if not (role := survey.reading(arn)):
            continue
        clusters = sorted({pod.cluster_id for pod in pods})
        admitted = admitted_pods(role.trust, [inventory.described[each] for each in clusters])
        extra = sorted(s for s in admitted - {pod.subject for pod in pods} if whole or "*" in s)
        if extra:
            who = "any service account" if "*/*" in extra else some(extra, "service account")
            evidence = f"Its trust policy admits {who}."
            tagless = any(pod.session.tags is False for pod in pods)
            concern = _NO_SESSION_TAGS if tagless else _WIDE_PODS
            yield from (Fact(concern, arn, cluster, evidence) for cluster in clusters)


def unused_roles(survey: Survey, days: int) -> Iterator[Fact]:
    """Finds roles that have access and no recent use. IAM counts any use, not only of EKS."""
    since = survey.inventory.taken - timedelta(days=days)
    fix = "If nothing needs it, remove its tags or mappings, or its foreign access."
    concern = Concern("unused-role", "low", f"Has access, and no recorded use in {days} days", fix)
    used = {(arn, access.cluster_id) for access in survey.live for arn in access.roles}
    for arn, cluster in used:
        role = survey.reading(arn) if ":role/" in arn else None
        if role is None or max(role.identity.created, role.last_used or since) > since:
            continue
        if role.last_used:
            evidence = f"IAM last saw it used on {role.last_used:%Y-%m-%d}, for any purpose."
        else:
            evidence = f"IAM has no record of its use, and keeps one for {IAM_REMEMBERS_DAYS} days."
        yield Fact(concern, role.identity.arn, cluster, evidence)


def _fact(concern: Concern, access: Access, evidence: str) -> Fact:
    return Fact(concern, access.principal, access.cluster_id, evidence)


def _source(origin: Origin) -> str:
    by = f" by {short(origin.requester)}" if origin.requester else ""
    return origin.source + by + (f" ({origin.description})" if origin.description else "")


def _origin(access: Access) -> str:
    sources = " and ".join(sorted(set(map(_source, access.grants))))
    unasked = (
        "which an AWS service gave itself" if access.owner == "aws" else "which no mapping gave"
    )
    return f"from {sources}" if sources else unasked
