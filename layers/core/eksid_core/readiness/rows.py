"""Turns records into the rows that commands report: one for each ask on each cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from itertools import compress

from eksid_core.adapters.progress import progress
from eksid_core.controller.unworked import account_left, current_records
from eksid_core.kinds import RULES
from eksid_core.kinds.node_policy.spec import Attachment
from eksid_core.kinds.outsiders import Outsiders
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.commands import command
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.names import count, may_name_account, names_cluster
from eksid_core.model.near_selectors import NEAR_MATCH, idle_exclusions, near_match
from eksid_core.model.principals import Principal, is_foreign, key_of_arn
from eksid_core.model.reasons import (
    AGENT_NOT_ON_HYBRID,
    AGENT_UNHEALTHY,
    NO_REASON,
    NOT_REVOKED,
    QUEUED,
    STRAY_TAG,
    Reason,
)
from eksid_core.model.selectors import Selector
from eksid_core.model.tags import is_leftover
from eksid_core.planning.checks import expire
from eksid_core.planning.exclusions import excluding
from eksid_core.planning.foreign import FOREIGN
from eksid_core.planning.grants import NEEDS_ATTENTION, Grant, is_late
from eksid_core.planning.mappings import ResolvedMapping, invalid_tags, mappings_of, setting_grants
from eksid_core.planning.pauses import TABLE_REPLACED
from eksid_core.planning.placements import orphan_reason
from eksid_core.planning.resources import Record
from eksid_core.planning.revocations import GRANT_ENDED, withdrawn
from eksid_core.planning.trust.statements import ANNOTATION
from eksid_core.readiness.elsewhere import Fleet, elsewhere
from eksid_core.readiness.freshness import Freshness, freshness_of
from eksid_core.stack import Stack
from eksid_core.store.table import UnreadableItem

_UNREAD = "unreadable"  # the code of an account or cluster that the stack cannot read
_IN_PLACE = ("active", "external")
_FOREIGN_STATES = {"reported": "conflict", "held": "held", "due": "pending"}


@dataclass(frozen=True)
class Row:
    """One line of `eksid status`: a grant, or a problem that belongs to no single grant."""

    account: str
    region: str | None
    cluster: str | None
    kind: str
    principal: str | None
    subject: str
    source: str
    state: str
    reason: str
    code: str | None = None  # of the reason
    rule: str | None = None
    expires: datetime | None = None
    hold: str | None = None
    annotation: dict[str, str] | None = None  # what IRSA needs on the service account
    via: str | None = None  # the group or permission set that the mapping names
    overdue: bool = False  # it has been ending for 15 minutes, and no hold explains that
    stale: str | None = None  # why the row may no longer be true
    ending_since: datetime | None = None  # when it lost its reason, if it is still in place

    @property
    def ready(self) -> bool:
        """Whether the access is in place, and not about to go."""
        return self.state in _IN_PLACE and not self.ending_since

    @property
    def ended(self) -> bool:
        """Whether the grant expired and is gone, so that only its request is left."""
        expired = self.expires is not None and self.expires <= datetime.now(UTC)
        return self.state == "invalid" and expired and not self.ending_since

    @property
    def needs_attention(self) -> bool:
        """Whether a person should look at the row."""
        unrevoked = self.overdue or (self.state == "active" and self.ending_since is not None)
        mistaken = self.state in NEEDS_ATTENTION or self.code in (NEAR_MATCH, "unreadable")
        return mistaken or unrevoked or self.broken or self.stale is not None

    @property
    def broken(self) -> bool:
        """Whether it is in place, but the agent add-on that should serve it does not work."""
        return self.ready and self.code in (AGENT_UNHEALTHY, AGENT_NOT_ON_HYBRID)

    def judged(self, fault: Reason, doubt: Reason) -> "Row":
        """Returns the row as blocked by any fault, or else with any doubt if it has no reason."""
        if fault:
            return replace(self, state="blocked", reason=str(fault), code=fault.code)
        return (
            replace(self, reason=str(doubt), code=doubt.code) if doubt and not self.code else self
        )

    @property
    def cluster_id(self) -> ClusterId | None:
        if self.region is None or self.cluster is None:
            return None
        return ClusterId(self.account, self.region, self.cluster)


def row_of(grant: Grant, account: str, cluster: ClusterId | None) -> Row:
    """Returns the row for a grant. `cluster` is None if the grant reaches none."""
    now = datetime.now(UTC)
    return Row(
        account,
        cluster.region if cluster else None,
        cluster.name if cluster else None,
        grant.ask.kind,
        grant.arn or None,
        grant.ask.subject,
        grant.source,
        grant.state,
        str(grant.reason),
        grant.reason.code or None,
        grant.rule or None,
        grant.ends,
        grant.hold if grant.state == "held" else None,
        {ANNOTATION: grant.arn} if grant.ask.kind == "irsa" else None,
        via=grant.via or None,
        overdue=grant.is_overdue(now),
        ending_since=grant.ending_since(now),
    )


def problem_row(
    account: str,
    cluster: ClusterId | None,
    kind: str,
    subject: str,
    source: str,
    state: str,
    reason: Reason,
) -> Row:
    """Returns a row that stands for no single grant."""
    region, name = (cluster.region, cluster.name) if cluster else (None, None)
    return Row(account, region, name, kind, None, subject, source, state, str(reason), reason.code)


def item_row(account: str, item: UnreadableItem) -> Row:
    """Returns the row for an item in the table that cannot be read."""
    subject = f"{item.pk} {item.sk}"
    return problem_row(account, None, "item", subject, "stack", "blocked", item.reason)


def _unasked(record: Record, cluster: ClusterId) -> Row | None:
    """Returns a row for a resource of eksid's that no grant explains, until it is gone."""
    if record.seen is None or any(grant.wanted or grant.placed for grant in record.grants):
        return None
    kind, name = RULES.of(record.key), record.key.name
    if record.orphan:
        state, reason = "conflict", orphan_reason(kind)
    elif record.claim:
        state = "blocked"
        text = f"Nothing asks for the {kind.title}. eksid has not been able to remove it yet."
        reason = Reason("not-revoked", text)
    else:
        return None
    row = problem_row(cluster.account, cluster, kind.name, name, "orphan", state, reason)
    return _ending_with(
        record, replace(row, principal=kind.principal_of(name, record.seen.spec) or None)
    )


def _as_usable(grants: Sequence[Grant], applied: AppliedFiles) -> Iterator[Grant]:
    """Gives a grant that is in place the state of what it rests on, while that is missing."""
    missing = {g.id: g for g in grants if g.state not in _IN_PLACE and g.placement.state != "there"}
    for grant in grants:
        works = missing and grant.state in _IN_PLACE
        needs = RULES.serving(grant.ask).rests_on(grant, applied) if works else ()
        if base := next((missing[need.id] for need in needs if need.id in missing), None):
            text = f"It needs the {RULES.serving(base.ask).title}. {base.reason.text}".strip()
            yield replace(grant.marked(base.state, replace(base.reason, text=text)), hold=base.hold)
        else:
            yield grant


def _ending_with(record: Record, row: Row) -> Row:
    since = record.ending_since
    return replace(row, ending_since=since, overdue=is_late(since, datetime.now(UTC)))


@dataclass(frozen=True)
class AccountState:
    """What is asked for in one account, and what has become of it."""

    applied: AppliedFiles
    principals: Mapping[str, Principal]
    clusters: Sequence[tuple[Cluster, Sequence[Record]]]
    freshness: Freshness = field(default_factory=Freshness)
    left: bool = False  # the stack no longer manages it
    outsiders: Outsiders | None = None  # without it, nothing is read from IAM
    fleet: Fleet = tuple

    def rows(self, partition: str) -> Iterator[Row]:
        """Yields the account's grants and failed reads, marking those that are stale."""
        id, failure = self.applied.account, self.freshness.failure
        if self.left:
            for cluster, records in self.clusters:
                placed = (grant for record in records for grant in record.grants if grant.placed)
                left = str(account_left(id))
                yield from (replace(row_of(g, id, cluster.id), stale=left) for g in placed)
            return
        shut = {cluster.id: cluster.read_failure for cluster, _ in self.clusters}
        failures = {
            cluster.id: cluster.read_failure or " ".join(cluster.unread.values())
            for cluster, _ in self.clusters
            if cluster.read_failure or cluster.unread
        }
        unread = [(None, "account", id, failure)] if failure else []
        rows = [
            problem_row(id, cluster, kind, name, "stack", "blocked", Reason(_UNREAD, text))
            for cluster, kind, name, text in [
                *unread,
                *((c, "cluster", "", t) for c, t in failures.items()),
            ]
        ]
        for row in (*rows, *self._grants(partition)):
            on = row.cluster_id
            stale = self.freshness.stale or (failures.get(on) if on else None)
            # Nothing that is pending can go ahead where the stack cannot look.
            why = failure if self.freshness.unreachable else shut.get(on, "") if on else ""
            if why and row.state == "pending" and not row.ending_since:
                yield replace(row, state="blocked", reason=why, code=_UNREAD, stale=stale)
            else:
                yield replace(row, stale=stale)

    def foreign_rows(self) -> Iterator[Row]:
        """Yields the foreign access that a setting says to report or remove.

        `rows` leaves these out: they are no grants, so no deployment waits for them.
        """
        id = self.applied.account
        for cluster, records in () if self.left else self.clusters:
            for record in records:
                key, found = record.key, record.foreign
                if found and (state := _FOREIGN_STATES.get(found.state)):
                    state = "blocked" if found.reason.code == NOT_REVOKED else state
                    row = problem_row(
                        id, cluster.id, key.kind, key.name, FOREIGN, state, found.reason
                    )
                    hold = found.hold if state == "held" else None
                    yield _ending_with(record, replace(row, principal=found.principal, hold=hold))

    def awaiting_members(self, written: str) -> Iterator[Row]:
        """Yields what empty groups and missing permission sets would get on the named clusters.

        `rows` has each of these once, with no cluster, so filtering that by cluster misses them.
        """
        named = [c for c, _ in self.clusters if not c.gone and names_cluster(written, c.id)]
        for selector, grant in self._without_members():
            for cluster in named:
                if selector.matches(cluster) and RULES.takes(cluster.id, grant.ask):
                    row = row_of(grant, self.applied.account, cluster.id)
                    yield replace(row, stale=self.freshness.stale or None)

    def _grants(self, partition: str) -> Iterator[Row]:
        """Yields the recorded grants, and those that no cluster has taken up."""
        id = self.applied.account
        recorded: set[tuple[ClusterId, tuple[str, ...]]] = set()
        for cluster, records in self.clusters:
            grants = [grant for record in records for grant in record.grants]
            recorded |= {(cluster.id, grant.id) for grant in grants}
            superseded = {
                g.id: r for r in records if r.ending_since for g in r.grants if g.in_force
            }
            made = {g.id: r.seen.created for r in records if r.seen for g in r.grants}
            for grant in _as_usable(grants, self.applied):
                if grant.reason.code == GRANT_ENDED and not grant.placed:
                    continue  # it is over and gone, and nobody has anything to correct
                row = self._checked_row(grant, cluster, made.get(grant.id))
                record = superseded.get(grant.id)
                if record and record.seen and row.ready:
                    has = RULES.of(record.key).describe(record.seen.spec)
                    text = f"Its resource gives more than is asked for: {has}. {row.reason}"
                    row = replace(row, state="blocked", reason=text.strip(), code=NOT_REVOKED)
                yield _ending_with(record, row) if record else row
            yield from filter(None, (_unasked(record, cluster.id) for record in records))
        yield from (row_of(grant, id, None) for _, grant in self._without_members())
        yield from self._settings(recorded)
        yield from self._near_rules()
        yield from self._near_exclusions()
        yield from self._without_clusters(partition)
        for mapping in self._mappings(partition):
            if mapping.errors or mapping.selector is None:
                reason = invalid_tags(mapping.errors)
                if is_leftover(mapping.source, self.principals[key_of_arn(mapping.arn, id)].tags):
                    reason = replace(reason, code=STRAY_TAG)
                row = problem_row(id, None, "tags", "", mapping.source, "invalid", reason)
                yield replace(row, principal=mapping.arn)
                continue
            selector = mapping.selector
            matching = self._matching(selector)
            for grant in mapping.grants:
                reached = [cluster for cluster in matching if RULES.takes(cluster, grant.ask)]
                if not reached and mapping.source not in self.applied.per_cluster:
                    yield self._unreached(grant, selector, matching)
                for cluster_id in reached:
                    if (cluster_id, grant.id) not in recorded:
                        yield row_of(self._unplaced(grant, QUEUED), id, cluster_id)

    def _matching(self, selector: Selector) -> list[ClusterId]:
        return [c.id for c, _ in self.clusters if not c.gone and selector.matches(c)]

    def _unreached(self, grant: Grant, selector: Selector, matching: list[ClusterId]) -> Row:
        reason = self._no_match("cluster", selector, grant.source)
        if matching and self.freshness.listed:
            text = f"Only self-managed clusters match {selector}. They take only IRSA."
            reason = Reason("no-match", text)
        return row_of(self._unplaced(grant, reason), self.applied.account, None)

    def _without_clusters(self, partition: str) -> Iterator[Row]:
        """Yields what a mapping with {cluster} asks for, if no cluster gives it a role."""
        id = self.applied.account
        for source, mapping in self.applied.per_cluster.items():
            role, matching = mapping.principal, self._matching(mapping.selector)
            arn = role.arn(id) or f"arn:{partition}:iam::{id}:role/{role.written}"
            for ask in mapping.asks:
                if not any(RULES.takes(cluster, ask) for cluster in matching):
                    grant = Grant(source, ask, arn=arn, expires=mapping.expires)
                    yield self._unreached(grant, mapping.selector, matching)

    def _checked_row(self, grant: Grant, cluster: Cluster, made: datetime | None) -> Row:
        """Returns the grant's row, blocked if a principal that the table lacks is at fault."""
        row = row_of(grant, self.applied.account, cluster.id)
        if not (self.outsiders and row.ready):
            return row
        return row.judged(*self.outsiders.judge(grant, cluster, made))

    def _settings(self, recorded: Set[tuple[ClusterId, tuple[str, ...]]]) -> Iterator[Row]:
        id, clusters = self.applied.account, [c for c, _ in self.clusters if not c.gone]
        for file, setting in self.applied.cluster_settings:
            reached = [(c.id, g) for c in clusters for g in setting_grants(file, setting, c, RULES)]
            for cluster, grant in reached:
                if (cluster, grant.id) not in recorded:
                    yield row_of(grant.marked("pending", QUEUED), id, cluster)
            asks = {grant.ask for _, grant in reached}
            unmet = [(ask.kind, ask.subject, "cluster") for ask in setting.asks if ask not in asks]
            attached = {ask.policy for ask in asks if isinstance(ask, Attachment)}
            policies = {
                attachment.policy.replace("{account}", id) for attachment in setting.node_policies
            }
            unmet += [
                ("node-policy", arn, "such node group") for arn in sorted(policies - attached)
            ]
            for kind, subject, what in unmet:
                reason = self._no_match(what, setting.selector, f"file/{file}")
                yield problem_row(id, None, kind, subject, f"file/{file}", "pending", reason)

    def _near_rules(self) -> Iterator[Row]:
        """Yields a row for each rule that makes no grant, and whose selector nearly matches."""
        applied = self.applied
        rules = [(file, "guardrail", g.name, g.selector) for file, g in applied.guardrails]
        rules += [
            (file, "foreign-access", setting.foreign_access, setting.selector)
            for file, setting in applied.cluster_settings
            if setting.foreign_access
        ]
        for file, kind, name, selector in rules:
            source = f"file/{file}"
            if (reason := self._no_match("cluster", selector, source)).code == NEAR_MATCH:
                yield problem_row(applied.account, None, kind, name, source, "pending", reason)

    def _near_exclusions(self) -> Iterator[Row]:
        """Yields a row for each exclusion that looks mistyped, and so lets a cluster in."""
        id, clusters = self.applied.account, [cluster for cluster, _ in self.clusters]
        found = excluding(self.applied, self.principals) if self.freshness.listed else {}
        for selector, places in found.items():
            for idle, meant in idle_exclusions(selector, clusters).items():
                for source, where in places if meant else ():
                    # An account may spell a tag its own way, and so let its production in.
                    others = elsewhere(self.applied, source, self.fleet)
                    if idle.term.kind != "tag" and any(map(idle.term.holds, others)):
                        continue
                    text = f"In {where}, {idle} excludes no cluster."
                    reason = Reason(NEAR_MATCH, text, f"Did you mean {meant}?")
                    yield problem_row(id, None, "selector", str(idle), source, "pending", reason)

    def _no_match(self, what: str, selector: Selector, source: str) -> Reason:
        if self.freshness.listed:
            near = near_match(selector, (cluster for cluster, _ in self.clusters))
            if near and not any(map(selector.matches, elsewhere(self.applied, source, self.fleet))):
                return near
            return Reason("no-match", f"No {what} matches {selector}.")
        return Reason(
            "not-swept",
            f"A sweep has yet to list this account's clusters, so {selector} may select one that "
            "eksid has not seen.",
            "Run `eksid sync`.",
        )

    def _without_members(self) -> Iterator[tuple[Selector, Grant]]:
        filled = {key for principal in self.principals.values() for key in principal.member_of}
        for key in sorted(self.applied.collections.keys() - filled):
            for file, mapping in self.applied.collections[key]:
                name = mapping.principal.written
                text = f"The permission set {name} is not provisioned in this account yet."
                if mapping.principal.kind == "group":
                    text = f"The IAM group {name} has no members, or does not exist."
                for ask in mapping.asks:
                    source = f"file/{file}/{mapping.name}"
                    grant = Grant(source, ask, via=key, expires=mapping.expires)
                    yield mapping.selector, self._unplaced(grant, Reason("no-members", text))

    def _mappings(self, partition: str) -> Iterator[ResolvedMapping]:
        for key in sorted(self.principals.keys() | self.applied.mappings.keys()):
            if key in self.principals or is_foreign(key):
                yield from mappings_of(key, self.principals.get(key), self.applied, partition)
                continue
            unread = Principal(self.applied.account, key)
            for mapping in mappings_of(key, unread, self.applied, partition):
                yield replace(
                    mapping, grants=tuple(g.marked("pending", NO_REASON) for g in mapping.grants)
                )

    def _unplaced(self, grant: Grant, reason: Reason) -> Grant:
        if grant.expired(datetime.now(UTC)):
            return expire(grant)
        if taken_away := withdrawn(grant, self.applied.overrides, RULES):
            return taken_away
        return grant.marked("pending", reason) if grant.state == "pending" else grant


def recorded_account(
    stack: Stack,
    account: str,
    outsiders: Outsiders | None = None,
    *,
    grants_only: bool = False,
    left: bool = False,
    cluster: str | None = None,
    namespace: str | None = None,
) -> AccountState:
    """Returns one account as the table has it.

    `grants_only` leaves out what is asked for, and so needs no file. With a filter for `cluster`
    or a `namespace` it reads less, and the caller must drop the rows that are outside those.
    """
    store, grants_only = stack.store, grants_only or left
    applied = store.files.applied(account, {} if grants_only else None)
    clusters = [c for c in store.clusters(account).values() if names_cluster(cluster, c.id)]
    read = partial(current_records, stack, left=left, namespace=namespace)
    records = stack.pool.map(read, clusters)
    return AccountState(
        applied,
        {} if grants_only else store.known_principals(account),
        list(zip(clusters, progress(records, len(clusters), "Reading clusters"), strict=True)),
        freshness_of(stack, account),
        left,
        outsiders,
    )


def recorded_accounts(
    stack: Stack, cluster: str | None = None, *, grants_only: bool = False
) -> list[AccountState]:
    """Returns every account, with those that have left, or those that have such a cluster."""

    def has_it(account: str) -> bool:
        ids = stack.store.cluster_ids(account) if may_name_account(cluster, account) else ()
        return any(names_cluster(cluster, id) for id in ids)

    outsiders, former = None if grants_only else Outsiders(stack), stack.former_accounts()
    ids = stack.accounts() + former
    read = partial(recorded_account, stack, grants_only=grants_only, cluster=cluster)
    return [
        read(id, None, left=True) if id in former else read(id, outsiders)
        for id in (compress(ids, stack.pool.map(has_it, ids)) if cluster else ids)
    ]


def table_rows(stack: Stack, account: str) -> list[Row]:
    """Returns a row for the hold on the table, if there is one."""
    hold = stack.store.identity.hold()
    row = problem_row(account, None, "table", "", "stack", "held", TABLE_REPLACED)
    return [replace(row, hold=hold)] if hold else []


def together(accounts: Sequence[AccountState]) -> list[AccountState]:
    """Returns the accounts, each knowing the others' clusters."""
    clusters = [cluster for each in accounts if not each.left for cluster, _ in each.clusters]
    return [replace(account, fleet=lambda: clusters) for account in accounts]


def rows_of(stack: Stack, accounts: Sequence[AccountState]) -> list[Row]:
    """Returns all the accounts' rows, after one for any hold on the table."""
    partition = stack.settings.partition
    rows = (
        row for each in together(accounts) for row in (*each.rows(partition), *each.foreign_rows())
    )
    return [*table_rows(stack, stack.settings.account), *rows]


def recorded_rows(stack: Stack) -> list[Row]:
    """Returns every row of every account, from the table."""
    return rows_of(stack, recorded_accounts(stack))


def overdue_rows(stack: Stack, cluster: str | None = None) -> list[Row]:
    """Returns the rows of the overdue access on the clusters that a filter names, or on all."""
    accounts = recorded_accounts(stack, cluster, grants_only=True)
    return [row for row in rows_of(stack, accounts) if row.overdue]


def left_behind(stack: Stack, concerns: Callable[[Row], bool]) -> list[str]:
    """Returns a gap for each account that has left with some of these grants in place."""
    gaps = []
    for id in stack.former_accounts():
        rows = recorded_account(stack, id, left=True).rows(stack.settings.partition)
        if number := sum(map(concerns, rows)):
            still = (
                f"`{command('status')}` shows the {count(number, 'grant')} still in place there."
            )
            gaps.append(f"{id}: {account_left(id).text} {still}")
    return gaps


def stale_notes(rows: Sequence[Row]) -> list[str]:
    """Returns one sentence for each reason why an account's rows are stale."""
    return [
        f"Rows of account {account} may be out of date. {why} "
        f"`{command('doctor')}` says what to do."
        for account, why in sorted({(row.account, row.stale) for row in rows if row.stale})
    ]
