"""The checks that look at one principal at a time. Each yields a fact for each cluster."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from eksid.api.access.review.findings import Severity
from eksid.api.access.review.survey import Survey
from eksid.api.access.trust import admitted_pods
from eksid.api.access.ways import Way
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import some
from eksid_core.model.principals import account_of
from eksid_core.model.text import matches, show_time
from eksid_core.planning.foreign import FOREIGN
from eksid_core.planning.revocations import REVOKED

SOON = timedelta(days=14)
IAM_REMEMBERS_DAYS = 400
# What these say of a role is the same on whichever clusters it has access.
ABOUT_THE_ROLE = ("pod-trust-too-wide", "unused-role")
_SYSTEM = "kube-system"  # Kubernetes lets some of the service accounts there write any RBAC


class Concern(NamedTuple):
    code: str
    severity: Severity
    summary: str
    fix: str
    certain: bool = True


class Fact(NamedTuple):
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
    "the trust policy. Without session tags, limit who has iam:PassRole on the role.",
)
_UNCLEAR_TRUST = Concern(
    "unclear-trust",
    "low",
    "Has a trust policy that eksid cannot judge",
    "Check the condition by hand.",
    certain=False,
)


def administrators(survey: Survey) -> Iterator[Fact]:
    for way in survey.live:
        for power in survey.powers_of(way):
            if power.administers:
                concern = _ADMINISTRATOR if way.grants else _FOREIGN_ADMINISTRATOR
                yield _fact(concern, way, f"{power.access}, {_origin(way)}.")
            elif not power.names and matches(power.namespace or "", _SYSTEM):
                concern = _ESCALATION if power.certain else _POSSIBLE_ESCALATION
                evidence = f"{power.access}, {_origin(way)}, covers {_SYSTEM}. It {power.how}."
                yield _fact(concern, way, evidence)


def ownership(survey: Survey) -> Iterator[Fact]:
    for way in survey.ways:
        what = f"{way.kind} {way.subject}".rstrip()
        if way.dead:
            dead = Concern(
                "dead-access", "medium", "Has access that no longer works", way.fix or ""
            )
            yield _fact(dead, way, f"{what}: {way.dead}")
        elif way.code == REVOKED:
            yield _fact(_REVOKED, way, f"{what}: {way.caveat}")
        elif way.kind == "node":
            yield _fact(_NODE, way, f"Its entry has the type {way.subject}.")
        elif way.owner == "aws":
            yield _fact(_SERVICE, way, f"{what}.")
        elif way.owner == "eksid" and not way.grants:
            yield _fact(_UNASKED, way, f"{what}.")
        elif way.owner == "other" and not (way.grants or _is_said_elsewhere(way, survey)):
            objected = (way.code or "").startswith(FOREIGN)
            yield _fact(_UNWANTED if objected else _FOREIGN, way, f"{what}.")
        for arn in filter(None, (way.principal, way.target_role)):
            if account_of(arn) not in (way.account, *survey.inventory.iam):
                yield Fact(_OTHER_ACCOUNT, arn, way.cluster_id, f"{what}, {_origin(way)}.")


def _is_said_elsewhere(way: Way, survey: Survey) -> bool:
    wide = way.kind == "irsa" and "*" in way.subject
    return wide or any(power.administers for power in survey.powers_of(way))


def endings(survey: Survey) -> Iterator[Fact]:
    now = survey.inventory.taken
    for way in survey.live:
        for grant in way.grants:
            if grant.expires and now < grant.expires <= now + SOON:
                what = f"{way.kind} {way.subject}, from {grant.source}"
                yield _fact(_ENDING, way, f"{what}, until {show_time(grant.expires)}.")
    for row in survey.overdue:
        if row.cluster_id and row.ending_since:
            what = f"{row.kind} {row.subject}".rstrip()
            evidence = f"{what}, from {row.source}, since {show_time(row.ending_since)}."
            yield Fact(_OVERDUE, row.principal or "", row.cluster_id, evidence)


def irsa_trust(survey: Survey) -> Iterator[Fact]:
    irsa = [way for way in survey.live if way.kind == "irsa"]
    asked = {way.principal for way in irsa if way.grants}
    # A pattern's own finding says why the service accounts that it covers have a caveat.
    patterned = {(way.principal, way.cluster_id) for way in irsa if "*" in way.subject}
    for way in irsa:
        if "*" in way.subject:
            concern = _WIDE_IRSA._replace(certain=way.code != "trust-unknown")
            yield _fact(concern, way, f"It admits any service account that fits {way.subject}.")
        elif way.principal in asked and not way.grants:
            evidence = f"It admits {way.subject}, which no grant in force asks for."
            yield _fact(_WIDE_IRSA._replace(severity="medium"), way, evidence)
        elif way.code == "trust-too-wide" and (way.principal, way.cluster_id) not in patterned:
            yield _fact(_WIDE_IRSA._replace(severity="medium"), way, way.caveat or "")


def pod_trust(survey: Survey) -> Iterator[Fact]:
    inventory, by_role = survey.inventory, defaultdict(list)
    described = {cluster.id: cluster for cluster, _ in inventory.resources}
    # A service account that seems needless may be needed on a cluster that was not read.
    whole = not (inventory.question.cluster or inventory.failures)
    for way in survey.live:
        if way.code == "trust-unknown":
            yield _fact(_UNCLEAR_TRUST, way, way.caveat or "")
        if way.kind == "pod-identity":
            by_role[survey.canonical(way.principal)].append(way)
    for arn, ways in by_role.items():
        if not (role := survey.reading(arn)):
            continue
        clusters = sorted({way.cluster_id for way in ways})
        admitted = admitted_pods(role.trust, [described[each] for each in clusters])
        extra = sorted(s for s in admitted - {way.subject for way in ways} if whole or "*" in s)
        if extra:
            who = "any service account" if "*/*" in extra else some(extra, "service account")
            evidence = f"Its trust policy admits {who}."
            yield from (Fact(_WIDE_PODS, arn, cluster, evidence) for cluster in clusters)


def unused_roles(survey: Survey, days: int) -> Iterator[Fact]:
    """IAM knows when a role was last used anywhere, so a role in use may still not need EKS."""
    since = survey.inventory.taken - timedelta(days=days)
    fix = "If nothing needs it, remove its tags or mappings, or its foreign access."
    concern = Concern("unused-role", "low", f"Has access, and no recorded use in {days} days", fix)
    used = {
        (arn, way.cluster_id) for way in survey.live for arn in (way.principal, way.target_role)
    }
    for arn, cluster in used:
        role = survey.reading(arn) if arn and ":role/" in arn else None
        if role is None or max(role.identity.created, role.last_used or since) > since:
            continue
        if role.last_used:
            evidence = f"IAM last saw it used on {role.last_used:%Y-%m-%d}, for any purpose."
        else:
            evidence = f"IAM has no record of its use, and keeps one for {IAM_REMEMBERS_DAYS} days."
        yield Fact(concern, role.identity.arn, cluster, evidence)


def _fact(concern: Concern, way: Way, evidence: str) -> Fact:
    return Fact(concern, way.principal, way.cluster_id, evidence)


def _origin(way: Way) -> str:
    sources = " and ".join(sorted({grant.source for grant in way.grants}))
    unasked = "which an AWS service gave itself" if way.owner == "aws" else "which no mapping gave"
    return f"from {sources}" if sources else unasked
