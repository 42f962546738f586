"""The results of `explain`, and how like chains are grouped into them."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from eksid_core.kinds.explanation import Link
from eksid_core.model.clusters import ClusterId
from eksid_core.model.results import NotInJson


@dataclass(frozen=True)
class Chain:
    """The links of one grant on one cluster. Chains that differ only by cluster are equal."""

    links: tuple[Link, ...]
    principal: str = ""
    kind: str = ""
    subject: str = ""
    source: str = ""
    notes: tuple[str, ...] = ()
    annotation: tuple[str, str] | None = None  # what IRSA needs on the service account
    cluster: ClusterId | None = field(default=None, compare=False)
    made: datetime | None = field(default=None, compare=False)

    @property
    def broken(self) -> Link | None:
        return next((link for link in self.links if link.verdict == "broken"), None)

    @property
    def state(self) -> str:
        return next((link.state for link in reversed(self.links) if link.state), "")


@dataclass(frozen=True)
class OnCluster:
    """A cluster to which an answer applies."""

    account: str
    region: str
    name: str
    made: datetime | None  # when the resource was

    @property
    def id(self) -> ClusterId:
        return ClusterId(self.account, self.region, self.name)


@dataclass(frozen=True)
class GrantExplanation:
    """One grant, on all the clusters that have the same chain for it."""

    principal: str | None
    kind: str | None
    subject: str | None
    source: str | None
    state: str | None
    broken: str | None  # the name of the first broken link, which the next three describe
    code: str | None
    reason: str | None
    fix: str | None
    annotation: dict[str, str] | None
    clusters: list[OnCluster]
    links: tuple[Link, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Explanation:
    """What `eksid explain` found."""

    ok: bool
    answers: list[GrantExplanation]  # the broken ones last, where a terminal leaves them in view
    failures: list[str]  # what could not be read
    hints: NotInJson[list[str]] = field(default_factory=list)

    @property
    def needs_attention(self) -> bool:
        return any(answer.broken for answer in self.answers)


def explanation_of(chains: list[Chain], failures: list[str]) -> Explanation:
    """Returns one answer for each group of chains that differ only by cluster."""
    groups: dict[Chain, list[OnCluster]] = defaultdict(list)
    for chain in chains:
        id = chain.cluster
        groups[chain] += [OnCluster(id.account, id.region, id.name, chain.made)] if id else []
    answers = sorted(map(_answer, groups, groups.values()), key=lambda a: bool(a.broken))
    return Explanation(not failures and not any(a.broken for a in answers), answers, failures)


def _answer(chain: Chain, clusters: list[OnCluster]) -> GrantExplanation:
    link = chain.broken
    return GrantExplanation(
        principal=chain.principal or None,
        kind=chain.kind or None,
        subject=chain.subject or None,
        source=chain.source or None,
        state=chain.state or None,
        broken=link.name if link else None,
        code=link.code if link else None,
        reason=link.text if link else None,
        fix=link.fix if link else None,
        annotation=dict([chain.annotation]) if chain.annotation else None,
        clusters=clusters,
        links=chain.links,
        notes=chain.notes,
    )
