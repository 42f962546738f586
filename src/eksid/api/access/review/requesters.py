"""Says who may request what, and finds the `requesters` patterns that let in too many."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from eksid.api.access.review.findings import Finding, cluster_names
from eksid.api.access.review.offers import Offer
from eksid.api.access.review.survey import Survey
from eksid.api.choices import Severity
from eksid_core.model.arns import Arn
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.names import short, some
from eksid_core.model.policies import short_name
from eksid_core.model.teams import TEAM, with_team
from eksid_core.model.text import show_duration


def requesters(survey: Survey, asked: set[str] | None) -> Iterator[Finding]:
    """Yields findings on each guardrail with requesters, or on those that concern `asked`."""
    by_rule = defaultdict(list)
    for offer in survey.offers:
        if asked is None or not asked.isdisjoint((*offer.callers, *offer.roles)):
            by_rule[offer.rule].append(offer)
    for rule, guardrail in survey.guardrails.items():
        if guardrail.requesters and (by_rule[rule] or asked is None):
            yield from _findings(survey, rule, guardrail, by_rule[rule])


def _findings(
    survey: Survey, rule: str, guardrail: Guardrail, offers: Sequence[Offer]
) -> Iterator[Finding]:
    today = [
        f"{some([*map(short, offer.callers)], 'caller')} may request for "
        f"{some([*map(short, offer.roles)], 'role')} on {survey.show(offer.clusters)}: "
        f"{_allowed(offer.guardrail)}."
        for offer in offers
    ]
    assert guardrail.max_duration is not None  # a file with requesters must give it
    written = (
        f"It lets {', '.join(guardrail.requesters)} request for the roles "
        f"{', '.join(guardrail.roles)} on {guardrail.selector}, "
        f"for up to {show_duration(guardrail.max_duration)}: {_allowed(guardrail)}."
    )
    finding = Finding(
        "requesters",
        "info",
        f"May request access under the guardrail {rule}",
        tuple(sorted({caller for offer in offers for caller in offer.callers})),
        cluster_names({id for offer in offers for id in offer.clusters}),
        tuple(filter(None, (guardrail.description, written, *sorted(today)))),
        "Confirm that they should, and limit who may create roles that fit the patterns.",
    )
    yield finding
    for pattern in guardrail.requesters:
        if wide := _too_wide(pattern, guardrail):
            severity, why, fix = wide
            summary = f"The guardrail {rule} takes requests from too many"
            wider = replace(finding, code="requesters-too-wide", severity=severity, summary=summary)
            yield replace(wider, evidence=(why, written), fix=fix)


def _too_wide(pattern: str, guardrail: Guardrail) -> tuple[Severity, str, str] | None:
    """Returns how bad the pattern is, why, and the fix."""
    resource = Arn.parse(pattern).resource if pattern.startswith("arn:") else pattern
    kind, _, name = resource.partition("/")
    guard = f"Start the pattern with a path that IAM guards, as in {kind}/ci/*."
    if name.startswith("*"):
        why = f"{pattern} fits any path, so whoever may create a {kind} can make a requester."
        return "high", why, guard
    if "*" in name.partition("/")[0]:
        why = f"{pattern} needs no path, so whoever may name a {kind} at / can make a requester."
        return "medium", why, guard
    if "*" in name and TEAM not in pattern and with_team(guardrail.roles):
        why = f"{pattern} has no {TEAM}, so each caller that fits may request for every team."
        return "medium", why, f"Put {TEAM} in the pattern, or name the callers in full."
    return None


def _allowed(guardrail: Guardrail) -> str:
    """Returns what the guardrail allows, in the words of `eksid grant`."""
    flags = {"pod-identity": guardrail.pod_identity, "irsa": guardrail.irsa}
    scoped = [*(kind for kind, on in flags.items() if on), *map(short_name, guardrail.access)]
    parts = (
        scoped and f"{', '.join(scoped)} in {', '.join(guardrail.namespaces)}",
        guardrail.cluster_access
        and f"{', '.join(map(short_name, guardrail.cluster_access))} on the whole cluster",
        guardrail.groups and f"groups {', '.join(guardrail.groups)}",
    )
    return "; ".join(part for part in parts if part) or "nothing"
