"""Runs the checks on the inventory, and groups what they find across clusters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from eksid.api.access.inventory import Inventory, Question, who
from eksid.api.access.review import checks
from eksid.api.access.review.checks import IAM_REMEMBERS_DAYS, Concern, Fact
from eksid.api.access.review.findings import GAP, SEVERITIES, Finding, Review, cluster_names
from eksid.api.access.review.offers import offers
from eksid.api.access.review.paths import indirect_paths
from eksid.api.access.review.requesters import requesters
from eksid.api.access.review.survey import Survey
from eksid.api.fleet import FleetReader
from eksid_core.adapters.progress import busy
from eksid_core.model.clusters import ClusterId
from eksid_core.model.text import Invalid
from eksid_core.readiness.rows import overdue_rows
from eksid_core.stack import Stack


def review(stack: Stack, question: Question, unused_days: int) -> Review:
    """Takes the inventory with all of IAM, and checks it."""
    if not 1 <= unused_days <= IAM_REMEMBERS_DAYS:
        raise Invalid(
            f"--unused-days is {unused_days}. Give 1 to {IAM_REMEMBERS_DAYS}, "
            "since IAM remembers a role's use for no longer."
        )
    # Every principal is read, since any of them may reach the one that was asked about.
    inventory, files = who(stack, Question(question.cluster, whole_iam=True)), {}
    fleet = FleetReader(inventory.failures)
    with stack.store.table.watching() as unreadable:
        for account in sorted({cluster.account for cluster in inventory.clusters}):
            with fleet.noting(f"the custom access policies and guardrails of {account}"):
                files[account] = stack.store.files.applied(account)
        late = overdue_rows(stack, question.cluster)
    fleet.failures += [item.gap for item in unreadable if item.gap not in fleet.failures]
    with busy("Reviewing"):
        survey = Survey(
            inventory,
            {account: applied.access_policies for account, applied in files.items()},
            late,
            {f"{file}/{g.name}": g for each in files.values() for file, g in each.guardrails},
            [offer for each in files.values() for offer in offers(inventory, each, stack.settings)],
        )
        found = findings(survey, question.principal, unused_days)
    return Review(
        inventory.taken, found, inventory.clusters, inventory.failures, unused_days, question
    )


def findings(survey: Survey, principal: str | None, unused_days: int) -> list[Finding]:
    """Returns what every check finds about the principal, or about all, the worst first."""
    asked = survey.named(principal)
    facts = chain(
        checks.administrators(survey),
        checks.ownership(survey),
        checks.endings(survey),
        checks.irsa_trust(survey),
        checks.pod_trust(survey),
        checks.unused_roles(survey, unused_days),
    )
    found = [
        *_unseen(survey.inventory),
        *_grouped((fact for fact in facts if fact.principal in asked), survey),
        *indirect_paths(survey, asked),
        *requesters(survey, asked if principal else None),
    ]
    return sorted(
        found,
        key=lambda f: (
            SEVERITIES.index(f.severity),
            f.code != GAP,
            f.code,
            f.principals,
            f.summary,
        ),
    )


def _grouped(facts: Iterable[Fact], survey: Survey) -> Iterator[Finding]:
    """Joins each principal's clusters, and then the principals of whom the same is true."""
    by_principal: dict[tuple[Concern, str], dict[str, set[ClusterId]]] = defaultdict(dict)
    for concern, principal, cluster, evidence in facts:
        by_principal[concern, principal].setdefault(evidence, set()).add(cluster)
    alike = defaultdict(list)
    for (concern, principal), lines in by_principal.items():
        of_the_role = concern.code in checks.ABOUT_THE_ROLE
        same = frozenset(lines if of_the_role else ((t, frozenset(on)) for t, on in lines.items()))
        alike[concern, same].append(principal)
    for (concern, _), principals in alike.items():
        lines = by_principal[concern, principals[0]]
        own = set().union(*lines.values())
        every = (on for each in principals for on in by_principal[concern, each].values())
        yield Finding(
            **concern._asdict(),
            principals=tuple(sorted(filter(None, principals))),
            clusters=cluster_names(set().union(*every)),
            evidence=tuple(
                text if lines[text] == own else f"On {survey.show(lines[text])}: {text}"
                for text in sorted(lines)
            ),
        )


def _unseen(inventory: Inventory) -> Iterator[Finding]:
    """Where there may be access that the other findings leave out."""
    if inventory.failures:
        yield Finding(
            GAP,
            "high",
            "The review is incomplete",
            (),
            cluster_names(each.id for each in inventory.clusters if not each.read),
            tuple(f"Could not read {failure}" for failure in inventory.failures),
            "Run `eksid doctor`, and check that you have the operator's policy.",
        )
    if clusters := cluster_names(each.id for each in inventory.clusters if each.aws_auth):
        yield Finding(
            "aws-auth",
            "medium",
            "aws-auth is still in force, and may let in others",
            (),
            clusters,
            ("The authentication mode is not API, and eksid does not read the ConfigMap.",),
            "Save the ConfigMap, and run `eksid import FILE --check --cluster CLUSTER` on it.",
        )
    if clusters := cluster_names(each.id for each in inventory.clusters if each.id.self_managed):
        yield Finding(
            "self-managed",
            "info",
            "Only IRSA was reviewed on self-managed clusters",
            (),
            clusters,
            ("EKS does not know these clusters, so RBAC alone says who can run pods there.",),
            "Review their RBAC bindings.",
        )
