"""Decides which grants a wait is about, and whether they let a deployment go ahead."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from eksid_core.model import text
from eksid_core.model.commands import command
from eksid_core.model.names import count, names_cluster, names_principal, short
from eksid_core.model.reasons import STRAY_TAG
from eksid_core.model.results import NotInJson
from eksid_core.model.text import Invalid, matches
from eksid_core.readiness.rows import Row


@dataclass(frozen=True)
class Selection:
    """The cluster, principal and namespace that a wait names."""

    cluster: str | None = None
    principal: str | None = None
    namespace: str | None = None

    def __post_init__(self) -> None:
        if not self.cluster and not self.principal:
            raise Invalid("Say what to wait for: --cluster, --role, or both.")
        if self.namespace is not None:
            text.namespace(self.namespace)

    @property
    def is_whole_cluster(self) -> bool:
        """Whether the wait is for every grant on the cluster."""
        return self.principal is None and self.namespace is None

    def select(self, every: Sequence[Row]) -> list[Row]:
        """Returns the rows that the wait must judge."""
        rows = [row for row in every if self._names(row)]
        if self.is_whole_cluster:
            return rows
        # IRSA rests on these, which belong to the cluster and not to any role or namespace.
        with_irsa = {
            row.cluster_id for row in rows if row.kind == "irsa" and row.cluster and not row.ended
        }
        return rows + [
            row
            for row in every
            if row.kind in ("oidc-provider", "issuer") and row.cluster_id in with_irsa
        ]

    def _names(self, row: Row) -> bool:
        if not names_principal(self.principal, row.principal, row.via):
            return False
        if row.kind == "tags":  # they cannot be read, so they may be about any cluster or namespace
            return self.principal is not None and row.code != STRAY_TAG
        return names_cluster(self.cluster, row.cluster_id) and self._is_in_namespace(row)

    def _is_in_namespace(self, row: Row) -> bool:
        if self.namespace is None or row.kind == "cluster":
            return True
        if row.kind in ("pod-identity", "irsa"):
            return row.subject.partition("/")[0] == self.namespace
        return row.kind == "access" and matches(row.subject.partition("@")[2], self.namespace)


@dataclass(frozen=True)
class Readiness:
    """The result of a wait, with the grants that it judged."""

    ready: bool
    grants: list[Row]
    warnings: list[str]
    hints: NotInJson[list[str]] = field(default_factory=list)  # why nothing was found
    timed_out: NotInJson[bool] = False  # so the grants are as they stood, and were not judged

    @property
    def needs_attention(self) -> bool:
        return not self.ready

    @property
    def summary(self) -> str:
        """One sentence that says whether the grants are ready."""
        current = [row for row in self.grants if not row.ended]
        if self.ready:
            return f"Ready: {count(len(current), 'grant')}."
        if self.timed_out:
            return "Timed out before the grants could be judged."
        if behind := sum(not row.ready for row in current):
            return f"Not ready: {behind} of {count(len(current), 'grant')}."
        if current:
            return "Not ready: eksid could not check every grant."
        if self.grants:
            return "Not ready: every grant for that has expired."
        return f"Not ready: there is no grant for that. `{command('explain')}` says why."

    @property
    def reasons(self) -> list[str]:
        """A sentence for each grant that is in the way, for readers who get no table."""
        behind = [row for row in self.grants if not row.ready and not row.ended]
        return [f"{_label(row)} is {row.state}: {row.reason}" for row in behind] + self.hints


def _label(row: Row) -> str:
    whose = f"for {short(row.principal)}" if row.principal else ""
    return " ".join(
        filter(None, (row.kind, row.subject, whose, row.cluster and f"on {row.cluster}"))
    )


def is_ready(rows: list[Row], *, for_principal: bool) -> bool:
    """Returns whether these grants let a deployment go ahead.

    Grants that ended as intended hold up no others, but are not enough by themselves.
    """
    current = [row for row in rows if not row.ended]
    if not current:
        # A cluster may need nothing. A role or namespace with no grant is not worth waiting for.
        return not rows and not for_principal
    return all(row.ready for row in current)
