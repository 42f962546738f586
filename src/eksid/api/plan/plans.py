"""Builds the plan that users see: the edits, the steps, the grants afterwards, and the warnings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from eksid.api.choices import FailOn
from eksid.api.connection import Connection
from eksid.api.mappings.proposals import FileChange, Proposal
from eksid.api.plan.dry_run import ClusterPreview
from eksid.api.plan.edits import Edit, edits
from eksid.api.plan.effects import PlannedRow, PlannedStep, planned_rows, planned_steps
from eksid.api.plan.gains import Gain, gains
from eksid.api.plan.preview import Preview, Side, preview_fleet
from eksid.api.repeats import once
from eksid_core.adapters.progress import busy
from eksid_core.kinds.entry.rules import Entries
from eksid_core.kinds.node_policy.spec import Attachment
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.names import cluster_labels, some
from eksid_core.model.near_selectors import idle_exclusions
from eksid_core.model.principals import key_of_arn
from eksid_core.model.results import NotInJson
from eksid_core.model.selectors import Selector
from eksid_core.planning.exclusions import excluding
from eksid_core.requests.endings import losses
from eksid_core.stack import Stack


@dataclass(frozen=True)
class AdminLoss:
    """A cluster that would have no working cluster-admin entry left."""

    account: str
    region: str
    cluster: str
    expires: datetime | None  # of the last one. None if it goes at once.
    caused: bool

    @property
    def cluster_id(self) -> ClusterId:
        return ClusterId(self.account, self.region, self.cluster)


@dataclass(frozen=True)
class Plan:
    """What a change would do, as `eksid plan` shows it."""

    file: FileChange | None  # if there is just one
    files: list[FileChange]
    edits: list[Edit]
    gains: list[Gain]  # what the files give or allow beyond today's, on any cluster to come too
    changes: list[PlannedStep]
    grants: list[PlannedRow]
    last_admins: list[AdminLoss]
    warnings: list[str]
    unknown: list[str]  # what a Terraform plan leaves open until it is applied
    collisions: list[str]  # what both a Terraform plan and eksid would make
    failures: list[str]  # what could not be read. With any, the plan is incomplete.
    preview: NotInJson[Preview]
    before: NotInJson[Preview]  # without the change; the same one if there is none
    connection: NotInJson[Connection]
    proposal: NotInJson[Proposal | None]
    supposed: NotInJson[bool]  # it is for tags that are not there

    @property
    def compared(self) -> bool:
        """Whether there is a change for `caused` to be about."""
        return self.before is not self.preview

    @property
    def needs_attention(self) -> bool:
        return self.has(FailOn.CHANGES) or self.has(FailOn.ATTENTION)

    def has(self, what: FailOn | str) -> bool:
        """Whether the plan has what a value of `--fail-on` names."""
        if FailOn(what) is FailOn.CHANGES:
            edited = any(each.old != each.new or each.action == "delete" for each in self.files)
            return edited or bool(self.changes)
        caused = [row.caused for row in self.grants if row.needs_attention and not row.ended]
        caused += [loss.caused for loss in self.last_admins]
        caused += [True for _ in (*self.unknown, *self.collisions)]
        return any(caused) if what == FailOn.NEW_ATTENTION else bool(caused)

    @property
    def already_applied(self) -> bool:
        """Whether every stored file is the same, comments included."""
        return self.proposal is not None and not self.proposal.changes


def plan_of(
    connection: Connection,
    proposal: Proposal | None = None,
    *,
    deep: bool = False,
    altered: Stack | None = None,
) -> Plan:
    """Returns what other files, or a stack with `altered` readings, would do.

    With neither, what the applied files still ask.
    """
    stack, files = connection.stack, proposal.files if proposal else []
    home, sides = stack.settings.account, [s for each in files for s in (each.old, each.new) if s]
    repairs = proposal is not None and proposal.repairs
    # An unreadable file may have been for any account.
    anywhere = not files or repairs or altered is not None
    reached = [
        id for id in stack.accounts() if anywhere or any(s.applies_to(id, home) for s in sides)
    ]
    compared = [Side(altered or stack, proposal.after if proposal else None)]
    if not repairs and (altered or any(each.old != each.new for each in files)):
        compared.append(Side(stack, proposal.before if proposal else None))
    with connection.replies.kept():
        previews = preview_fleet(compared, reached, "describe" if deep else "list")
        cut = [*_cut_requests(stack, proposal, reached)] if proposal and not repairs else []
    # The stack does nothing while a file is unreadable, so all of a repair is new.
    preview, before = previews[0], Preview() if repairs else previews[-1]
    with busy("Comparing"):
        steps = list(planned_steps(preview, before))
        rows = planned_rows(preview.rows, before.rows, other_tags=altered is not None)
    warnings = [*_overridden_aws_auth(preview), *_shared_node_roles(preview.clusters)]
    warnings += _idle_exclusions(preview, before)
    warnings += cut
    if steps and not connection.stack.settings.enforcing:
        warnings.append("The stack's Mode is report, so it will record this and change nothing.")
    warnings += proposal.warnings if proposal else ()
    return Plan(
        file=files[0] if len(files) == 1 else None,
        files=files,
        edits=_edits(proposal) if proposal else [],
        gains=gains(proposal.before, proposal.after, home) if proposal else [],
        changes=steps,
        grants=rows,
        last_admins=list(_last_admins(preview, before)),
        warnings=warnings,
        unknown=[],
        collisions=[],
        failures=preview.failures,
        preview=preview,
        before=before,
        connection=connection,
        proposal=proposal,
        supposed=altered is not None,
    )


def _edits(proposal: Proposal) -> list[Edit]:
    stored = proposal.catalog.pointers
    sets = {
        each.name: (stored[each.name].set, each.content.set)
        for each in proposal.files
        if each.content and each.name in stored
    }
    return edits(((each.name, each.old, each.new) for each in proposal.files), sets)


def _last_admins(after: Preview, before: Preview) -> Iterator[AdminLoss]:
    were, are = (
        {
            each.cluster.id: each.admin_lost if each.admin_lost > each.world.now else None
            for each in preview.clusters
            if each.admin_lost
        }
        for preview in (before, after)
    )
    for id, expires in are.items():
        yield AdminLoss(id.account, id.region, id.name, expires, (id, expires) not in were.items())


def _idle_exclusions(after: Preview, before: Preview) -> Iterator[str]:
    """Yields a warning for each exclusion that the change leaves with no cluster to exclude."""

    def idle(preview: Preview) -> set[tuple[str, str]]:
        # A file is judged on the clusters of all its accounts, and tags on those of their own.
        scopes: dict[tuple[Selector, str, str], list[Cluster]] = defaultdict(list)
        worlds = {each.cluster.id.account: each.world for each in preview.clusters}
        for id, world in worlds.items():
            clusters = [each.cluster for each in preview.clusters if each.cluster.id.account == id]
            for selector, places in excluding(world.applied, world.principals).items():
                for source, where in places:
                    scopes[selector, where, "" if source.startswith("file/") else id] += clusters
        return {
            (where, str(exclusion))
            for (selector, where, _), clusters in scopes.items()
            for exclusion, meant in idle_exclusions(selector, clusters).items()
            if not meant  # which has a row that needs attention
        }

    for where, exclusion in once(sorted(idle(after) - idle(before)), most=None):
        yield f"In {where}, {exclusion} excludes no cluster today. Check its spelling."


def _cut_requests(stack: Stack, proposal: Proposal, accounts: list[str]) -> Iterator[str]:
    def cut_in(account: str) -> list[str]:
        found = losses(stack, account, proposal.before, proposal.after)
        return [loss.request.source for loss in found]

    if sources := sorted(chain(*stack.pool.map(cut_in, accounts))):
        yield (
            f"What this denies {some(sources, 'request')} ends for good. "
            "After a rollback, the callers must ask again."
        )


def _overridden_aws_auth(preview: Preview) -> Iterator[str]:
    if labels := cluster_labels(
        cluster.id
        for cluster, change in preview.changes
        if cluster.authentication_mode != "API"
        and change.key.kind == Entries.name
        and not change.live
    ):
        yield (
            f"aws-auth is also in force on {some(sorted(labels.values()))}. A new entry overrides "
            "any row there for the same principal, so check that it gives all that the row gave."
        )


def _shared_node_roles(clusters: list[ClusterPreview]) -> Iterator[str]:
    """Yields a warning where a node policy also reaches node groups that only share the role."""
    meant: dict[tuple[str, str, str], set[tuple[ClusterId, str]]] = defaultdict(set)
    using: dict[tuple[str, str], set[tuple[ClusterId, str]]] = defaultdict(set)
    for each in clusters:
        id = each.cluster.id
        for group, role in each.cluster.node_roles.items():
            using[id.account, key_of_arn(role, id.account)].add((id, group))
        for grant in (grant for change in each.changes for grant in change.desired.grants):
            if isinstance(ask := grant.ask, Attachment):
                # A role that the file names is meant whole, on this cluster.
                groups = ask.node_groups or each.cluster.node_roles
                meant[id.account, ask.role, ask.policy] |= {(id, group) for group in groups}
    labels = cluster_labels(each.cluster.id for each in clusters)
    for (account, role, policy), matching in sorted(meant.items()):
        if others := sorted(using[account, role] - matching):
            names = [f"{group or 'Auto Mode'} on {labels[id]}" for id, group in others]
            yield (
                f"{role} is also the role of {some(names, 'node group')}, which does not match. "
                f"Those nodes get {policy} too."
            )
