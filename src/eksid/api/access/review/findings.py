"""What a review says. docs/inspecting.md lists the codes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from eksid.api.access.inventory import ListedCluster, Question
from eksid.api.choices import UNUSED_DAYS, Severity
from eksid_core.model.clusters import ClusterId
from eksid_core.model.results import NotInJson

SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # the worst first
GAP = "not-read"


@dataclass(frozen=True)
class PathStep:
    """One link of an indirect path."""

    kind: Literal["access", "request", "service-account", "role"]
    name: str  # such as edit@payments; namespace/name; or a role's ARN
    clusters: tuple[str, ...] = ()  # each as ACCOUNT/REGION/NAME; none for a role
    certain: bool = True  # False if the link rests on something that eksid cannot see


@dataclass(frozen=True)
class Path:
    """How a finding's principals reach a role: access, service account, role, and perhaps on."""

    steps: tuple[PathStep, ...]

    @property
    def role(self) -> str:
        return self.steps[-1].name

    @property
    def certain(self) -> bool:
        return all(step.certain for step in self.steps)


@dataclass(frozen=True)
class Finding:
    """One thing for a reviewer to look at, with its evidence and its fix."""

    code: str
    severity: Severity
    summary: str
    principals: tuple[str, ...]  # in full
    clusters: tuple[str, ...]  # each as ACCOUNT/REGION/NAME
    evidence: tuple[str, ...]
    fix: str
    paths: tuple[Path, ...] = ()
    certain: bool = True  # False if it rests on something that eksid cannot see, such as RBAC


@dataclass(frozen=True)
class Review:
    """The findings of a review, and the clusters that it covered."""

    taken: datetime
    findings: list[Finding]  # the worst first
    clusters: list[ListedCluster]
    failures: list[str]  # each is also a finding, with the code `GAP`
    unused_days: int = UNUSED_DAYS
    question: NotInJson[Question] = field(default=Question())

    def reaches(self, severity: Severity) -> bool:
        """Whether any finding is this severe, or worse."""
        bad = SEVERITIES[: SEVERITIES.index(severity) + 1]
        return any(finding.severity in bad for finding in self.findings)


def cluster_names(clusters: Iterable[ClusterId]) -> tuple[str, ...]:
    """Returns the clusters in order, each as ACCOUNT/REGION/NAME."""
    return tuple(sorted(map(str, clusters)))
