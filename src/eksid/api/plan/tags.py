"""Plans the fleet as if some roles and clusters were already as asked."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from eksid.api.connection import Connection
from eksid.api.mappings.proposals import Proposal
from eksid.api.plan.collisions import collisions
from eksid.api.plan.effects import PlannedRow
from eksid.api.plan.overlay import AlteredStack
from eksid.api.plan.planned import (
    AskedCluster,
    AskedFleet,
    AskedRole,
    asked_role,
    nothing_asked,
    read_tags,
    tags_afterwards,
)
from eksid.api.plan.plans import Plan, plan_of
from eksid.api.plan.terraform import read_plan
from eksid_core.model.clusters import Cluster, ClusterId, unread_cluster
from eksid_core.model.names import short, some
from eksid_core.model.principals import Identity, key_of_arn
from eksid_core.model.tags import parse_tags
from eksid_core.model.text import Invalid, canonical
from eksid_core.planning.principals import Reading
from eksid_core.planning.trust.verdicts import ANY_NAME
from eksid_core.readiness.rows import Row

# Stands in for a trust policy that is not known, so that the rest can be judged.
_ANYONE = {"AWS": "*", "Federated": ANY_NAME, "Service": "pods.eks.amazonaws.com"}
_TRUSTS_ALL = canonical(
    {"Statement": [{"Effect": "Allow", "Principal": _ANYONE, "Action": "sts:*"}]}
)
_FOR_PODS = ("pod-identity", "irsa")
SUPPOSED = "A plan with --role or --terraform cannot be saved or applied. Omit them."


def read_asked(
    role: str | None,
    tags: Collection[str],
    terraform: str | PathLike[str] | None,
    account: str | None,
) -> AskedFleet | None:
    """Returns what `--role`, `--tag` and `--terraform` describe, or None without them."""
    if account is not None and role is None and terraform is None:
        raise Invalid("--account is for --role or --terraform. Add one, or leave it out.")
    asked = None if terraform is None else read_plan(Path(terraform))
    if role is None:
        if tags:
            raise Invalid("--tag needs --role PATH/NAME, to say whose tags these are.")
        return asked
    written, problems = read_tags(tags)
    one = asked_role(role, written)
    if problems or not parse_tags(written):
        raise Invalid("\n".join(problems) or nothing_asked(written))
    return replace(asked or AskedFleet(), roles=[*(asked.roles if asked else ()), one])


def plan_asked(
    connection: Connection,
    proposal: Proposal | None,
    asked: AskedFleet,
    account: str | None,
    *,
    deep: bool,
) -> Plan:
    """Returns the plan for a fleet that has these roles and clusters.

    `account` is for what has no ARN yet. By default it is where the rest is, or the stack's.
    """
    stack = connection.stack
    managed, settings = stack.accounts(), stack.settings
    if account is not None and account not in managed:
        raise Invalid(f"--account: this stack does not manage {account!r}. Give one that it does.")
    known = {r.account for r in asked.roles} | {c.account for c in asked.clusters}
    elsewhere = sorted(filter(None, known))
    default = account or (elsewhere[0] if len(elsewhere) == 1 else settings.account)
    supposed = _Supposed(
        settings.partition,
        {(each.account or default, each.key): each for each in asked.roles},
        {ClusterId(c.account or default, c.region, c.name): c for c in asked.clusters},
    )
    if None in known and account is None and managed[1:]:
        supposed.warnings.append(f"What has no ARN is taken to be in {default}. See --account.")
    unknown = [*asked.unknown]
    unknown += [
        f"Account {each}: Not judged, as this stack does not manage it."
        for each in elsewhere
        if each not in managed
    ]
    unknown += [
        f"Cluster {id}: Not judged, as its region is not among the stack's Regions."
        for id in supposed.clusters
        if id.region not in settings.regions
    ]
    supposed.new_clusters = {
        id: supposed.new_cluster(id)
        for id, each in supposed.clusters.items()
        if each.tags is not None
    }
    plan = plan_of(connection, proposal, deep=deep, altered=AlteredStack(stack, supposed))
    rows = [
        supposed.doubted(row)
        for row in plan.grants
        if proposal or supposed.concerns(row) or row.caused
    ]
    warnings = [*plan.warnings, *supposed.warnings, *supposed.lost_with_clusters(plan.before.rows)]
    both = collisions(asked.resources, plan.preview.clusters, default)
    return replace(plan, grants=rows, warnings=warnings, unknown=unknown, collisions=both)


def refuse_if_supposed(plan: Plan) -> None:
    """Raises `Invalid` for a plan that rests on roles or clusters that are not there yet."""
    if plan.supposed:
        raise Invalid(SUPPOSED)


@dataclass
class _Supposed:
    partition: str
    roles: Mapping[tuple[str, str], AskedRole]  # by account and key
    clusters: Mapping[ClusterId, AskedCluster]
    warnings: list[str] = field(default_factory=list)
    new_clusters: Mapping[ClusterId, Cluster] = field(default_factory=dict)

    def readings(self, account: str, actual: Mapping[str, Reading]) -> Mapping[str, Reading]:
        changed = {
            key: None if role.tags is None else self._reading(account, role, actual.get(key))
            for (where, key), role in self.roles.items()
            if where == account
        }
        return {key: reading for key, reading in {**actual, **changed}.items() if reading}

    def _reading(self, account: str, role: AskedRole, old: Reading | None) -> Reading:
        was = f"/{old.identity.path_and_name}".rpartition("/")[0] + "/" if old else "/"
        path, tags = role.path or was, tags_afterwards(role, old.tags if old else {})
        trust = role.trust or (old.trust if old and not role.trust_unknown else _TRUSTS_ALL)
        if old and path == was and not role.recreated:
            return replace(old, tags=tags, trust=trust)
        if old and not role.recreated:
            text = f"The role {role.name} has the path {was} now, so this would recreate it."
            self.warnings.append(text)
        for_pods = any(ask.kind in _FOR_PODS for each in parse_tags(tags) for ask in each.asks)
        if for_pods and trust == _TRUSTS_ALL and not role.trust_unknown:
            text = f"The role {role.name} does not exist yet, so its trust policy is not checked."
            self.warnings.append(text)
        arn = f"arn:{self.partition}:iam::{account}:role{path}{role.name}"
        identity = Identity(arn, "new", datetime.now(UTC))
        return Reading(identity, tags, trust, has_node_policy=bool(old and old.has_node_policy))

    def cluster(self, actual: Cluster) -> Cluster:
        asked = self.clusters.get(actual.id)
        if asked is None:
            return actual
        if asked.tags is None:
            return replace(actual, status="GONE")
        tags = tags_afterwards(asked, actual.tags)
        mode = asked.authentication_mode or actual.authentication_mode
        auto_mode = actual.auto_mode if asked.auto_mode is None else asked.auto_mode
        traits = replace(actual, tags=tags, auto_mode=auto_mode).traits
        return replace(actual.after_retag(traits, datetime.now(UTC)), authentication_mode=mode)

    def new_cluster(self, id: ClusterId) -> Cluster:
        asked = self.clusters[id]
        return replace(
            unread_cluster(id, self.partition),
            created=datetime.now(UTC),
            status="ACTIVE",
            tags=asked.tags or {},
            auto_mode=bool(asked.auto_mode),
            authentication_mode=asked.authentication_mode or "CONFIG_MAP",
            issuer=f"https://oidc.eks.{id.region}.amazonaws.com/id/(new-{id.name})",
        )

    def lost_with_clusters(self, before: Iterable[Row]) -> Iterator[str]:
        """Yields a warning for grants that end with their cluster, since no step shows them."""
        holders: dict[ClusterId | None, set[str]] = defaultdict(set)
        for row in before:
            if row.ready and row.principal:
                holders[row.cluster_id].add(short(row.principal))
        for id, asked in self.clusters.items():
            if holders[id] and (asked.tags is None or asked.recreated):
                who = some(sorted(holders[id]), "principal")
                until = ", until eksid grants it again" if asked.recreated else ""
                yield f"Deleting the cluster {id.name} ends the access of {who} there{until}."

    def concerns(self, row: Row) -> bool:
        return bool(self._role_of(row) or row.cluster_id in self.clusters)

    def doubted(self, row: PlannedRow) -> PlannedRow:
        """Returns the row, as `unknown` if it rests on something unknown until apply."""
        role, cluster = self._role_of(row), row.cluster_id and self.clusters.get(row.cluster_id)
        if not row.ready:
            return row
        if role and role.trust_unknown and row.kind in _FOR_PODS:
            what = "The role's trust policy"
        elif cluster and cluster.recreated and row.kind == "irsa":
            what = "The cluster's issuer"
        else:
            return row
        reason = f"{what} is unknown until apply."
        return replace(row, state="unknown", reason=reason, code=None, caused=True)

    def _role_of(self, row: Row) -> AskedRole | None:
        return self.roles.get((row.account, key_of_arn(row.principal or "", row.account)))
