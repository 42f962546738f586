"""Lists a preview's steps and rows, and marks those that the proposed change causes."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from eksid.api.access.powers import (
    Admin,
    Power,
    admin_by,
    custom_powers,
    powers_asked,
    rules_within,
)
from eksid.api.plan.preview import Preview
from eksid_core.kinds.entry.rules import default_username
from eksid_core.kinds.entry.spec import Entry
from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.model.asks import Access, Ask, Group, Username
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.mappings import AccessPolicy, AppliedFiles
from eksid_core.model.near_selectors import NEAR_MATCH
from eksid_core.model.results import NotInJson
from eksid_core.planning.changes import Change
from eksid_core.planning.foreign import FOREIGN
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Step
from eksid_core.readiness.rows import Row


@dataclass(frozen=True)
class PlannedStep:
    """One write that the stack would make."""

    account: str
    region: str
    cluster: str
    resource: str
    action: str
    text: str
    caused: bool  # by this change, and not by what was already wrong
    removes: bool  # it takes some access away
    makes_admin: bool  # it gives cluster-admin on the whole cluster
    may_make_admin: bool  # that depends on the cluster's RBAC, which a plan does not read
    brief: NotInJson[str]  # signed, and without what differs from cluster to cluster
    # If it redefines a custom policy: all who hold that, since the text names none of them.
    holders: NotInJson[tuple[str, ...]] = ()

    @property
    def cluster_id(self) -> ClusterId:
        return ClusterId(self.account, self.region, self.cluster)


@dataclass(frozen=True)
class PlannedRow(Row):
    """A row of `status` as it would be afterwards."""

    caused: bool = False  # without this change, the grant would be absent or in another state

    @property
    def newly_asked(self) -> bool:
        """Whether the change asks for it, and nothing refuses it for good."""
        refused = self.state in ("denied", "invalid") or self.ending_since is not None
        return self.caused and self.source != FOREIGN and not refused

    @property
    def deferred(self) -> bool:
        """Whether the change asks for it, and it has no step yet, as on a cluster being created."""
        return self.newly_asked and self.state == "pending"


def planned_steps(after: Preview, before: Preview) -> Iterator[PlannedStep]:
    """Yields the steps of `after`. Those that `before` lacks are marked as caused."""
    were = {(cluster.id, change.key): change for cluster, change in before.changes}
    applied = {each.cluster.id: each.world.applied for each in after.clusters}
    for cluster, change in after.changes:
        old, id = were.get((cluster.id, change.key)), cluster.id
        # A step's text may leave out what differs, such as a session policy.
        alike = old and (old.want == change.want or old.steps != change.steps)
        due = {step.text for step in old.steps} if old and alike else set()
        for step in change.steps:
            admin = _admin(step, change, applied[id])
            yield PlannedStep(
                id.account,
                id.region,
                id.name,
                change.key,
                step.action,
                step.text,
                caused=step.text not in due,
                removes=_removes(step, change),
                makes_admin=admin == "yes",
                may_make_admin=admin == "uncertain",
                brief=_brief(step, cluster),
                holders=_holders(step, change),
            )


def _removes(step: Step, change: Change) -> bool:
    if step.action in ("delete", "remove-policy"):
        return True
    if not (change.live and change.want and (step.action == "update" or step.replaces)):
        return False
    if isinstance(have := change.live.spec, Rbac) and isinstance(change.want, Rbac):
        return not _allows_all_of(change.want, have)
    kind = change.desired.rules
    if lost := [g for g in change.desired.leaving if not kind.satisfies(change.want, g)]:
        return any(_aws_policy(grant) == step.policy for grant in lost)
    return kind.reduces(change.live.spec, change.want)


def _aws_policy(grant: Grant) -> str:
    return grant.ask.policy if isinstance(grant.ask, Access) and not grant.ask.custom else ""


def _allows_all_of(new: Rbac, old: Rbac) -> bool:
    """Whether `new` surely allows all that `old` did. A plan reads no named ClusterRole."""
    if admin_by(_rbac_powers(new)) == "yes":
        return True
    had, kept = (json.loads(side.rules or "[]") for side in (old, new))
    return not old.cluster_role and rules_within(had, kept)


def _holders(step: Step, change: Change) -> tuple[str, ...]:
    if not (isinstance(change.want, Rbac) and step.action == "update"):
        return ()
    return tuple(sorted({f"{grant.arn} ({grant.ask.subject})" for grant in change.desired.wanted}))


def _admin(step: Step, change: Change, applied: AppliedFiles) -> Admin:
    """Judges the powers that a step adds to what the resource gives already."""

    def powers(spec: object) -> Iterator[Power]:
        if isinstance(spec, Rbac) and step.action == "update":
            yield from (power for scope in spec.scopes for power in _rbac_powers(spec, scope))
        elif isinstance(spec, Entry) and step.action in ("create", "update", "set-policy"):
            asks: list[Ask] = [Group(name) for name in spec.groups]
            if spec.username not in ("", default_username(change.key.name)):
                asks.append(Username(spec.username))
            if step.policy:
                asks = [Access(step.policy, name) for name in spec.policies[step.policy] or (None,)]
            yield from (p for ask in asks for p in powers_asked(ask, applied.access_policies))

    edits = step.action == "update" or step.replaces
    had = {*powers(change.live.spec)} if change.live and edits else set()
    return "no" if admin_by(had) == "yes" else admin_by({*powers(change.want)} - had)


def _rbac_powers(spec: Rbac, scope: str = "") -> tuple[Power, ...]:
    return custom_powers(AccessPolicy("", spec.rules, spec.cluster_role), scope)


def _brief(step: Step, cluster: Cluster) -> str:
    text = step.text.replace(f"arn:{cluster.partition}:iam::{cluster.id.account}:", "")
    if cluster.issuer:
        text = text.replace(f" {cluster.issuer.removeprefix('https://')}", "")
    if step.action in ("delete", "remove-policy"):
        return f"- {text}"
    return f"{'~' if step.action == 'update' or step.replaces else '+'} {text}"


def planned_rows(
    after: Sequence[Row], before: Sequence[Row], *, other_tags: bool = False
) -> list[PlannedRow]:
    """Returns the rows of `after`, and marks those that `before` lacks as caused.

    A row whose mapping only moved or was renamed is not new. A second one like it is.
    """

    def outcome(row: Row) -> Hashable:
        what = (row.account, row.region, row.cluster, row.kind, row.principal, row.via, row.subject)
        # Reasons name files, guardrails and policies, so their words change with no new problem.
        unmatched = row.code in ("no-match", NEAR_MATCH)
        words = row.reason if unmatched or (other_tags and row.kind == "tags") else ""
        code = None if row.state == "denied" else row.code
        return what, row.state, code, words, None if row.needs_attention else row.expires

    was, now = ([(outcome(row), row.source) for row in rows] for rows in (before, after))
    stayed = {*was} & {*now}
    moved = Counter(each[0] for each in was if each not in stayed)
    rows = []
    for row, each in zip(after, now, strict=True):
        if each not in stayed:
            moved[each[0]] -= 1
        rows.append(PlannedRow(**vars(row), caused=each not in stayed and moved[each[0]] < 0))
    return rows
